"""What became of rows, and how much each matters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.errors import Notice
from votary.schema import Target
from votary.support.arrays import Booleans, Floats


@dataclass(frozen=True)
class Outcomes:
    targets: NDArray[Any]  # Class indices, or values.
    weights: Floats | None = None  # Above 0.

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Outcomes":
        return Outcomes(self.targets[rows], None if self.weights is None else self.weights[rows])


def known_outcomes(labels: Floats, target: Target) -> tuple[Booleans, Outcomes]:
    """The rows that count, and their outcomes, from each row's target and weight; NaN is a gap.

    Weights are used only if every row with a target has one.
    """
    targets, weights = labels.T
    counts = ~np.isnan(targets)
    if is_weighted := not np.isnan(weights[counts]).any():
        counts &= weights > 0
    known = targets[counts].astype(np.int64 if target.classes else np.float64)
    return counts, Outcomes(known, weights[counts] if is_weighted else None)


def unweighted_warning(outcomes: Outcomes, weight: str | None) -> list[Notice]:
    if weight is None or outcomes.weights is not None:
        return []
    message = (
        "It weighed the rows in training, but some or all of these lack it, so all count alike."
    )
    return [Notice(None, weight, message, "unweighted")]
