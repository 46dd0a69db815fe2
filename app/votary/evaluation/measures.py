"""Scores of predictions, each with its standard error.

A measure returns its value and each row's *influence* on it: a share of the sampling error. The
influences give standard errors without resampling, and subtract for a paired comparison.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.combiners.base import PROBABILITY_FLOOR
from votary.schema import Task
from votary.support.arrays import Booleans, Floats, Integers


@dataclass(frozen=True)
class Estimate:
    value: float
    influences: Floats

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.influences - other.influences)

    def standard_error(self, groups: Integers | None = None) -> float:
        """Rows of one group are not independent, so they count as one."""
        shares = self.influences if groups is None else np.bincount(groups, self.influences)
        return float(np.sqrt(np.sum(shares**2)))


def mean_of(values: NDArray[Any]) -> Estimate:
    mean = float(values.mean())
    return Estimate(mean, (values - mean) / len(values))


def mean_among(values: NDArray[Any], chosen: Booleans) -> Estimate | None:
    if not chosen.any():
        return None
    mean = float(values[chosen].mean())
    return Estimate(mean, chosen * (values - mean) / chosen.sum())


def error(probabilities: Floats, targets: Integers) -> Estimate:
    return mean_of(probabilities.argmax(axis=1) != targets)


def log_loss(probabilities: Floats, targets: Integers) -> Estimate:
    chances = probabilities[np.arange(len(targets)), targets]
    return mean_of(-np.log(np.maximum(chances, PROBABILITY_FLOOR)))


def balanced_accuracy(probabilities: Floats, targets: Integers) -> Estimate:
    """The mean recall of the classes that occur."""
    right = probabilities.argmax(axis=1) == targets
    sizes = np.bincount(targets)
    recalls = np.bincount(targets, right) / np.maximum(sizes, 1)
    classes = np.count_nonzero(sizes)
    return Estimate(recalls.sum() / classes, (right - recalls[targets]) / sizes[targets] / classes)


def auc(probabilities: Floats, targets: Integers) -> Estimate | None:
    """The mean area under the ROC curve of each class against the rest (DeLong et al., 1988)."""
    labels = np.unique(targets)
    if len(labels) < 2:
        return None
    total, influences = 0.0, np.zeros(len(targets))
    for label in labels:
        inside, scores = targets == label, probabilities[:, label]
        wins = mean_of(_share_below(scores[~inside], scores[inside]))
        total += wins.value
        influences[inside] += wins.influences
        influences[~inside] -= mean_of(_share_below(scores[inside], scores[~inside])).influences
    return Estimate(total / len(labels), influences / len(labels))


def _share_below(others: Floats, scores: Floats) -> Floats:
    others = np.sort(others)
    ranks = np.searchsorted(others, scores) + np.searchsorted(others, scores, side="right")
    return np.asarray(ranks / (2 * len(others)))


def rmse(outputs: Floats, targets: Floats) -> Estimate:
    squared = mean_of((outputs[:, 0] - targets) ** 2)
    root = squared.value**0.5
    return Estimate(root, squared.influences / (2 * root or 1))


def mae(outputs: Floats, targets: Floats) -> Estimate:
    return mean_of(np.abs(outputs[:, 0] - targets))


def r2(outputs: Floats, targets: Floats) -> Estimate | None:
    squared = mean_of((outputs[:, 0] - targets) ** 2)
    variance = mean_of((targets - targets.mean()) ** 2)
    if variance.value == 0:
        return None
    ratio = squared.value / variance.value
    return Estimate(1 - ratio, (ratio * variance.influences - squared.influences) / variance.value)


MEASURES: dict[Task, dict[str, Callable[[Floats, Any], Estimate | None]]] = {
    "classification": {
        "error": error,
        "log_loss": log_loss,
        "balanced_accuracy": balanced_accuracy,
        "auc": auc,
    },
    "regression": {"rmse": rmse, "mae": mae, "r2": r2},
}

# What the leaderboard is sorted by, and the default combiner chosen by.
LOSSES: dict[Task, Callable[[Floats, Any], Estimate]] = {
    "classification": log_loss,
    "regression": rmse,
}
