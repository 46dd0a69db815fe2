"""Writing a file so that it appears whole or not at all."""

import fcntl
import glob
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from votary.errors import InputError

_DRAFT = ".votary-draft-"


def save(content: bytes, path: Path) -> None:
    with reporting_write_errors(repr(str(path))):
        if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
            path.write_bytes(content)
            return
        with atomic_replace(path) as draft:
            draft.write_bytes(content)


@contextmanager
def atomic_replace(path: Path) -> Iterator[Path]:
    """Yield a draft, in a folder of its own, that replaces `path` if the block ends well."""
    path = Path(os.path.realpath(path))  # Through a link, not over it.
    with _scratch_folder(path) as folder:
        yield (draft := folder / "draft")
        with suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        move(draft, path)


def move(source: Path, destination: Path) -> None:
    """Rename atomically, with the content on disk first so that a power cut can't hollow it."""
    for path in (*source.rglob("*"), source):
        _flush(path)
    source.replace(destination)
    _flush(destination.parent)


@contextmanager
def reporting_write_errors(place: str, *others: type[Exception]) -> Iterator[None]:
    """Report the system's errors, and any `others`, as a failure to write to `place`."""
    faults: tuple[type[Exception], ...] = (OSError, *others)
    try:
        yield
    except BrokenPipeError:  # The reader has had enough, as `head` does.
        raise
    except faults as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"Cannot write {place}: {reason}.") from error


@contextmanager
def _scratch_folder(path: Path) -> Iterator[Path]:
    """A hidden folder beside `path`. It also clears those that killed runs left."""
    with suppress(FileExistsError):  # If that is a file, what follows says so more clearly.
        path.parent.mkdir(parents=True)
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
        yield folder


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
