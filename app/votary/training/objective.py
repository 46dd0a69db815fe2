"""What the user means by good: the metric, the positive class, the costs and the review."""

from dataclasses import replace

import numpy as np

from votary.ensemble.decisions import TUNED_METRICS, Policy
from votary.errors import InputError, Remedy, counted, listed, quoted
from votary.evaluation.baselines import baseline_for
from votary.evaluation.metrics import METRICS, loss_of, metric_of
from votary.evaluation.outcomes import LabelledRows
from votary.objectives import POISSON, objective_of
from votary.options import TrainOptions
from votary.schema import Schema, Target
from votary.support.arrays import Floats
from votary.tables import Table, holds_quantities
from votary.training.job import FitJob

# Under a log link, no member predicts less than this share of the mean.
_LEAST_SHARE = 1e-6


def for_quantity(table: Table, options: TrainOptions) -> TrainOptions:
    """Take numbers as a quantity if the options need one. Small counts look like classes."""
    has_its_metric = options.metric in METRICS and METRICS[options.metric].task == "regression"
    if options.task is not None or not (has_its_metric or options.quantile):
        return options
    if not holds_quantities(table, table.column(options.target).name, options.read):
        return options
    return replace(options, task="regression")


def with_objective(schema: Schema, options: TrainOptions, rows: LabelledRows) -> Target:
    """Return a schema's target with its metric, its positive class and its quantiles."""
    target = schema.target
    outcomes = rows.outcomes
    if options.quantile and target.classes:
        raise InputError(
            f"Quantiles need a quantity, and the target {quoted(target.name)} holds classes.",
            remedy=Remedy("task", ("regression",), "If its values are a quantity, give {}."),
        )
    choices = [name for name, metric in METRICS.items() if metric.task == target.task]
    if options.metric not in (None, *choices):
        raise InputError(
            f"There is no metric {quoted(options.metric)} for {target.task}. "
            f"Choose from {listed(choices)}.",
            remedy=_other_task(options.metric),
        )
    target = replace(
        target,
        metric=options.metric or (POISSON.metric if target.exposure else None),
        positive=_chosen_positive(target, options),
        quantiles=tuple(options.quantile or ()),
    )
    exposures = schema.exposures(rows.values)
    if exposures is not None:
        [rate] = baseline_for(target, outcomes.targets, outcomes.weights, exposures)
        target = replace(target, least_rate=float(_LEAST_SHARE * rate))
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


def floor_for(job: FitJob) -> float | None:
    """Return the lowest value that a trained model may predict, if the target has one."""
    target = job.schema.target
    if target.classes or job.lowest_target < 0:
        return None
    # With an exposure, a floor under the rates keeps predictions above 0 and in proportion.
    if objective_of(target).has_log_link and target.exposure is None:
        return float(_LEAST_SHARE * job.targets.mean())
    return 0.0


def check_validation_rows(job: FitJob, policy: Policy | None) -> None:
    """Refuse validation rows that lack the classes which the metric or the costs need.

    A deviance needs targets of 0 or more, in those rows and all others.
    """
    target = job.schema.target
    if objective_of(target).has_log_link and job.lowest_target < 0:
        raise InputError(
            f"The {loss_of(target).wording} needs counts or amounts of 0 or more, but the target "
            f"{quoted(target.name)} is below 0 in {counted(int(np.sum(job.targets < 0)), 'row')}."
        )
    truth = job.targets[job.held_out]
    _check_levels(target.quantiles, len(truth))
    metric = metric_of(target)
    if metric.estimate(np.zeros((len(truth), target.outputs)), truth) is None:
        raise InputError(
            f"The metric {metric.name} cannot be measured, as every validation row is of class "
            f"{quoted(target.classes[truth[0]])}.",
            remedy=Remedy("validation", advice="Give {} a table that has the others."),
        )
    if policy and policy.costs is not None:
        _check_calibratable(job, policy.costs)


def _check_levels(levels: tuple[float, ...], rows: int) -> None:
    """Refuse a quantile that not even one validation row is expected to lie beyond."""
    for level in levels:
        needed = round(1 / min(level, 1 - level))
        if rows < needed:
            raise InputError(
                f"The quantile {level} cannot be learned from {counted(rows, 'validation row')}, "
                f"since only one target in {needed:,} lies beyond it.",
                remedy=Remedy("quantile", advice="Add rows, or give {} a level nearer to 0.5."),
            )


def _other_task(metric: str | None) -> Remedy | None:
    """Point to the task that a metric belongs to, in case the target's was guessed wrongly."""
    if metric not in METRICS:
        return None
    return Remedy("task", (METRICS[metric].task,), "To use it, give {}.")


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
