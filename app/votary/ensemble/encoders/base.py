"""What every encoder offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from votary.schema import Values
from votary.support.arrays import Floats

# What has been made of some rows so far, by its maker, so that members share the work.
Cache: TypeAlias = dict[object, Any]


@dataclass(frozen=True, eq=False)
class Encoder(ABC):
    @abstractmethod
    def encode(self, values: Values, cache: Cache) -> Floats:
        """Map rows to (rows, outputs). NaN is a gap."""

    @abstractmethod
    def labels(self, names: Sequence[str]) -> list[str]:
        """What each output is, given the columns' names."""

    @abstractmethod
    def check(self, columns: int) -> None:
        """Raise ValueError unless every shape and index fits; kernels check no bounds."""
