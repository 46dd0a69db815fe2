"""A store in a bucket of S3, Google Cloud Storage or Azure, through obstore.

A version's files are uploaded under a random name, and then belong to nobody until the model's
state names them. That document is replaced only if it is still the one that was read, so a change
is one atomic write and needs no lock.
"""

import errno
import io
import random
import re
import secrets
import tempfile
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError
from obstore.store import from_url

from votary.errors import InputError, StoreError, UnreachableError
from votary.store.backend import NAME, Snapshot, Transition, decode, encode, or_error
from votary.store.keys import KeyRing
from votary.store.state import ModelState

if TYPE_CHECKING:
    from obstore import ObjectMeta, PutMode, UpdateVersion
    from obstore.store import ClientConfig, RetryConfig

_DOCUMENTS = "state"  # One listing of this prefix shows every change to the store.
_MODELS = f"{_DOCUMENTS}/models/"
_KEYS = f"{_DOCUMENTS}/keys.json"
_PROBE = "probes"
_SHARED = "shared"

# Plain HTTP is used only if the user's endpoint asks for it.
_CLIENT: "ClientConfig" = {
    "allow_http": True,
    "connect_timeout": "5s",
    "read_timeout": "15s",
    "timeout": "15m",
}
_RETRIES: "RetryConfig" = {"max_retries": 4, "retry_timeout": timedelta(seconds=10)}
_CONTEST_SECONDS = 120  # How long a writer goes on losing to rivals before it gives up.
_REMEMBERED_WRITES = 64
_ABANDONED_AFTER = timedelta(days=1)

_Content = TypeVar("_Content")


@dataclass(frozen=True)
class _Document(Generic[_Content]):
    """A state or the keys, as the bucket holds them."""

    content: _Content
    # A token of each of the latest writes. If the answer to a write is lost, the retry looks like
    # a conflict, and without its token the writer would make the same change twice.
    writes: tuple[str, ...] = ()


