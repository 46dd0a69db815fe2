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
from votary.schema.dates import GIVE_ORDER, SECONDS_PER_DAY
from votary.schema.notices import LazyWarning
from votary.schema.numbers import OTHER_MARK, DecimalMark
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
from votary.tables.profiles import DateOrders, NumberProfile, count_orders
from votary.tables.table import Table

_MICROSECONDS_PER_DAY = SECONDS_PER_DAY * 1e6
_MIN_SHARES = 10  # So many numbers are not all below 1 by chance, if half of training's were above.
_SHARES = LazyWarning(
    "shares", lambda: "These numbers look like shares, but the model reads 45% as 45, not as 0.45."
)


class CellWarning(NamedTuple):
    """A warning about one distinct cell of a column."""

    rows: Integers  # The rows that hold the cell.
    text: str
    warning: LazyWarning


@dataclass
class ParsedCells:
    """A column's values, and the warnings and faults that reading them gave."""

    values: Floats
    warnings: list[CellWarning] = field(default_factory=list)
    faults: list[Notice] = field(default_factory=list)
    texts: dict[float, str] = field(default_factory=dict)  # By fingerprint.

    @property
    def faulty_rows(self) -> list[int]:
        """The rows whose cells could not be read."""
        return [fault.row or 0 for fault in self.faults]

    def warn_of_all(self, warning: LazyWarning | None) -> None:
        """Add a warning for every filled cell, such as one that the column's type deserves."""
        if warning is None:
            return
        rows = np.flatnonzero(~np.isnan(self.values))
        if len(rows):
            self.warnings.append(CellWarning(rows, "", warning))

    def checked_values(self) -> Floats:
        """Return the values, or raise `InputError` if any cell could not be read."""
        if self.faults:
            raise InputError.from_notices(self.faults)
        return self.values


@dataclass(frozen=True)
class ColumnReader:
    """Reads a column of any kind. Subclasses add the conversions in bulk."""

    column: Column

    def read(self, series: pl.Series) -> ParsedCells:
        """Read each cell as `Column.read` would."""
        series = simplify(series)
        values = self._read_in_bulk(series) if len(series) > FEW_ROWS else None
        if values is None:
            values = np.full(len(series), np.nan)
        parsed = ParsedCells(values)
        unread_rows = np.flatnonzero(np.isnan(values) & series.is_not_null().to_numpy())
        if len(unread_rows):
            self._read_one_by_one(series, unread_rows, parsed)
        return parsed

    def match(self, series: pl.Series, table: Table, marks: set[DecimalMark]) -> ParsedCells:
        """Read for a trained model, minding the table's options and its `foreign_marks`."""
        return self.read(series)

    def foreign_marks(self, series: pl.Series) -> set[DecimalMark]:
        """Return the decimal mark that the cells plainly use, if training used the other."""
        return set()

    def _read_in_bulk(self, series: pl.Series) -> Floats | None:
        """Return the obvious values and NaN for other cells, or None if no value is obvious."""
        return None

    def _read_one_by_one(self, series: pl.Series, rows: Integers, parsed: ParsedCells) -> None:
        """Read each distinct cell of some rows once, and add the results to `parsed`."""
        cells, codes = distinct(series.gather(rows))
        rows_by_code = rows[np.argsort(codes, kind="stable")]
        starts = [0, *np.bincount(codes).cumsum()]

        def rows_with(code: int) -> Integers:
            return rows_by_code[starts[code] : starts[code + 1]]

        values = np.full(len(cells), np.nan)
        for code, cell in enumerate(cells):
            try:
                value, warning = self.column.read(cell)
            except CellError as error:
                for row in rows_with(code).tolist():
                    parsed.faults.append(error.at(row, self.column.name))
                continue
            values[code] = value
            if type(value) is Fingerprint:
                parsed.texts[float(value)] = value.text
            if warning:
                parsed.warnings.append(CellWarning(rows_with(code), str(cell), warning))
        parsed.values[rows] = values[codes]
        parsed.faults.sort(key=lambda fault: fault.row or 0)


class CategoryReader(ColumnReader):
    """Reads a column of categories."""

    column: CategoricalColumn

    def _read_in_bulk(self, series: pl.Series) -> Floats | None:
        if series.dtype != pl.String:
            return None
        indices = series.cast(pl.Enum(self.column.categories), strict=False).to_physical()
        return indices.cast(pl.Float64).to_numpy(writable=True)


