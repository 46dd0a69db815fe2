"""What a store needs from the place where it lives, which is a folder or a bucket."""

import io
import re
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeAlias, TypeVar

import msgspec

from votary.errors import StoreError
from votary.store.keys import KeyRing
from votary.store.state import ModelState

NAME = re.compile(r"\w[\w .+()-]{0,79}")  # Of a model or a key.

# A transition may raise to refuse. It is called again if a rival writer gets in first.
Transition: TypeAlias = Callable[[ModelState], ModelState]

_Document = TypeVar("_Document")


@dataclass(frozen=True)
class Snapshot:
    """A whole store at one look. What is damaged has its error in its place."""

    models: dict[str, ModelState | StoreError]  # Only those that have a version.
    keys: KeyRing | StoreError


class Backend(Protocol):
    """Keeps the versions' files, which never change, and the documents that do."""

    @property
    def root(self) -> Path | str:
        """The folder's path, or the bucket's URL."""

    @property
    def poll_seconds(self) -> float:
        """How long a server waits between two snapshots."""

    def snapshot(self) -> Snapshot:
        """Read every model's state, and the keys."""

    def state(self, name: str) -> ModelState:
        """Read a model's state, which is empty if there is no such model."""

    def change(self, name: str, transition: Transition, drafts: Path | None = None) -> ModelState:
        """Apply a transition atomically, and return the new state.

        The files of a version that the transition adds are in the subfolder of `drafts` that the
        version's place names. The files of a version that it removes are deleted.
        """

    def staging(self) -> AbstractContextManager[Path]:
        """Yield an empty folder for drafts, and remove it afterwards."""

    def open(self, name: str, place: str, file: str) -> io.BufferedIOBase:
        """Open a file of a version, or raise `OSError`."""

    def fingerprint(self, name: str, place: str) -> Hashable:
        """Return a value that changes if a version is replaced, repaired or still being copied."""

    def shared_files(self) -> list[str]:
        """List the names of the files that versions share."""

    def read_shared(self, checksum: str) -> bytes:
        """Return the content of a shared file, or raise `OSError`."""

    def write_shared(self, checksum: str, content: bytes) -> None:
        """Add or replace a shared file atomically."""

    def delete_shared(self, checksum: str) -> None:
        """Delete a shared file, if it is there."""

    def keys(self) -> KeyRing:
        """Read the keys."""

    def change_keys(self, transition: Callable[[KeyRing], KeyRing]) -> KeyRing:
        """Apply a transition to the keys atomically, and return the result."""

    def check_writable(self) -> None:
        """Raise unless a change is likely to succeed."""


def encode(document: object) -> bytes:
    """Write a document as JSON that a person can read."""
    return msgspec.json.format(msgspec.json.encode(document), indent=1)


def decode(content: bytes, kind: type[_Document], title: str) -> _Document:
    """Read a document, checking every field's type."""
    try:
        return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise StoreError(f"{title} is damaged, or is a newer Votary's: {error}.") from error


def or_error(read: Callable[[], _Document]) -> _Document | StoreError:
    """Return a document or its error, so that one damaged document hides no other."""
    try:
        return read()
    except StoreError as error:
        return error
