"""Combiners: rules that turn the members' opinions into one answer.

*Opinions* are a (rows, members, outputs) array. Most combiners are a weighting, learned from
the opinions on validation rows, crossed with a pooling.
"""

import numpy as np

from votary.ensemble.combiners import poolings, weightings
from votary.ensemble.combiners.base import (
    Adjustment,
    Combiner,
    Fit,
    FittedCombiner,
    Floor,
    Method,
    Parameters,
    Pooling,
    Scale,
    Validation,
    on_request,
    unweighted,
    weighted,
)
from votary.ensemble.combiners.dynamic_selection import DYNAMIC_SELECTION, DynamicSelection
from votary.ensemble.combiners.stacking import (
    STACK_CLASSES,
    STACK_VALUES,
    LinearStack,
    LogisticStack,
)
from votary.ensemble.combiners.templates import DECISION_TEMPLATES, DecisionTemplates
from votary.errors import InputError, listed, quoted
from votary.schema import Task

__all__ = [
    "COMBINERS",
    "PLAIN",
    "POOLINGS",
    "Adjustment",
    "Combiner",
    "Fit",
    "FittedCombiner",
    "Floor",
    "Parameters",
    "Pooling",
    "Scale",
    "Validation",
    "candidates_for",
    "check_has_weights",
    "combiners_for",
    "methods_for",
    "one_member",
]

# Every kind of pooling. A version stores a combiner's parameters, and builds its pooling from them.
POOLINGS: tuple[type[Pooling], ...] = (
    poolings.WeightedMean,
    poolings.WeightedVote,
    poolings.GeometricMean,
    poolings.DempsterShafer,
    poolings.MedianValue,
    poolings.MedianRule,
    poolings.MinimumRule,
    poolings.MaximumRule,
    poolings.ProductRule,
    poolings.BordaCount,
    LogisticStack,
    LinearStack,
    DecisionTemplates,
    DynamicSelection,
)

COMBINERS: dict[str, Combiner] = {
    "majority_vote": Combiner(
        "Each member casts one vote for its most probable class.",
        classification=weighted(None, poolings.WeightedVote),
    ),
    "accuracy_weighting": Combiner(
        "Each member's vote counts in proportion to its validation accuracy.",
        classification=weighted(weightings.accuracy, poolings.WeightedVote),
    ),
    "entropy_weighting": Combiner(
        "Each member's vote counts in inverse proportion to the entropy of its validation votes.",
        classification=weighted(weightings.inverse_entropy, poolings.WeightedVote),
    ),
    "dempster_shafer": Combiner(
        "Fuses the members' probabilities as independent evidence for each class.",
        classification=unweighted(poolings.DempsterShafer()),
    ),
    "log_opinion_pool": Combiner(
        "A geometric mean of probabilities, with the weights that minimise validation log loss.",
        classification=weighted(weightings.best_log_pool, poolings.GeometricMean),
    ),
    "soft_vote": Combiner(
        "The mean of the members' probabilities.",
        classification=weighted(None, poolings.WeightedMean),
    ),
    "cawpe": Combiner(
        "A mean of probabilities, weighted by validation accuracy to the fourth power.",
        classification=weighted(weightings.accuracy_to_the_fourth, poolings.WeightedMean),
    ),
    "mean": Combiner(
        "The mean of the members' values.", regression=weighted(None, poolings.WeightedMean)
    ),
    "median": Combiner(
        "The median of the members' values, or of their probabilities for each class.",
        classification=on_request(unweighted(poolings.MedianRule())),
        regression=unweighted(poolings.MedianValue()),
    ),
    "inverse_error": Combiner(
        "A mean of values, weighted by the inverse of each member's validation loss.",
        regression=weighted(weightings.inverse_error, poolings.WeightedMean),
    ),
    "greedy": Combiner(
        "A weighted mean, built by adding whichever member lowers validation loss most.",
        classification=weighted(weightings.greedy, poolings.WeightedMean),
        regression=weighted(weightings.greedy, poolings.WeightedMean),
    ),
    "best_member": Combiner(
        "The one member with the lowest validation loss.",
        classification=weighted(weightings.best_member, poolings.WeightedMean),
        regression=weighted(weightings.best_member, poolings.WeightedMean),
    ),
    "stacking": Combiner(
        "A regularised logistic or linear regression on the members' outputs.",
        classification=STACK_CLASSES,
        regression=STACK_VALUES,
    ),
    "product_rule": Combiner(
        "The product of the members' probabilities.",
        classification=on_request(unweighted(poolings.ProductRule())),
    ),
    "min_rule": Combiner(
        "The lowest probability that any member gives each class.",
        classification=on_request(unweighted(poolings.MinimumRule())),
    ),
    "max_rule": Combiner(
        "The highest probability that any member gives each class.",
        classification=on_request(unweighted(poolings.MaximumRule())),
    ),
    "borda_count": Combiner(
        "Each member ranks the classes, and the ranks are summed.",
        classification=on_request(unweighted(poolings.BordaCount())),
    ),
    "decision_templates": Combiner(
        "How near the members' probabilities are to their mean on each class's validation rows.",
        classification=on_request(DECISION_TEMPLATES),
    ),
    "dynamic_selection": Combiner(
        "Each member votes once for each of the 7 nearest validation rows that it got right.",
        classification=on_request(DYNAMIC_SELECTION),
    ),
}

# The plain mean of the members, which for one member is that member's own answer.
PLAIN: dict[Task, str] = {"classification": "soft_vote", "regression": "mean"}
# Votes have only a few distinct outputs, which leaves a cut or a threshold little to choose from.
VOTES = ("majority_vote", "accuracy_weighting", "entropy_weighting")


def methods_for(task: Task) -> dict[str, Method]:
    """Return the method of each combiner that does a task, by the combiner's name."""
    return {
        name: combiner.tasks[task] for name, combiner in COMBINERS.items() if task in combiner.tasks
    }


def combiners_for(task: Task, *, monotone: bool = False) -> list[str]:
    """Return the names of a task's combiners.

    With `monotone`, return only those that keep to whatever constraints the members do.
    """
    return [name for name, method in methods_for(task).items() if method.monotone or not monotone]


def candidates_for(task: Task) -> list[str]:
    """Return the names of the combiners among which training chooses the default."""
    return [name for name, method in methods_for(task).items() if method.candidate]


def check_has_weights(name: str, task: Task) -> None:
    """Raise InputError unless the named combiner takes a caller's weights."""
    choices = [choice for choice, method in methods_for(task).items() if method.has_weights]
    if name not in choices:
        raise InputError(
            f"The combiner {quoted(name)} takes no weights. Those that do are {listed(choices)}."
        )


def one_member(index: int) -> Fit:
    """Return a fit whose combiner repeats the opinions of one member."""
    fitted = FittedCombiner((index,), poolings.WeightedMean(np.ones(1)))
    return lambda validation: fitted
