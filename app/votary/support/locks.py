"""Locks between processes, and scratch folders that outlive no writer for long."""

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
    """Hold a folder against other writers. The system lets go if the process dies.

    NFS shares only the locks of regular files that are open for writing; a lock on the folder
    itself would hold on one host alone.
    """
    with (folder / LOCK).open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        if not os.path.samestat(os.fstat(file.fileno()), (folder / LOCK).stat()):
            raise FileNotFoundError(f"{folder} was removed")
        yield


@contextmanager
def scratch_folder(parent: Path, prefix: str) -> Iterator[Path]:
    """A folder to write in and then rename from. It also clears those that killed runs left."""
    for other in parent.glob(f"{glob.escape(prefix)}*"):
        _remove_if_abandoned(other)
    with ExitStack() as stack:
        while True:
            folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            with suppress(FileNotFoundError):  # Until it is locked, a rival may clear it.
                stack.enter_context(locked(folder))
                break
        yield folder


def _remove_if_abandoned(folder: Path) -> None:
    with suppress(OSError):
        with locked(folder, wait=False):
            shutil.rmtree(folder, ignore_errors=True)
        folder.rmdir()  # NFS keeps an open file, and so its folder, until it is closed.
