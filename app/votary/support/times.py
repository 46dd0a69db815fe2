"""Moments as whole microseconds since 1970 in UTC, and as people write them."""

import re
import time
from datetime import UTC, datetime, timedelta

from votary.errors import InputError, counted, quoted

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_AGE = re.compile(r"(?P<count>[0-9]{1,5})(?P<unit>[hd])")
_DATE = re.compile(r"[0-9]{4}-?[0-9]{2}-?[0-9]{2}")
_CLOCK = re.compile(
    r"[0-9]{4}-?[0-9]{2}-?[0-9]{2}.[0-9]{2}(?P<minutes>:?[0-9]{2})?(?P<seconds>:?[0-9]{2})?"
    r"(?:[.,](?P<decimals>[0-9]{1,6}))?"
)
_AGE_UNITS = {"h": HOUR, "d": DAY}
# A query string turns the plus sign of a zone into a space.
_LOST_PLUS = re.compile(r"(:[0-9.]+) (?=[0-9]{2}:?[0-9]{2}$)")


def now() -> int:
    """Return the present moment."""
    return time.time_ns() // 1000


def read_time(text: str, role: str) -> int:
    """Read an ISO 8601 date or time, or an age such as 7d or 12h, as a moment.

    A time with no zone is in UTC. `role` says in an error what the text was given as.
    """
    age = _AGE.fullmatch(text)
    if age:
        return now() - int(age["count"]) * _AGE_UNITS[age["unit"]]
    try:
        moment = datetime.fromisoformat(_LOST_PLUS.sub(r"\1+", text))
    except ValueError:
        raise InputError(
            f"{role} must be a date such as 2026-03-31, a time such as 2026-03-31T09:00:00Z, or "
            f"an age such as 7d or 12h, not {quoted(text)}."
        ) from None
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=UTC)
    return _since_epoch(moment)


def read_last_moment(text: str, role: str) -> int:
    """Read a time as `read_time` does, but as the last moment of the day or second it names."""
    return read_time(text, role) + _precision(text) - 1


def show_time(moment: int) -> str:
    """Write a moment in ISO 8601, such as 2026-03-31T09:00:00Z."""
    in_utc = _EPOCH + timedelta(microseconds=moment)
    return in_utc.isoformat().replace("+00:00", "Z")


def show_date(moment: int) -> str:
    """Write a moment's date in UTC, such as 2026-03-31."""
    return show_time(int(moment)).partition("T")[0]


def show_duration(seconds: float) -> str:
    """Write a length of time roughly, such as "3 days"."""
    microseconds = seconds * SECOND
    for unit, length in (("day", DAY), ("hour", HOUR), ("minute", MINUTE)):
        if microseconds >= 2 * length:
            return counted(round(microseconds / length), unit)
    return counted(max(round(seconds), 1), "second")


def _precision(text: str) -> int:
    """Return the length of the smallest unit that a time is written in."""
    if _DATE.fullmatch(text):
        return DAY
    clock = _CLOCK.match(text)
    if clock is None:
        return 1
    if clock["decimals"]:
        return int(SECOND // 10 ** len(clock["decimals"]))
    if clock["seconds"]:
        return SECOND
    return MINUTE if clock["minutes"] else HOUR


def _since_epoch(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)
