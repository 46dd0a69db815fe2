"""What a line of the leaderboard says about rows that it was not fitted on."""

from dataclasses import dataclass

import numpy as np

from votary.ensemble.combiners import Fit, Validation
from votary.ensemble.decisions import Policy, learn_rule
from votary.support.arrays import Booleans, Floats, Integers


@dataclass(frozen=True)
class HeldOutPredictions:
    outputs: Floats
    review: Booleans | None = None
    always: int | None = None  # A class that every row is given, whatever the outputs.

    def choices(self, policy: Policy | None) -> Integers:
        """Each row's class: the most probable, or with costs the cheapest."""
        if self.always is not None:
            return np.full(len(self.outputs), self.always)
        return np.asarray((policy or Policy()).weigh(self.outputs).argmax(axis=1))


def fit_and_predict(
    fit: Fit, policy: Policy | None, seen: Validation, opinions: Floats
) -> HeldOutPredictions:
    combiner = fit(seen)
    if policy is None:
        return HeldOutPredictions(combiner.combine(opinions))
    rule = learn_rule(policy, combiner, seen)
    outputs = rule.calibrated(combiner.combine(opinions))
    return HeldOutPredictions(outputs, rule.review(policy, outputs))


def cross_fit(
    fit: Fit, policy: Policy | None, validation: Validation, blocks: Integers
) -> HeldOutPredictions:
    """Answer each block with a combiner, calibration and threshold fitted on the others."""
    outputs = np.empty((len(validation), validation.opinions.shape[2]))
    review = np.empty(len(validation), dtype=np.bool_) if policy and policy.review else None
    for block in np.unique(blocks):
        scored = blocks == block
        answers = fit_and_predict(fit, policy, validation[~scored], validation.opinions[scored])
        outputs[scored] = answers.outputs
        if review is not None:
            review[scored] = answers.review
    return HeldOutPredictions(outputs, review)
