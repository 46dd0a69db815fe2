"""Combiners: rules that turn the members' opinions into one answer.

*Opinions* are a (rows, members, outputs) array. Most combiners are a weighting, learned from
the opinions on validation rows, crossed with a pooling.
"""

from votary.ensemble.combiners import fixed_rules, poolings, weightings
from votary.ensemble.combiners.base import (
    Combiner,
    Fit,
    FittedCombiner,
    Parameters,
    Validation,
    on_request,
    one_member,
    unweighted,
    weighted,
)
from votary.ensemble.combiners.dynamic_selection import DYNAMIC_SELECTION
from votary.ensemble.combiners.stacking import STACK_CLASSES, STACK_VALUES
from votary.ensemble.combiners.templates import DECISION_TEMPLATES
from votary.errors import InputError, listed, quoted
from votary.schema import Task

__all__ = [
    "COMBINERS",
    "Combiner",
    "Fit",
    "FittedCombiner",
    "Parameters",
    "Validation",
    "candidates_for",
    "check_has_weights",
    "combiners_for",
    "one_member",
]

COMBINERS: dict[str, Combiner] = {
    "majority_vote": Combiner(
        "Each member casts one vote for its most probable class.",
        classification=weighted(None, poolings.vote),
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
        classification=weighted(None, poolings.mean),
    ),
    "cawpe": Combiner(
        "A mean of probabilities, weighted by validation accuracy to the fourth power.",
        classification=weighted(weightings.accuracy_to_the_fourth, poolings.mean),
    ),
    "mean": Combiner("The mean of the members' values.", regression=weighted(None, poolings.mean)),
    "median": Combiner(
        "The median of the members' values, or of their probabilities for each class.",
        classification=on_request(unweighted(fixed_rules.median)),
        regression=unweighted(poolings.median),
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
        classification=STACK_CLASSES,
        regression=STACK_VALUES,
    ),
    "product_rule": Combiner(
        "The product of the members' probabilities.",
        classification=on_request(unweighted(fixed_rules.product)),
    ),
    "min_rule": Combiner(
        "The lowest probability that any member gives each class.",
        classification=on_request(unweighted(fixed_rules.minimum)),
    ),
    "max_rule": Combiner(
        "The highest probability that any member gives each class.",
        classification=on_request(unweighted(fixed_rules.maximum)),
    ),
    "borda_count": Combiner(
        "Each member ranks the classes, and the ranks are summed.",
        classification=on_request(unweighted(fixed_rules.borda_count)),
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


def combiners_for(task: Task, *, monotone: bool = False) -> list[str]:
    """With `monotone`, only those that keep to whatever constraints the members do."""
    methods = {name: one.tasks[task] for name, one in COMBINERS.items() if task in one.tasks}
    return [name for name, method in methods.items() if method.monotone or not monotone]


def candidates_for(task: Task) -> list[str]:
    """The combiners among which training chooses the default."""
    return [name for name in combiners_for(task) if COMBINERS[name].tasks[task].candidate]


def check_has_weights(name: str, task: Task) -> None:
    choices = [one for one in combiners_for(task) if COMBINERS[one].tasks[task].has_weights]
    if name not in choices:
        raise InputError(
            f"The combiner {quoted(name)} takes no weights. Those that do are {listed(choices)}."
        )
