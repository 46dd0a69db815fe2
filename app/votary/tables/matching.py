"""Reads a table for a model that is already trained: the schema decides each column's type."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from votary.errors import InputError, Notice, quoted
from votary.schema import CategoricalColumn, Rows, Schema, Values
from votary.schema.columns.numeric import exposure_fault
from votary.schema.notices import WarningCollector
from votary.schema.numbers import DecimalMark
from votary.schema.rows import ABSENT, ColumnMapping
from votary.tables.column_readers import CellWarning, ParsedCells, reader_for
from votary.tables.table import Table
from votary.tables.totals import find_totals


@dataclass(frozen=True)
class MatchedTable:
    """A table as a model reads it, with the faults of its bad rows."""

    values: Values  # Meaningless in the rows that have a fault.
    warnings: list[Notice]
    faults: list[Notice]  # In row order, and at least one for each bad row.
    cell_warnings: dict[str, list[CellWarning]]  # By column: all, where `warnings` has a few.

    def rows(self) -> Rows:
        """Return the rows, or raise `InputError` if any row has a fault."""
        if self.faults:
            raise InputError.from_notices(self.faults)
        return Rows(self.values, self.warnings)


def match(table: Table, schema: Schema, *, first_row: int = 0) -> MatchedTable:
    """Read a table as `Schema.read_rows` would its rows, numbering them from `first_row`."""
    layout = _line_up(table, schema)
    faults = [
        fault for fault in table.faults if fault.column is None or fault.column in layout.keys
    ]
    values = Values(np.full((len(table), len(schema.columns)), np.nan))
    cell_warnings = {}
    for place, parsed in _read_columns(table, schema, layout):
        values.numbers[:, place] = parsed.values
        values.texts |= parsed.texts
        cell_warnings[schema.columns[place].name] = parsed.warnings
        faults += parsed.faults
    faults += _blank_exposures(schema, values, faults)
    faults = [*_total_faults(table, schema, layout), *faults]

    collector = WarningCollector()
    layout.warn(collector, first_row, len(table))
    for name, column_warnings in cell_warnings.items():
        for rows, text, lazy_warning in column_warnings:
            collector.add(first_row + int(rows[0]), name, text, lazy_warning, len(rows))

    faults = [replace(fault, row=first_row + (fault.row or 0)) for fault in faults]
    faults.sort(key=lambda fault: fault.row or 0)
    return MatchedTable(values, table.warnings + collector.notices(), faults, cell_warnings)


def _read_columns(
    table: Table, schema: Schema, layout: ColumnMapping
) -> Iterator[tuple[int, ParsedCells]]:
    """Yield the place and the cells of each of the model's columns that the table has."""
    present = {
        place: table.frame[name] for place, name in enumerate(layout.keys) if name is not ABSENT
    }
    readers = {place: reader_for(schema.columns[place]) for place in present}
    foreign_marks: set[DecimalMark] = set()
    for place, series in present.items():
        foreign_marks |= readers[place].foreign_marks(series)

    broken_rows = sorted({fault.row or 0 for fault in table.faults if fault.column is None})
    for place, series in present.items():
        if broken_rows:  # The cells of a broken row may have shifted, and would only add noise.
            series = series.clone().scatter(broken_rows, None)
        yield place, readers[place].match(series, table, foreign_marks)


def _blank_exposures(schema: Schema, values: Values, faults: list[Notice]) -> list[Notice]:
    """Return a fault for each row that has no exposure, and no fault yet."""
    exposures = schema.exposures(values)
    if exposures is None:
        return []
    rows = set(np.flatnonzero(np.isnan(exposures)).tolist()) - {fault.row for fault in faults}
    return [Notice(row, schema.target.exposure, exposure_fault(""), "bad_cell") for row in rows]


def _total_faults(table: Table, schema: Schema, layout: ColumnMapping) -> Iterator[Notice]:
    """Yield a fault for each row that is a total, since an answer for it would mean nothing."""
    columns = dict(zip(layout.keys, schema.columns, strict=True))
    for row, label in find_totals(table).items():
        column = columns.get(label.column)
        if isinstance(column, CategoricalColumn) and column.vocabulary.find(label.text) is not None:
            continue  # A label that training kept as a category marks an ordinary record.
        statement = f"{quoted(label.text)} marks a total of other rows. Remove this row."
        yield Notice(row, label.column, statement, "total_row")


def _line_up(table: Table, schema: Schema) -> ColumnMapping:
    """Line up a table's header with the model's columns, or raise `InputError`."""
    layout = schema.reader.layout(table.frame.columns)
    faults = list(layout.faults)
    for repeat, original in table.header.repeats.items():
        if original in layout.keys and repeat in layout.unknown:
            faults.append(Notice(None, original, "The header has it twice.", "repeated_column"))
    if faults:
        raise InputError.from_notices(faults)
    unknown = [name for name in layout.unknown if name not in table.header.unnamed]
    return layout._replace(unknown=unknown)
