"""Reads a whole column of cells as values, with a reader for each kind of column.

Cells with an obvious reading are converted in bulk. Each distinct other cell goes once through
the column's own `read`, so a table gives the same values as its rows would in JSON.
"""

import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from votary.errors import InputError, Notice, Remedy, quoted
from votary.schema import CategoricalColumn, Column, DateColumn, NumericColumn
from votary.schema.columns.numeric import ASSUMED_SECONDS
from votary.schema.columns.text import Fingerprint
from votary.schema.notices import LazyWarning
from votary.schema.numbers import DecimalMark
from votary.schema.spelling import CellError
from votary.support.arrays import Floats, Integers
from votary.tables.cells import (
    AMBIGUOUS_POINT,
    FEW_ROWS,
    distinct,
    plain_numbers,
    simplify,
    without_units,
)
from votary.tables.profiles import OTHER_MARK, NumberProfile, count_orders
from votary.tables.table import Table

_MICROSECONDS_PER_DAY = 86_400e6
_SHARES = LazyWarning(
    "shares", lambda: "These numbers look like shares, but the model reads 45% as 45, not as 0.45."
)


class CellWarning(NamedTuple):
    rows: Integers  # Those that hold the cell.
    text: str
    warning: LazyWarning


@dataclass
class ParsedCells:
    values: Floats
    warnings: list[CellWarning] = field(default_factory=list)
    faults: list[Notice] = field(default_factory=list)
    texts: dict[float, str] = field(default_factory=dict)

    def warn_of_all(self, warning: LazyWarning | None) -> "ParsedCells":
        """Add what the column's type deserves, which is the same for each cell."""
        if warning and len(rows := np.flatnonzero(~np.isnan(self.values))):
            self.warnings.append(CellWarning(rows, "", warning))
        return self

    def checked_values(self) -> Floats:
        """The values, provided that every cell could be read."""
        if self.faults:
            raise InputError.from_notices(self.faults)
        return self.values


@dataclass(frozen=True)
class ColumnReader:
    column: Column

    def read(self, series: pl.Series) -> ParsedCells:
        series = simplify(series)
        bulk = self._bulk(series) if len(series) > FEW_ROWS else None
        cells = ParsedCells(np.full(len(series), np.nan) if bulk is None else bulk)
        rows = np.flatnonzero(np.isnan(cells.values) & series.is_not_null().to_numpy())
        if not len(rows):
            return cells
        others, codes = distinct(series.gather(rows))
        values = np.full(len(others), np.nan)
        grouped, ends = rows[np.argsort(codes, kind="stable")], [0, *np.bincount(codes).cumsum()]
        for code, cell in enumerate(others):
            try:
                value, warning = self.column.read(cell)
            except CellError as error:
                holders = grouped[ends[code] : ends[code + 1]].tolist()
                cells.faults += [error.at(row, self.column.name) for row in holders]
                continue
            values[code] = value
            if type(value) is Fingerprint:
                cells.texts[float(value)] = value.text
            if warning:
                cells.warnings.append(
                    CellWarning(grouped[ends[code] : ends[code + 1]], str(cell), warning)
                )
        cells.values[rows] = values[codes]
        cells.faults.sort(key=lambda fault: fault.row or 0)
        return cells

    def match(self, series: pl.Series, table: Table, marks: set[DecimalMark]) -> ParsedCells:
        """Read for a trained model, minding the table's options and its `foreign_marks`."""
        return self.read(series)

    def foreign_marks(self, series: pl.Series) -> set[DecimalMark]:
        """The decimal mark that the cells plainly use, if training used the other."""
        return set()

    def _bulk(self, series: pl.Series) -> Floats | None:
        """NaN wherever the column itself must be asked."""
        return None


class CategoryReader(ColumnReader):
    column: CategoricalColumn

    def _bulk(self, series: pl.Series) -> Floats | None:
        if series.dtype != pl.String:
            return None
        indices = series.cast(pl.Enum(self.column.categories), strict=False).to_physical()
        return indices.cast(pl.Float64).to_numpy(writable=True)


class DateReader(ColumnReader):
    column: DateColumn

    def match(self, series: pl.Series, table: Table, marks: set[DecimalMark]) -> ParsedCells:
        column = self.column
        if series.dtype in (pl.Date, pl.Datetime):
            zoned = getattr(series.dtype, "time_zone", None) is not None
            cells = read_cells(series, replace(column, zoned=None))
            return cells.warn_of_all(column.zone_warning(zoned))
        if table.options.day_first is not None:
            column = replace(column, day_first=table.options.day_first)
        cells = read_cells(series, column)
        if cells.faults and column.day_first is not None:
            _check_order(simplify(series).cast(pl.String), column.name, column.day_first)
        return cells

    def _bulk(self, series: pl.Series) -> Floats | None:
        if self.column.time_only or self.column.zoned is not None or not series.dtype.is_temporal():
            return None
        microseconds: Floats = series.dt.epoch("us").cast(pl.Float64).to_numpy()
        return _within(microseconds / _MICROSECONDS_PER_DAY, *self.column.plausible)


