"""One file of the spool. Whoever adds to it or empties it holds its lock, which a death frees."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from votary.records.documents import Document
from votary.records.spool.lines import FORMAT, as_lines
from votary.records.writing import NewRecords
from votary.support import times
from votary.support.files import PRIVATE_MODE

SUFFIX = f".{FORMAT}.jsonl"

_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND


class GrowingFile:
    """A new file, which nobody else takes until it is closed."""

    def __init__(self, folder: Path) -> None:
        self.size = 0
        self._documents: set[Document] = set()
        while True:
            self._path = folder / f"{times.now()}-{secrets.token_hex(6)}{SUFFIX}"
            self._descriptor = os.open(self._path, _CREATE, PRIVATE_MODE)
            if _lock(self._descriptor):
                return
            os.close(self._descriptor)  # Another process has taken the empty file for a leftover.

    def append(self, new: NewRecords) -> None:
        """Hand some records to the system. If that fails, the file holds none of them."""
        lines = as_lines(new, self._documents)
        try:
            written = os.write(self._descriptor, lines)
            while written < len(lines):
                written += os.write(self._descriptor, memoryview(lines)[written:])
        except OSError:
            os.ftruncate(self._descriptor, self.size)
            raise
        self.size += written
        self._documents |= new.documents

    def is_deleted(self) -> bool:
        """Say whether someone has deleted the file, so that whatever is added would be lost."""
        return _is_deleted(self._descriptor)

    def close(self) -> None:
        """Leave the file to whoever writes it to the database."""
        if not self.size:
            with suppress(OSError):
                self._path.unlink()
        os.close(self._descriptor)


@contextmanager
def claimed(path: Path) -> Iterator[BinaryIO | None]:
    """Yield a file under its lock, or None if another process has it or has finished with it."""
    try:
        file = path.open("r+b")  # NFS locks only a file that is open for writing.
    except FileNotFoundError:
        yield None
        return
    with file:
        yield file if _lock(file.fileno()) else None


def _lock(descriptor: int) -> bool:
    """Lock a file, and return whether it was free and has not been deleted."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return not _is_deleted(descriptor)


def _is_deleted(descriptor: int) -> bool:
    return os.fstat(descriptor).st_nlink == 0
