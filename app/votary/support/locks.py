"""Locks between processes, and scratch folders that are cleared even after a kill."""

import fcntl
import glob
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

LOCK = "LOCK"


@contextmanager
def locked(folder: Path, *, wait: bool = True) -> Iterator[None]:
    """Lock a folder against other writers. The system releases the lock if the process dies.

    NFS shares only the locks of regular files that are open for writing; a lock on the folder
    itself would hold on one host alone.
    """
    lock_path = folder / LOCK
    operation = fcntl.LOCK_EX
    if not wait:
        operation |= fcntl.LOCK_NB
    with lock_path.open("a") as file:
        fcntl.flock(file, operation)
        # The lock's last holder may have removed the file, and another writer made a new one.
        if not os.path.samestat(os.fstat(file.fileno()), lock_path.stat()):
            raise FileNotFoundError(f"{folder} was removed")
        yield


@contextmanager
def scratch_folder(parent: Path, prefix: str) -> Iterator[Path]:
    """Yield a new folder to write in and rename from, after clearing any that killed runs left."""
    for other in parent.glob(f"{glob.escape(prefix)}*"):
        _remove_if_abandoned(other)
    with ExitStack() as stack:
        while True:
            folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            with suppress(FileNotFoundError):  # Another writer may clear an unlocked folder.
                stack.enter_context(locked(folder))
                break
        yield folder


def _remove_if_abandoned(folder: Path) -> None:
    """Remove a scratch folder, unless a live writer holds its lock."""
    with suppress(OSError):
        with locked(folder, wait=False):
            shutil.rmtree(folder, ignore_errors=True)
        folder.rmdir()  # NFS keeps an open file, and so its folder, until the file is closed.