class NumberReader(ColumnReader):
    column: NumericColumn

    def match(self, series: pl.Series, table: Table, marks: set[DecimalMark]) -> ParsedCells:
        if series.dtype == pl.Duration and self.column.suffix:  # Its unit may be another.
            series = simplify(series).cast(pl.String) + " s"
        if self.column.duration and (series.dtype == pl.Duration or series.dtype.is_numeric()):
            cells = read_cells(series, replace(self.column, duration=None))
            return cells.warn_of_all(ASSUMED_SECONDS if series.dtype.is_numeric() else None)
        is_text = series.dtype == pl.String
        if is_text and table.is_workbook and self._profile(series).could_be_stored:
            cells = self._read_with(".", series)
        elif is_text and table.options.decimal:
            cells = self._read_with(table.options.decimal, series)
        else:
            cells = self.read(series)
            if is_text and OTHER_MARK[self.column.decimal] in marks:
                cells.faults += self._contradictions(series, cells.values)
        if self._holds_shares(series, cells.values):
            cells.warnings.append(CellWarning(np.zeros(1, np.int64), "", _SHARES))
        return cells

    def foreign_marks(self, series: pl.Series) -> set[DecimalMark]:
        other = OTHER_MARK[self.column.decimal]
        occurs = series.dtype == pl.String and series.str.contains(other, literal=True).any()
        return {other} if occurs and self._profile(series).required_marks == {other} else set()

    def _profile(self, series: pl.Series) -> NumberProfile:
        return NumberProfile(without_units(series) if self.column.suffix else series)

    def _read_with(self, decimal: DecimalMark, series: pl.Series) -> ParsedCells:
        respelled = replace(self.column, decimal=decimal, thousands=OTHER_MARK[decimal])
        return read_cells(series, respelled)

    def _contradictions(self, series: pl.Series, values: Floats) -> list[Notice]:
        """A cell reads the same alone as in a table, unless the table proves that reading wrong."""
        other, profile = OTHER_MARK[self.column.decimal], self._profile(series)
        if not (profile.ambiguous and profile.required_marks <= {other}):
            return []
        proven = self._read_with(other, series).values
        return [
            CellError(
                f"{quoted(series[row])} is {values[row]:g} as training spelled numbers, but "
                f"{proven[row]:g} as this table does. Write it as training did.",
                Remedy("decimal", (other,), "Or give {}."),
            ).at(row, self.column.name)
            for row in np.flatnonzero(np.abs(proven - values) > 0).tolist()
        ]

    def _holds_shares(self, series: pl.Series, values: Floats) -> bool:
        """A spreadsheet shows 45% but holds 0.45, and a model that learned from text expects 45."""
        return (
            self.column.unit == "%"
            and abs(self.column.typical) > 1
            and 0 < np.nanmax(np.abs(values), initial=0) <= 1
            and not series.cast(pl.String).str.contains("%", literal=True).any()
        )

    def _bulk(self, series: pl.Series) -> Floats | None:
        if self.column.duration or not (series.dtype.is_numeric() or series.dtype == pl.String):
            return None
        numbers = _bulk_numbers(series, self.column) if series.dtype == pl.String else series
        return _within(numbers.cast(pl.Float64).to_numpy(), *self.column.plausible)


_READERS = {"numeric": NumberReader, "categorical": CategoryReader, "date": DateReader}


def reader_for(column: Column) -> ColumnReader:
    return _READERS.get(column.type, ColumnReader)(column)


def read_cells(series: pl.Series, column: Column) -> ParsedCells:
    return reader_for(column).read(series)


def _check_order(texts: pl.Series, name: str, day_first: bool) -> None:
    """Refuse a table that shows the other order of day and month: 05/01 would pass unnoticed."""
    orders = count_orders(texts)
    wrong = orders[not day_first]
    if wrong.total() < max(orders[day_first].total(), 1):
        return  # A slip, which spoils only its row.
    if orders[None] or 2 * wrong.total() > texts.count() > 1:
        expected, found = ("day", "month") if day_first else ("month", "day")
        fault = (
            f"The dates should have the {expected} first, but {quoted(next(iter(wrong)))} shows "
            f"that this table has the {found} first. Write them like 2024-12-31."
        )
        remedy = Remedy("day_first", (True, False), "Or give {}.")
        raise InputError.from_notices([Notice(None, name, fault, "other_order", remedy=remedy)])


def _within(values: Floats, low: float, high: float) -> Floats:
    return np.where((values < low) | (values > high), np.nan, values)


def _bulk_numbers(texts: pl.Series, column: NumericColumn) -> pl.Series:
    if column.suffix:
        texts = texts.str.strip_suffix(column.suffix).str.strip_chars()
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
