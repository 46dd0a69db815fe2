"""Learns a column of dates or times."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from votary.errors import Notice
from votary.schema import DateColumn
from votary.schema.dates import BARE_DATE_LENGTH, ZONED
from votary.tables.column_readers import read_cells
from votary.tables.inference.typed_column import TypedColumn, missing_words
from votary.tables.profiles import LEARNED_MISSING_WORDS, DateProfile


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
    strays = Counter(str(cell).strip() for cell in series.gather(parsed.faulty_rows))

    dates = series.filter(~np.isnan(parsed.values))
    zoned_count = _count_zoned(dates)
    is_mixed = 0 < zoned_count < len(dates)
    zoned = None if is_mixed else zoned_count > 0
    column = replace(column, missing=missing_words(strays, gaps), zoned=zoned)
    typed = TypedColumn.ordered(column, parsed.values, _remarks(column), strays)
    if not is_mixed:
        return typed
    statement = (
        f"Only {zoned_count:,} of its {len(dates):,} times have a zone. "
        "UTC is assumed for the rest."
    )
    return typed.with_warning(Notice(None, series.name, statement, "other_zone"))


def _remarks(column: DateColumn) -> list[str]:
    remarks = []
    if column.time_only:
        remarks.append("time of day")
    elif column.day_first is not None:
        remarks.append("day first" if column.day_first else "month first")
    if column.zoned is not False:  # None means that some of the times have a zone.
        remarks.append("in UTC")
    return remarks


def _count_zoned(dates: pl.Series) -> int:
    """Return the number of dates that name their time zone."""
    if dates.dtype == pl.String:
        with_times = dates.filter(dates.str.len_bytes() > BARE_DATE_LENGTH)
        return int(with_times.str.contains(ZONED).sum())
    return len(dates) if getattr(dates.dtype, "time_zone", None) else 0
