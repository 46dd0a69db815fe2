"""A database's spool: a folder of files that servers add to, and that anyone may empty.

A file is deleted only after its records are committed. If a crash falls between the two, they are
written again, and the database passes over those that it has.
"""

import errno
import logging
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from votary.errors import DatabaseError, InputError, StoreError
from votary.records.database import Database
from votary.records.spool.backlog import Backlog
from votary.records.spool.files import SUFFIX, GrowingFile, claimed
from votary.records.spool.lines import read_batches
from votary.records.spool.place import spool_folder
from votary.records.writing import NewRecord, NewRecords, add_records
from votary.support.files import PRIVATE_FOLDER_MODE

logger = logging.getLogger("votary")

FILE_BYTES = 8 * 2**20  # A file that has reached this size takes no more.

_MANY_RECORDS = 5000
_REST_SECONDS = 60  # A file's fault may pass, as when the process is short of memory.


class Spool:
    """One process's use of a spool. Any thread may add to it, and one may empty it."""

    def __init__(self, database: Database) -> None:
        self.folder = spool_folder(database.url)
        self.backlog = Backlog()
        self._database = database
        self._lock = threading.Lock()  # It guards the growing file.
        self._growing: GrowingFile | None = None
        self._next_tries: dict[Path, float] = {}  # Of the files that have failed.

    def check(self) -> None:
        """Refuse a folder that can never take a record. A full disk may clear, so it passes."""
        try:
            self._new_file().close()
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                return
            advice = "Let this user write there"
            if not self._database.file:
                advice += ", or set VOTARY_SPOOL to another folder"
            raise InputError(
                f"Records cannot be kept in {self.folder}: {error.strerror}. {advice}."
            ) from None

    def add(self, new: NewRecords) -> None:
        """Put some records where they outlive this process, or raise OSError and keep none."""
        if len(new.records) > _MANY_RECORDS:  # Small requests must not wait for the lock meanwhile.
            with closing(self._new_file()) as file:
                file.append(new)
            return
        with self._lock:
            if self._growing and self._growing.is_deleted():
                self._close_growing()
            if self._growing is None:
                self._growing = self._new_file()
            self._growing.append(new)
            if self._growing.size >= FILE_BYTES:
                self._close_growing()

    def release(self) -> None:
        """Close the file that this process is adding to, so that it can be emptied."""
        with self._lock:
            self._close_growing()

    def files(self) -> list[Path]:
        """List the files of every process, oldest first."""
        try:
            names = [path.name for path in self.folder.iterdir()]
        except (FileNotFoundError, NotADirectoryError):
            return []
        return [self.folder / name for name in sorted(names) if name.endswith(".jsonl")]

    def has_failed_files(self) -> bool:
        """Say whether any file that this process could not write is still there."""
        return any(map(os.path.exists, self._next_tries))

    def empty(self, on_written: Callable[[NewRecords, list[NewRecord]], None]) -> Iterator[Path]:
        """Write each file that no process holds to the database, delete it, and yield its path.

        `on_written` gets each committed batch, and those of its records that were not erased.
        The database's failure is raised, and leaves the file to be tried again.
        """
        for path in self.files():
            if time.monotonic() < self._next_tries.get(path, 0):
                continue
            try:
                is_emptied = self._empty_file(path, on_written)
            except (DatabaseError, StoreError):
                raise
            except Exception as error:  # A file that is itself at fault must not block the rest.
                self._next_tries[path] = time.monotonic() + _REST_SECONDS
                logger.error("The records in %s cannot be written, and stay there. %s", path, error)
                continue
            if is_emptied:
                yield path

    def _empty_file(
        self, path: Path, on_written: Callable[[NewRecords, list[NewRecord]], None]
    ) -> bool:
        if not path.name.endswith(SUFFIX):
            raise InputError("They are of a later format. Upgrade Votary.")
        with claimed(path) as file:
            if file is None:
                return False
            for batch in read_batches(file):
                kept = add_records(self._database, batch.records, batch.documents, batch.untold)
                on_written(batch, kept)
            path.unlink()
        return True

    def _new_file(self) -> GrowingFile:
        """Start a file, unless the disk would then lack the room for a copy in the database."""
        self.folder.mkdir(PRIVATE_FOLDER_MODE, parents=True, exist_ok=True)
        if self.backlog.size >= shutil.disk_usage(self.folder).free:
            raise OSError(errno.ENOSPC, "The disk is nearly full")
        return GrowingFile(self.folder)

    def _close_growing(self) -> None:
        growing = self._growing
        self._growing = None
        if growing:
            growing.close()
