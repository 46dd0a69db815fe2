"""A user's policy of costs and review, and what each combiner learns in order to follow it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from votary.ensemble.combiners import FittedCombiner, Validation
from votary.ensemble.decisions.calibration import Calibration, calibrate
from votary.support.arrays import Booleans, Floats, Integers

_ROUNDING = 1e-12  # Expected costs closer than this share of the highest cost are a tie.
_SAMPLE_CELLS = 20_000  # Rows times classes.
_MIN_SAMPLE_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Policy:
    """The costs of mistakes and the share of rows to review, as the user gave them."""

    costs: Floats | None = None  # Of missing each class. None leaves the combiners as they are.
    review: float | None = None  # The share of rows to send to a person.

    def weigh(self, probabilities: Floats) -> Floats:
        """Return the cost to expect from passing over each class."""
        return probabilities if self.costs is None else probabilities * self.costs

    def risks(self, probabilities: Floats) -> Floats:
        """Return the expected cost of each row's best choice, which passes over other classes."""
        stakes = self.weigh(probabilities)
        # For one row, `sum` and `max` spend a good part of their time reaching these reductions.
        risks: Floats = np.add.reduce(stakes, 1) - np.maximum.reduce(stakes, 1)
        return risks

    def is_risky(self, probabilities: Floats, threshold: float) -> Booleans:
        """Mark the rows whose risk is above the threshold."""
        return self.risks(probabilities) > threshold

    def to_json(self) -> dict[str, Any]:
        """Return the policy as the manifest stores it."""
        costs = None if self.costs is None else self.costs.tolist()
        return {"costs": costs, "review": self.review}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Policy":
        """Read what `to_json` wrote."""
        costs = None if stored["costs"] is None else np.array(stored["costs"])
        return cls(costs, stored["review"])


@dataclass(frozen=True, eq=False)
class DecisionRule:
    """What one combiner learned from the validation rows in order to follow a policy."""

    calibration: Calibration | None = None
    threshold: float | None = None  # A row of higher risk goes to review.

    def calibrated(self, outputs: Floats) -> Floats:
        """Return the outputs after the calibration, if there is one."""
        return outputs if self.calibration is None else self.calibration(outputs)

    def review(self, policy: Policy, probabilities: Floats) -> Booleans | None:
        """Mark the rows that go to a person, or return None if the policy has no review."""
        if self.threshold is None:
            return None
        return policy.is_risky(probabilities, self.threshold)

    def to_json(self) -> dict[str, Any]:
        """Return the rule as the manifest stores it."""
        calibration = None
        if self.calibration is not None:
            calibration = {
                "slope": self.calibration.slope,
                "smoothing": self.calibration.smoothing,
                "biases": self.calibration.biases.tolist(),
            }
        return {"calibration": calibration, "threshold": self.threshold}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "DecisionRule":
        """Read what `to_json` wrote."""
        terms = stored["calibration"]
        calibration = None
        if terms is not None:
            calibration = Calibration(terms["slope"], terms["smoothing"], np.array(terms["biases"]))
        return cls(calibration, stored["threshold"])


def learn_rule(policy: Policy, combiner: FittedCombiner, validation: Validation) -> DecisionRule:
    """Return the rule for a combiner that was fitted on these rows.

    Calibrating is most of the cost of a leaderboard, so a combiner that cannot be the default
    makes do with a sample.
    """
    if combiner.candidate:
        outputs = combiner.combine(validation.opinions)
        return fit_rule(policy, outputs, validation.targets, validation.weights)
    sample_size = max(_SAMPLE_CELLS // validation.outputs, _MIN_SAMPLE_ROWS)
    rows = validation.spaced_rows(sample_size)
    sample = validation[rows]
    outputs = combiner.leave_one_out(validation, rows)
    return fit_rule(policy, outputs, sample.targets, sample.weights)


def fit_rule(
    policy: Policy, outputs: Floats, targets: Integers, weights: Floats | None = None
) -> DecisionRule:
    """Return the calibration and the review threshold under which these outputs follow a policy.

    The share to review counts rows, whatever their weights, since each row takes a person.
    """
    rule = DecisionRule()
    highest_cost = 1.0
    if policy.costs is not None:
        rule = DecisionRule(calibrate(outputs, targets, weights))
        highest_cost = policy.costs.max()
    if policy.review is None:
        return rule
    risks = policy.risks(rule.calibrated(outputs))
    threshold = _review_threshold(risks, policy.review, tie=_ROUNDING * highest_cost)
    return replace(rule, threshold=threshold)


def _review_threshold(risks: Floats, share: float, tie: float) -> float:
    """Return the cut that has most nearly this share of the risks above it.

    Votes give many rows the same risk. So the cut falls only in a gap wider than `tie`, where
    rounding cannot move a row across the cut.
    """
    falling = np.sort(risks)[::-1]
    rows_above_gaps = np.flatnonzero(np.diff(falling, prepend=np.inf) < -tie)
    nearest_gap = np.abs(rows_above_gaps - share * len(risks)).argmin()
    rows_above = rows_above_gaps[nearest_gap]
    if rows_above == 0:
        return float(falling[0] + tie)
    return float(falling[rows_above - 1 : rows_above + 1].mean())
