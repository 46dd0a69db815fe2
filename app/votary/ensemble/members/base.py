"""What every compiled member offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from votary.support.arrays import Booleans, Floats


@dataclass(frozen=True, eq=False)
class Member(ABC):
    """The step from features to one model's outputs. Each kind is listed in `KINDS`."""

    @abstractmethod
    def predict(self, features: Floats) -> Floats:
        """Map (rows, features) to (rows, outputs): class probabilities, or one value."""

    @abstractmethod
    def check(self, features: int, outputs: int) -> None:
        """Raise ValueError unless every shape and index fits; kernels check no bounds."""

    @property
    def is_compiled(self) -> bool:
        """Whether Votary's own code scores the member, rather than the model's libraries."""
        return True

    def ambiguous_rows(self, features: Floats) -> Booleans:
        """Mark rows whose answer turns on a tie or on rounding, where libraries may differ."""
        return np.zeros(features.shape[0], dtype=np.bool_)