class DateReader(ColumnReader):
    """Reads a column of dates or times."""

    column: DateColumn

    def match(self, series: pl.Series, table: Table, marks: set[DecimalMark]) -> ParsedCells:
        column = self.column
        if series.dtype in (pl.Date, pl.Datetime):
            return self._match_moments(series)
        if table.options.day_first is not None:
            column = replace(column, day_first=table.options.day_first)
        parsed = read_cells(series, column)
        if not parsed.faults:
            return parsed
        orders = count_orders(simplify(series).cast(pl.String))
        if column.day_first is not None:
            _check_order(orders, series.count(), column.name, column.day_first)
        elif bool(orders.day_first) != bool(orders.month_first):
            # Training showed no order, so the table's own counts.
            return read_cells(series, replace(column, day_first=bool(orders.day_first)))
        return parsed

    def _match_moments(self, series: pl.Series) -> ParsedCells:
        """Read cells whose zone belongs to their type, so that it is checked only once."""
        column = self.column
        zone = getattr(series.dtype, "time_zone", None)
        parsed = read_cells(series, replace(column, zoned=None, heeds_zones=False))
        fault = column.zone_fault(zoned=zone is not None, is_utc_midnight=False)
        if fault and series.dtype != pl.Date:
            is_doubtful = series.is_not_null().to_numpy()
            if zone == "UTC" and not column.zone_fault(zoned=True, is_utc_midnight=True):
                is_doubtful = parsed.values % 1 > 0
            rows = np.flatnonzero(is_doubtful)
            parsed.faults += [fault.at(row, column.name) for row in rows.tolist()]
            parsed.values[rows] = np.nan
        parsed.warn_of_all(column.zone_warning(zone is not None))
        return parsed

    def _read_in_bulk(self, series: pl.Series) -> Floats | None:
        if self.column.time_only or self.column.zoned is not None or not series.dtype.is_temporal():
            return None
        if self.column.offset is not None:
            return None
        microseconds: Floats = series.dt.epoch("us").cast(pl.Float64).to_numpy()
        return _within(microseconds / _MICROSECONDS_PER_DAY, *self.column.plausible)


class NumberReader(ColumnReader):
    """Reads a column of numbers or durations."""

    column: NumericColumn

    def match(self, series: pl.Series, table: Table, marks: set[DecimalMark]) -> ParsedCells:
        if series.dtype == pl.Duration and self.column.suffix:
            # Spelling the seconds out refuses them if the column has another unit.
            series = simplify(series).cast(pl.String) + " s"
        if self.column.duration and (series.dtype == pl.Duration or series.dtype.is_numeric()):
            parsed = read_cells(series, replace(self.column, duration=None))
            if series.dtype.is_numeric():
                parsed.warn_of_all(ASSUMED_SECONDS)
            return parsed
        if series.dtype == pl.String:
            parsed = self._match_texts(series, table, marks)
        else:
            parsed = self.read(series)
        if self._holds_shares(series, parsed.values):
            self._doubt_shares(parsed)
        return parsed

    def _doubt_shares(self, parsed: ParsedCells) -> None:
        """Refuse numbers that are all like shares, or warn if they are too few to tell."""
        rows = np.flatnonzero(np.abs(parsed.values) > 0)
        if len(rows) >= _MIN_SHARES:
            error = CellError(f"{_SHARES.describe()} Write them like 45%.")
            parsed.faults += [error.at(row, self.column.name) for row in rows.tolist()]
        else:
            parsed.warnings.append(CellWarning(np.zeros(1, np.int64), "", _SHARES))

    def foreign_marks(self, series: pl.Series) -> set[DecimalMark]:
        other_mark = OTHER_MARK[self.column.decimal]
        if series.dtype != pl.String or not series.str.contains(other_mark, literal=True).any():
            return set()
        if self._profile(series).required_marks == {other_mark}:
            return {other_mark}
        return set()

    def _match_texts(self, texts: pl.Series, table: Table, marks: set[DecimalMark]) -> ParsedCells:
        """Read numbers that are written as text, under the decimal mark that suits the table."""
        if table.is_workbook and self._profile(texts).could_be_stored:
            return self._read_with(".", texts)
        if table.options.decimal:
            return self._read_with(table.options.decimal, texts)
        parsed = self.read(texts)
        if OTHER_MARK[self.column.decimal] in marks:
            parsed.faults += self._contradictions(texts, parsed.values)
        return parsed

    def _profile(self, texts: pl.Series) -> NumberProfile:
        return NumberProfile(without_units(texts) if self.column.suffix else texts)

    def _read_with(self, decimal: DecimalMark, texts: pl.Series) -> ParsedCells:
        respelled = replace(self.column, decimal=decimal, thousands=OTHER_MARK[decimal])
        return read_cells(texts, respelled)

    def _contradictions(self, texts: pl.Series, values: Floats) -> list[Notice]:
        """Return a fault for each cell that the table's own decimal mark would read otherwise.

        A cell reads the same alone as in a table, so such a cell is refused, never reread.
        """
        table_mark = OTHER_MARK[self.column.decimal]
        profile = self._profile(texts)
        if not (profile.ambiguous and profile.required_marks <= {table_mark}):
            return []
        table_values = self._read_with(table_mark, texts).values
        remedy = Remedy("decimal", (table_mark,), "Or give {}.")
        faults = []
        for row in np.flatnonzero(np.abs(table_values - values) > 0).tolist():
            statement = (
                f"{quoted(texts[row])} is {values[row]:g} as training spelled numbers, but "
                f"{table_values[row]:g} as this table does. Write it as training did."
            )
            faults.append(CellError(statement, remedy).at(row, self.column.name))
        return faults

    def _holds_shares(self, series: pl.Series, values: Floats) -> bool:
        """Return whether the cells look like shares where training saw percentages.

        A spreadsheet shows 45% but holds 0.45, and a model that learned from text expects 45.
        """
        if self.column.unit != "%" or abs(self.column.typical) <= 1:
            return False
        largest = np.nanmax(np.abs(values), initial=0)
        if not 0 < largest <= 1:
            return False
        return not series.cast(pl.String).str.contains("%", literal=True).any()

    def _read_in_bulk(self, series: pl.Series) -> Floats | None:
        if self.column.duration:
            return None
        if series.dtype == pl.String:
            if self.column.refuses_spare_zeros:
                return None
            series = _obvious_numbers(series, self.column)
        elif not series.dtype.is_numeric():
            return None
        return _within(series.cast(pl.Float64).to_numpy(), *self.column.obvious)


