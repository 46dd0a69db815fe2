"""The scores of a model that has costs or sends rows to review."""

import numpy as np

from votary.ensemble.combiners import Validation
from votary.ensemble.decisions import Policy
from votary.evaluation.formatting import FLAG_EVERYONE, FLAG_NO_ONE
from votary.evaluation.measures import Estimate, mean_among, mean_of
from votary.support.arrays import Booleans, Floats
from votary.training.scoring.cross_fitting import HeldOutPredictions


def flagged_classes(costs: Floats, shares: Floats) -> Booleans:
    """The classes to look out for: those above the lowest cost, or else the rarest."""
    dearer = costs > costs.min()
    return np.asarray(dearer if dearer.any() else np.arange(len(costs)) == shares.argmin())


def constant_choices(costs: Floats, shares: Floats) -> dict[str, int]:
    """The cheapest one class to give every row, among those flagged and among the rest."""
    flagged = flagged_classes(costs, shares)
    return {
        FLAG_EVERYONE: int(np.where(flagged, costs * shares, -1).argmax()),
        FLAG_NO_ONE: int(np.where(flagged, -1, costs * shares).argmax()),
    }


def measure_decisions(
    answers: HeldOutPredictions, rows: Validation, policy: Policy, shares: Floats
) -> dict[str, Estimate | None]:
    choices, targets, weights = answers.choices(policy), rows.targets, rows.weights
    wrong = choices != targets
    paid = wrong * (1.0 if policy.costs is None else policy.costs[targets])
    measures: dict[str, Estimate | None] = {}
    if policy.costs is not None:
        flagged = flagged_classes(policy.costs, shares)
        measures |= {
            "cost": mean_of(paid, weights),
            "precision": mean_among(flagged[targets], flagged[choices], weights),
            "recall": mean_among(flagged[choices], flagged[targets], weights),
        }
    if policy.review is not None:
        review = answers.review
        measures |= {
            "reviewed": None if review is None else mean_of(review),  # Of rows, as is the policy's.
            "kept_error": None if review is None else mean_among(wrong, ~review, weights),
            "kept_cost": None if review is None else mean_among(paid, ~review, weights),
        }
    return measures
