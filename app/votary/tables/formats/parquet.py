"""Reading Parquet."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from votary.errors import ParseError
from votary.schema import Schema
from votary.tables.formats.frames import from_polars, with_categories, with_index
from votary.tables.formats.table_file import TableFile, open_bytes
from votary.tables.table import Table

PARQUET_SIGNATURE = b"PAR1\x15"

_MAX_INDEX_TERM = 2**31  # With a larger start or step, an index could overflow.


def read_parquet(file: TableFile) -> Iterator[Table]:
    """Yield a Parquet file's rows in chunks."""
    content = file.seekable_content()
    try:
        scan = pl.scan_parquet(content, glob=False)
        height = scan.select(pl.len()).collect().item()
        file.limits.check_shape(height, len(scan.collect_schema()))
        metadata = _pandas_metadata(content)
        for first_row in range(0, height, file.chunk_rows):
            frame = scan.slice(first_row, file.chunk_rows).collect()
            table = from_polars(frame, file.limits, file.schema)
            table = _with_range_index(table, metadata, first_row, file.schema)
            table = with_categories(table, _categorical_names(metadata))
            progress = (first_row + len(frame)) / height
            yield replace(table, notes=["Read as Parquet."], progress=progress)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise ParseError(
            f"The Parquet data is damaged or cut short, or has a type that cannot be read: "
            f"{reason}."
        ) from None


def _pandas_metadata(content: Path | bytes) -> Any:
    """Return what pandas noted about the frame that it wrote, or None."""
    try:
        with open_bytes(content) as stream:
            metadata = pl.read_parquet_metadata(stream)
        return json.loads(metadata.get("pandas", "null"))
    except (ValueError, RecursionError):
        return None


def _with_range_index(table: Table, metadata: Any, first_row: int, schema: Schema | None) -> Table:
    """Add a named index that counts the rows, which pandas stores only in its metadata."""
    match metadata:
        case {"index_columns": [{"name": str(name), "start": int(start), "step": int(step)}]}:
            if max(abs(start), abs(step)) < _MAX_INDEX_TERM:
                rows = pl.int_range(first_row, first_row + len(table), eager=True)
                return with_index(table, name, start + step * rows, schema)
    return table


def _categorical_names(metadata: Any) -> Iterator[object]:
    """Yield the columns that pandas declares categories. Nothing else shows those of numbers."""
    match metadata:
        case {"columns": list(columns)}:
            for column in columns:
                if isinstance(column, dict) and column.get("pandas_type") == "categorical":
                    yield column.get("field_name")
