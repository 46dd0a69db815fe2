"""Dates and times as people write them, read as days since 1970 in UTC."""

import re
from datetime import UTC, datetime, timedelta

from votary.errors import Remedy, quoted
from votary.schema.spelling import CellError, fold_text

EPOCH = datetime(1970, 1, 1)
SECONDS_PER_DAY = 86_400
BARE_DATE_LENGTH = len("2024-12-31")  # A text must be longer to name a time zone.
_DAY = timedelta(days=1)
_MAX_LENGTH = 80
CUSTOMARY_YEARS = (1969, 2068)  # What years of two digits mean in POSIX.
NEAR_YEARS = 10  # A year so near to a column's span belongs with it.
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_SPREADSHEET_DAY_ZERO = "1899-12-31 "  # Spreadsheets hold a bare time as a moment on this day.
GIVE_ORDER = Remedy("day_first", (True, False), "Or give {}.")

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
_OFFSET = re.compile(r"(?P<east>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?\s*$")
_TIME = re.compile(_CLOCK)
_MOMENT = re.compile(
    rf"(?:(?:{'|'.join(WEEKDAYS)})[a-z]*,? )?(?P<date>.+?)(?:(?:t|,? | at ){_CLOCK}{_ZONE})?"
)
_YEAR = r"(?P<year>\d{4}|\d\d)"
_NAME = r"(?P<month>[a-z]{3,9})\.?"
_ORDINAL = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_EITHER_ORDER = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)")
_DOTTED = re.compile(r"\D*\d\d?\.\d\d?\.")  # No country writes these with the month first.
_SERIAL = re.compile(r"\s*\d{5}(?:[.,]\d+)?\s*")
_FIXED_ORDERS = [
    re.compile(r"(?P<year>\d{4})([-/.])(?P<month>\d\d?|[a-z]{3})\2(?P<day>\d\d?)"),
    re.compile(rf"{_ORDINAL}[- /]?{_NAME},?[- /]?{_YEAR}"),
    re.compile(rf"{_NAME}[- /]{_ORDINAL},?[- /]{_YEAR}"),
    re.compile(r"(?P<year>(?:19|20)\d\d)[-/](?P<month>\d\d)"),
    re.compile(r"(?P<month>\d\d|[a-z]{3,9})[- /](?P<year>(?:19|20)\d\d)"),
]


def parse_date(
    text: str, day_first: bool, years: tuple[int, int] = CUSTOMARY_YEARS
) -> float | None:
    """Return the date in a text, if any. `day_first` matters only for the likes of 01/02/2024.

    A year of two digits gets the century nearest to `years`. If none is plainly the nearest, this
    raises `CellError`.
    """
    text = text.strip()
    if _ISO.fullmatch(text):
        try:
            return _days(datetime.fromisoformat(text))
        except (ValueError, OverflowError):
            pass  # The text may still be a date that ends in "PM" or "UTC".
    if len(text) > _MAX_LENGTH:
        return None
    parts = _MOMENT.fullmatch(fold_text(text))
    if not parts:
        return None
    try:
        moment = _midnight(parts["date"], day_first, years)
        if parts["hour"]:
            moment += _since_midnight(parts)
        if parts["east"]:
            moment -= _offset_from_utc(parts)
    except (ValueError, OverflowError):
        return None
    return _days(moment)


def parse_time(text: str) -> float | None:
    """Return a time of day with no date as a share of the day, or None for any other text."""
    parts = _TIME.fullmatch(fold_text(text).removeprefix(_SPREADSHEET_DAY_ZERO))
    if not parts:
        return None
    try:
        return _since_midnight(parts) / _DAY
    except ValueError:
        return None


def has_zone(text: str) -> bool:
    """Return whether a text, known to be a date, names its time zone."""
    return len(text) > BARE_DATE_LENGTH and _ZONED.search(text) is not None


def written_offset(text: str) -> timedelta:
    """Return how far ahead of UTC a time is written. The text is known to name its zone."""
    parts = _OFFSET.search(text)
    return _offset_from_utc(parts) if parts else timedelta()


