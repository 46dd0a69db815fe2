"""A column of cells, before it has a type."""

from typing import Any

import numpy as np
import polars as pl

from votary.errors import InputError, quoted
from votary.schema.quantities import WITH_UNIT
from votary.support.arrays import Integers

# A number such as 1.234, whose point could be a decimal mark or separate thousands.
AMBIGUOUS_POINT = r"^\s*[-+]?[1-9][0-9]{0,2}\.[0-9]{3}\s*$"
FEW_ROWS = 30  # Up to here, a loop in Python is quicker than a call to Polars.
_CALENDAR_DAYS = -719_162, 2_932_896  # From the year 1 to 9999, as Python knows them.


def is_scalar(series: pl.Series) -> bool:
    """Return whether a column holds single values, and not lists, objects or bytes."""
    return not (series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary))


def simplify(series: pl.Series) -> pl.Series:
    """Return a column as text, booleans, integers, floats or moments, with null for every NaN."""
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
    """Return the distinct cells in order of appearance, and for each row the index of its cell."""
    if len(series) <= FEW_ROWS:
        index_of: dict[Any, int] = {}
        row_indices = [index_of.setdefault(cell, len(index_of)) for cell in series.to_list()]
        return list(index_of), np.array(row_indices, np.int64)
    cells = series.unique(maintain_order=True)
    indices = pl.int_range(len(cells), eager=True)
    codes = series.replace_strict(cells, indices, return_dtype=pl.Int64)
    return cells.to_list(), codes.to_numpy()


def without_units(texts: pl.Series) -> pl.Series:
    """Return the cells without any unit that follows a number."""
    return texts.str.replace(WITH_UNIT, "${number}")


def plain_numbers(texts: pl.Series) -> pl.Series:
    """Return the numbers that are spelled as a program writes them, and null for other cells."""
    numbers = texts.cast(pl.Float64, strict=False)
    if numbers.null_count() > texts.null_count():
        numbers = texts.str.strip_chars(" ").cast(pl.Float64, strict=False)
    return numbers
