"""Which class costs least, and which rows need a person."""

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
    """What the user asked for."""

    costs: Floats | None = None  # Of missing each class. None leaves the combiners as they are.
    review: float | None = None  # The share of rows to send to a person.

    def weigh(self, probabilities: Floats) -> Floats:
        """The cost to expect from passing over each class."""
        return probabilities if self.costs is None else probabilities * self.costs

    def risks(self, probabilities: Floats) -> Floats:
        """The expected cost of each row's best decision, which passes over all classes but one."""
        stakes = self.weigh(probabilities)
        # For one row, `sum` and `max` spend a good part of their time reaching these reductions.
        risks: Floats = np.add.reduce(stakes, 1) - np.maximum.reduce(stakes, 1)
        return risks

    def is_risky(self, probabilities: Floats, threshold: float) -> Booleans:
        """Mark the rows whose risk is above the threshold."""
        return self.risks(probabilities) > threshold

    def to_json(self) -> dict[str, Any]:
        return {"costs": None if self.costs is None else self.costs.tolist(), "review": self.review}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Policy":
        return cls(stored["costs"] and np.array(stored["costs"]), stored["review"])


@dataclass(frozen=True, eq=False)
class DecisionRule:
    """What one combiner learned from the validation rows in order to follow a policy."""

    calibration: Calibration | None = None
    threshold: float | None = None  # A row of higher risk goes to review.

    def calibrated(self, outputs: Floats) -> Floats:
        return outputs if self.calibration is None else self.calibration(outputs)

    def review(self, policy: Policy, probabilities: Floats) -> Booleans | None:
        return None if self.threshold is None else policy.is_risky(probabilities, self.threshold)

    def to_json(self) -> dict[str, Any]:
        fit = self.calibration
        calibration = fit and vars(fit) | {"biases": fit.biases.tolist()}
        return {"calibration": calibration, "threshold": self.threshold}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "DecisionRule":
        fit = stored["calibration"]
        calibration = fit and Calibration(fit["slope"], fit["smoothing"], np.array(fit["biases"]))
        return cls(calibration, stored["threshold"])


def learn_rule(policy: Policy, combiner: FittedCombiner, validation: Validation) -> DecisionRule:
    """The rule for a combiner that was fitted on these rows.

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
    """The share to review is one of rows, whatever their weights, since each takes a person."""
    rule = DecisionRule(None if policy.costs is None else calibrate(outputs, targets, weights))
    if policy.review is None:
        return rule
    tie = _ROUNDING * (1 if policy.costs is None else policy.costs.max())
    threshold = _threshold(policy.risks(rule.calibrated(outputs)), policy.review, tie)
    return replace(rule, threshold=threshold)


def _threshold(risks: Floats, share: float, tie: float) -> float:
    """The cut with the share nearest to `share` above it.

    Votes give many rows the same risk, so it falls only in a gap, where rounding cannot move a
    row across it.
    """
    falling = np.sort(risks)[::-1]
    counts = np.flatnonzero(np.diff(falling, prepend=np.inf) < -tie)  # Of the rows above each gap.
    count = counts[np.abs(counts - share * len(risks)).argmin()]
    return float(falling[count - 1 : count + 1].mean() if count else falling[0] + tie)
