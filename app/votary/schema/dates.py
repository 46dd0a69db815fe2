"""Dates and times as people write them, read as days since 1970 in UTC."""

import re
from datetime import UTC, datetime, timedelta

from votary.errors import Remedy, quoted
from votary.schema.spelling import CellError, fold_text

EPOCH = datetime(1970, 1, 1)
_DAY = timedelta(days=1)
_ORDER = Remedy("day_first", (True, False), "Or give {}.")

# Spelled out because the calendar module's names follow the machine's locale.
_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES, start=1)
    for spelling in (name, name[:3], name[:4])
}

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d.{0,20})?|(?:19|20)\d{6}(?:T\d{6}Z?)?")
_CLOCK = (
    r"(?P<hour>\d\d?)(?::|\.(?=\d\d\.))(?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:\.\d{1,9})?))?"
    r" ?(?P<half>[ap]m)?"
)
_ZONE = r" ?(?:z|utc|gmt)?(?:(?P<east>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?"
# Polars reads this pattern too.
ZONED = r"(?i)(?:[ t]\d\d?[:.]\d\d|t\d{6}).*(?:z|utc|gmt|[-+]\d\d:?(?:\d\d)?)\s*$"
_ZONED = re.compile(ZONED)
_TIME = re.compile(_CLOCK)
_MOMENT = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<date>.+?)(?:(?:t|,? | at ){_CLOCK}{_ZONE})?"
)
_YEAR = r"(?P<year>\d{4}|\d\d)"
_NAME = r"(?P<month>[a-z]{3,9})\.?"
_ORDINAL = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_EITHER_ORDER = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)")
_DOTTED = re.compile(r"\D*\d\d?\.\d\d?\.")  # No country writes these with the month first.
_FIXED_ORDERS = [
    re.compile(r"(?P<year>\d{4})([-/.])(?P<month>\d\d?|[a-z]{3})\2(?P<day>\d\d?)"),
    re.compile(rf"{_ORDINAL}[- /]?{_NAME},?[- /]?{_YEAR}"),
    re.compile(rf"{_NAME}[- /]{_ORDINAL},?[- /]{_YEAR}"),
    re.compile(r"(?P<year>(?:19|20)\d\d)[-/](?P<month>\d\d)"),
    re.compile(r"(?P<month>\d\d|[a-z]{3,9})[- /](?P<year>(?:19|20)\d\d)"),
]


def parse_date(text: str, day_first: bool) -> float | None:
    """The date in a text, if any. `day_first` matters only for the likes of 01/02/2024."""
    if _ISO.fullmatch(text := text.strip()):
        try:
            return _days(datetime.fromisoformat(text))
        except (ValueError, OverflowError):
            pass  # It may still end in "PM" or "UTC".
    parts = len(text) <= 80 and _MOMENT.fullmatch(fold_text(text))
    if not parts:
        return None
    try:
        moment = _midnight(parts["date"], day_first)
        if parts["hour"]:
            moment += _since_midnight(parts)
        if parts["east"]:
            offset = timedelta(hours=int(parts["hours"]), minutes=int(parts["minutes"] or 0))
            moment -= offset if parts["east"] == "+" else -offset
    except (ValueError, OverflowError):
        return None
    return _days(moment)


def parse_time(text: str) -> float | None:
    """A time of day with no date, as a share of the day."""
    # Spreadsheets hold a bare time as a moment on their day zero.
    parts = _TIME.fullmatch(fold_text(text).removeprefix("1899-12-31 "))
    try:
        return _since_midnight(parts) / _DAY if parts else None
    except ValueError:
        return None


def has_zone(text: str) -> bool:
    """Whether a text, known to be a date, names its time zone."""
    return len(text) > len("2024-12-31") and _ZONED.search(text) is not None


def read_date(text: str, day_first: bool | None) -> float:
    """The date in a text. With no known order of day and month, it must allow only one."""
    value = parse_date(text, day_first is not False)
    if value is not None and (day_first is not None or _ISO.match(text) or _DOTTED.match(text)):
        return value
    other = parse_date(text, day_first is False)
    if other is None and value is not None:
        return value
    if other is None:
        raise CellError(f"{quoted(text)} is not a date. Write it like 2024-12-31.")
    if day_first is not None:
        raise CellError(
            f"{quoted(text)} does not have the {'day' if day_first else 'month'} first, as this "
            "column does. Write it like 2024-12-31.",
            _ORDER,
        )
    if value not in (None, other):
        raise CellError(
            f"{quoted(text)} could have the day or the month first. Write it like 2024-12-31.",
            _ORDER,
        )
    return other


def _days(moment: datetime) -> float:
    if moment.tzinfo:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return (moment - EPOCH) / _DAY


def _midnight(text: str, day_first: bool) -> datetime:
    if parts := _EITHER_ORDER.fullmatch(text):
        first, mark, second, year = parts.groups()
        if mark == "." and len(year) == 2 and len(text) < len("01.02.24"):
            raise ValueError("more likely a version number")
        day, month = (first, second) if day_first else (second, first)
    elif parts := next(filter(None, (order.fullmatch(text) for order in _FIXED_ORDERS)), None):
        year, month, day = parts["year"], parts["month"], parts.groupdict().get("day", "1")
    else:
        raise ValueError("not a date")
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000  # As in POSIX.
    return datetime(century + int(year), _MONTHS.get(month) or int(month), int(day))


def _since_midnight(parts: re.Match[str]) -> timedelta:
    hour, minute, second = int(parts["hour"]), int(parts["minute"]), float(parts["second"] or 0)
    if hour > (12 if parts["half"] else 23) or minute > 59 or second >= 61:
        raise ValueError("not a time of day")
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"] == "pm" else 0)
    return timedelta(hours=hour, minutes=minute, seconds=second)
