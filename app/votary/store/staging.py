"""Writing to the store so that a crash, a full disk or a second writer loses nothing."""

import fcntl
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from votary.errors import StoreError

_PREFIX = ".staging-"


@contextmanager
def locked(folder: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold a folder against other writers. The system lets go if the process dies."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


@contextmanager
def staging(root: Path) -> Iterator[Path]:
    """A hidden folder on the store's file system, to write in and then rename from."""
    folder = root / f"{_PREFIX}{uuid.uuid4().hex}"
    try:
        root.mkdir(parents=True, exist_ok=True)
        with ExitStack() as held:
            with locked(root):
                _remove_abandoned(root)
                folder.mkdir()
                held.enter_context(locked(folder))
            yield folder
    except OSError as error:
        raise StoreError(f"Cannot write to {root}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _remove_abandoned(root: Path) -> None:
    for folder in root.glob(f"{_PREFIX}*"):
        with suppress(OSError), locked(folder, wait=False):
            shutil.rmtree(folder)
