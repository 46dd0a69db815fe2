"""What every objective offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from votary.support.arrays import Floats

# How firmly stacking pulls each coefficient towards an equal share. The penalty is set against the
# summed loss, in units of the noise, so it fades as the validation set grows.
STACK_PENALTY = 10.0


class Stack(NamedTuple):
    """A linear function of several values."""

    coefficients: Floats
    intercept: float


@dataclass(frozen=True)
class Objective(ABC):
    """A loss for values, and the answers that minimise it. Weights are 1 on average."""

    # Effects multiply. Predictions are then above 0, and their total is matched to the targets'.
    has_log_link: ClassVar[bool] = False

    @property
    @abstractmethod
    def metric(self) -> str:
        """The name of the metric that puts predictions in the same order as the loss does."""

    @abstractmethod
    def losses(self, predictions: Floats, targets: Floats) -> Floats:
        """Return the loss of each prediction, which is 0 for a perfect one."""

    @abstractmethod
    def baseline(self, targets: Floats, weights: Floats | None = None) -> float:
        """Return the one prediction for every row that has the least loss."""

    @abstractmethod
    def stack(self, values: Floats, targets: Floats, weights: Floats) -> Stack:
        """Return the best sum of (rows, members) values that has no negative coefficient."""
