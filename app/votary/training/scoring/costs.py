"""The scores of a model that has costs or sends rows to review."""

from votary.ensemble.combiners import Validation
from votary.ensemble.decisions import Policy
from votary.evaluation.baselines import flagged_classes
from votary.evaluation.decisions import measure_flags, measure_review
from votary.evaluation.measures import Estimate, mean_of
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
        measures["cost"] = mean_of(paid, weights)
        measures |= measure_flags(flagged[targets], flagged[choices], weights)
    if policy.review is not None:
        measures |= measure_review(answers.review, wrong, paid, weights)
    return measures
