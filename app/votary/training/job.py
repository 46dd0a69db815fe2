"""The rows to learn from, and how they are split."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.schema import Schema, Values
from votary.support.arrays import Floats, Integers
from votary.training.folds import Fold

_SKEWED = 1.0  # The least skewness, as a standardised third moment.


@dataclass(frozen=True)
class FitJob:
    schema: Schema
    values: Values
    targets: NDArray[Any]
    folds: Sequence[Fold]
    # The rows that the stored members are fitted on; None keeps those of the only fold.
    final_rows: Integers | None
    seed: int
    weights: Floats | None = None  # Of the rows, above 0.

    @property
    def all_folds(self) -> list[Fold]:
        """The stored members come from the last."""
        if self.final_rows is None:
            return list(self.folds)
        return [*self.folds, Fold(self.final_rows, np.empty(0, dtype=np.int64))]

    @property
    def held_out(self) -> Integers:
        """The validation rows, fold after fold."""
        return np.concatenate([fold.held_out for fold in self.folds])

    @cached_property
    def lowest_target(self) -> float:
        return float(self.targets.min())

    @cached_property
    def is_skewed(self) -> bool:
        """Whether the target is an amount with a long tail of large ones."""
        if self.schema.target.classes or self.lowest_target < 0:
            return False
        deviations = (self.targets - self.targets.mean()) / self.targets.std()
        return bool(np.mean(deviations**3) > _SKEWED)
