"""What a combiner is, before and after it has seen the validation set."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from votary.schema import Task
from votary.support.arrays import Floats

PROBABILITY_FLOOR = 1e-6


@dataclass(frozen=True, eq=False)
class Validation:
    """The members' opinions on rows that they were not fitted on, and the truth."""

    opinions: Floats  # (rows, members, outputs)
    targets: NDArray[Any]  # (rows,) Class indices, or values.
    floor: float | None = None  # No value below this is ever predicted.

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: NDArray[Any]) -> "Validation":
        return Validation(self.opinions[rows], self.targets[rows], self.floor)

    @property
    def members(self) -> int:
        return int(self.opinions.shape[1])

    @property
    def task(self) -> Task:
        return "regression" if self.opinions.shape[2] == 1 else "classification"


@dataclass(frozen=True, eq=False)
class FittedCombiner:
    needs: tuple[int, ...]  # The members that have any say; the others need not be computed.
    pool: Callable[[Floats], Floats]  # From those members' opinions to (rows, outputs).
    weights: Floats | None = None  # One for every member, summing to 1.

    def combine(self, opinions: Floats) -> Floats:
        """Combine the opinions of all members, needed or not."""
        return self.pool(opinions.take(self.needs, axis=1))


Fit: TypeAlias = Callable[[Validation], FittedCombiner]


@dataclass(frozen=True)
class Combiner:
    description: str
    classification: Fit | None = None
    regression: Fit | None = None

    @property
    def tasks(self) -> dict[Task, Fit]:
        fits: dict[Task, Fit | None] = {
            "classification": self.classification,
            "regression": self.regression,
        }
        return {task: fit for task, fit in fits.items() if fit}

    def fit(self, validation: Validation) -> FittedCombiner:
        fitted, floor = self.tasks[validation.task](validation), validation.floor
        if floor is None:
            return fitted
        return replace(fitted, pool=lambda opinions: np.maximum(fitted.pool(opinions), floor))


def weighted(
    weighting: Callable[[Validation], Floats], pooling: Callable[[Floats, Floats], Floats]
) -> Fit:
    """Cross a weighting with a pooling. If no member earns any weight, all weigh the same."""

    def fit(validation: Validation) -> FittedCombiner:
        merit = weighting(validation)
        weights = merit / merit.sum() if merit.any() else np.full(len(merit), 1 / len(merit))
        needs = np.flatnonzero(weights)
        used = weights[needs]
        return FittedCombiner(tuple(needs.tolist()), lambda said: pooling(said, used), weights)

    return fit


def unweighted(pooling: Callable[[Floats], Floats]) -> Fit:
    return lambda validation: FittedCombiner(tuple(range(validation.members)), pooling)
