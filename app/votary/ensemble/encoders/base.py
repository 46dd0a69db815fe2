"""What every encoder offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from votary.schema import Values
from votary.support.arrays import Floats

# Each step's result for the rows being scored, keyed by the step, so that members share the work.
Cache: TypeAlias = dict[object, Any]


@dataclass(frozen=True, eq=False)
class Encoder(ABC):
    """A step that makes further inputs for preprocessors from the user's columns."""

    @abstractmethod
    def encode(self, values: Values, cache: Cache) -> Floats:
        """Map rows to (rows, outputs). NaN is a gap."""

    @abstractmethod
    def labels(self, names: Sequence[str]) -> list[str]:
        """Return a name for each output, given the columns' names."""

    @abstractmethod
    def check(self, columns: int) -> None:
        """Raise ValueError unless every shape and index fits; kernels check no bounds."""
