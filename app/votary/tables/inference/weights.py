"""The column that says how much each row matters."""

from dataclasses import replace

import numpy as np

from votary.errors import InputError, Notice, quoted
from votary.schema.spelling import as_text
from votary.support.arrays import Floats, Integers
from votary.tables.cells import simplify
from votary.tables.inference.column_types import ColumnTyper
from votary.tables.table import Table


def read_weights(table: Table, name: str, rows: Integers) -> Floats:
    """The weights of these rows, in the table's own unit. Each must be a number, 0 or more."""
    cells = simplify(table.column(name))
    options = replace(table.options, numeric=(), categorical=(), text=())
    weights = ColumnTyper(table, options).numbers(cells.name).values[rows]

    def fault(row: int) -> Notice:
        found = "a blank" if cells[row] in (None, "") else quoted(as_text(cells[row]))
        message = f"A weight must be a number, 0 or more, not {found}."
        return Notice(row, cells.name, message, "bad_cell")

    if bad := rows[np.isnan(weights) | (weights < 0)].tolist():
        raise InputError.from_notices([fault(row) for row in bad])
    return weights