_READERS = {"numeric": NumberReader, "categorical": CategoryReader, "date": DateReader}


def reader_for(column: Column) -> ColumnReader:
    """Return the reader that suits a column's kind."""
    reader_class = _READERS.get(column.type, ColumnReader)
    return reader_class(column)


def read_cells(series: pl.Series, column: Column) -> ParsedCells:
    """Read a series of cells as the values of a column."""
    return reader_for(column).read(series)


def _check_order(orders: DateOrders, filled: int, name: str, day_first: bool) -> None:
    """Refuse a table that shows the other order of day and month: 05/01 would pass unnoticed."""
    agreeing = orders.needing(day_first)
    contrary = orders.needing(not day_first)
    if not contrary or contrary.total() < agreeing.total():
        return  # A few contrary dates are slips, which spoil only their own rows.
    is_mostly_contrary = filled > 1 and 2 * contrary.total() > filled
    if not (orders.ambiguous or is_mostly_contrary):
        return
    expected = "day" if day_first else "month"
    actual = "month" if day_first else "day"
    example = next(iter(contrary))
    statement = (
        f"The dates should have the {expected} first, but {quoted(example)} shows "
        f"that this table has the {actual} first. Write them like 2024-12-31."
    )
    raise InputError.from_notices([Notice(None, name, statement, "other_order", remedy=GIVE_ORDER)])


def _within(values: Floats, low: float, high: float) -> Floats:
    """Return the values, with NaN for those outside the bounds."""
    return np.where((values < low) | (values > high), np.nan, values)


def _obvious_numbers(texts: pl.Series, column: NumericColumn) -> pl.Series:
    """Return the numbers that are plain or spelled as in training, and null for other cells."""
    if column.suffix:
        texts = texts.str.strip_suffix(column.suffix).str.strip_chars()
    plain = plain_numbers(texts)
    if column.decimal == ",":
        plain = plain.set(texts.str.contains(AMBIGUOUS_POINT).fill_null(False), None)
    if plain.null_count() == texts.null_count():
        return plain
    is_as_in_training = texts.str.contains(_training_spelling(column)).fill_null(False)
    digits = texts.str.replace_all(f"[^-0-9{column.decimal}]", "")
    formatted = digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return formatted.zip_with(is_as_in_training, plain)


def _training_spelling(column: NumericColumn) -> str:
    """Return the pattern of a number that has the marks and the sign of the training cells."""
    unit = f"(?:{re.escape(column.unit)})?"
    whole = "[0-9]+"
    if column.thousands:
        whole += f"|[1-9][0-9]{{0,2}}(?:[{column.thousands}][0-9]{{3}})+"
    fraction = f"(?:[{column.decimal}][0-9]+)?"
    return f"^-?{unit}(?:{whole}){fraction}{unit}$"