def read_date(text: str, day_first: bool | None, years: tuple[int, int] = CUSTOMARY_YEARS) -> float:
    """Return the date in a text, or raise `CellError`.

    If the order of day and month is not known, the text must allow only one date.
    """
    preferred_order = day_first is not False
    preferred = parse_date(text, preferred_order, years)
    is_order_settled = day_first is not None or _ISO.match(text) or _DOTTED.match(text)
    if preferred is not None and is_order_settled:
        return preferred

    swapped = parse_date(text, not preferred_order, years)
    if swapped is None:
        if preferred is None and _SERIAL.fullmatch(text):
            raise CellError(
                f"{quoted(text)} is not a date. If it is a spreadsheet's count of days, which may "
                "start in 1900 or 1904, format the column as dates there, like 2024-12-31."
            )
        if preferred is None:
            raise CellError(f"{quoted(text)} is not a date. Write it like 2024-12-31.")
        return preferred
    if day_first is not None:
        first_part = "day" if day_first else "month"
        raise CellError(
            f"{quoted(text)} does not have the {first_part} first, as this column does. "
            "Write it like 2024-12-31.",
            GIVE_ORDER,
        )
    if preferred is not None and preferred != swapped:
        raise CellError(
            f"{quoted(text)} could have the day or the month first. Write it like 2024-12-31.",
            GIVE_ORDER,
        )
    return swapped


def _days(moment: datetime) -> float:
    """Return a moment as days since 1970. A moment with no zone is taken for UTC."""
    if moment.tzinfo:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return (moment - EPOCH) / _DAY


def _midnight(text: str, day_first: bool, years: tuple[int, int]) -> datetime:
    """Return the start of the day that a text names, or raise `ValueError`."""
    parts = _EITHER_ORDER.fullmatch(text)
    if parts:
        first, mark, second, year = parts.groups()
        if mark == "." and len(year) == 2 and len(text) < len("01.02.24"):
            raise ValueError("more likely a version number")
        if day_first:
            return _make_date(_full_year(year, years), month=second, day=first)
        return _make_date(_full_year(year, years), month=first, day=second)
    for pattern in _FIXED_ORDERS:
        parts = pattern.fullmatch(text)
        if parts:
            day = parts.groupdict().get("day", "1")
            return _make_date(_full_year(parts["year"], years), parts["month"], day)
    raise ValueError("not a date")


def _full_year(written: str, years: tuple[int, int]) -> int:
    """Return a year with its century, which must put it twice as near to `years` as any other."""
    if len(written) > 2:
        return int(written)
    first, last = years
    later = first + (int(written) - first) % 100
    earlier = later - 100
    if later + 100 <= last:
        earlier += 100
        later += 100
    elif 2 * (later - last) < first - earlier:
        return later
    elif 2 * (first - earlier) < later - last:
        return earlier
    raise CellError(f"The year {written} could be {earlier} or {later}. Write it with four digits.")


def _make_date(year: int, month: str, day: str) -> datetime:
    """Make a date of its parts. The month may be a name."""
    month_number = _MONTHS.get(month) or int(month)
    return datetime(year, month_number, int(day))


def _since_midnight(parts: re.Match[str]) -> timedelta:
    """Return the time of day in a match of `_CLOCK`, or raise `ValueError`."""
    hour = int(parts["hour"])
    minute = int(parts["minute"])
    second = float(parts["second"] or 0)
    half = parts["half"]
    last_hour = 12 if half else 23
    if hour > last_hour or minute > 59 or second >= 61:  # A minute may have a leap second.
        raise ValueError("not a time of day")
    if half:
        hour %= 12
    if half == "pm":
        hour += 12
    return timedelta(hours=hour, minutes=minute, seconds=second)


def _offset_from_utc(parts: re.Match[str]) -> timedelta:
    """Return how far the zone in a match of `_ZONE` is ahead of UTC."""
    offset = timedelta(hours=int(parts["hours"]), minutes=int(parts["minutes"] or 0))
    return offset if parts["east"] == "+" else -offset
