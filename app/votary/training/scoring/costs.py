"""The scores of a model that has costs or sends rows to review, and what they mean."""

from collections.abc import Iterator

import numpy as np

from votary.ensemble.decisions import Policy
from votary.errors import quoted
from votary.evaluation.formatting import FLAG_EVERYONE, FLAG_NO_ONE
from votary.evaluation.measures import Estimate, balanced_accuracy, error, mean_among, mean_of
from votary.schema import Target
from votary.store import Score
from votary.support.arrays import Booleans, Floats, Integers
from votary.support.text import figure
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
    answers: HeldOutPredictions, targets: Integers, policy: Policy, shares: Floats
) -> dict[str, Estimate | None]:
    """Error and balanced accuracy are here again, as costs change which class is predicted."""
    choices = policy.weigh(answers.outputs).argmax(axis=1)
    if answers.always is not None:
        choices[:] = answers.always
    wrong = choices != targets
    paid = wrong * (1.0 if policy.costs is None else policy.costs[targets])
    measures: dict[str, Estimate | None] = {}
    if policy.costs is not None:
        certain, flagged = np.eye(len(shares))[choices], flagged_classes(policy.costs, shares)
        measures |= {
            "error": error(certain, targets),
            "balanced_accuracy": balanced_accuracy(certain, targets),
            "cost": mean_of(paid),
            "precision": mean_among(flagged[targets], flagged[choices]),
            "recall": mean_among(flagged[choices], flagged[targets]),
        }
    if policy.review is not None:
        review = answers.review
        measures |= {
            "reviewed": None if review is None else mean_of(review),
            "kept_error": None if review is None else mean_among(wrong, ~review),
            "kept_cost": None if review is None else mean_among(paid, ~review),
        }
    return measures


def decision_verdict(
    scores: list[Score], combiner: str, policy: Policy | None, target: Target, shares: Floats
) -> Iterator[str]:
    if policy is None:
        return
    lines = {(score["kind"], score["name"]): score for score in scores}
    chosen = lines["combiner", combiner]
    if policy.costs is not None:
        flag = target.classes[constant_choices(policy.costs, shares)[FLAG_EVERYONE]]
        everyone, no_one = (
            lines["baseline", name]["cost"] for name in (FLAG_EVERYONE, FLAG_NO_ONE)
        )
        saves = chosen["cost"] < min(everyone, no_one)
        yield (
            f"Its mistakes cost {figure(chosen['cost'], 3)} a row, against {figure(everyone, 3)} "
            f"for flagging everyone as {quoted(flag)} and {figure(no_one, 3)} for flagging no one"
            f"{'' if saves else ', so the model saves nothing'}."
        )
    if chosen.get("kept_error") is not None:
        cost = f", and the cost {figure(chosen['kept_cost'], 3)} a row"
        yield (
            f"It sends {100 * chosen['reviewed']:.1f} % of rows to review. Among the rest the "
            f"error is {100 * chosen['kept_error']:.1f} %{'' if policy.costs is None else cost}."
        )
