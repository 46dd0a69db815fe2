"""The loaded models, kept in step with the store."""

import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path

from votary.errors import InputError, NotFoundError, NotReadyError, VotaryError, listed, quoted
from votary.store import Store, StoredModel

logger = logging.getLogger("votary")

PINNED_VERSIONS = 4  # Versions kept loaded besides the current ones.
INLINE_SECONDS = 0.002  # The most that one request may hold up the event loop.


@dataclass(frozen=True, eq=False)
class Served:
    model: StoredModel
    fingerprint: Hashable
    inline_rows: int  # Requests up to this size are scored without leaving the event loop.


class Catalog:
    """`refresh` and `pinned` block. Readers need no lock: `current` is replaced, never changed."""

    def __init__(self, store: Store, default: str | None) -> None:
        self.store = store
        self.default = default
        self.current: dict[str, Served] = {}
        self.problems: dict[str, str] = {}  # Why a model's current version is not being served.
        self._refused: dict[str, Hashable] = {}
        self._pinned: OrderedDict[tuple[str, int], Served] = OrderedDict()
        self._pinning = threading.Lock()

    def find(self, name: str | None) -> Served:
        """The current version of the named model, the default model, or the only one."""
        current, wanted = self.current, self.default if name is None else name
        if wanted is None and len(current) == 1:
            return next(iter(current.values()))
        if wanted in current:
            return current[wanted]
        if wanted in self.problems:
            raise NotReadyError(self.problems[wanted])
        if name is not None:
            advice = f"Choose from {listed(current)}." if current else self._why_empty()
            raise NotFoundError(f"No model {quoted(name)} is being served. {advice}")
        if not current:
            raise NotReadyError(f"No model is loaded. {self._why_empty()}")
        if wanted is not None:
            raise NotReadyError(
                f"The default model {quoted(wanted)} is not among those served: {listed(current)}."
            )
        raise InputError(f"There are several models. Choose from {listed(current)} with `model`.")

    def check_ready(self) -> None:
        if self.default is not None or not self.current:
            self.find(None)

    def pinned(self, name: str, version: int) -> Served:
        """Any stored version. The last few that were asked for stay loaded."""
        with self._pinning:
            fingerprint = _fingerprint(self.store.folder(name, version))
            served = self._pinned.pop((name, version), None)
            if served is None or served.fingerprint != fingerprint:
                served = self._load(name, version, fingerprint)
            self._pinned[name, version] = served
            while len(self._pinned) > PINNED_VERSIONS:
                self._pinned.popitem(last=False)
            return served

    def refresh(self) -> None:
        """Load what has become current. A model is replaced only by one that is whole and warm."""
        names = self.store.names()
        problems = {}
        for name in names:
            try:
                self._follow(name)
            except (VotaryError, OSError) as error:
                problems[name] = str(error)
                if self.problems.get(name) != problems[name]:
                    kept = self.current.get(name)
                    action = f" Still serving version {kept.model.version}." if kept else ""
                    logger.error("%s%s", error, action)
        self.problems = problems
        # A store that has vanished whole is more likely a lost mount than a wish.
        if names and self.current.keys() - names:
            self.current = {name: self.current[name] for name in self.current if name in names}

    def _follow(self, name: str) -> None:
        version = self.store.current(name)
        if version is None:
            return
        fingerprint = _fingerprint(self.store.folder(name, version))
        if name in self.current and self.current[name].fingerprint == fingerprint:
            return
        if self._refused.get(name) == fingerprint and name in self.problems:
            raise NotReadyError(self.problems[name])
        self._refused[name] = fingerprint  # Unless it loads, don't try again until it changes.
        served = self._load(name, version, fingerprint)
        del self._refused[name]
        self.current = dict(sorted((self.current | {name: served}).items()))
        logger.info("Serving version %d of model %r.", version, name)

    def _load(self, name: str, version: int, fingerprint: Hashable) -> Served:
        model = self.store.load(name, version)
        rows = model.sample[:32]
        started = time.thread_time()
        model.ensemble.opinions(rows)
        seconds_a_row = max(time.thread_time() - started, 1e-6) / len(rows)
        return Served(model, fingerprint, max(int(INLINE_SECONDS / seconds_a_row), 1))

    def _why_empty(self) -> str:
        return " ".join(self.problems.values()) or (
            "Run `votary train FILE --target COLUMN`, or `votary demo`; "
            "a running server picks up the model by itself."
        )


def _fingerprint(folder: Path) -> Hashable:
    """Changes if a version is deleted and trained again, repaired, or still being copied in."""
    files = ((path.name, path.stat()) for path in sorted(folder.iterdir()))
    return folder.name, *((name, stat.st_size, stat.st_mtime_ns) for name, stat in files)
