"""Finding columns that give the target away only together, as a price and a quantity do a revenue.

Such a leak can take any form, and does harm only if the model learns it. So the sign that is looked
for is a model that is nearly perfect, and importance then names the columns.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from votary.ensemble.ensemble import Ensemble
from votary.errors import Notice, Remedy, listed
from votary.evaluation.evidence import shortfall
from votary.evaluation.leaks import LEAK
from votary.evaluation.outcomes import Outcomes
from votary.schema.spelling import fold_text
from votary.support.arrays import Floats, shares_below
from votary.support.text import percent

# An easy table, such as one of species, can pass the bar of a leak. It seldom leaves so little.
_PERFECT = 0.01
_LEAP = 3  # The factor by which a leak cuts what is unexplained, and raises its columns' shares.
_MAIN_SHARE = 0.05  # Of all the importance.


@dataclass(frozen=True)
class Reliance:
    """How much of the target a model leaves unexplained in validation, and what it relies on."""

    unexplained: float  # As a share of the target's variance.
    shares: dict[str, float]  # Of the importance, for each column, largest first.

    @classmethod
    def of(
        cls, ensemble: Ensemble, outcomes: Outcomes, importance: Sequence[Mapping[str, Any]]
    ) -> "Reliance":
        outputs = ensemble.combiner(None).combine(ensemble.validation.opinions)
        total = sum(entry["importance"] for entry in importance) or 1.0
        shares = {entry["name"]: entry["importance"] / total for entry in importance}
        return cls(_unexplained(outputs, outcomes), shares)

    @property
    def is_nearly_perfect(self) -> bool:
        return self.unexplained < 1 - LEAK.explained

    @property
    def is_perfect(self) -> bool:
        return self.unexplained < _PERFECT

    @property
    def main_columns(self) -> list[str]:
        return [name for name, share in self.shares.items() if share >= _MAIN_SHARE]

    def finding(self) -> Notice:
        """Say how much a nearly perfect model explains, and which columns to check."""
        columns = self.main_columns or list(self.shares)
        statement = (
            f"The model explains {percent(1 - self.unexplained)} of the target, mostly by "
            f"{listed(columns)}. Check that they are all known at prediction time."
        )
        return Notice.general(statement, "leak", Remedy("ignore", advice="If not, give {}."))

    def leaps_by(self, former: "Reliance") -> Iterator[str]:
        """Yield the columns on which this model is nearly perfect, where a former one was not."""
        is_leap = former.unexplained >= _LEAP * self.unexplained and not former.is_perfect
        if not (self.is_nearly_perfect and is_leap):
            return
        former_shares = {fold_text(name): share for name, share in former.shares.items()}
        for name in self.main_columns:
            if self.shares[name] >= _LEAP * former_shares.get(fold_text(name), 0.0):
                yield name


def _unexplained(outputs: Floats, outcomes: Outcomes) -> float:
    """Return the share of the target's variance that some answers miss, or 1 on too few rows."""
    if shortfall(outcomes):
        return 1.0
    targets = outcomes.targets
    if outcomes.are_classes:
        truth = np.eye(outputs.shape[1])[targets]
    else:
        # Values count by their ranks, or a few giants that are easy to tell would be all there is.
        truth = shares_below(targets)[:, None]
        order = np.argsort(targets)
        outputs = np.interp(outputs, targets[order], truth[order, 0])
    missed = np.mean((outputs - truth) ** 2, axis=0).sum() / truth.var(axis=0).sum()
    # A few rows can all be right by luck, so one more miss is counted.
    unusual_rows = len(targets) - np.unique_counts(targets).counts.max()
    return float(missed + 1 / unusual_rows)
