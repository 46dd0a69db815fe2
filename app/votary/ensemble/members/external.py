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

# Nothing says that such a model is safe to call from two threads. A lock of its own would keep it
# from being pickled.
_LOCKS: WeakKeyDictionary[Member, threading.Lock] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class ExternalModel(Member):
    name: str
    pickled: bytes
    method: str
    outputs: int
    libraries: dict[str, str]  # The version of each that the model was imported under.

    @property
    def is_compiled(self) -> bool:
        return False

    def predict(self, features: Any) -> Floats:
        try:
            with _LOCKS.setdefault(self, threading.Lock()):
                return call_model(self._model, self.method, features, self.outputs)
        except Exception as error:  # It is the user's code, and can fail in any way.
            reason = quoted(str(error).partition("\n")[0], 200)
            raise MemberError(
                f"Member {self.name!r} failed on these rows with {type(error).__name__}: {reason}."
            ) from error

    def check(self, features: int, outputs: int) -> None:
        for library, wanted in self.libraries.items():
            try:
                found = metadata.version(library)
            except metadata.PackageNotFoundError:
                found = "none"
            if found.split(".")[:2] != wanted.split(".")[:2]:
                raise StoreError(
                    f"member {self.name!r} needs {library} {wanted}, but "
                    f"{found} is installed. Install that, or import the model again"
                )
        try:
            self._model  # noqa: B018 (loads it now, not in a request)
        except (ImportError, AttributeError) as error:
            raise StoreError(
                f"member {self.name!r} needs code that is not here: {error}"
            ) from error

    @cached_property
    def _model(self) -> Any:
        return pickle.loads(self.pickled)


def call_model(model: Any, method: str, rows: Any, outputs: int | None) -> Floats:
    """Its answer as (rows, outputs). ValueError if that is not a number or a probability a row."""
    answer = np.asarray(getattr(model, method)(rows))
    outputs = outputs or max(answer.size // len(rows), 2)  # None stands for any number of classes.
    if outputs > 1 and method == "predict" and hasattr(model, "classes_"):
        answer = answer.reshape(-1, 1) == np.asarray(model.classes_)  # It gives only labels.
    answer = np.array(answer, np.float64, order="C").reshape(len(answer), -1)
    if outputs == 2 and answer.shape[1] == 1:
        answer = np.hstack([1 - answer, answer])
    if answer.shape != (len(rows), outputs) or not np.isfinite(answer).all():
        raise ValueError(f"its answer is not {outputs} finite numbers for each row")
    if outputs > 1 and not (answer.min() >= 0 and np.allclose(answer.sum(axis=1), 1, atol=1e-4)):
        raise ValueError("its answers are not probabilities")
    return answer
