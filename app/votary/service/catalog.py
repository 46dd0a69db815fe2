"""The loaded models and the keys, kept in step with the store."""

import logging
import threading
import time
from collections.abc import Hashable
from dataclasses import dataclass
from importlib import import_module
from typing import NamedTuple, TypeAlias

from votary.errors import (
    InputError,
    NotFoundError,
    Notice,
    NotReadyError,
    StoreError,
    UnreachableError,
    UntrustedCodeError,
    VotaryError,
    listed,
    quoted,
)
from votary.service.callers import AcceptedKeys
from votary.store import Challenger, ModelState, Store, StoredModel
from votary.store.versions import current_of

logger = logging.getLogger("votary")

PINNED_VERSIONS = 4  # How many of the versions that requests ask for by number stay loaded.
INLINE_SECONDS = 0.002  # The most that one request may hold up the event loop.
RETRY_SECONDS = 30  # A failure to load may be the fault of the disk or the network, and pass.

_TIMED_ROWS = 32
_CLOCK_RESOLUTION_SECONDS = 1e-6
_HOW_TO_ADD_A_MODEL = (
    "Run `votary train`, `votary promote` or `votary demo`; "
    "a running server picks up the model by itself."
)

_NameAndVersion: TypeAlias = tuple[str, int]


@dataclass(frozen=True, eq=False)
class LoadedModel:
    """A version of a model that is in memory, and ready to score."""

    model: StoredModel
    fingerprint: Hashable  # It changes when the version's files do.
    inline_rows: int  # Requests up to this size are scored without leaving the event loop.


@dataclass(frozen=True)
class LoadedRollout:
    """A challenger that is in memory, and the terms on which it is being tried."""

    challenger: LoadedModel
    terms: Challenger


class _LoadFailure(NamedTuple):
    """A failure to load a version, which stands until the files change or it expires."""

    fingerprint: Hashable
    reason: str
    expires: float


