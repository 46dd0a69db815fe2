"""Parsing a file in a child process, where no format can exhaust the memory or the time.

A few bytes of Parquet or of a workbook can stand for gigabytes, and a library allocates those
before anything can be counted. So the library runs under a cap, and what it made is measured
before it is sent back.
"""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

import polars as pl

from votary.errors import ParseError, TooLargeError
from votary.support.child_process import (
    Allowance,
    ChildError,
    ChildMemoryError,
    ChildPool,
    ChildTimeoutError,
)
from votary.tables.formats.table_file import TableFile
from votary.tables.limits import Limits
from votary.tables.table import Table

FormatReader: TypeAlias = Callable[[TableFile], Iterator[Table]]

_MEGABYTE = 2**20
_BASE_MEMORY = 512 * _MEGABYTE  # For Python, the libraries and their threads.
_MEMORY_PER_BYTE = 24  # Of the largest content allowed. JSON of single digits takes the most.
_BASE_SECONDS = 30
_SECONDS_PER_MEGABYTE = 1
_SHORT_TEXT_BYTES = 200  # No text this short can outweigh its own cell by much.

# Memory that is only reserved counts against the cap, so the libraries are told to reserve little.
_children = ChildPool(
    {
        "POLARS_MAX_THREADS": "2",
        "OPENBLAS_NUM_THREADS": "1",
        "_RJEM_MALLOC_CONF": "retain:false",  # Polars' jemalloc.
    }
)


def read_in_child(read: FormatReader, file: TableFile) -> Iterator[Table]:
    """Yield the chunks that a format's reader makes of a file in a child process."""
    allowance = _allowance(file.limits)
    advice = "If it is a real table, save it as uncompressed CSV."
    try:
        yield from _children.stream(partial(_read_and_measure, read, file), allowance)
    except ChildMemoryError:
        megabytes = allowance.memory_bytes // _MEGABYTE
        raise TooLargeError(
            f"The file's cells, filled or empty, take more memory than the limit of {megabytes:,} "
            f"MB. {advice}"
        ) from None
    except ChildTimeoutError:
        raise TooLargeError(
            f"Reading the file takes longer than the limit of {allowance.seconds:,.0f} s. {advice}"
        ) from None
    except ChildError as error:
        raise ParseError(f"The file is damaged in a way that stops its parser. {error}") from None


def _allowance(limits: Limits) -> Allowance:
    """Allow enough for the largest table within the limits, but at most half of the machine."""
    machine_memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    table_memory = min(_MEMORY_PER_BYTE * limits.largest_size, machine_memory // 2)
    table_seconds = _SECONDS_PER_MEGABYTE * limits.largest_size / _MEGABYTE
    return Allowance(_BASE_MEMORY + table_memory, _BASE_SECONDS + table_seconds)


def _read_and_measure(read: FormatReader, file: TableFile) -> Iterator[Table]:
    """Refuse chunks that are small only while their cells share one text, or hide in lists."""
    cells = 0
    text_bytes = 0
    long_text_bytes = 0
    for table in read(file):
        for column in table.frame:
            for values in _flatten(column):
                sizes = _text_sizes(values).cast(pl.Int64)
                cells += len(values)
                text_bytes += int(sizes.sum())
                long_text_bytes += int(sizes.filter(sizes > _SHORT_TEXT_BYTES).sum())
        file.limits.check_cells(cells)
        file.limits.check_bytes(text_bytes)
        file.limits.check_inflation(long_text_bytes)
        yield table


def _flatten(column: pl.Series) -> Iterator[pl.Series]:
    """Yield the plain values within a column of any type."""
    dtype = column.dtype
    if isinstance(dtype, pl.BaseExtension):
        yield from _flatten(column.ext.storage())
    elif dtype == pl.Struct:
        for field in column.struct.unnest():
            yield from _flatten(field)
    elif dtype == pl.Map:
        yield from _flatten(column.map.entries())
    elif dtype.is_nested():
        yield from _flatten(column.explode())
    else:
        yield column


def _text_sizes(values: pl.Series) -> pl.Series:
    """Return the bytes in each value, or nothing if the values are not texts."""
    if values.dtype == pl.String:
        return values.str.len_bytes()
    if values.dtype == pl.Binary:
        return values.bin.size()
    if values.dtype in (pl.Categorical, pl.Enum):
        return values.cat.len_bytes()
    return pl.Series(dtype=pl.Int64)