class Bucket:
    """The back end for a URL. Credentials and the endpoint come from the usual variables."""

    poll_seconds = 2.0  # Each poll is a request that costs money.

    def __init__(self, url: str) -> None:
        self.root = url
        try:
            self._objects = from_url(url, client_options=_CLIENT, retry_config=_RETRIES)
        except (BaseError, ValueError) as error:
            raise InputError(f"Cannot use {url} as a store: {_cause(error)}") from error
        self._seen: dict[tuple[str, str | None], Any] = {}  # Documents, by path and ETag.

    def snapshot(self) -> Snapshot:
        """List the documents in one request, and fetch only those that have changed."""
        seen = {}
        for entry in self._list(_DOCUMENTS):
            path = entry["path"]
            identity = (path, entry["e_tag"])
            if identity in self._seen:
                seen[identity] = self._seen[identity]
            elif path == _KEYS:
                seen[identity] = or_error(self.keys)
            elif _model_of(path):
                seen[identity] = or_error(partial(self.state, _model_of(path)))
        self._seen = seen

        documents = {path: document for (path, _), document in seen.items()}
        keys = documents.pop(_KEYS, KeyRing())
        states = {_model_of(path): state for path, state in documents.items()}
        models = {
            name: states[name]
            for name in sorted(states)
            if isinstance(states[name], StoreError) or states[name].versions
        }
        return Snapshot(models, keys)

    def state(self, name: str) -> ModelState:
        return self._read(_state_path(name), ModelState)[0].content

    def change(self, name: str, transition: Transition, drafts: Path | None = None) -> ModelState:
        for file in drafts.glob("*/*") if drafts else ():
            with self._reaching():
                self._objects.put(_file_path(name, file.parent.name, file.name), file)
        before, after = self._swap(_state_path(name), ModelState, transition)
        if before.versions != after.versions:
            self._delete_unused(name, before, after)
        return after

    @contextmanager
    def staging(self) -> Iterator[Path]:
        try:
            with tempfile.TemporaryDirectory(prefix="votary-") as stage:
                yield Path(stage)
        except OSError as error:
            raise StoreError(f"Cannot write a temporary file: {error.strerror}.") from error

    def open(self, name: str, place: str, file: str) -> io.BufferedIOBase:
        return io.BytesIO(self._get(_file_path(name, place, file), file))

    def fingerprint(self, name: str, place: str) -> Hashable:
        return place

    def shared_files(self) -> list[str]:
        return [entry["path"].removeprefix(f"{_SHARED}/") for entry in self._list(_SHARED)]

    def read_shared(self, checksum: str) -> bytes:
        return self._get(f"{_SHARED}/{checksum}", f"{_SHARED}/{checksum}")

    def write_shared(self, checksum: str, content: bytes) -> None:
        with self._reaching():
            self._objects.put(f"{_SHARED}/{checksum}", content)

    def delete_shared(self, checksum: str) -> None:
        with self._reaching(), suppress(FileNotFoundError):
            self._objects.delete(f"{_SHARED}/{checksum}")

    def keys(self) -> KeyRing:
        return self._read(_KEYS, KeyRing)[0].content

    def change_keys(self, transition: Callable[[KeyRing], KeyRing]) -> KeyRing:
        return self._swap(_KEYS, KeyRing, transition)[1]

    def check_writable(self) -> None:
        """Write a probe, and refuse a server that would let two writers overwrite each other."""
        path = f"{_PROBE}/{secrets.token_hex(8)}"
        is_written = self._put_if(path, b"1", "create")
        stale: UpdateVersion = {"e_tag": '"0"', "version": "1"}
        overwrites = self._put_if(path, b"2", "create") or self._put_if(path, b"3", stale)
        with self._reaching():
            self._objects.delete(path)
        if is_written and overwrites:
            raise StoreError(
                f"The server of {self.root} ignores conditional writes, so two writers could lose "
                "each other's changes. Upgrade it, or use a folder."
            )

    def _get(self, path: str, title: str) -> bytes:
        with self._reaching(), suppress(FileNotFoundError):
            return bytes(self._objects.get(path).bytes())
        raise FileNotFoundError(errno.ENOENT, "No such file", title)

    def _read(self, path: str, kind: type[_Content]) -> tuple[_Document[_Content], "PutMode"]:
        """Return a document, and the condition under which it may be replaced."""
        with self._reaching():
            try:
                result = self._objects.get(path)
            except FileNotFoundError as error:
                if "NoSuchBucket" in str(error):
                    raise
                return _Document(kind()), "create"
            condition: UpdateVersion = {"e_tag": result.meta["e_tag"]}
            if result.meta["version"]:  # Google Cloud Storage compares this, and not the ETag.
                condition["version"] = result.meta["version"]
            content = bytes(result.bytes())
        document_type = _Document[kind]  # type: ignore[valid-type]
        return decode(content, document_type, f"{self.root}/{path}"), condition

    def _swap(
        self, path: str, kind: type[_Content], transition: Callable[[_Content], _Content]
    ) -> tuple[_Content, _Content]:
        """Replace a document by compare-and-swap, and return its content before and after."""
        token = secrets.token_hex(8)
        deadline = time.monotonic() + _CONTEST_SECONDS
        document, condition = self._read(path, kind)
        while True:
            before = document.content
            after = transition(before)
            writes = (*document.writes, token)[-_REMEMBERED_WRITES:]
            if self._put_if(path, encode(_Document(after, writes)), condition):
                return before, after
            time.sleep(random.uniform(0, 0.1))  # Rivals must not all try again at one moment.
            document, condition = self._read(path, kind)
            if token in document.writes:
                return before, after
            if time.monotonic() > deadline:
                raise StoreError(f"Other writers keep changing {self.root}/{path}. Try again.")

    def _put_if(self, path: str, content: bytes, condition: "PutMode") -> bool:
        with self._reaching():
            try:
                self._objects.put(path, content, mode=condition)
            except (AlreadyExistsError, PreconditionError):
                return False
        return True

    def _delete_unused(self, name: str, before: ModelState, after: ModelState) -> None:
        """Delete the files of removed versions, and those that a killed writer left long ago."""
        kept = set(after.versions.values())
        removed = set(before.versions.values()) - kept
        long_ago = datetime.now(UTC) - _ABANDONED_AFTER
        try:
            for entry in self._list(f"versions/{name}"):
                place = entry["path"].split("/")[-2]
                if place in removed or (place not in kept and entry["last_modified"] < long_ago):
                    with self._reaching(), suppress(FileNotFoundError):
                        self._objects.delete(entry["path"])
        except UnreachableError as error:
            if removed:  # Otherwise the change is complete, and the next one clears up.
                raise error.prefixed("The version is gone, but its files remain. ") from error

    def _list(self, prefix: str) -> "list[ObjectMeta]":
        with self._reaching():
            return list(self._objects.list(prefix).collect())

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError) as error:
            raise UnreachableError(f"Cannot use the store {self.root}: {_cause(error)}") from error


def _state_path(name: str) -> str:
    return f"{_MODELS}{name}.json"


def _file_path(name: str, place: str, file: str) -> str:
    return f"versions/{name}/{place}/{file}"


def _model_of(path: str) -> str:
    """Return the model whose state is at a path, or an empty text for any other path."""
    name = path.removeprefix(_MODELS).removesuffix(".json")
    return name if NAME.fullmatch(name) else ""


def _cause(error: Exception) -> str:
    """Return obstore's account of an error, without the timings and ids that differ each time."""
    account = str(error).partition("\n\nDebug source:")[0]
    explained = re.search(r"<Message>(.*?)</Message>", account)
    if explained:
        account = explained[1]
    account = re.sub(r" in [\d.]+[µm]?s(, after \d+ retries.*?)? - ", ": ", account)
    return " ".join(account.split()).rstrip(".") + "."
