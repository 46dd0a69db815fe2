"""The measures by which a model may be judged: what `--metric` chooses from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.evaluation import measures
from votary.evaluation.measures import MEASURES, Estimate, Measure
from votary.schema import Target, Task
from votary.support.arrays import Floats, Integers

# These judge the class that was chosen, which costs may move away from the most probable.
_OF_CHOICES = ("error", "balanced_accuracy", "f1")
_OF_POSITIVE = {"f1": measures.f1, "average_precision": measures.average_precision}


@dataclass(frozen=True)
class Metric:
    name: str  # Also its key in a line of the leaderboard.
    wording: str  # Within a sentence.
    task: Task
    measure: Measure
    higher_is_better: bool = False

    def estimate(
        self,
        outputs: Floats,
        targets: NDArray[Any],
        weights: Floats | None = None,
        choices: Integers | None = None,
    ) -> Estimate | None:
        """`choices` are the predicted classes, if they may not be the most probable."""
        return self.measure(_judged(self.name, outputs, choices), targets, weights)

    def gain(self, one: Estimate, other: Estimate) -> Estimate:
        """By how much the one is better than the other, on the same rows."""
        return one - other if self.higher_is_better else other - one


METRICS = {
    metric.name: metric
    for metric in (
        Metric("log_loss", "log loss", "classification", measures.log_loss),
        Metric("error", "error rate", "classification", measures.error),
        Metric(
            "balanced_accuracy",
            "balanced accuracy",
            "classification",
            measures.balanced_accuracy,
            True,
        ),
        Metric("f1", "F1 score", "classification", measures.f1, True),
        Metric("auc", "AUC", "classification", measures.auc, True),
        Metric(
            "average_precision",
            "average precision",
            "classification",
            measures.average_precision,
            True,
        ),
        Metric("rmse", "RMSE", "regression", measures.rmse),
        Metric("mae", "MAE", "regression", measures.mae),
    )
}
DEFAULT_METRICS: dict[Task, Metric] = {
    "classification": METRICS["log_loss"],
    "regression": METRICS["rmse"],
}


def metric_of(target: Target) -> Metric:
    """The metric of a model with this target, set to its positive class."""
    metric = METRICS[target.metric] if target.metric else DEFAULT_METRICS[target.task]
    if metric.name not in _OF_POSITIVE:
        return metric
    return replace(metric, measure=partial(_OF_POSITIVE[metric.name], positive=target.positive))


def estimate_all(
    metric: Metric,
    outputs: Floats,
    targets: NDArray[Any],
    weights: Floats | None = None,
    choices: Integers | None = None,
) -> dict[str, Estimate | None]:
    """The measures that every leaderboard has, and the metric if it is not among them."""
    wanted = MEASURES[metric.task] | {metric.name: metric.measure}
    return {
        name: measure(_judged(name, outputs, choices), targets, weights)
        for name, measure in wanted.items()
    }


def as_loss(measure: str, value: float | None) -> float:
    """A measure's value, turned so that lower is better. An undefined one is worst."""
    if value is None:
        return np.inf
    return -value if measure in METRICS and METRICS[measure].higher_is_better else value


def as_score(
    estimates: Mapping[str, Estimate | None], groups: Integers | None = None
) -> dict[str, Any]:
    """Values and standard errors, as a leaderboard's line holds them."""
    score: dict[str, Any] = {}
    for name, estimate in estimates.items():
        score[name] = estimate and float(estimate.value)
        score[f"{name}_se"] = estimate and estimate.standard_error(groups)
    return score


def _judged(name: str, outputs: Floats, choices: Integers | None) -> Floats:
    if choices is None or name not in _OF_CHOICES:
        return outputs
    return np.eye(outputs.shape[1])[choices]