class Catalog:
    """Each model's current version and challenger, and a few versions that requests have pinned.

    `refresh` and `pin` block. Readers need no lock, because `current` is replaced, never changed.
    """

    def __init__(self, store: Store, default: str | None, api_keys: str = "") -> None:
        self.store = store
        self.keys = AcceptedKeys(api_keys)
        self.default = default
        self.current: dict[str, LoadedModel] = {}
        self.rollouts: dict[str, LoadedRollout] = {}  # It is replaced, as `current` is.
        self.states: dict[str, ModelState] = {}  # As of the last poll.
        self.problems: dict[str, str] = {}  # Why a model's current version is not being served.
        self.rollout_problems: dict[str, str] = {}  # Why a model's challenger is not being tried.
        self._outage: Notice | None = None  # Why the last poll failed.
        self._failures: dict[_NameAndVersion, _LoadFailure] = {}
        self._pinned: dict[_NameAndVersion, LoadedModel] = {}  # The least recently used is first.
        self._pinned_lock = threading.Lock()  # The event loop takes it, so it is never held long.
        self._loading_lock = threading.Lock()

    def find(self, name: str | None) -> LoadedModel:
        """Return the current version of the named model, the default model, or the only model."""
        name = self.choose(name)
        served = self.current.get(name)
        if served is None:
            raise self._not_served(name)
        return served

    def choose(self, name: str | None) -> str:
        """Return the name of the model that a request means."""
        if name is not None:
            return name
        if self.default is not None:
            return self.default
        # A refused model counts too, or its requests would silently go to another model.
        names = self.current | self.problems if self.problems else self.current
        if len(names) == 1:
            return next(iter(names))
        if not self.current:
            raise NotReadyError(f"No model is loaded. {self._why_empty()}")
        raise InputError(f"There are several models. Choose from {listed(names)} with `model`.")

    def check_ready(self) -> None:
        """Raise `NotReadyError` unless the default model is loaded or, with no default, any is."""
        if self.default is not None or not self.current:
            self.find(None)

    def versions(self, served: LoadedModel) -> list[int]:
        """List a model's versions as of the last poll, so that no request waits for the store."""
        state = self.states.get(served.model.name, ModelState())
        return sorted({*state.versions, served.model.version})

    def loaded(self, name: str, version: int) -> LoadedModel | None:
        """Return a version if it is in memory, and keep it there even once it is not current."""
        served = self._in_memory(name, version)
        if served is not None:
            self._keep(served)
        return served

    def pin(self, name: str, version: int) -> LoadedModel:
        """Return any stored version, and load it if need be."""
        with self._loading_lock:
            served = self._in_memory(name, version) or self._load_unpolled(name, version)
            self._keep(served)
            return served

    def refresh(self) -> None:
        """Load what has become current. A model is replaced only by one that is whole and warm.

        If the store cannot be reached, this raises, and all stays as it was.
        """
        try:
            snapshot = self.store.backend.snapshot()
        except UnreachableError as error:
            self._outage = error.cause
            raise
        self._outage = None
        self.keys.follow(snapshot.keys)
        models = snapshot.models
        self.states = {
            name: state for name, state in models.items() if isinstance(state, ModelState)
        }
        problems = {}
        for name, state in models.items():
            try:
                self._follow(name, state)
            except VotaryError as error:
                problems[name] = _reason(error)
                self._log_if_new(name, problems[name])
        self.problems = problems
        self.current = {name: self.current[name] for name in models if name in self.current}
        self._follow_rollouts()
        self._forget_stale_pins()

    def _follow(self, name: str, state: ModelState | StoreError) -> None:
        """Serve the version of a model that the store calls current."""
        if isinstance(state, StoreError):
            raise StoreError(state.cause)
        version = current_of(state)
        if version is None:
            return
        served = self._up_to_date(name, version, state)
        if self.current.get(name) is not served:
            updated = self.current | {name: served}
            self.current = dict(sorted(updated.items()))
            logger.info("Serving version %d of model %r.", version, name)

    def _follow_rollouts(self) -> None:
        """Load each challenger. One that cannot be loaded leaves the current version to itself."""
        rollouts = {}
        problems = {}
        for name, state in self.states.items():
            terms = state.challenger
            if terms is None or name not in self.current:
                continue
            try:
                rollouts[name] = LoadedRollout(self._up_to_date(name, terms.version, state), terms)
            except VotaryError as error:
                problems[name] = _reason(error)
                if self.rollout_problems.get(name) != problems[name]:
                    logger.error("%s It takes no part in the rollout.", problems[name])
                continue
            if self.rollouts.get(name) != rollouts[name]:
                logger.info(
                    "Trying version %d of model %r as a %s.", terms.version, name, terms.role
                )
        self.rollouts = rollouts
        self.rollout_problems = problems

    def _up_to_date(self, name: str, version: int, state: ModelState) -> LoadedModel:
        """Return a version from memory, or load it if it is absent or its files have changed."""
        served = self._in_memory(name, version)
        if served is None or served.fingerprint != self.store.fingerprint(name, version, state):
            return self._load(name, version, state)
        return served

    def _log_if_new(self, name: str, problem: str) -> None:
        if self.problems.get(name) == problem:
            return
        kept = self.current.get(name)
        if kept is None:
            logger.error("%s", problem)
        else:
            logger.error("%s Still serving version %d.", problem, kept.model.version)

    def _in_memory(self, name: str, version: int) -> LoadedModel | None:
        current = self.current.get(name)
        if current and current.model.version == version:
            return current
        rollout = self.rollouts.get(name)
        if rollout and rollout.terms.version == version:
            return rollout.challenger
        with self._pinned_lock:
            return self._pinned.get((name, version))

    def _keep(self, served: LoadedModel) -> None:
        """Pin a version as the most recently used, and drop the least recently used if need be."""
        key = (served.model.name, served.model.version)
        with self._pinned_lock:
            self._pinned.pop(key, None)
            self._pinned[key] = served
            if len(self._pinned) > PINNED_VERSIONS:
                oldest = next(iter(self._pinned))
                del self._pinned[oldest]

    def _load_unpolled(self, name: str, version: int) -> LoadedModel:
        """Load a version, which may be newer than the last poll."""
        if self._outage:  # Waiting for the store would hold up other requests' heavy work.
            raise UnreachableError(self._outage)
        self.store.find(name, version)  # Its error lists the models or the versions.
        return self._load(name, version, self.store.state(name))

    def _load(self, name: str, version: int, state: ModelState) -> LoadedModel:
        """Load a version, unless the same files have lately failed to load."""
        fingerprint = self.store.fingerprint(name, version, state)
        now = time.monotonic()
        failure = self._failures.get((name, version))
        if failure and failure.fingerprint == fingerprint and now < failure.expires:
            raise StoreError(failure.reason)
        try:
            model = self.store.load(name, version)
        except StoreError as error:
            expires = now + RETRY_SECONDS
            self._failures[name, version] = _LoadFailure(fingerprint, _reason(error), expires)
            raise
        if any(residuals.rising for residuals in model.ensemble.residuals.values()):
            import_module("scipy.optimize")  # Intervals would import it on the event loop.
        return LoadedModel(model, fingerprint, _inline_rows(model))

    def _forget_stale_pins(self) -> None:
        for key, served in self._pinned.copy().items():
            if self._is_stale(served):
                with self._pinned_lock:
                    self._pinned.pop(key, None)

    def _is_stale(self, served: LoadedModel) -> bool:
        """Return whether a version has been deleted or changed since it was loaded."""
        model = served.model
        state = self.states.get(model.name, ModelState())
        try:
            fingerprint = self.store.fingerprint(model.name, model.version, state)
        except VotaryError:
            return True
        return fingerprint != served.fingerprint

    def _not_served(self, name: str) -> VotaryError:
        problem = self.problems.get(name)
        if problem:
            return NotReadyError(problem)
        advice = f"Choose from {listed(self.current)}." if self.current else self._why_empty()
        message = f"No model {quoted(name)} is being served. {advice}"
        if name == self.default:
            return NotReadyError(message)
        return NotFoundError(message)

    def _why_empty(self) -> str:
        return " ".join(self.problems.values()) or _HOW_TO_ADD_A_MODEL


def _reason(error: VotaryError) -> str:
    """Return an error's message for clients, without advice on options that they cannot give."""
    reason = error.worded(lambda _: None)
    if isinstance(error, UntrustedCodeError):
        return f"{reason} VOTARY_TRUST_CODE=1 lets the server trust it."
    return reason


def _inline_rows(model: StoredModel) -> int:
    """Measure how many rows a model scores within `INLINE_SECONDS`."""
    if model.has_foreign_member:
        return 0  # A user's own code may take any time at all.
    if model.text_model is not None:
        return 0  # One text takes longer, which the sample's hashed texts would not show.
    rows = model.sample[:_TIMED_ROWS]
    started = time.thread_time()
    model.ensemble.opinions(rows)
    model.ensemble.quantile_opinions(rows)
    seconds = max(time.thread_time() - started, _CLOCK_RESOLUTION_SECONDS)
    seconds_per_row = seconds / len(rows)
    return max(int(INLINE_SECONDS / seconds_per_row), 1)
