"""Reads a whole column of cells as values.

Cells with an obvious reading are converted in bulk. Each distinct other cell goes once through
the column's own `read`, so a table gives the same values as its rows would in JSON.
"""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from votary.errors import InputError, Notice, quoted
from votary.schema import CategoricalColumn, Column, DateColumn, NumericColumn
from votary.schema.columns import LazyWarning
from votary.schema.rows import MAX_FAULTS
from votary.schema.spelling import CellError
from votary.support.arrays import Floats, Integers

AMBIGUOUS_POINT = r"^\s*[-+]?[1-9][0-9]{0,2}\.[0-9]{3}\s*$"
_FEW_ROWS = 30  # Up to here, a loop in Python is quicker than a call to Polars.
_CALENDAR_DAYS = -719_162, 2_932_896  # From the year 1 to 9999, as Python knows them.
_MICROSECONDS_PER_DAY = 86_400e6


class CellWarning(NamedTuple):
    row: int  # The first that holds it.
    times: int
    text: str
    describe: LazyWarning


@dataclass
class ParsedCells:
    values: Floats
    warnings: list[CellWarning] = field(default_factory=list)
    faults: dict[int, str] = field(default_factory=dict)  # By row.

    def checked_values(self, name: str) -> Floats:
        """The values, provided that every cell could be read."""
        if self.faults:
            raise refusal([Notice(row, name, message) for row, message in self.faults.items()])
        return self.values


def refusal(faults: list[Notice]) -> InputError:
    """An error that counts all the faults and lists the first few."""
    return InputError(str(InputError.from_notices(faults)), faults[:MAX_FAULTS])


def is_scalar(series: pl.Series) -> bool:
    return not (series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary))


def simplify(series: pl.Series) -> pl.Series:
    """A column as text, booleans, integers, floats or moments, with null for every NaN."""
    dtype = series.dtype
    if not is_scalar(series):
        raise InputError(f"The column {quoted(series.name)} holds {dtype}, not single values.")
    if dtype.is_float() or dtype.is_decimal():
        return series.cast(pl.Float64).fill_nan(None)
    if dtype == pl.Time:
        return series.dt.to_string("%H:%M:%S%.f")
    if dtype == pl.Duration:
        return series.dt.total_microseconds() / 1e6
    if dtype in (pl.Date, pl.Datetime):
        if not series.dt.epoch("d").is_between(*_CALENDAR_DAYS).all():
            raise InputError(
                f"The column {quoted(series.name)} has dates beyond the years 1 to 9999."
            )
        return series
    if dtype.is_integer() or dtype == pl.Boolean:
        return series
    return series.cast(pl.String)


def distinct(series: pl.Series) -> tuple[list[Any], Integers]:
    """The distinct cells in order of appearance, and for each row the index of its cell."""
    if len(series) <= _FEW_ROWS:
        seen: dict[Any, int] = {}
        places = [seen.setdefault(cell, len(seen)) for cell in series.to_list()]
        return list(seen), np.array(places, np.int64)
    cells = series.unique(maintain_order=True)
    indices = pl.int_range(len(cells), eager=True)
    codes = series.replace_strict(cells, indices, return_dtype=pl.Int64)
    return cells.to_list(), codes.to_numpy()


def read_cells(series: pl.Series, column: Column) -> ParsedCells:
    series = simplify(series)
    cells = ParsedCells(_bulk_values(series, column))
    rows = np.flatnonzero(np.isnan(cells.values) & series.is_not_null().to_numpy())
    if not len(rows):
        return cells
    others, codes = distinct(series.gather(rows))
    values = np.full(len(others), np.nan)
    _, firsts, counts = np.unique(codes, return_index=True, return_counts=True)
    errors = {}
    for code, cell in enumerate(others):
        try:
            values[code], warning = column.read(cell)
        except CellError as error:
            errors[code] = str(error)
            continue
        if warning:
            first = int(rows[firsts[code]])
            cells.warnings.append(CellWarning(first, int(counts[code]), str(cell), warning))
    cells.values[rows] = values[codes]
    if errors:
        bad = np.isin(codes, list(errors))
        messages = [errors[code] for code in codes[bad].tolist()]
        cells.faults = dict(zip(rows[bad].tolist(), messages, strict=True))
    return cells


def plain_numbers(texts: pl.Series) -> pl.Series:
    """The cells that a program would have written; null for the rest."""
    numbers = texts.cast(pl.Float64, strict=False)
    if numbers.null_count() > texts.null_count():
        numbers = texts.str.strip_chars(" ").cast(pl.Float64, strict=False)
    return numbers


def _bulk_values(series: pl.Series, column: Column) -> Floats:
    """NaN wherever the column itself must be asked."""
    if len(series) <= _FEW_ROWS:
        return np.full(len(series), np.nan)
    if isinstance(column, CategoricalColumn) and series.dtype == pl.String:
        indices = series.cast(pl.Enum(column.categories), strict=False).to_physical()
        return indices.cast(pl.Float64).to_numpy(writable=True)
    if isinstance(column, NumericColumn) and (
        series.dtype.is_numeric() or series.dtype == pl.String
    ):
        numbers = _bulk_numbers(series, column) if series.dtype == pl.String else series
        return _within(numbers.cast(pl.Float64).to_numpy(), *column.plausible)
    if isinstance(column, DateColumn) and not column.time_only and series.dtype.is_temporal():
        microseconds: Floats = series.dt.epoch("us").cast(pl.Float64).to_numpy()
        return _within(microseconds / _MICROSECONDS_PER_DAY, *column.plausible)
    return np.full(len(series), np.nan)


def _within(values: Floats, low: float, high: float) -> Floats:
    return np.where((values < low) | (values > high), np.nan, values)


def _bulk_numbers(texts: pl.Series, column: NumericColumn) -> pl.Series:
    numbers = plain_numbers(texts)
    if column.decimal == ",":
        numbers = numbers.set(texts.str.contains(AMBIGUOUS_POINT).fill_null(False), None)
    if numbers.null_count() == texts.null_count():
        return numbers
    # Cells spelled just as the training cells were.
    unit = f"(?:{re.escape(column.unit)})?"
    grouped = f"|[1-9][0-9]{{0,2}}(?:[{column.thousands}][0-9]{{3}})+" if column.thousands else ""
    usual = f"^-?{unit}(?:[0-9]+{grouped})(?:[{column.decimal}][0-9]+)?{unit}$"
    bare = texts.str.replace_all(f"[^-0-9{column.decimal}]", "").str.replace(",", ".", literal=True)
    formatted = bare.cast(pl.Float64, strict=False)
    return formatted.zip_with(texts.str.contains(usual).fill_null(False), numbers)
