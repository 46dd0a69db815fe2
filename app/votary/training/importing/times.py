"""Finding the time zone and the layout in which a file's dates are written."""

from datetime import UTC, datetime, timedelta, timezone
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from votary.ensemble.contracts import write_times

_OFFSET = r"(?i)(z|utc|gmt|[-+]\d\d:?(?:\d\d)?)\s*$"
_DAYS_AHEAD = 730  # Zones that agree for so long after the table's last time count as one.
_MAX_TRIED_TIMES = 300


def find_zone(texts: Any, in_utc: Any) -> str | None:
    """Return the zone that gives each time its written offset, or None if no one zone does."""
    written = texts.dropna().str.extract(_OFFSET)[0].fillna("Z")
    offsets = {mark: _offset(mark) for mark in written.unique()}
    if len(set(offsets.values())) == 1:
        return str(timezone(next(iter(offsets.values()))))

    tried = in_utc[written.index].sort_values().iloc[:: len(written) // _MAX_TRIED_TIMES + 1]
    seen = [(_as_utc(time), offsets[written[row]]) for row, time in tried.items()]
    fitting = [
        zone
        for zone in map(ZoneInfo, sorted(available_timezones()))
        if all(time.astimezone(zone).utcoffset() == offset for time, offset in seen)
    ]
    ahead = [_as_utc(in_utc.max()) + timedelta(days) for days in range(_DAYS_AHEAD)]
    futures = {tuple(time.astimezone(zone).utcoffset() for time in ahead) for zone in fitting}
    return fitting[0].key if len(futures) == 1 else None


def find_layout(texts: Any, times: Any, *, day_first: bool) -> str | None:
    """Return the format that writes every time exactly as the table has it, if there is one."""
    texts = texts.dropna()
    guess = guess_datetime_format(texts.iloc[0], dayfirst=day_first)
    if guess is None:
        return None
    for layout in (guess, guess.replace("%z", "%:z"), guess.replace("%z", "Z")):
        if write_times(times[texts.index], layout).tolist() == texts.tolist():
            return str(layout)
    return None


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


def _offset(mark: str) -> timedelta:
    if mark[0] not in "+-":
        return timedelta()
    return datetime.fromisoformat(f"2000-01-01T00:00{mark}").utcoffset() or timedelta()


def _as_utc(time: Any) -> datetime:
    moment: datetime = pd.Timestamp(time).to_pydatetime()
    return moment.replace(tzinfo=UTC)
