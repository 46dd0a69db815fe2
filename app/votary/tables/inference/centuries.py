"""Settles the century of a column's years that have only two digits."""

import re
from datetime import date

import numpy as np
import polars as pl

from votary.support.arrays import Floats, Integers
from votary.tables.profiles import inconsistent

_FULL_YEAR = r"^[^:]*[0-9]{4}"
_SURELY_PAST = 1980  # A run of years that reaches the 80s does not reach the 2080s.
_MIN_GAP = 5
_NAMED_AS_BIRTH = re.compile(r"(?i)birth|born|(?<![a-z])dob(?![a-z])")
_NAMED_AS_DUE = re.compile(r"(?i)expir|matur|renew|deadline|(?<![a-z])(?:due|until)(?![a-z])")


def has_short_year(series: pl.Series) -> pl.Series:
    """Return whether each cell, if it is a date, has a year of two digits."""
    if series.dtype != pl.String:
        return pl.repeat(False, len(series), eager=True)
    return ~series.str.contains(_FULL_YEAR).fill_null(True)


def span_of_years(days: Floats) -> tuple[int, int]:
    """Return the first and the last year of some dates."""
    first, last = _years(np.array([days.min(), days.max()])).tolist()
    return first, last


def settle_years(name: str, days: Floats) -> tuple[int, int]:
    """Return the first and the last of some short years that were read by custom, or refuse them.

    Custom is doubted where it puts a year after the next, or a birth after this one. The years lie
    on a circle of 100, and the column's run of them starts after the widest gap.
    """
    years = np.unique(_years(days))
    is_birth = _NAMED_AS_BIRTH.search(name) is not None
    this_year = _this_year()
    doubtful = years[years > (this_year if is_birth else this_year + 1)].tolist()
    if not doubtful:
        return int(years[0]), int(years[-1])

    circle = np.sort(years % 100)
    gaps = np.diff(circle, prepend=circle[-1] - 100)
    widest, *others = sorted(gaps.tolist(), reverse=True)
    first = 1900 + int(circle[gaps.argmax()])
    last = first + 100 - widest
    if widest >= max(_MIN_GAP, 2 * max(others, default=0)):
        is_settled = last <= this_year if is_birth else last >= _SURELY_PAST
        if is_settled:
            return first, last
        if _NAMED_AS_DUE.search(name):
            return first + 100, last + 100
    year = doubtful[0]
    statement = (
        f"The year {year % 100} could be {year - 100} or {year}, and the other dates do not show "
        "which. Write the years with four digits."
    )
    raise inconsistent(name, statement)


def _this_year() -> int:
    return date.today().year


def _years(days: Floats) -> Integers:
    dates = np.floor(days).astype(np.int64).astype("datetime64[D]")
    return dates.astype("datetime64[Y]").astype(np.int64) + 1970
