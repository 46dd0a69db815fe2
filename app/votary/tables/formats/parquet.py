"""Parquet."""

import io
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import polars as pl

from votary.errors import ParseError, TooLargeError, quoted
from votary.tables.formats.frames import from_polars, with_categories, with_index
from votary.tables.formats.parquet_footer import declared_sizes, largest_prefixed_cells
from votary.tables.formats.source import Source
from votary.tables.limits import SHORT_TEXT, Limits
from votary.tables.table import Table

_SLICE_BYTES = 2**27
_MAX_SLICES = 2_000


def read_parquet(source: Source) -> Iterator[Table]:
    limits, content = source.limits, source.whole()
    try:
        with _open(content) as file:
            size, values = declared_sizes(file)
        scan = pl.scan_parquet(content, glob=False)
        height = scan.select(pl.len()).collect().item()
        limits.check_shape(height, len(scan.collect_schema()))
        limits.check_size(size)
        limits.check_cells(values)  # One list can hold millions.
        if limits.max_rows is not None:  # A request. It is too slow for a file of any length.
            _measure_prefixed_texts(content, scan, height, limits)
        pandas = _pandas_metadata(content)
        text_size = long_text_size = 0
        for start in range(0, height, source.chunk_rows):
            frame = scan.slice(start, source.chunk_rows).collect()
            for sizes in (
                sizes.cast(pl.Int64) for column in frame for sizes in _text_sizes(column)
            ):
                text_size += int(sizes.sum())
                long_text_size += int(sizes.filter(sizes > SHORT_TEXT).sum())
            limits.check_bytes(text_size, inflated=True)
            limits.check_inflation(long_text_size)
            table = _as_declared(from_polars(frame, limits, source.schema), pandas, start, source)
            yield replace(table, notes=["Read as Parquet."], progress=(start + len(frame)) / height)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise ParseError(
            f"The Parquet data is damaged, or has a type that cannot be read: {reason}."
        ) from None


def _open(content: Path | bytes) -> IO[bytes]:
    return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")


def _measure_prefixed_texts(
    content: Path | bytes, scan: pl.LazyFrame, height: int, limits: Limits
) -> None:
    """Only decoding shows their size, so it is done in slices that cannot fill memory."""
    with _open(content) as file:
        largest = largest_prefixed_cells(file)
    size = 0
    for name, cell_bytes in largest.items():
        rows = _SLICE_BYTES // cell_bytes
        if height > rows * _MAX_SLICES:
            raise TooLargeError(
                f"The column {quoted(name)} could inflate past the limit on a table's size. "
                "Send fewer rows, or write it in another encoding than DELTA_BYTE_ARRAY."
            )
        column = scan.select(pl.selectors.by_name(name))
        for start in range(0, height, rows or 1):
            cells = column.slice(start, rows).collect().to_series()
            size += sum(int(sizes.cast(pl.Int64).sum()) for sizes in _text_sizes(cells))
            limits.check_bytes(size, inflated=True)


def _text_sizes(column: pl.Series) -> Iterator[pl.Series]:
    """One long text can fill a column at no cost to the file, nor to Polars until it is copied."""
    dtype = column.dtype
    if isinstance(dtype, pl.BaseExtension):
        yield from _text_sizes(column.ext.storage())
    elif dtype == pl.Struct:
        for field in column.struct.unnest():
            yield from _text_sizes(field)
    elif dtype == pl.Map:
        yield from _text_sizes(column.map.entries())
    elif dtype.is_nested():
        yield from _text_sizes(column.explode())
    elif dtype in (pl.Categorical, pl.Enum):
        yield column.cat.len_bytes()
    elif dtype in (pl.String, pl.Binary):
        yield column.str.len_bytes() if dtype == pl.String else column.bin.size()


def _pandas_metadata(content: Path | bytes) -> Any:
    try:
        with _open(content) as file:
            return json.loads(pl.read_parquet_metadata(file).get("pandas", "null"))
    except (ValueError, RecursionError):
        return None


def _as_declared(table: Table, pandas: Any, first_row: int, source: Source) -> Table:
    """Only pandas' notes show categories of numbers, and an index that counts the rows."""
    match pandas:
        case {"index_columns": [{"name": str(name), "start": int(start), "step": int(step)}]} if (
            max(abs(start), abs(step)) < 2**31
        ):
            rows = pl.int_range(first_row, first_row + len(table), eager=True)
            table = with_index(table, name, start + step * rows, source.schema)
    match pandas:
        case {"columns": list(columns)}:
            described = (column for column in columns if isinstance(column, dict))
            names = (
                c.get("field_name") for c in described if c.get("pandas_type") == "categorical"
            )
            return with_categories(table, names)
    return table
