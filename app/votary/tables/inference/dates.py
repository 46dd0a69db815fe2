"""Learns a column of dates or times."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from votary.errors import Notice
from votary.schema import DateColumn, NumericColumn
from votary.schema.dates import BARE_DATE_LENGTH, ZONED
from votary.tables.column_readers import ParsedCells, read_cells
from votary.tables.inference.centuries import has_short_year, settle_years, span_of_years
from votary.tables.inference.typed_column import TypedColumn, missing_words
from votary.tables.profiles import LEARNED_MISSING_WORDS, DateProfile, inconsistent

_NAMED_AS_DATE = re.compile(r"(?i:(?<![a-z])(?:date|datum|dob)(?![a-z])|[ _](?:at|on)$)|[a-z]Date")
_SERIALS = (10_000, 60_000)  # A spreadsheet's numbers for the days from 1927 to 2064.


def learn_dates(
    series: pl.Series, profile: DateProfile | None, day_first: bool | None, gaps: set[str]
) -> TypedColumn:
    """Learn a column of dates. `profile` is None if the cells are moments already, not text."""
    column = DateColumn(name=series.name, missing=tuple(sorted(LEARNED_MISSING_WORDS)))
    if profile:
        column = replace(column, day_first=day_first, time_only=profile.time_only)
    parsed = read_cells(series, column)
    if profile and day_first is not None and profile.orders.needing(not day_first):
        # The option contradicts the file, so the unreadable dates are faults and not strays.
        parsed.checked_values()
    if not column.time_only:
        column = _with_centuries(column, series, parsed)
    strays = Counter(str(cell).strip() for cell in series.gather(parsed.faulty_rows))

    dates = series.filter(~np.isnan(parsed.values))
    zoned_count = _count_zoned(dates)
    is_mixed = 0 < zoned_count < len(dates)
    zoned = None if is_mixed else zoned_count > 0
    if is_mixed and dates.str.contains(":", literal=True).sum() > zoned_count:
        statement = (
            f"Only {zoned_count:,} of its {len(dates):,} times have a zone, so the hours of the "
            "rest are not known. Write them one way."
        )
        raise inconsistent(series.name, statement)
    missing = missing_words(strays, gaps)
    column = replace(column, missing=missing, zoned=zoned, heeds_zones=not is_mixed)
    typed = TypedColumn.ordered(column, parsed.values, _remarks(column, dates), strays)
    if not is_mixed:
        return typed
    statement = (
        f"{len(dates) - zoned_count:,} of its dates have no time, and start their day in UTC."
    )
    return typed.with_warning(Notice(None, series.name, statement, "other_zone"))


def serial_warning(typed: TypedColumn) -> Notice | None:
    """Warn of numbers that may be a spreadsheet's dates. They stay numbers, as day 0 is unknown."""
    column = typed.column
    if not (isinstance(column, NumericColumn) and _NAMED_AS_DATE.search(column.name)):
        return None
    if column.low < _SERIALS[0] or column.high > _SERIALS[1]:
        return None
    statement = (
        "The numbers look like a spreadsheet's count of days. To learn from their months and "
        "weekdays, and to send dates later, format the column as dates there."
    )
    return Notice(None, column.name, statement, "date_serials")


def _with_centuries(column: DateColumn, series: pl.Series, parsed: ParsedCells) -> DateColumn:
    """Return the column with its years, and move any dates that custom put in another century."""
    is_date = ~np.isnan(parsed.values)
    is_short = is_date & has_short_year(series).to_numpy()
    if not is_date.any():
        return column
    if not is_short.any():
        return replace(column, years=span_of_years(parsed.values[is_date]))
    column = replace(column, years=settle_years(series.filter(is_date), parsed.values[is_date]))
    if column.years != span_of_years(parsed.values[is_short]):
        parsed.values[is_short] = read_cells(series.filter(is_short), column).checked_values()
    return replace(column, assumed_century=bool(is_short[is_date].all()))


def _remarks(column: DateColumn, dates: pl.Series) -> list[str]:
    remarks = []
    if column.time_only:
        remarks.append("time of day")
    elif column.day_first is not None:
        remarks.append("day first" if column.day_first else "month first")
    if not column.time_only and has_short_year(dates).any():
        first, last = column.years
        remarks.append(f"years of two digits are {first} to {last}")
    if column.zoned is not False:  # None means that some of the times have a zone.
        remarks.append("in UTC")
    return remarks


def _count_zoned(dates: pl.Series) -> int:
    """Return the number of dates that name their time zone."""
    if dates.dtype == pl.String:
        with_times = dates.filter(dates.str.len_bytes() > BARE_DATE_LENGTH)
        return int(with_times.str.contains(ZONED).sum())
    return len(dates) if getattr(dates.dtype, "time_zone", None) else 0
