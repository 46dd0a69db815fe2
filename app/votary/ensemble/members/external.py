"""A model that could not be compiled, run as it is by its own libraries."""

import pickle
import threading
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from votary.ensemble.members.base import Member
from votary.errors import MemberError, StoreError, quoted
from votary.support.arrays import Floats

# Nothing says that such a model is safe to call from two threads. The locks are kept here because
# a member that held a lock could not be pickled.
_LOCKS: WeakKeyDictionary[Member, threading.Lock] = WeakKeyDictionary()

_SUM_TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class ExternalModel(Member):
    """A member that holds a pickled model, and calls one of the model's methods."""

    name: str
    pickled: bytes
    method: str
    outputs: int
    libraries: dict[str, str]  # The version of each library that the model was imported under.

    @property
    def is_compiled(self) -> bool:
        return False

    def predict(self, features: Any) -> Floats:
        try:
            with _LOCKS.setdefault(self, threading.Lock()):
                return call_model(self._model, self.method, features, self.outputs)
        except Exception as error:  # The model is the user's code, and can fail in any way.
            reason = quoted(str(error).partition("\n")[0], 200)
            raise MemberError(
                f"Member {self.name!r} failed on these rows with {type(error).__name__}: {reason}."
            ) from error

    def check(self, features: int, outputs: int) -> None:
        """Raise StoreError unless the model's libraries and code are here. Load the model."""
        for library, wanted in self.libraries.items():
            installed = _installed_version(library)
            if _minor_version(installed) != _minor_version(wanted):
                raise StoreError(
                    f"member {self.name!r} needs {library} {wanted}, but "
                    f"{installed} is installed. Install that, or import the model again"
                )
        try:
            self._model  # noqa: B018 (loads the model now, not in a request)
        except (ImportError, AttributeError) as error:
            raise StoreError(
                f"member {self.name!r} needs code that is not here: {error}"
            ) from error

    @cached_property
    def _model(self) -> Any:
        return pickle.loads(self.pickled)


def call_model(model: Any, method: str, rows: Any, outputs: int | None) -> Floats:
    """Return a model's answer as (rows, outputs). None stands for any number of classes.

    Raise ValueError unless the answer is one number, or a set of probabilities, for each row.
    """
    answer = np.asarray(getattr(model, method)(rows))
    outputs = outputs or max(answer.size // len(rows), 2)
    is_classifier = outputs > 1
    gives_labels = is_classifier and method == "predict" and hasattr(model, "classes_")
    if gives_labels:
        answer = answer.reshape(-1, 1) == np.asarray(model.classes_)
    answer = np.array(answer, np.float64, order="C").reshape(len(answer), -1)
    if outputs == 2 and answer.shape[1] == 1:  # The model gave only the second class's probability.
        answer = np.hstack([1 - answer, answer])

    if answer.shape != (len(rows), outputs) or not np.isfinite(answer).all():
        raise ValueError(f"its answer is not {outputs} finite numbers for each row")
    if is_classifier and not _are_probabilities(answer):
        raise ValueError("its answers are not probabilities")
    return answer


def _are_probabilities(answer: Floats) -> bool:
    return bool(answer.min() >= 0) and np.allclose(answer.sum(axis=1), 1, atol=_SUM_TOLERANCE)


def _installed_version(library: str) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return "none"


def _minor_version(version: str) -> list[str]:
    return version.split(".")[:2]
