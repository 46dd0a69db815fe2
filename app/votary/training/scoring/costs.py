"""The scores of a model that has costs or sends rows to review."""

from votary.ensemble.combiners import Validation
from votary.ensemble.decisions import Policy
from votary.evaluation.baselines import flagged_classes
from votary.evaluation.measures import Estimate, mean_among, mean_of
from votary.support.arrays import Floats
from votary.training.scoring.cross_fitting import HeldOutPredictions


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
