"""What a finding of repeats is, and the test that it rests on: rows of one group agree."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.evaluation.evidence import paired_gain
from votary.evaluation.measures import mean_of
from votary.evaluation.outcomes import Outcomes
from votary.support.arrays import Floats, Integers, shares_below

MIN_SHARE = 0.1  # Of the rows, that must have a mate. Fewer could hardly flatter a score.
MIN_GROUPS = 12  # A value that more than a twelfth of the rows have is no one person's.
_WIDESPREAD = 2 / 3

# How much rows of one group may disagree, as a share of how much other rows do.
ALL_BUT_FIXED = 0.25
MOSTLY_FIXED = 0.5
RELATED = 0.7


class Use(Enum):
    """Whose rows the model is likely to be asked about."""

    NEW = auto()  # People that training never met.
    MOSTLY_NEW = auto()  # Either is likely. The stated score is that for new people.
    MOSTLY_KNOWN = auto()  # Either is likely. The stated score is that for known people.


@dataclass(frozen=True, eq=False)
class Repeats:
    """Groups of rows that are one person or thing."""

    groups: Integers  # A row with no mate is a group of its own.
    column: str | None  # The column that shows them. None for near copies.
    use: Use = Use.NEW
    is_fingerprint: bool = False  # The column, or some of the columns, only happen to tell them.

    @property
    def is_widespread(self) -> bool:
        """Whether so many rows have a mate that random folds would hold out few new people."""
        return self.share > _WIDESPREAD

    @cached_property
    def share(self) -> float:
        """The share of the rows that have a mate."""
        return float(np.mean(np.bincount(self.groups)[self.groups] > 1))


class Targets:
    """The targets, in the form in which two rows' are compared."""

    def __init__(self, targets: NDArray[Any], *, are_classes: bool) -> None:
        self.are_classes = are_classes
        # Ranks, so that a long tail does not decide.
        self._levels = targets if are_classes else shares_below(targets)

    def disagreement(self, rows: Integers, others: Integers) -> Floats:
        differences = self._levels[rows] - self._levels[others]
        if self.are_classes:
            return np.asarray(differences != 0, dtype=np.float64)
        return np.asarray(differences**2)

    def ratio(
        self, rows: Integers, mates: Integers, strangers: Integers, groups: Integers, *, tries: int
    ) -> float:
        """Return how much rows disagree with their mates, over how much they do with strangers.

        The ratio is 1 unless the difference is beyond noise. `groups` are those of the `rows`.
        """
        with_mates = self.disagreement(rows, mates)
        with_strangers = self.disagreement(rows, strangers)
        pairs = Outcomes(with_mates, groups=groups)
        gain = paired_gain(mean_of(with_strangers), mean_of(with_mates), pairs)
        # The test's own degrees of freedom allow for few groups.
        if gain.value <= gain.margin(tries):
            return 1.0
        return float(with_mates.mean() / with_strangers.mean())


def as_groups(keys: NDArray[Any], largest_share: float = 1 / MIN_GROUPS) -> Integers:
    """Number the rows by their keys. A row whose key is a gap or is very common stands alone."""
    _, codes, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    stands_alone = (sizes[codes] > largest_share * len(keys)) | (keys != keys)
    codes[stands_alone] = len(sizes) + np.arange(stands_alone.sum())
    return np.unique_inverse(codes).inverse_indices
