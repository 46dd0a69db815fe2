"""The last step of a version: from a combiner's outputs to the answer that a caller gets."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.decisions.cuts import Cut
from votary.ensemble.decisions.intervals import Residuals
from votary.ensemble.decisions.rules import Policy
from votary.ensemble.prediction import Opinion, Prediction
from votary.errors import InputError
from votary.schema import Label
from votary.support.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class ClassDecision:
    """The step that chooses each row's class, and marks the rows that a person should review."""

    classes: tuple[Label, ...]
    labels: NDArray[Any]  # The classes as an array, to index by row.
    policy: Policy
    review_threshold: float | None = None  # A row of higher risk goes to review.
    cut: Cut | None = None  # A tuned cut, or a caller's threshold, which overrides any costs.

    def choose(self, outputs: Floats) -> Integers:
        """Return the index of each row's class: by the cut, or else of least cost."""
        return self.policy.choose(outputs, self.cut)

    def decide(self, outputs: Floats, combiner: str, coverage: float | None) -> Prediction:
        """Return the full answer for the outputs of the named combiner."""
        if coverage is not None:
            raise InputError("Only regression has intervals, and this model predicts classes.")
        labels = self.labels[self.choose(outputs)]
        prediction = Prediction(labels, outputs, combiner, self.classes, [])
        if self.review_threshold is not None:
            prediction.review = self.policy.is_risky(outputs, self.review_threshold)
        return prediction

    def combiner_opinion(self, outputs: Floats) -> Opinion:
        """Return a combiner's outputs with the classes that this decision chooses."""
        return Opinion(self.labels[self.choose(outputs)], outputs)

    def member_opinion(self, outputs: Floats) -> Opinion:
        """Return a member's outputs with its votes, which ignore costs and thresholds."""
        return Opinion(self.labels[outputs.argmax(axis=1)], outputs)


@dataclass(frozen=True, eq=False)
class ValueDecision:
    """The step that gives each row's value, and on request an interval around the value."""

    residuals: Residuals | None  # The earliest versions stored none.

    def choose(self, outputs: Floats) -> Integers:
        """Return the index of each row's only output."""
        return np.zeros(len(outputs), np.int64)

    def decide(self, outputs: Floats, combiner: str, coverage: float | None) -> Prediction:
        """Return the full answer for the outputs of the named combiner."""
        prediction = Prediction(outputs.ravel(), None, combiner, None, [])
        if coverage is None:
            return prediction
        if self.residuals is None:
            raise InputError(
                "This version was stored without the residuals that intervals need. Retrain it."
            )
        prediction.intervals = self.residuals.intervals(outputs, coverage)
        return prediction

    def combiner_opinion(self, outputs: Floats) -> Opinion:
        """Return a combiner's values."""
        return Opinion(outputs.ravel(), None)

    def member_opinion(self, outputs: Floats) -> Opinion:
        """Return a member's values."""
        return Opinion(outputs.ravel(), None)


Decision: TypeAlias = ClassDecision | ValueDecision
