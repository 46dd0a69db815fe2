"""The two samples that drift is judged on, and how much evidence each holds."""

from dataclasses import dataclass, field

import numpy as np

from votary.monitoring.drift.proportions import MIN_EFFECT, Distribution, Proportions
from votary.monitoring.recurrence import Recurrence
from votary.schema import Values
from votary.support.arrays import Booleans, Floats, shares_below


@dataclass(frozen=True, eq=False)
class Sample:
    """An even sample of some rows, with the model's outputs for them."""

    values: Values
    outputs: Floats
    recurrence: Recurrence = field(default_factory=Recurrence)

    def __len__(self) -> int:
        return len(self.values)

    def first(self, rows: int) -> "Sample":
        """Return a smaller sample. The rows are in random order."""
        groupings = [groups[:rows] for groups in self.recurrence.groupings]
        return Sample(self.values[:rows], self.outputs[:rows], Recurrence(groupings))

    def cells(self, place: int) -> Floats:
        """Return one column's values."""
        return self.values.numbers[:, place]

    def evidence(self, counts: Proportions, passes: Booleans) -> Proportions:
        """Discount the count of a test, given which of the sample's rows pass it."""
        effect = self.recurrence.design_effect(passes.astype(np.float64), counts.rows)
        return counts.discounted(effect)

    def design_effect(self, measures: Floats, rows: float, *, are_categories: bool) -> float:
        """Return the design effect of some categories, or of the ranks of some numbers."""
        if not self.recurrence.groupings:
            return 1.0
        if not are_categories:
            measures = np.where(np.isnan(measures), np.nan, shares_below(measures))
        return self.recurrence.design_effect(measures, rows, are_categories=are_categories)


@dataclass(frozen=True, eq=False)
class Comparison:
    """New rows beside training's."""

    new: Sample
    training: Sample
    checks: int  # How many comparisons share the allowance for false alarms.

    def gaps(
        self, distribution: Distribution, new: Floats, training: Floats, least: float = MIN_EFFECT
    ) -> Floats:
        """Return a distribution's gaps, given the measures of both samples' rows."""
        are_categories = distribution.levels > 0
        new_effect = self.new.design_effect(
            new, distribution.observed.rows, are_categories=are_categories
        )
        training_effect = self.training.design_effect(
            training, distribution.usual.rows, are_categories=are_categories
        )
        observed = distribution.observed.discounted(new_effect)
        return observed.gaps(distribution.usual.discounted(training_effect), self.checks, least)
