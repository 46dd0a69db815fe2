"""Running a user's model in a process of its own, so that it can harm only its own request.

The child imports this module, which therefore loads neither Numba nor any kind of member.
"""

import os
import pickle
import warnings
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

from votary.ensemble.onnx_model import OnnxModel
from votary.errors import InputError, quoted
from votary.support.arrays import Floats, Integers
from votary.support.child_process import Allowance, ChildError, ChildPool
from votary.support.turns import Turn, Turns

Packing: TypeAlias = Literal["pickle", "onnx"]
_Result = TypeVar("_Result")

SECONDS_VARIABLE = "VOTARY_MEMBER_SECONDS"
MEMORY_VARIABLE = "VOTARY_MEMBER_MB"
DEFAULT_SECONDS = 10.0
MOST_PROCESSES = 3  # Of one model. Those past the first run only beside calls that seem to hang.

_MEGABYTE = 2**20
_DEFAULT_MEGABYTES = 4096  # Beside the room for the model itself.
_ROOM_PER_STORED_BYTE = 4
_LOADING_SECONDS = 120.0
_PATIENCE = 0.2  # The share of its deadline after which a call no longer holds up the next.
_SUM_TOLERANCE = 1e-4
# A server's workers give the parallelism, and each further thread would reserve memory.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
_OPENERS: dict[Packing, Callable[[bytes], Any]] = {"pickle": pickle.loads, "onnx": OnnxModel}

_opened: list[Any] = []  # In a child, its model.


class ModelError(Exception):
    """The model's own code failed. Only the words cross to the parent, which may lack the class."""


class AnswerError(ValueError):
    """The model took the rows, but its answer is of a kind that cannot be served."""


@dataclass(frozen=True, eq=False)
class Frames:
    """Some rows in a model's own form, in parts that each have one type for each column."""

    parts: list[tuple[Integers, Any]]  # The places of a part's rows, and its frame or array.

    def __len__(self) -> int:
        return sum(len(places) for places, _ in self.parts)

    def gather(self, answer: Callable[[Any], Any]) -> Any:
        """Answer each part, and return the answers in the order of the rows."""
        answers = np.concatenate([answer(rows) for _, rows in self.parts])
        places = np.concatenate([places for places, _ in self.parts])
        return answers[np.argsort(places)]


class ModelProcess:
    """The process of one model. It starts at the first call, and again after it has been lost.

    Calls raise `ModelError`, or a `ChildError` if the process hangs, ends or runs out of memory.
    """

    def __init__(self, content: bytes, packing: Packing, seconds: float) -> None:
        megabytes = _DEFAULT_MEGABYTES + _ROOM_PER_STORED_BYTE * len(content) / _MEGABYTE
        memory_bytes = int(_setting(MEMORY_VARIABLE, megabytes) * _MEGABYTE)
        self._allowance = Allowance(memory_bytes, _setting(SECONDS_VARIABLE, seconds))
        self._loading = Allowance(memory_bytes, max(_LOADING_SECONDS, self._allowance.seconds))
        self._open = partial(_open_model, content, packing)
        self._children = ChildPool(_ONE_THREAD)
        seconds = self._allowance.seconds
        # With one caller at a time, the pool has one child.
        self._turns = Turns(MOST_PROCESSES, _PATIENCE * seconds, seconds, self._children.interrupt)
        weakref.finalize(self, self._children.stop)

    def start(self) -> None:
        """Open the model in its process."""
        with self._turns.take():
            self._children.call(self._open, self._loading)

    def answer(self, method: str, frames: Frames, outputs: int) -> Floats:
        """Return the model's answers, as (rows, outputs)."""
        ask = partial(_answer, method, frames, outputs)
        stops = self._children.stops
        with self._turns.take() as turn:
            while self._children.stops == stops:
                answers = self._call(turn, ask) if self._children.has_idle else None
                if answers is not None:
                    return answers
                self._children.call(self._open, self._loading)
        raise ChildError("The child process was stopped.")

    def _call(self, turn: Turn, ask: Callable[[], Floats | None]) -> Floats | None:
        try:
            with self._turns.timing(turn):
                return self._children.call(ask, self._allowance)
        except ChildError:
            if not turn.was_ended:
                raise
        raise ChildError("It took far longer than usual, while other requests were waiting.")


def call_model(model: Any, method: str, rows: Any, outputs: int | None) -> Floats:
    """Return a model's answer as (rows, outputs). None stands for any number of classes.

    Raise AnswerError unless the answer is one number, or a set of probabilities, for each row.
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

    if answer.shape != (len(rows), outputs):
        raise AnswerError(f"it gives {answer.size / len(rows):g} numbers a row, not {outputs}")
    if not np.isfinite(answer).all():
        raise ValueError("its answers are not all finite")
    if is_classifier and not _are_probabilities(answer):
        raise AnswerError("its answers are not probabilities that add up to 1")
    return answer


def describe_failure(error: BaseException) -> str:
    """Return the kind and the first line of an error that a model's own code raised."""
    first_line, _, _ = str(error).partition("\n")
    return f"{type(error).__name__}: {quoted(first_line, 300)}"


def _are_probabilities(answer: Floats) -> bool:
    return bool(answer.min() >= 0) and np.allclose(answer.sum(axis=1), 1, atol=_SUM_TOLERANCE)


def _setting(variable: str, default: float) -> float:
    text = os.environ.get(variable)
    if not text:
        return default
    if not (text.replace(".", "", 1).isdecimal() and 0 < float(text) < 1e6):
        raise InputError(f"{variable} must be above 0 and below a million, not {quoted(text)}.")
    return float(text)


# The rest runs in the child.


def _open_model(content: bytes, packing: Packing) -> None:
    warnings.simplefilter("ignore")  # No one reads them, and PYTHONWARNINGS could make them errors.
    _opened[:] = [_guarded(partial(_OPENERS[packing], content))]


def _answer(method: str, frames: Frames, outputs: int) -> Floats | None:
    """Return the model's answers, or None if this child is new and has no model yet."""
    if not _opened:
        return None
    call = partial(call_model, _opened[0], method, outputs=outputs)
    answers: Floats = _guarded(partial(frames.gather, call))
    return answers


def _guarded(users_code: Callable[[], _Result]) -> _Result:
    try:
        return users_code()
    except MemoryError:
        raise MemoryError from None
    except Exception as error:  # The model is the user's code, and can fail in any way.
        raise ModelError(describe_failure(error)) from None
