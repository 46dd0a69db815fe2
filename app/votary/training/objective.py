"""What the user means by good: the metric, and the positive class."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.errors import InputError, listed, quoted
from votary.evaluation.metrics import METRICS, metric_of
from votary.schema import Target
from votary.support.arrays import Floats
from votary.training.job import FitJob
from votary.training.options import TrainOptions


def with_objective(
    target: Target, options: TrainOptions, targets: NDArray[Any], weights: Floats | None
) -> Target:
    choices = [name for name, metric in METRICS.items() if metric.task == target.task]
    if options.metric not in (None, *choices):
        raise InputError(
            f"There is no metric {quoted(options.metric)} for {target.task}. "
            f"Choose from {listed(choices)}."
        )
    target = replace(target, metric=options.metric)
    if options.positive is None:
        if options.former_positive is not None and len(target.classes) == 2:
            target = replace(target, positive=target.vocabulary.find_value(options.former_positive))
        return target.with_rarer_positive(targets, weights)
    if len(target.classes) != 2:
        found = f"has {len(target.classes)}" if target.classes else "is a quantity"
        raise InputError(
            f"--positive needs two classes, and the target {quoted(target.name)} {found}."
        )
    try:
        return replace(target, positive=target.index(options.positive))
    except InputError as error:
        raise InputError(f"--positive: {error}") from None


def check_measurable(job: FitJob) -> None:
    target, truth = job.schema.target, job.targets[job.held_out]
    metric = metric_of(target)
    if metric.estimate(np.zeros((len(truth), target.outputs)), truth) is None:
        raise InputError(
            f"--metric {metric.name} cannot be measured, as every validation row is of class "
            f"{quoted(target.classes[truth[0]])}. Give a --validation table that has the others."
        )
