"""How much waits in a spool, whichever process put it there."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from votary.records.spool.lines import count_records


@dataclass(slots=True)
class _Counted:
    """The part of a file that has been counted, and the part that is known to be on the disk."""

    size: int = 0
    records: int = 0
    flushed_size: int = 0


class Backlog:
    """Counts a spool's records, and reads only what has been added since the last count."""

    def __init__(self) -> None:
        self.records = 0
        self.size = 0
        self._files: dict[Path, _Counted] = {}

    def count(self, paths: list[Path]) -> None:
        """Bring `records` and `size` up to date with the spool's files."""
        self._files = {path: self._files.get(path) or _Counted() for path in paths}
        for path, counted in self._files.items():
            with suppress(OSError):  # Another process may have just emptied the file.
                if path.stat().st_size > counted.size:
                    with path.open("rb") as file:
                        file.seek(counted.size)
                        counted.records += count_records(file)
                        counted.size = file.tell()
        self.records = sum(counted.records for counted in self._files.values())
        self.size = sum(counted.size for counted in self._files.values())

    def flush(self) -> None:
        """Wait until all that has been counted is on the disk, where it outlasts a power cut."""
        for path, counted in self._files.items():
            if counted.flushed_size < counted.size:
                with suppress(OSError), path.open("rb") as file:
                    os.fsync(file)
                counted.flushed_size = counted.size
