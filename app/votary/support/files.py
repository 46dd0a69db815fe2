"""Writing a file so that it appears whole or not at all."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from votary.errors import InputError, quoted
from votary.support.locks import scratch_folder

PRIVATE_MODE = 0o600  # Only the owner may read or write.
PRIVATE_FOLDER_MODE = 0o700

_DRAFT_PREFIX = ".votary-draft-"
_DRAFT_NAME_LENGTH = 50  # A draft's folder takes only this much of the name, to stay a legal name.
URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):(/|$)")  # A Path keeps only one of the two slashes.


def check_not_url(path: Path, role: str) -> None:
    """Refuse a URL, since `s3://bucket` would become a local folder named `s3:`."""
    url = URL.match(str(path))
    if url:
        raise InputError(
            f"{role} must be on a local or mounted file system, not at a URL "
            f"({url[1]}://...). Give a path there, and copy the files to or from it."
        )


def check_not_input(output: Path, inputs: Iterable[Path]) -> None:
    """Refuse an output that is one of the inputs, under whatever name."""
    for path in inputs:
        with suppress(OSError):
            if output.is_file() and output.samefile(path):
                raise InputError(
                    f"{quoted(str(output), 200)} is an input, and would be lost. Name another file."
                )


def save(content: bytes, path: Path) -> None:
    """Write bytes to a path, atomically if the path is a regular file or is new."""
    with reporting_write_errors(repr(str(path))):
        if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
            path.write_bytes(content)
            return
        with atomic_replace(path) as draft:
            draft.write_bytes(content)


@contextmanager
def atomic_replace(path: Path, *, private: bool = False) -> Iterator[Path]:
    """Yield a draft, in a folder of its own, that replaces `path` if the block ends well."""
    check_not_url(path, "An output")
    path = Path(os.path.realpath(path))  # A link is written through, and is not replaced.
    with suppress(FileExistsError):  # If the parent is a file, the next step says so more clearly.
        path.parent.mkdir(parents=True)
    prefix = f"{_DRAFT_PREFIX}{path.name[:_DRAFT_NAME_LENGTH]}-"
    with scratch_folder(path.parent, prefix) as folder:
        draft = folder / "draft"
        yield draft
        with suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        if private:
            draft.chmod(PRIVATE_MODE)
        move(draft, path)


def move(source: Path, destination: Path) -> None:
    """Rename atomically. The content is flushed first, so that a power cut cannot empty it."""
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


def _flush(path: Path) -> None:
    """Wait until a file, or a folder's list of entries, is on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
