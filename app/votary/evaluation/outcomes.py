"""The truth about some rows: their targets, their weights, and which rows belong together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.errors import Notice
from votary.schema import Target, Values
from votary.support.arrays import Booleans, Floats, Integers


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What answers are scored against.

    The rows of one group, such as one customer's, are not independent. So a group counts as one
    piece of evidence, however many rows it has.
    """

    targets: NDArray[Any]  # Class indices, or values. A class that the model lacks comes last.
    weights: Floats | None = None  # Above 0.
    groups: Integers | None = None  # Small numbers from 0, not all of which need occur.
    periods: Integers | None = None  # For rows in time order, the stretch of time that each is in.

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Outcomes":
        weights = None if self.weights is None else self.weights[rows]
        groups = None if self.groups is None else self.groups[rows]
        periods = None if self.periods is None else self.periods[rows]
        return Outcomes(self.targets[rows], weights, groups, periods)

    @property
    def are_classes(self) -> bool:
        return self.targets.dtype.kind != "f"

    def by_group(self, amounts: Floats) -> Floats:
        """Sum an amount of each row within its group."""
        if self.groups is None:
            return amounts
        return np.asarray(np.bincount(self.groups, amounts), dtype=np.float64)

    def effective_size(self) -> float:
        """Return how many equal, independent rows would tell as much as these (Kish, 1965)."""
        if not len(self):
            return 0.0
        weights = np.ones(len(self)) if self.weights is None else self.weights / self.weights.max()
        totals = self.by_group(weights)
        return float(totals.sum() ** 2 / np.sum(totals**2))


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """Rows and their outcomes."""

    values: Values
    outcomes: Outcomes

    def __len__(self) -> int:
        return len(self.outcomes)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "LabelledRows":
        return LabelledRows(self.values[rows], self.outcomes[rows])


@dataclass(frozen=True, eq=False)
class Labels:
    """The targets, weights and groups' keys of rows that may lack any of them. NaN is a gap."""

    cells: Floats  # (rows, 3)

    @classmethod
    def blank(cls, rows: int) -> "Labels":
        return cls(np.full((rows, 3), np.nan))

    @classmethod
    def concatenate(cls, parts: Sequence["Labels"]) -> "Labels":
        return cls(np.concatenate([part.cells for part in parts]))

    @classmethod
    def merged(cls, first: "Labels", second: "Labels") -> "Labels":
        """Fill the gaps in one reading of some rows from another."""
        return cls(np.where(np.isnan(first.cells), second.cells, first.cells))

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Labels":
        return Labels(self.cells[rows])

    def __setitem__(self, rows: NDArray[Any], labels: "Labels") -> None:
        self.cells[rows] = labels.cells

    @property
    def targets(self) -> Floats:
        return self.cells[:, 0]

    @property
    def weights(self) -> Floats:
        return self.cells[:, 1]

    @property
    def groups(self) -> Floats:
        return self.cells[:, 2]

    @property
    def has_target(self) -> Booleans:
        return ~np.isnan(self.targets)

    def known(self, target: Target) -> tuple[Booleans, Outcomes]:
        """Return which rows count, and their outcomes.

        Weights are used only if every row with a target has one. A row with no group stands alone.
        """
        counts = self.has_target
        is_weighted = not np.isnan(self.weights[counts]).any()
        if is_weighted:
            counts &= self.weights > 0
        known = self[counts]
        targets = known.targets.astype(np.int64 if target.classes else np.float64)
        weights = known.weights.copy() if is_weighted else None
        groups = None
        if not np.isnan(known.groups).all():
            groups = np.unique_inverse(known.groups).inverse_indices
        return counts, Outcomes(targets, weights, groups)


def unweighted_warning(outcomes: Outcomes, weight: str | None) -> list[Notice]:
    """Warn if a model that was trained with the column `weight` is scored without it."""
    if weight is None or outcomes.weights is not None:
        return []
    statement = (
        "It weighed the rows in training, but some or all of these lack it, so all count alike."
    )
    return [Notice(None, weight, statement, "unweighted")]
