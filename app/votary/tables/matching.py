"""Reads a table for a model that is already trained: the schema decides each column's type."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from votary.errors import InputError, Notice
from votary.schema import CategoricalColumn, Rows, Schema, Values
from votary.schema.notices import LazyWarning, WarningCollector
from votary.schema.rows import ABSENT, ColumnMapping
from votary.tables.column_readers import CellWarning, reader_for
from votary.tables.table import Table
from votary.tables.totals import find_totals

_TOTAL = LazyWarning(
    "total_row", lambda: "The row is a total of others, so its answer means nothing."
)


@dataclass(frozen=True)
class MatchedTable:
    values: Values  # Meaningless in the rows that have a fault.
    warnings: list[Notice]
    faults: list[Notice]  # In row order, and at least one for each bad row.
    cell_warnings: dict[str, list[CellWarning]]  # By column: all, where `warnings` has a few.

    def rows(self) -> Rows:
        """The rows, provided that all are sound."""
        if self.faults:
            raise InputError.from_notices(self.faults)
        return Rows(self.values, self.warnings)


def match(table: Table, schema: Schema, *, first_row: int = 0) -> MatchedTable:
    """Read a table as `Schema.read_rows` would its rows, numbering them from `first_row`."""
    layout = _line_up(table, schema)
    names, warnings = layout.keys, WarningCollector()
    layout.warn(warnings, first_row, len(table))
    faults = [fault for fault in table.faults if fault.column is None or fault.column in names]
    broken = sorted({fault.row or 0 for fault in faults if fault.column is None})
    readers = {
        index: (reader_for(schema.columns[index]), table.frame[name])
        for index, name in enumerate(names)
        if name is not ABSENT
    }
    marks = {mark for reader, series in readers.values() for mark in reader.foreign_marks(series)}
    values, by_column = Values(np.full((len(table), len(names)), np.nan)), {}
    for index, (reader, series) in readers.items():
        if broken:  # Their cells may have shifted, and would only add noise.
            series = series.clone().scatter(broken, None)
        cells, name = reader.match(series, table, marks), reader.column.name
        values.numbers[:, index], by_column[name] = cells.values, cells.warnings
        values.texts |= cells.texts
        faults += cells.faults
    for name, total in _totals(table, schema, names):
        by_column.setdefault(name, []).append(total)
    for name, cell_warnings in by_column.items():
        for rows, text, warning in cell_warnings:
            warnings.add(first_row + int(rows[0]), name, text, warning, len(rows))
    faults = [replace(fault, row=first_row + (fault.row or 0)) for fault in faults]
    faults.sort(key=lambda fault: fault.row or 0)
    return MatchedTable(values, table.warnings + warnings.notices(), faults, by_column)


def _totals(table: Table, schema: Schema, names: list[str]) -> Iterator[tuple[str, CellWarning]]:
    """A label that training kept as a category marks a record."""
    columns = dict(zip(names, schema.columns, strict=True))
    for row, (name, label) in find_totals(table).items():
        column = columns.get(name)
        if not isinstance(column, CategoricalColumn) or column.vocabulary.find(label) is None:
            yield column.name if column else name, CellWarning(np.array([row]), label, _TOTAL)


def _line_up(table: Table, schema: Schema) -> ColumnMapping:
    layout = schema.reader.layout(table.frame.columns)
    faults = layout.faults + [
        Notice(None, original, "The header has it twice.", "repeated_column")
        for repeat, original in table.header.repeats.items()
        if original in layout.keys and repeat in layout.unknown
    ]
    if faults:
        raise InputError.from_notices(faults)
    return layout._replace(unknown=[n for n in layout.unknown if n not in table.header.unnamed])
