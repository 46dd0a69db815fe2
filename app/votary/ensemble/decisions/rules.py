"""A user's policy for choosing classes, and what each combiner learns in order to follow it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from votary.ensemble.combiners import FittedCombiner, Validation
from votary.ensemble.decisions.calibration import Calibration, calibrate
from votary.ensemble.decisions.cuts import Cut, Threshold, cut_from_json, tune_cut
from votary.support.arrays import Booleans, Floats, Integers

_ROUNDING = 1e-12  # Expected costs closer than this share of the highest cost are a tie.
_UNCHANGED = 1e-5  # Some poolings keep a probability this far from 0.
_SAMPLE_CELLS = 20_000  # Rows times classes.
_MIN_SAMPLE_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Policy:
    """The costs of mistakes or the metric to choose classes for, and the share to review."""

    costs: Floats | None = None  # Of missing each class.
    review: float | None = None  # The share of rows to send to a person.
    tuned_for: str | None = None  # The metric that each combiner gets a cut for. Never with costs.
    positive: int | None = None  # Of two classes, the one that a tuned cut is about.
    # That of a lone imported model. It holds wherever the model's probabilities are unchanged.
    own_threshold: Threshold | None = None

    def choose(self, probabilities: Floats, cut: Cut | None = None) -> Integers:
        """Return the index of each row's class: by a cut, or else of least cost."""
        if cut is not None:
            return cut.choose(probabilities)
        choices: Integers = self.weigh(probabilities).argmax(1)
        return choices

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
        own = None if self.own_threshold is None else self.own_threshold.to_json()
        return vars(self) | {"costs": costs, "own_threshold": own}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Policy":
        """Read what `to_json` wrote."""
        costs = None if stored["costs"] is None else np.array(stored["costs"])
        own = Threshold(**stored["own_threshold"]) if stored.get("own_threshold") else None
        return cls(costs, stored["review"], stored.get("tuned_for"), stored.get("positive"), own)


@dataclass(frozen=True, eq=False)
class DecisionRule:
    """What one combiner learned from the validation rows in order to follow a policy."""

    calibration: Calibration | None = None
    threshold: float | None = None  # A row of higher risk goes to review.
    cut: Cut | None = None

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
        cut = None if self.cut is None else self.cut.to_json()
        return {"calibration": calibration, "threshold": self.threshold, "cut": cut}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "DecisionRule":
        """Read what `to_json` wrote."""
        terms = stored["calibration"]
        calibration = None
        if terms is not None:
            calibration = Calibration(terms["slope"], terms["smoothing"], np.array(terms["biases"]))
        cut = cut_from_json(stored["cut"]) if stored.get("cut") else None
        return cls(calibration, stored["threshold"], cut)


def learn_rule(policy: Policy, combiner: FittedCombiner, validation: Validation) -> DecisionRule:
    """Return the rule for a combiner that was fitted on these rows.

    Calibrating is most of the cost of a leaderboard, so a combiner that cannot be the default
    makes do with a sample.
    """
    if policy.own_threshold is not None:
        opinions = validation.opinions[validation.spaced_rows(_MIN_SAMPLE_ROWS)]
        if not np.allclose(combiner.combine(opinions), opinions[:, 0], atol=_UNCHANGED):
            policy = replace(policy, own_threshold=None)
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
    """Return the calibration, cut and review threshold with which outputs follow a policy."""
    row_weights = np.ones(len(targets)) if weights is None else weights
    rule = DecisionRule(cut=policy.own_threshold)
    # A calibration would learn that a class which it never meets never occurs.
    can_tune = np.ptp(targets) > 0
    if policy.costs is not None or (policy.tuned_for and can_tune):
        rule = DecisionRule(calibrate(outputs, targets, weights))
    probabilities = rule.calibrated(outputs)
    if policy.tuned_for and can_tune:
        cut = tune_cut(policy.tuned_for, policy.positive, probabilities, targets, row_weights)
        rule = replace(rule, cut=cut)
    if policy.review is None:
        return rule
    highest_cost = 1.0 if policy.costs is None else policy.costs.max()
    risks = policy.risks(probabilities)
    threshold = _review_threshold(risks, row_weights, policy.review, tie=_ROUNDING * highest_cost)
    return replace(rule, threshold=threshold)


def _review_threshold(risks: Floats, weights: Floats, share: float, tie: float) -> float:
    """Return the risk that has most nearly this share of the rows' weight above it.

    Votes give many rows the same risk. So the threshold falls only in a gap wider than `tie`,
    where rounding cannot move a row across it.
    """
    order = np.argsort(-risks, kind="stable")
    falling = risks[order]
    weight_above = np.append(0, weights[order].cumsum())
    rows_above_gaps = np.flatnonzero(np.diff(falling, prepend=np.inf) < -tie)
    nearest_gap = np.abs(weight_above[rows_above_gaps] - share * weight_above[-1]).argmin()
    rows_above = rows_above_gaps[nearest_gap]
    if rows_above == 0:
        return float(falling[0] + tie)
    return float(falling[rows_above - 1 : rows_above + 1].mean())
