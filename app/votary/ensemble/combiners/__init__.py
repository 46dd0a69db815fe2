"""Combiners: rules that turn the members' opinions into one answer.

*Opinions* are a (rows, members, outputs) array. Most combiners are a weighting, learned from
the opinions on validation rows, crossed with a pooling.
"""

from votary.ensemble.combiners import poolings, weightings
from votary.ensemble.combiners.base import (
    Combiner,
    FittedCombiner,
    Validation,
    unweighted,
    weighted,
)
from votary.ensemble.combiners.stacking import stack_classes, stack_values
from votary.schema import Task

__all__ = ["COMBINERS", "Combiner", "FittedCombiner", "Validation", "combiners_for"]

COMBINERS: dict[str, Combiner] = {
    "majority_vote": Combiner(
        "Each member casts one vote for its most probable class.",
        classification=weighted(weightings.equal, poolings.vote),
    ),
    "accuracy_weighting": Combiner(
        "Each member's vote counts in proportion to its validation accuracy.",
        classification=weighted(weightings.accuracy, poolings.vote),
    ),
    "entropy_weighting": Combiner(
        "Each member's vote counts in inverse proportion to the entropy of its validation votes.",
        classification=weighted(weightings.inverse_entropy, poolings.vote),
    ),
    "dempster_shafer": Combiner(
        "Fuses the members' probabilities as independent evidence for each class.",
        classification=unweighted(poolings.dempster_shafer),
    ),
    "log_opinion_pool": Combiner(
        "A geometric mean of probabilities, with the weights that minimise validation log loss.",
        classification=weighted(weightings.best_log_pool, poolings.geometric_mean),
    ),
    "soft_vote": Combiner(
        "The mean of the members' probabilities.",
        classification=weighted(weightings.equal, poolings.mean),
    ),
    "cawpe": Combiner(
        "A mean of probabilities, weighted by validation accuracy to the fourth power.",
        classification=weighted(weightings.accuracy_to_the_fourth, poolings.mean),
    ),
    "mean": Combiner(
        "The mean of the members' values.", regression=weighted(weightings.equal, poolings.mean)
    ),
    "median": Combiner(
        "The median of the members' values.", regression=unweighted(poolings.median)
    ),
    "inverse_error": Combiner(
        "A mean of values, weighted by the inverse of validation mean squared error.",
        regression=weighted(weightings.inverse_error, poolings.mean),
    ),
    "greedy": Combiner(
        "A weighted mean, built by adding whichever member lowers validation loss most.",
        classification=weighted(weightings.greedy, poolings.mean),
        regression=weighted(weightings.greedy, poolings.mean),
    ),
    "best_member": Combiner(
        "The one member with the lowest validation loss.",
        classification=weighted(weightings.best_member, poolings.mean),
        regression=weighted(weightings.best_member, poolings.mean),
    ),
    "stacking": Combiner(
        "A regularised logistic or linear regression on the members' outputs.",
        classification=stack_classes,
        regression=stack_values,
    ),
}


def combiners_for(task: Task) -> list[str]:
    return [name for name, combiner in COMBINERS.items() if task in combiner.tasks]
