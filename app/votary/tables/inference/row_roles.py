"""Reads the columns that describe a row's part in training: its group, its time and its weight."""

from dataclasses import replace

import numpy as np
import polars as pl

from votary.errors import InputError, Notice, quoted
from votary.options import DEFAULT_READING, ReadOptions
from votary.schema.spelling import as_text
from votary.support.arrays import Floats, Integers
from votary.tables.cells import is_scalar, simplify
from votary.tables.inference.column_types import ColumnTyper
from votary.tables.table import Table

_SPARE_HASH_BITS = 2**12  # Without these, a hash is exact as a float.


def read_groups(table: Table, name: str) -> Integers:
    """Return a code for each row's group. A row with a blank is a group of its own."""
    cells = table.column(name)
    lone_column = replace(table, frame=table.frame.select(cells))
    typer = ColumnTyper(lone_column, ReadOptions(categorical=(cells.name,)))
    codes = typer.groups(cells.name)
    is_blank = np.isnan(codes)
    first_free_code = np.max(codes, initial=-1, where=~is_blank) + 1
    codes[is_blank] = first_free_code + np.arange(is_blank.sum())
    return codes.astype(np.int64)


def group_keys(table: Table, name: str) -> Floats:
    """Return a key for each row's group, or NaN for a blank. All chunks of a file share keys."""
    cells = simplify(table.column(name))
    if cells.dtype.is_integer():  # A chunk with a gap may hold the same ids as floats.
        texts = cells.cast(pl.String)
    else:
        texts = cells.cast(pl.String).str.strip_chars().str.to_lowercase().str.strip_suffix(".0")
    keys = (texts.hash() // _SPARE_HASH_BITS).cast(pl.Float64).to_numpy()
    is_blank = (texts.fill_null("") == "").to_numpy()
    return np.where(is_blank, np.nan, keys)


def read_times(table: Table, name: str, options: ReadOptions = DEFAULT_READING) -> Floats:
    """Return each row's number, or its date in days since 1970."""
    name = table.column(name).name
    typer = ColumnTyper(table, options)
    times = typer.dates(name) if typer.holds_dates(name) else typer.numbers(name)
    if times.column is None:
        raise InputError(
            f"The time column needs numbers or dates, but {quoted(name)} holds neither."
        )
    blank_rows = np.flatnonzero(np.isnan(times.values)).tolist()
    if blank_rows:
        message = "The time column needs a number or a date in every row."
        faults = [Notice(row, name, message, "bad_cell") for row in blank_rows]
        raise InputError.from_notices(faults)
    return times.values


def holds_quantities(table: Table, name: str, options: ReadOptions) -> bool:
    """Say whether a column holds numbers, as opposed to words, booleans or declared categories."""
    typer = ColumnTyper(table, options)
    is_declared = name in typer.forced_categorical or typer.is_declared_categorical(name)
    return is_scalar(table.column(name)) and typer.holds_numbers(name) and not is_declared


def read_weights(table: Table, name: str, rows: Integers) -> Floats:
    """Return the weights of some rows, in the table's unit. Each must be a number, 0 or more."""
    cells = simplify(table.column(name))
    options = replace(table.options, numeric=(), categorical=(), text=())
    weights = ColumnTyper(table, options).numbers(cells.name).values[rows]
    bad_rows = rows[np.isnan(weights) | (weights < 0)].tolist()
    if bad_rows:
        raise InputError.from_notices([_bad_weight(cells, row) for row in bad_rows])
    return weights


def _bad_weight(cells: pl.Series, row: int) -> Notice:
    cell = cells[row]
    shown = "a blank" if cell in (None, "") else quoted(as_text(cell))
    message = f"A weight must be a number, 0 or more, not {shown}."
    return Notice(row, cells.name, message, "bad_cell")
