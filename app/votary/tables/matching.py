"""Reads a table for a model that is already trained: the schema decides each column's type."""

from dataclasses import dataclass, replace

import numpy as np

from votary.errors import InputError, Notice
from votary.schema import Rows, Schema
from votary.schema.notices import WarningCollector
from votary.schema.rows import UNKNOWN_COLUMN
from votary.support.arrays import Floats
from votary.tables.column_readers import CellWarning, reader_for
from votary.tables.table import Table


@dataclass(frozen=True)
class MatchedTable:
    values: Floats  # Meaningless in the rows that have a fault.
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
    names, unknown = _line_up(table, schema)
    warnings = WarningCollector()
    for name in unknown:
        warnings.add(first_row, name, "", UNKNOWN_COLUMN, len(table))
    faults = [fault for fault in table.faults if fault.column is None or fault.column in names]
    broken = sorted({fault.row or 0 for fault in faults if fault.column is None})
    readers = [(reader_for(c), table.frame[n]) for c, n in zip(schema.columns, names, strict=True)]
    marks = {mark for reader, series in readers for mark in reader.foreign_marks(series)}
    values, by_column = np.empty((len(table), len(names))), {}
    for index, (reader, series) in enumerate(readers):
        if broken:  # Their cells may have shifted, and would only add noise.
            series = series.clone().scatter(broken, None)
        cells, name = reader.match(series, table, marks), reader.column.name
        values[:, index], by_column[name] = cells.values, cells.warnings
        faults += cells.faults
        for rows, text, warning in cells.warnings:
            warnings.add(first_row + int(rows[0]), name, text, warning, len(rows))
    faults = [replace(fault, row=first_row + (fault.row or 0)) for fault in faults]
    faults.sort(key=lambda fault: fault.row or 0)
    return MatchedTable(values, table.warnings + warnings.notices(), faults, by_column)


def _line_up(table: Table, schema: Schema) -> tuple[list[str], list[str]]:
    """The table's name for each of the model's columns, and the names that the model lacks."""
    layout = schema.reader.layout(table.frame.columns)
    faults = layout.faults + [
        Notice(None, original, "The header has it twice.", "repeated_column")
        for repeat, original in table.header.repeats.items()
        if original in layout.keys and repeat in layout.unknown
    ]
    if faults:
        raise InputError.from_notices(faults)
    return layout.keys, [name for name in layout.unknown if name not in table.header.unnamed]
