"""Parquet."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from votary.errors import ParseError
from votary.tables.frames import from_polars
from votary.tables.source import Source
from votary.tables.table import Table


def read_parquet(source: Source) -> Iterator[Table]:
    try:
        scan = pl.scan_parquet(source.whole(), glob=False)
        height = scan.select(pl.len()).collect().item()
        source.limits.check_shape(height, len(scan.collect_schema()))
        size = 0
        for start in range(0, height, source.chunk_rows):
            frame = scan.slice(start, source.chunk_rows).collect()
            size += _text_bytes(frame)
            source.limits.check_size(size, source.stored_size)
            progress = (start + frame.height) / height
            yield replace(from_polars(frame), notes=["Read as Parquet."], progress=progress)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise ParseError(f"The Parquet data is damaged or cut short: {reason}.") from None


def _text_bytes(frame: pl.DataFrame) -> int:
    """A dictionary lets one long text fill a whole column at no cost to the file."""
    texts = (column for column in frame if column.dtype == pl.String)
    return sum(int(column.str.len_bytes().cast(pl.Int64).sum()) for column in texts)
