"""Reads a table for a model that is already trained: the schema decides each column's type."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from votary.errors import InputError, Notice, quoted
from votary.schema import CategoricalColumn, Column, DateColumn, NumericColumn, Rows, Schema
from votary.schema.notices import WarningCollector
from votary.schema.numbers import DecimalMark
from votary.schema.rows import describe_unknown
from votary.support.arrays import Floats, Integers
from votary.tables.cells import ParsedCells, read_cells, refusal
from votary.tables.profiles import OTHER_MARK, NumberProfile
from votary.tables.table import Table


@dataclass(frozen=True)
class MatchedTable:
    values: Floats  # Meaningless in the rows that have a fault.
    warnings: list[Notice]
    faults: list[Notice]  # In row order, and at least one for each bad row.
    unseen: Integers  # For each column, how many cells held an unseen category.

    def rows(self) -> Rows:
        """The rows, provided that all are sound."""
        if self.faults:
            raise refusal(self.faults)
        return Rows(self.values, self.warnings)


def match(table: Table, schema: Schema, *, first_row: int = 0) -> MatchedTable:
    """Read a table as `Schema.read_rows` would its rows, numbering them from `first_row`."""
    names, unknown = _line_up(table, schema)
    warnings = WarningCollector()
    for name in unknown:
        warnings.add(first_row, name, None, describe_unknown, len(table))
    faults = [fault for fault in table.faults if fault.column is None or fault.column in names]
    broken = {fault.row for fault in faults if fault.column is None}
    values = np.empty((len(table), len(names)))
    unseen = np.zeros(len(names), np.int64)
    foreign = _foreign_marks(table, names, schema)
    for index, (name, column) in enumerate(zip(names, schema.columns, strict=True)):
        series = table.frame[name]
        if broken:  # Their cells may have shifted, and would only add noise.
            series = series.clone().scatter(sorted(row or 0 for row in broken), None)
        cells = _read(series, column, table, foreign)
        values[:, index] = cells.values
        faults += [Notice(row, column.name, message) for row, message in cells.faults.items()]
        for warning in cells.warnings:
            warnings.add(
                first_row + warning.row, column.name, warning.text, warning.describe, warning.times
            )
        if _holds_shares(series, column, cells.values):
            warnings.add(first_row, column.name, None, _describe_shares)
        if isinstance(column, CategoricalColumn):
            unseen[index] = sum(warning.times for warning in cells.warnings)
    faults = [replace(fault, row=first_row + (fault.row or 0)) for fault in faults]
    faults.sort(key=lambda fault: fault.row or 0)
    return MatchedTable(values, table.warnings + warnings.notices(), faults, unseen)


def _line_up(table: Table, schema: Schema) -> tuple[list[str], list[str]]:
    """The table's name for each of the model's columns, and the names that the model lacks."""
    layout = schema.reader.layout(table.frame.columns)
    faults = layout.faults + [
        Notice(None, original, "The header has it twice.")
        for repeat, original in table.header.repeats.items()
        if original in layout.keys and repeat in layout.unknown
    ]
    if faults:
        raise InputError.from_notices(faults)
    return layout.keys, [name for name in layout.unknown if name not in table.header.unnamed]


def _foreign_marks(table: Table, names: list[str], schema: Schema) -> set[DecimalMark]:
    """The decimal marks that the table plainly uses where training used the other."""
    marks: set[DecimalMark] = set()
    for name, column in zip(names, schema.columns, strict=True):
        series = table.frame[name]
        if isinstance(column, NumericColumn) and series.dtype == pl.String:
            other = OTHER_MARK[column.decimal]
            if series.str.contains(other, literal=True).any():
                marks |= {other} if NumberProfile(series).required_marks == {other} else set()
    return marks


def _holds_shares(series: pl.Series, column: Column, values: Floats) -> bool:
    """A spreadsheet shows 45% but holds 0.45, and a model that learned from text expects 45."""
    return (
        isinstance(column, NumericColumn)
        and column.unit == "%"
        and abs(column.typical) > 1
        and 0 < np.nanmax(np.abs(values), initial=0) <= 1
        and not series.cast(pl.String).str.contains("%", literal=True).any()
    )


def _describe_shares() -> str:
    return "These numbers look like shares, but the model reads 45% as 45, not as 0.45."


def _read(
    series: pl.Series, column: Column, table: Table, foreign: set[DecimalMark]
) -> ParsedCells:
    options = table.options
    if isinstance(column, DateColumn) and options.day_first is not None:
        return read_cells(series, replace(column, day_first=options.day_first))
    if not isinstance(column, NumericColumn) or series.dtype != pl.String:
        return read_cells(series, column)
    if table.is_workbook and NumberProfile(series).could_be_stored:
        return read_cells(series, _respelled(column, "."))
    if options.decimal:
        return read_cells(series, _respelled(column, options.decimal))
    cells = read_cells(series, column)
    # A cell reads the same alone as in a batch, but not if the batch proves that reading wrong.
    if (other := OTHER_MARK[column.decimal]) in foreign:
        profile = NumberProfile(series)
        if profile.ambiguous and profile.required_marks <= {other}:
            proven = read_cells(series, _respelled(column, other)).values
            for row in np.flatnonzero(np.abs(proven - cells.values) > 0).tolist():
                cells.faults[row] = (
                    f"{quoted(series[row])} is {cells.values[row]:g} as training spelled numbers, "
                    f"but {proven[row]:g} as this table does. "
                    f"Write it as training did, or give --decimal {quoted(other)}."
                )
    return cells


def _respelled(column: NumericColumn, decimal: DecimalMark) -> NumericColumn:
    return replace(column, decimal=decimal, thousands=OTHER_MARK[decimal])
