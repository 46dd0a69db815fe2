"""ISO dates and times as days since 1970, and the parts of such a day."""

from math import nan

import numpy as np

from votary.ensemble.preprocessing import FIRST_WEEKDAY
from votary.errors import quoted
from votary.onnx_export.arithmetic import fail_where, index_in
from votary.onnx_export.builder import Tensor, concatenate
from votary.schema import DateColumn
from votary.schema.dates import SECONDS_PER_DAY

_DAY = r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
_HOURS_AND_MINUTES = r"([01]\d|2[0-3]):[0-5]\d"
_TIME_OF_DAY = rf"{_HOURS_AND_MINUTES}(:[0-5]\d(\.\d{{1,6}})?)?"
_CLOCK = rf"{_HOURS_AND_MINUTES}(:[0-5]\d(\.\d{{1,9}})?)?"
_ZONE = r"Z|[-+]([01]\d|2[0-3])(:?[0-5]\d)?"
_MOMENT = rf"{_DAY}([T ]{_CLOCK}({_ZONE})?)?"
_MICROSECONDS = 1_000_000
# NumPy's calendar gives a table of the days before each month. It repeats every 400 years.
_MONTHS_AN_ERA = 4800
_MONTH_STARTS = np.arange(_MONTHS_AN_ERA + 1).astype("M8[M]").astype("M8[D]").astype(np.int64)
_DAYS_AN_ERA = int(_MONTH_STARTS[-1])
_ERAS_BEFORE_1970 = 5  # Enough to reach back to the year 1.


def date(column: DateColumn, cells: Tensor) -> Tensor:
    fault = f"Column {quoted(column.name)} must be empty, or be written like {form_of(column)}."
    is_gap = index_in(cells, {"": 1}, 0).equals(1)
    is_written = cells.apply(
        "RegexFullMatch", pattern=_TIME_OF_DAY if column.time_only else _MOMENT
    )
    # A split's width depends on its texts, so one more row keeps that right when there are none.
    stand_in = "00:00" if column.time_only else "1970-01-01"
    texts = concatenate([is_written.where(cells, stand_in), cells.like([stand_in])], axis=0)
    if column.time_only:
        microseconds = _since_midnight(texts)
        is_bad = ~(is_written | is_gap)
    else:
        microseconds, offset, is_wrong = _moment(texts)
        is_wrong = is_wrong | _is_on_another_clock(column, texts, microseconds, offset)
        is_bad = ~(is_written | is_gap) | is_wrong.part(0, -1, axis=0)
    days = microseconds.part(0, -1, axis=0).astype(np.float64) / (SECONDS_PER_DAY * _MICROSECONDS)
    days = is_gap.where(nan, days) + fail_where(is_bad, fault)
    if column.assumed_century:
        fault = f"Column {quoted(column.name)}: {column.century_fault}"
        days = days + fail_where(days < column.earliest, fault)
    return days


def form_of(column: DateColumn) -> str:
    """Say how a column's cells are written, with any zone that they must have or lack."""
    if column.time_only:
        return "18:30:00"
    form = "2024-12-31 or 2024-12-31T18:30:00"
    if column.heeds_zones:
        form += "Z, with a zone on each time" if column.zoned else ", with no zone"
    if column.offset is not None:
        form += f", where a zone must be {column.offset} minutes ahead of UTC"
    return form


def hour(days: Tensor) -> Tensor:
    return ((days - days.floor()) * SECONDS_PER_DAY).apply("Round") / 3600


def weekday(days: Tensor) -> Tensor:
    return ((days.floor().astype(np.int64) + FIRST_WEEKDAY) % 7).astype(np.float64)


def month(days: Tensor) -> Tensor:
    return (_month_of_era(_day_of_era(days)) % 12 + 1).astype(np.float64)


def day_of_month(days: Tensor) -> Tensor:
    day = _day_of_era(days)
    return (day - _month_of_era(day).pick(_MONTH_STARTS) + 1).astype(np.float64)


def _day_of_era(days: Tensor) -> Tensor:
    return days.floor().astype(np.int64) % _DAYS_AN_ERA


