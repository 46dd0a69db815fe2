"""What the user means by good: the metric, the positive class, the costs and the review."""

from dataclasses import replace

import numpy as np

from votary.ensemble.decisions import TUNED_METRICS, Policy
from votary.errors import InputError, Remedy, listed, quoted
from votary.evaluation.metrics import METRICS, metric_of
from votary.evaluation.outcomes import Outcomes
from votary.options import TrainOptions
from votary.schema import Target
from votary.support.arrays import Floats
from votary.training.job import FitJob


def with_objective(target: Target, options: TrainOptions, outcomes: Outcomes) -> Target:
    """Set a target's metric and its positive class."""
    choices = [name for name, metric in METRICS.items() if metric.task == target.task]
    if options.metric not in (None, *choices):
        raise InputError(
            f"There is no metric {quoted(options.metric)} for {target.task}. "
            f"Choose from {listed(choices)}."
        )
    target = replace(target, metric=options.metric, positive=_chosen_positive(target, options))
    return target.with_rarer_positive(outcomes.targets, outcomes.weights)


def read_policy(target: Target, options: TrainOptions) -> Policy | None:
    """Return the costs or the metric that classes are chosen for, and the share for review."""
    if not options.cost and target.metric in TUNED_METRICS:
        return Policy(None, options.review, target.metric, target.positive)
    if not options.cost and options.review is None:
        return None
    if not target.classes:
        raise InputError(
            f"Costs and review need classes, and the target {quoted(target.name)} is a quantity.",
            remedy=Remedy("task", ("classification",), "If its values are classes, use {}."),
        )
    if not options.cost:
        return Policy(None, options.review)
    given: dict[int, float] = {}
    for label, cost in options.cost:
        if given.setdefault(target.index(label), cost) != cost:
            raise InputError(f"The class {quoted(label)} is given two different costs.")
    costs = np.array([given.get(index, 1.0) for index in range(target.outputs)])
    return Policy(costs, options.review)


def check_validation_rows(job: FitJob, policy: Policy | None) -> None:
    """Refuse validation rows that lack the classes which the metric or the costs need."""
    target = job.schema.target
    truth = job.targets[job.held_out]
    metric = metric_of(target)
    if metric.estimate(np.zeros((len(truth), target.outputs)), truth) is None:
        raise InputError(
            f"The metric {metric.name} cannot be measured, as every validation row is of class "
            f"{quoted(target.classes[truth[0]])}.",
            remedy=Remedy("validation", advice="Give {} a table that has the others."),
        )
    if policy and policy.costs is not None:
        _check_calibratable(job, policy.costs)


def _chosen_positive(target: Target, options: TrainOptions) -> int | None:
    is_binary = len(target.classes) == 2
    if options.positive is None:
        inherited = options.inherited.positive
        if inherited is None or not is_binary:
            return None
        return target.vocabulary.find_value(inherited)
    if not is_binary:
        instead = f"has {len(target.classes)}" if target.classes else "is a quantity"
        raise InputError(
            f"A positive class needs two classes, and the target {quoted(target.name)} {instead}.",
            remedy=Remedy("positive", advice="Leave out {}."),
        )
    try:
        return target.index(options.positive)
    except InputError as error:
        raise InputError(
            str(error), remedy=Remedy("positive", advice="Give {} one of them.")
        ) from None


def _check_calibratable(job: FitJob, costs: Floats) -> None:
    """Calibration would learn that a class it never meets never occurs, whatever its cost."""
    is_absent = np.bincount(job.targets[job.held_out], minlength=len(costs)) == 0
    lacks_dear_class = np.any(is_absent & (costs > costs.min()))
    if lacks_dear_class or np.count_nonzero(~is_absent) < 2:
        absent = [job.schema.target.classes[index] for index in np.flatnonzero(is_absent)]
        raise InputError(
            "Costs are calibrated on the validation rows, and none of them is of class "
            f"{listed(absent, most=10)}.",
            remedy=Remedy("validation", advice="Give {} a table that has every class."),
        )
