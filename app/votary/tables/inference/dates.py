"""Learns a column of dates or times."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from votary.errors import Notice
from votary.schema import DateColumn
from votary.schema.dates import ZONED
from votary.tables.column_readers import read_cells
from votary.tables.inference.typed_column import TypedColumn, missing_words
from votary.tables.profiles import LEARNED_MISSING_WORDS, DateProfile

_ORDERS = {True: ["day first"], False: ["month first"], None: []}


def learn_dates(
    series: pl.Series, profile: DateProfile | None, day_first: bool | None, gaps: set[str]
) -> TypedColumn:
    """`profile` is None if the cells are moments already, not text."""
    column = DateColumn(name=series.name, missing=tuple(sorted(LEARNED_MISSING_WORDS)))
    if profile:
        column = replace(column, day_first=day_first, time_only=profile.time_only)
    cells = read_cells(series, column)
    if profile and day_first is not None and (not day_first) in profile.orders:
        cells.checked_values()  # The option contradicts the file.
    strays = Counter(
        str(cell).strip() for cell in series.gather([f.row or 0 for f in cells.faults])
    )

    dates = series.filter(~np.isnan(cells.values))
    zoned = _count_zoned(dates)
    mixed = 0 < zoned < len(dates)
    column = replace(
        column, missing=missing_words(strays, gaps), zoned=None if mixed else zoned > 0
    )
    remarks = ["time of day"] if column.time_only else _ORDERS[column.day_first]
    found = TypedColumn.ordered(column, cells.values, remarks + ["in UTC"] * bool(zoned), strays)
    if not mixed:
        return found
    doubt = f"Only {zoned:,} of its {len(dates):,} times have a zone. UTC is assumed for the rest."
    return found.with_warning(Notice(None, series.name, doubt, "other_zone"))


def _count_zoned(dates: pl.Series) -> int:
    if dates.dtype == pl.String:
        return int(
            dates.filter(dates.str.len_bytes() > len("2024-12-31")).str.contains(ZONED).sum()
        )
    return len(dates) if getattr(dates.dtype, "time_zone", None) else 0
