"""The columns that shape validation: each row's group, and its place in time."""

from dataclasses import replace

import numpy as np

from votary.errors import InputError, Notice, quoted
from votary.support.arrays import Floats, Integers
from votary.tables.inference.column_types import ColumnTyper
from votary.tables.options import DEFAULT_OPTIONS, ReadOptions
from votary.tables.table import Table


def read_groups(table: Table, name: str) -> Integers:
    """A code for each row's group. A row with a blank is a group of its own."""
    name = table.column(name).name
    alone = replace(table, frame=table.frame.select(table.frame[name]))
    codes = ColumnTyper(alone, ReadOptions(categorical=(name,))).groups(name)
    blank = np.isnan(codes)
    codes[blank] = np.max(codes, initial=-1, where=~blank) + 1 + np.arange(blank.sum())
    return codes.astype(np.int64)


def read_times(table: Table, name: str, options: ReadOptions = DEFAULT_OPTIONS) -> Floats:
    """Each row's number, or its date in days since 1970."""
    name = table.column(name).name
    typer = ColumnTyper(table, options)
    times = typer.dates(name) if typer.holds_dates(name) else typer.numbers(name)
    if times.column is None:
        raise InputError(
            f"The time column needs numbers or dates, but {quoted(name)} holds neither."
        )
    if len(rows := np.flatnonzero(np.isnan(times.values))):
        message = "The time column needs a number or a date in every row."
        raise InputError.from_notices(
            [Notice(row, name, message, "bad_cell") for row in rows.tolist()]
        )
    return times.values
