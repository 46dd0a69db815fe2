"""A request to score rows, in the one form that every transport and protocol gives it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from votary.ensemble.prediction import Prediction
from votary.errors import Notice
from votary.schema import Rows, Schema
from votary.service.callers import CALLER
from votary.service.catalog import LoadedModel
from votary.service.query import Query
from votary.store import Role, StoredModel

_Answer = TypeVar("_Answer")


@dataclass(frozen=True)
class Refusal:
    """A canary, and why it has left a request to the current version."""

    canary: StoredModel
    cause: Notice


@dataclass(slots=True)
class Job(Generic[_Answer]):
    """A request to score rows, with its protocol's way to read the rows and write the answer."""

    served: LoadedModel  # If a canary answers, it takes this place.
    query: Query
    decode: Callable[[Schema], Rows]
    encode: Callable[[StoredModel, Rows, Prediction], _Answer]
    light: bool  # Whether decoding and encoding are quick enough for the event loop.
    # The name of the caller's API key, for the records.
    key_name: str | None = field(default_factory=lambda: CALLER.get().key_name)
    role: Role | None = None  # Of the version, in a rollout.
    refusal: Refusal | None = None
