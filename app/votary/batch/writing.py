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
    def write(self, frame: pl.DataFrame) -> None: ...


class CsvStream:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._started = False

    def write(self, frame: pl.DataFrame) -> None:
        text = _for_csv(frame).write_csv(include_header=not self._started)
        self._file.write(text.encode())
        self._file.flush()
        self._started = True


class ChunkSpool:
    """Holds chunks on disk until all are known: a later one may widen a column, or add one."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._folder = folder
        self._parts: list[Path] = []

    def __bool__(self) -> bool:
        return bool(self._parts)

    def write(self, frame: pl.DataFrame) -> None:
        self._parts.append(self._folder / str(len(self._parts)))
        frame.write_parquet(self._parts[-1], compression="lz4", statistics=False)

    def save_parquet(self, path: Path) -> None:
        parts = [pl.scan_parquet(part, glob=False) for part in self._parts]
        pl.concat(parts, how="diagonal_relaxed", parallel=False).sink_parquet(path)

    def save_csv(self, path: Path) -> None:
        with path.open("wb") as file:
            stream = CsvStream(file)
            for frame in self.frames():
                stream.write(frame)

    def frames(self, last: str | None = None) -> Iterator[pl.DataFrame]:
        """The chunks, each with the columns of all."""
        found = {name: None for part in self._parts for name in pl.read_parquet_schema(part)}
        names = sorted(found, key=lambda name: name == last)
        for part in self._parts:
            frame = pl.read_parquet(part, glob=False)
            absent = (pl.lit(None).alias(name) for name in names if name not in frame.columns)
            yield frame.with_columns(absent).select(map(pl.selectors.by_name, names))


class _Discard:
    def write(self, frame: pl.DataFrame) -> None:
        pass


@contextmanager
def writers(paths: BatchPaths) -> Iterator[tuple[Writer, Writer]]:
    """Writers of predictions and of bad rows. An exception leaves both files as they were."""
    if paths.output is None or paths.rejects is None:
        with reporting_write_errors("standard output"):
            yield CsvStream(sys.stdout.buffer), _Discard()
        return
    with reporting_write_errors(repr(str(paths.output)), pl.exceptions.PolarsError):
        with atomic_replace(paths.output) as draft:
            rejects = ChunkSpool(draft.with_name("rejects"))
            if paths.output.suffix.lower() in PARQUET:
                spool = ChunkSpool(draft.with_name("parts"))
                yield spool, rejects
                spool.save_parquet(draft)
            else:
                with draft.open("wb") as file:
                    yield CsvStream(file), rejects
            # First, so that a crash never leaves predictions that lack rows without saying which.
            if rejects:
                with atomic_replace(paths.rejects) as rejects_draft:
                    rejects.save_csv(rejects_draft)
        if not rejects:
            paths.rejects.unlink(missing_ok=True)


def _for_csv(frame: pl.DataFrame) -> pl.DataFrame:
    """Parquet has kinds of cell that CSV lacks."""
    spelled = (
        pl.Series(column.name, [_spell(cell) for cell in column.to_list()], pl.String)
        for column in frame
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration)
    )
    return escape_formulas(frame.with_columns(spelled))


def _spell(cell: object) -> str | None:
    if isinstance(cell, bytes):
        return cell.hex()
    return None if cell is None else str(cell)
