"""Writing tables chunk by chunk, so that a file appears whole or not at all."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Protocol

import polars as pl

from votary.batch.paths import PARQUET, BatchPaths
from votary.support.files import atomic_replace, reporting_write_errors
from votary.tables import escape_formulas


class Writer(Protocol):
    """A destination for the chunks of one table."""

    def write(self, frame: pl.DataFrame) -> None:
        """Add a chunk after those already written."""


class CsvStream:
    """Writes each chunk to an open file at once, as CSV."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._has_header = False

    def write(self, frame: pl.DataFrame) -> None:
        """Write a chunk's rows, after the header if this is the first chunk."""
        text = _for_csv(frame).write_csv(include_header=not self._has_header)
        self._file.write(text.encode())
        self._file.flush()
        self._has_header = True


class ChunkSpool:
    """Holds chunks on disk until all are known: a later one may widen a column, or add one."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._folder = folder
        self._parts: list[Path] = []

    def __bool__(self) -> bool:
        return bool(self._parts)

    def write(self, frame: pl.DataFrame) -> None:
        """Keep a chunk in a file of its own."""
        part = self._folder / str(len(self._parts))
        frame.write_parquet(part, compression="lz4", statistics=False)
        self._parts.append(part)

    def save_parquet(self, path: Path) -> None:
        """Join the chunks in one Parquet file, giving each column a type that suits them all."""
        parts = [pl.scan_parquet(part, glob=False) for part in self._parts]
        pl.concat(parts, how="diagonal_relaxed", parallel=False).sink_parquet(path)

    def save_csv(self, path: Path) -> None:
        """Join the chunks in one CSV file."""
        with path.open("wb") as file:
            stream = CsvStream(file)
            for frame in self.frames():
                stream.write(frame)

    def frames(self, last: str | None = None) -> Iterator[pl.DataFrame]:
        """Yield the chunks, each with the columns of all. The column named `last` comes last."""
        every_name = [name for part in self._parts for name in pl.read_parquet_schema(part)]
        names = list(dict.fromkeys(every_name))
        names.sort(key=lambda name: name == last)
        # Polars would take a plain name such as `^a$` for a pattern.
        selectors = [pl.selectors.by_name(name) for name in names]
        for part in self._parts:
            frame = pl.read_parquet(part, glob=False)
            absent = [pl.lit(None).alias(name) for name in names if name not in frame.columns]
            yield frame.with_columns(absent).select(selectors)


class _Discard:
    """Drops every chunk."""

    def write(self, frame: pl.DataFrame) -> None:
        pass


@contextmanager
def writers(paths: BatchPaths, *, private: bool = False) -> Iterator[tuple[Writer, Writer]]:
    """Yield a writer of predictions and a writer of bad rows.

    An exception in the block leaves both files as they were. Only its owner may read a `private`
    output.
    """
    if paths.output is None or paths.rejects is None:
        with reporting_write_errors("standard output"):
            yield CsvStream(sys.stdout.buffer), _Discard()
        return
    with reporting_write_errors(repr(str(paths.output)), pl.exceptions.PolarsError):
        with atomic_replace(paths.output, private=private) as draft:
            rejects = ChunkSpool(draft.with_name("rejects"))
            with _draft_writer(draft, paths.output.suffix) as output:
                yield output, rejects
            # The bad rows are saved first, so that a crash never leaves predictions that lack
            # rows without saying which.
            if rejects:
                with atomic_replace(paths.rejects) as rejects_draft:
                    rejects.save_csv(rejects_draft)
        if not rejects:
            paths.rejects.unlink(missing_ok=True)


@contextmanager
def _draft_writer(draft: Path, suffix: str) -> Iterator[Writer]:
    """Yield a writer that fills a draft, in the format that the output's suffix names."""
    if suffix.lower() in PARQUET:
        spool = ChunkSpool(draft.with_name("parts"))
        yield spool
        spool.save_parquet(draft)
    else:
        with draft.open("wb") as file:
            yield CsvStream(file)


def _for_csv(frame: pl.DataFrame) -> pl.DataFrame:
    """Make text of the kinds of cell that Parquet has and CSV lacks, and escape any formulas."""
    text_columns = []
    for column in frame:
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
            texts = [_cell_text(cell) for cell in column.to_list()]
            text_columns.append(pl.Series(column.name, texts, pl.String))
    return escape_formulas(frame.with_columns(text_columns))


def _cell_text(cell: object) -> str | None:
    if cell is None:
        return None
    if isinstance(cell, bytes):
        return cell.hex()
    return str(cell)