def _month_of_era(day: Tensor) -> Tensor:
    """Find a day's month. It is the one that months of equal length would give, or a neighbour."""
    guess = day * _MONTHS_AN_ERA // _DAYS_AN_ERA
    is_later = day >= (guess + 1).pick(_MONTH_STARTS)
    is_earlier = day < guess.pick(_MONTH_STARTS)
    return guess + is_later.astype(np.int64) - is_earlier.astype(np.int64)


def _moment(texts: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return microseconds since 1970 in UTC, offsets in minutes, and which days do not exist."""
    day_text, after_t = _split(texts, "T")
    day_text, after_space = _split(day_text, " ")
    clock, _ = _split(_join(after_t, after_space), "Z")
    clock, east = _split(clock, "+")
    clock, west = _split(clock, "-")
    offset = _minutes(east) - _minutes(west)

    year, month_number, day = map(_integer, _split(day_text, "-", 3))
    months = (year - 1970) * 12 + month_number + (_ERAS_BEFORE_1970 * _MONTHS_AN_ERA - 1)
    eras = months // _MONTHS_AN_ERA - _ERAS_BEFORE_1970
    month_of_era = months % _MONTHS_AN_ERA
    day_of_era = month_of_era.pick(_MONTH_STARTS) + day - 1
    is_wrong = (day_of_era >= (month_of_era + 1).pick(_MONTH_STARTS)) | year.equals(0)
    seconds = (eras * _DAYS_AN_ERA + day_of_era) * SECONDS_PER_DAY - offset * 60
    return seconds * _MICROSECONDS + _since_midnight(clock), offset, is_wrong


def _is_on_another_clock(
    column: DateColumn, texts: Tensor, microseconds: Tensor, offset: Tensor
) -> Tensor:
    """Mark the times that the reader refuses for their zone, or for their lack of one."""
    has_time = texts.apply("RegexFullMatch", pattern=r".{16,}")
    has_zone = texts.apply("RegexFullMatch", pattern=r".{16,}[-+Z].*")
    cases = [(False, False), (True, False), (True, True)]
    faults = [column.zone_fault(zoned=zoned, is_utc_midnight=is_day) for zoned, is_day in cases]
    is_midnight = (microseconds % (SECONDS_PER_DAY * _MICROSECONDS)).equals(0)
    is_utc_midnight = has_zone & offset.equals(0) & is_midnight
    case = has_zone.astype(np.int64) + is_utc_midnight.astype(np.int64)
    is_refused = has_time & case.pick([fault is not None for fault in faults])
    if column.offset is None:
        return is_refused
    return is_refused | (has_zone & ~offset.equals(column.offset))


def _since_midnight(clock: Tensor) -> Tensor:
    """Return the microseconds in the likes of 18:30, 18:30:05.25 or an empty text."""
    whole, digits = _split(clock, ".")
    hours, minutes, seconds = map(_integer, _split(whole, ":", 3))
    numerator = _integer(digits)
    denominator = _join(digits.like("1"), digits).astype(np.int64) - numerator
    whole_seconds = (hours * 60 + minutes) * 60 + seconds
    return whole_seconds * _MICROSECONDS + numerator * _MICROSECONDS // denominator


def _minutes(offset: Tensor) -> Tensor:
    """Return the minutes in the likes of 05:30, 0530, 05 or an empty text."""
    digits = _integer(_join(*_split(offset, ":")))
    is_hours = offset.apply("RegexFullMatch", pattern=r"\d\d")
    return is_hours.where(digits * 60, digits // 100 * 60 + digits % 100)


def _split(texts: Tensor, mark: str, count: int = 2) -> list[Tensor]:
    """Return the first few parts between marks. Those that a text lacks are empty."""
    builder = texts.builder
    parts = builder.new_tensor(object)
    padded = _join(texts, texts.like(mark * count))
    builder.node("StringSplit", [padded], [parts, builder.new_tensor(np.int64)], delimiter=mark)
    return [parts.take(place) for place in range(count)]


def _join(left: Tensor, right: Tensor) -> Tensor:
    return left.apply("StringConcat", right)


def _integer(digits: Tensor) -> Tensor:
    return _join(digits.like("0"), digits).astype(np.int64)
