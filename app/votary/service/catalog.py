"""The loaded models, kept in step with the store."""

import logging
import threading
import time
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from votary.errors import (
    InputError,
    NotFoundError,
    NotReadyError,
    StoreError,
    VotaryError,
    listed,
    quoted,
)
from votary.store import Store, StoredModel

logger = logging.getLogger("votary")

PINNED_VERSIONS = 4  # How many of the versions that requests ask for by number stay loaded.
INLINE_SECONDS = 0.002  # The most that one request may hold up the event loop.
RETRY_SECONDS = 30  # A refusal may have been the disk's or the network's fault, not the files'.

_Key: TypeAlias = tuple[str, int]


@dataclass(frozen=True, eq=False)
class LoadedModel:
    model: StoredModel
    fingerprint: Hashable
    inline_rows: int  # Requests up to this size are scored without leaving the event loop.


class _LoadFailure(NamedTuple):
    fingerprint: Hashable
    reason: str
    expires: float


class Catalog:
    """`refresh` and `pin` block. Readers need no lock: `current` is replaced, never changed."""

    def __init__(self, store: Store, default: str | None) -> None:
        self.store = store
        self.default = default
        self.current: dict[str, LoadedModel] = {}
        self.problems: dict[str, str] = {}  # Why a model's current version is not being served.
        self._failures: dict[_Key, _LoadFailure] = {}
        self._pinned: dict[_Key, LoadedModel] = {}  # The one used longest ago comes first.
        self._pinned_lock = threading.Lock()  # The event loop takes it, so it is never held long.
        self._loading = threading.Lock()

    def find(self, name: str | None) -> LoadedModel:
        """The current version of the named model, the default model, or the only one."""
        name = self.choose(name)
        if served := self.current.get(name):
            return served
        if problem := self.problems.get(name):
            raise NotReadyError(problem)
        advice = f"Choose from {listed(self.current)}." if self.current else self._why_empty()
        fault = NotReadyError if name == self.default else NotFoundError
        raise fault(f"No model {quoted(name)} is being served. {advice}")

    def choose(self, name: str | None) -> str:
        """The name of the model that a request means."""
        if name is not None:
            return name
        if self.default is not None:
            return self.default
        # A refused model counts too, or its requests would silently go to the other one.
        names = self.current | self.problems if self.problems else self.current
        if len(names) == 1:
            return next(iter(names))
        if not self.current:
            raise NotReadyError(f"No model is loaded. {self._why_empty()}")
        raise InputError(f"There are several models. Choose from {listed(names)} with `model`.")

    def check_ready(self) -> None:
        if self.default is not None or not self.current:
            self.find(None)

    def loaded(self, name: str, version: int) -> LoadedModel | None:
        """A version that is in memory. Asking keeps it there, even once it is not current."""
        served = self._in_memory(name, version)
        return served and self._keep(served)

    def pin(self, name: str, version: int) -> LoadedModel:
        """Any stored version."""
        with self._loading:
            return self.loaded(name, version) or self._keep(self._load(name, version))

    def refresh(self) -> None:
        """Load what has become current. A model is replaced only by one that is whole and warm."""
        names = self.store.names()
        problems = {}
        for name in names:
            try:
                self._follow(name)
            except VotaryError as error:
                problems[name] = str(error)
                if self.problems.get(name) != problems[name]:
                    kept = self.current.get(name)
                    action = f" Still serving version {kept.model.version}." if kept else ""
                    logger.error("%s%s", error, action)
        self.problems = problems
        if names:  # A store that has vanished whole is more likely a lost mount than a wish.
            self.current = {name: self.current[name] for name in names if name in self.current}
            self._forget_stale()

    def _follow(self, name: str) -> None:
        version = self.store.current(name)
        if version is None:
            return
        served = self._in_memory(name, version)
        if served is None or served.fingerprint != self.store.fingerprint(name, version):
            served = self._load(name, version)
        if self.current.get(name) is not served:
            self.current = dict(sorted((self.current | {name: served}).items()))
            logger.info("Serving version %d of model %r.", version, name)

    def _in_memory(self, name: str, version: int) -> LoadedModel | None:
        current = self.current.get(name)
        if current and current.model.version == version:
            return current
        with self._pinned_lock:
            return self._pinned.get((name, version))

    def _keep(self, served: LoadedModel) -> LoadedModel:
        key = served.model.name, served.model.version
        with self._pinned_lock:
            self._pinned.pop(key, None)
            self._pinned[key] = served
            if len(self._pinned) > PINNED_VERSIONS:
                del self._pinned[next(iter(self._pinned))]
        return served

    def _load(self, name: str, version: int) -> LoadedModel:
        fingerprint, now = self.store.fingerprint(name, version), time.monotonic()
        refusal = self._failures.get((name, version))
        if refusal and refusal.fingerprint == fingerprint and now < refusal.expires:
            raise StoreError(refusal.reason)
        try:
            model = self.store.load(name, version)
        except StoreError as error:
            self._failures[name, version] = _LoadFailure(
                fingerprint, str(error), now + RETRY_SECONDS
            )
            raise
        return LoadedModel(model, fingerprint, _inline_rows(model))

    def _forget_stale(self) -> None:
        """Drop the pinned versions that have been deleted or changed since they were loaded."""
        for key, served in self._pinned.copy().items():
            with suppress(VotaryError):
                if served.fingerprint == self.store.fingerprint(*key):
                    continue
            with self._pinned_lock:
                self._pinned.pop(key, None)

    def _why_empty(self) -> str:
        return " ".join(self.problems.values()) or (
            "Run `votary train`, `votary promote` or `votary demo`; "
            "a running server picks up the model by itself."
        )


def _inline_rows(model: StoredModel) -> int:
    if not all(one.member.is_compiled for one in model.ensemble.pipelines.values()):
        return 0  # A user's own code may take any time at all.
    rows = model.sample[:32]
    started = time.thread_time()
    model.ensemble.opinions(rows)
    seconds_a_row = max(time.thread_time() - started, 1e-6) / len(rows)
    return max(int(INLINE_SECONDS / seconds_a_row), 1)
