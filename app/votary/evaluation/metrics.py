"""The measures by which a model may be judged, which the option `metric` chooses from."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.evaluation import measures
from votary.evaluation.measures import MEASURES, Estimate, Measure
from votary.objectives import POISSON, TWEEDIE, Objective, objective_of
from votary.schema import Target, Task
from votary.support.arrays import Floats, Integers

# These measures judge the class that was chosen, which costs may move from the most probable.
_OF_CHOICES = ("error", "balanced_accuracy", "f1")
# These measures are about the positive class, if there is one.
_OF_POSITIVE = {"f1": measures.f1, "average_precision": measures.average_precision}


@dataclass(frozen=True)
class Metric:
    """A measure that a user may choose as the meaning of good."""

    name: str  # Also its key in a line of the leaderboard.
    wording: str  # Its name within a sentence.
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
        """Measure some outputs. `choices` are the predicted classes, if not the most probable."""
        return self.measure(_judged(self.name, outputs, choices), targets, weights)

    def of(self, outputs: Floats, targets: NDArray[Any], weights: Floats | None = None) -> Estimate:
        """Measure some outputs on rows that are known to allow it."""
        estimate = self.measure(outputs, targets, weights)
        assert estimate is not None
        return estimate


def _rising(name: str, wording: str, measure: Measure) -> Metric:
    return Metric(name, wording, "classification", measure, higher_is_better=True)


def _deviance(wording: str, objective: Objective) -> Metric:
    return Metric(objective.metric, wording, "regression", partial(measures.mean_loss, objective))


METRICS = {
    metric.name: metric
    for metric in (
        Metric("log_loss", "log loss", "classification", measures.log_loss),
        Metric("error", "error rate", "classification", measures.error),
        _rising("balanced_accuracy", "balanced accuracy", measures.balanced_accuracy),
        _rising("f1", "F1 score", measures.f1),
        _rising("auc", "AUC", measures.auc),
        _rising("average_precision", "average precision", measures.average_precision),
        Metric("rmse", "RMSE", "regression", measures.rmse),
        Metric("mae", "MAE", "regression", measures.mae),
        _deviance("Poisson deviance", POISSON),
        _deviance("Tweedie deviance", TWEEDIE),
    )
}
DEFAULT_METRICS: dict[Task, Metric] = {
    "classification": METRICS["log_loss"],
    "regression": METRICS["rmse"],
}


def metric_of(target: Target) -> Metric:
    """Return the metric of a model with this target, set to its positive class."""
    metric = METRICS[target.metric] if target.metric else DEFAULT_METRICS[target.task]
    if metric.name not in _OF_POSITIVE:
        return metric
    return replace(metric, measure=partial(_OF_POSITIVE[metric.name], positive=target.positive))


def loss_of(target: Target) -> Metric:
    """Return the metric that a target's members and combiners minimise. Any rows allow it."""
    return METRICS["log_loss" if target.classes else objective_of(target).metric]


def is_about_positive(target: Target) -> bool:
    """Say whether a target's metric depends on which class is the positive one."""
    return target.metric in _OF_POSITIVE


def estimate_all(
    metric: Metric,
    outputs: Floats,
    targets: NDArray[Any],
    weights: Floats | None = None,
    choices: Integers | None = None,
) -> dict[str, Estimate | None]:
    """Estimate the measures that every leaderboard has, and the metric if it is not among them."""
    wanted = MEASURES[metric.task] | {metric.name: metric.measure}
    return {
        name: measure(_judged(name, outputs, choices), targets, weights)
        for name, measure in wanted.items()
    }


def as_loss(measure: str, value: float | None) -> float:
    """Turn a measure's value so that lower is better. An undefined value is the worst."""
    if value is None:
        return np.inf
    if measure in METRICS and METRICS[measure].higher_is_better:
        return -value
    return value


def _judged(name: str, outputs: Floats, choices: Integers | None) -> Floats:
    """Return what a measure judges: the outputs, or certainty in the chosen classes."""
    if choices is None or name not in _OF_CHOICES:
        return outputs
    return np.eye(outputs.shape[1])[choices]
