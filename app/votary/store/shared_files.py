"""Large files that versions share, such as a text model's. A store keeps each once, by checksum.

No lock covers them, since versions of any model may share one. Instead, a writer looks for its
files again once its version is stored, and a deleter looks for users again once a file is gone.
Whichever of the two ends last puts the file back.
"""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

from votary.store.backend import Backend
from votary.support.arrays import require

CHECKSUM = re.compile(r"[0-9a-f]{64}")


def read_shared(backend: Backend, checksum: str) -> bytes:
    """Return a shared file's content, or raise OSError or ValueError if it is lost or damaged."""
    require(CHECKSUM.fullmatch(checksum), "it names a shared file by no checksum")
    content = backend.read_shared(checksum)
    is_whole = hashlib.sha256(content).hexdigest() == checksum
    require(is_whole, f"the shared file {checksum} fails its checksum")
    return content


@contextmanager
def sharing(backend: Backend, files: Mapping[str, bytes]) -> Iterator[None]:
    """Have some files in the store, whole, for the version that the block stores."""
    for checksum, content in files.items():
        try:
            read_shared(backend, checksum)
        except (OSError, ValueError):  # This also mends the older versions that have the file.
            backend.write_shared(checksum, content)
    yield
    if files:
        for checksum in files.keys() - backend.shared_files():
            backend.write_shared(checksum, files[checksum])


def delete_unused(backend: Backend, is_used: Callable[[str], bool]) -> None:
    """Delete the shared files that no version has."""
    for checksum in filter(CHECKSUM.fullmatch, backend.shared_files()):
        if is_used(checksum):
            continue
        with suppress(FileNotFoundError):  # Another deleter has got in first.
            content = backend.read_shared(checksum)
            backend.delete_shared(checksum)
            if is_used(checksum):
                backend.write_shared(checksum, content)
