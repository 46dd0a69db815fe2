"""Settles the century of a column's years that have only two digits.

Today's date may decide whether a column is read or refused. It never chooses between two readings,
so a table that trains in two different years gives the same model in both.
"""

import re
from datetime import date
from typing import TypeAlias

import numpy as np
import polars as pl

from votary.errors import InputError
from votary.schema.dates import CUSTOMARY_YEARS, NEAR_YEARS, WEEKDAYS
from votary.support.arrays import Floats, Integers
from votary.tables.profiles import inconsistent

Span: TypeAlias = tuple[int, int]  # A first and a last year.

_FULL_YEAR = r"^[^:]*[0-9]{4}"
_SURELY_PAST = 1980  # A run of years that reaches the 80s does not reach the 2080s.
_MIN_GAP = 5
_MIN_SURE_DATES = 3  # One or two may be slips, or placeholders such as 1/1/1900.
_DAYS_A_CENTURY = 36_525  # This is one short of a whole number of weeks.
_NAMED_AS_BIRTH = re.compile(r"(?i)birth|born|(?<![a-z])dob(?![a-z])")
_NAMED_AS_DUE = re.compile(r"(?i)expir|matur|renew|deadline|(?<![a-z])(?:due|until)(?![a-z])")


def has_short_year(series: pl.Series) -> pl.Series:
    """Return whether each cell, if it is a date, has a year of two digits."""
    if series.dtype != pl.String:
        return pl.repeat(False, len(series), eager=True)
    return ~series.str.contains(_FULL_YEAR).fill_null(True)


def span_of_years(days: Floats) -> Span:
    """Return the first and the last year of some dates."""
    first, last = _years(np.array([days.min(), days.max()])).tolist()
    return first, last


def settle_years(cells: pl.Series, days: Floats) -> Span:
    """Return the span of a column's short years, or refuse them. `days` were read by custom."""
    is_short = has_short_year(cells).to_numpy()
    customary = np.unique(_years(days[is_short]))
    run = _run_of(customary)
    if run is None:
        return _by_custom(cells.name, customary)
    first, last = run
    if last >= 2000:
        return run

    sure_days = np.append(days[~is_short], _by_weekday(cells.filter(is_short), days[is_short]))
    sure_years = _years(np.unique(np.floor(sure_days)))
    later = (first + 100, last + 100)
    spans = [span for span in (run, later) if _count_near(span, sure_years) >= _MIN_SURE_DATES]
    spans = spans or _plausible_spans(cells.name, run, later)
    if len(spans) != 1:
        raise _doubt(cells.name, last)
    return spans[0]


def _run_of(years: Integers) -> Span | None:
    """Return the span that short years fill, from a start in the 1900s, if one stands out.

    The years lie on a circle of 100, and their run starts after the widest gap.
    """
    circle = np.sort(years % 100)
    gaps = np.diff(circle, prepend=circle[-1] - 100)
    widest, *others = sorted(gaps.tolist(), reverse=True)
    if widest < max(_MIN_GAP, 2 * max(others, default=0)):
        return None
    first = 1900 + int(circle[gaps.argmax()])
    return first, first + 100 - widest


def _by_custom(name: str, years: Integers) -> Span:
    """Return the span of scattered years, such as recent ones and the placeholder 1/1/70."""
    first, last = years[[0, -1]].tolist()
    if last > _this_year() + 1 or _NAMED_AS_BIRTH.search(name):
        raise _doubt(name, last)
    return first, last


def _by_weekday(cells: pl.Series, days: Floats) -> Floats:
    """Return the dates that name their weekday, each in the century in which it fell on that."""
    openings = cells.str.strip_chars_start().str.head(3).str.to_lowercase()
    named = openings.replace_strict(WEEKDAYS, range(1, 8), default=None, return_dtype=pl.Float64)
    customary = pl.Series(np.floor(days)).cast(pl.Int32).cast(pl.Date).dt.weekday()
    centuries_back = ((named - customary).to_numpy() + 1) % 7 - 1
    return np.asarray((days - centuries_back * _DAYS_A_CENTURY)[centuries_back <= 1])


def _count_near(span: Span, years: Integers) -> int:
    first, last = span
    return int(np.count_nonzero((years >= first - NEAR_YEARS) & (years <= last + NEAR_YEARS)))


def _plausible_spans(name: str, earlier: Span, later: Span) -> list[Span]:
    """Return the readings that a column's name and the calendar speak for."""
    if _NAMED_AS_BIRTH.search(name):  # Tables hold the very old as well as children.
        return [earlier] if later[1] > _this_year() else [earlier, later]
    if earlier[0] >= CUSTOMARY_YEARS[0]:
        return [earlier]
    spans = []
    if earlier[1] >= _SURELY_PAST:
        spans.append(earlier)
    if later[1] <= _this_year() + 1 or _NAMED_AS_DUE.search(name):
        spans.append(later)
    return spans


def _doubt(name: str, year: int) -> InputError:
    digits = f"{year % 100:02}"
    statement = (
        f"The year {digits} could be 19{digits} or 20{digits}, and the other dates do not show "
        "which. Write the years with four digits."
    )
    return inconsistent(name, statement)


def _this_year() -> int:
    return date.today().year


def _years(days: Floats) -> Integers:
    dates = np.floor(days).astype(np.int64).astype("datetime64[D]")
    return dates.astype("datetime64[Y]").astype(np.int64) + 1970
