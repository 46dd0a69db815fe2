"""Finding the time zone and the layout in which a file's dates are written."""

from datetime import UTC, datetime, timedelta, timezone
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from votary.schema.dates import written_offset

ODD_ZONE = "UTC+05:17"  # No table is in this zone, so it shows whether a model heeds the zone.
_DAYS_AHEAD = 730  # Zones that agree for so long after the table's last time count as one.
_MAX_TRIED_TIMES = 300


def find_zone(texts: Any, in_utc: Any) -> tuple[str | None, int | None]:
    """Return the zone that gives each time its written offset, or None if no one zone does.

    A table of one season may have one offset, and fit zones that part later. The second result is
    then that offset, in minutes.
    """
    offsets = texts.dropna().map(written_offset)
    tried = in_utc[offsets.index].sort_values().iloc[:: len(offsets) // _MAX_TRIED_TIMES + 1]
    seen = [(_as_utc(time), offsets[row]) for row, time in tried.items()]
    fitting = [
        zone
        for zone in map(ZoneInfo, sorted(available_timezones()))
        if all(time.astimezone(zone).utcoffset() == offset for time, offset in seen)
    ]
    ahead = [_as_utc(in_utc.max()) + timedelta(days) for days in range(_DAYS_AHEAD)]
    futures = {tuple(time.astimezone(zone).utcoffset() for time in ahead) for zone in fitting}
    if offsets.nunique() > 1:
        return (fitting[0].key if len(futures) == 1 else None), None
    offset = offsets.iloc[0]
    is_lasting = all(set(future) == {offset} for future in futures)
    return str(timezone(offset)), None if is_lasting else offset // timedelta(minutes=1)


def find_layout(texts: Any, times: Any, *, day_first: bool) -> str | None:
    """Return the format that writes every time exactly as the table has it, if there is one."""
    texts = texts.dropna()
    guess = guess_datetime_format(texts.iloc[0], dayfirst=day_first)
    if guess is None:
        return None
    is_exact = times[texts.index].dt.strftime(guess).tolist() == texts.tolist()
    return str(guess) if is_exact else None


def zone_name(zone: Any) -> str | None:
    """Return the name by which pandas finds a zone again."""
    if zone is None:
        return None
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    if name:
        return str(name)
    offset = zone.utcoffset(None)
    if offset is not None:
        return str(timezone(offset))
    return "dateutil/" + str(getattr(zone, "_filename", "")).rpartition("zoneinfo/")[2]


def _as_utc(time: Any) -> datetime:
    moment: datetime = pd.Timestamp(time).to_pydatetime()
    return moment.replace(tzinfo=UTC)
