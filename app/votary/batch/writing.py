"""Writing tables chunk by chunk, so that a file appears whole or not at all."""

import fcntl
import glob
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Protocol

import polars as pl

from votary.batch.places import PARQUET, Places
from votary.errors import InputError
from votary.store.staging import move
from votary.tables import neutralise

_DRAFT = ".votary-draft-"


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


class Spool:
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
        names = {name: None for part in self._parts for name in pl.read_parquet_schema(part)}
        with path.open("wb") as file:
            stream = CsvStream(file)
            for part in self._parts:
                frame = pl.read_parquet(part, glob=False)
                absent = (pl.lit(None).alias(name) for name in names if name not in frame.columns)
                stream.write(frame.with_columns(absent).select(map(pl.selectors.by_name, names)))


class _Discard:
    def write(self, frame: pl.DataFrame) -> None:
        pass


@contextmanager
def writers(places: Places) -> Iterator[tuple[Writer, Writer]]:
    """Writers of predictions and of bad rows. An exception leaves both files as they were."""
    if places.output is None or places.rejects is None:
        with _blaming("standard output"):
            yield CsvStream(sys.stdout.buffer), _Discard()
        return
    output = places.output.resolve()  # Through a link, not over it.
    with (
        _blaming(repr(str(places.output))),
        _draft(output) as draft,
        _draft(places.rejects) as rejects_draft,
    ):
        rejects = Spool(rejects_draft.with_name("parts"))
        if places.output.suffix.lower() in PARQUET:
            spool = Spool(draft.with_name("parts"))
            yield spool, rejects
            spool.save_parquet(draft)
        else:
            with draft.open("wb") as file:
                yield CsvStream(file), rejects
        # In this order, a crash never leaves predictions that lack rows without saying which.
        if rejects:
            rejects.save_csv(rejects_draft)
            _publish(rejects_draft, places.rejects)
        _publish(draft, output)
        if not rejects:
            places.rejects.unlink(missing_ok=True)


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # The reader has had enough, as `head` does.
        raise
    except (OSError, pl.exceptions.PolarsError) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"Cannot write {place}: {reason}.") from error


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    """A place to write on `path`'s file system. It also clears those that killed runs left."""
    path.parent.mkdir(parents=True, exist_ok=True)
    prefix = f"{_DRAFT}{path.name[:50]}-"
    for lock in path.parent.glob(f"{glob.escape(prefix)}*/held"):
        with suppress(OSError), lock.open("r+") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(lock.parent)
    with ExitStack() as stack:
        folder = Path(tempfile.mkdtemp(prefix=prefix, dir=path.parent))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        fcntl.flock(stack.enter_context((folder / "free").open("w")), fcntl.LOCK_EX)
        (folder / "free").rename(folder / "held")  # Only now may another run test the lock.
        yield folder / "draft"


def _publish(draft: Path, path: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.copymode(path, draft)
    move(draft, path)


def _for_csv(frame: pl.DataFrame) -> pl.DataFrame:
    """Parquet has kinds of cell that CSV lacks."""
    spelled = (
        pl.Series(column.name, [_spell(cell) for cell in column.to_list()], pl.String)
        for column in frame
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration)
    )
    return neutralise(frame.with_columns(spelled))


def _spell(cell: object) -> str | None:
    if isinstance(cell, bytes):
        return cell.hex()
    return None if cell is None else str(cell)
