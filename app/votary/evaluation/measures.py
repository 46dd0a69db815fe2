"""Scores of predictions, each with its standard error.

A measure returns its value and each row's *influence* on it: a share of the sampling error. The
influences give standard errors without resampling, and subtract for a paired comparison.

Row weights are above 0, in any unit. They say how much a row matters, not how often it was seen,
so a few heavy rows make a measure less sure.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.combiners.base import PROBABILITY_FLOOR
from votary.objectives import Objective, Pinball
from votary.schema import Task
from votary.support.arrays import Booleans, Floats, Integers


@dataclass(frozen=True)
class Estimate:
    """A measure's value, and each row's influence on it."""

    value: float
    influences: Floats

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.influences - other.influences)

    def standard_error(self, groups: Integers | None = None) -> float:
        """Return the standard error, for which the rows of one group count as one."""
        shares = self.influences if groups is None else np.bincount(groups, self.influences)
        return float(np.sqrt(np.sum(shares**2)))


class Measure(Protocol):
    """A function that scores outputs, or returns None if the rows do not allow the measure."""

    def __call__(
        self, outputs: Floats, targets: Any, weights: Floats | None = None, /
    ) -> Estimate | None: ...


def mean_of(values: NDArray[Any], weights: Floats | None = None) -> Estimate:
    """Estimate the weighted mean of a value of each row."""
    mean = float(np.average(values, weights=weights))
    if weights is None:
        return Estimate(mean, (values - mean) / len(values))
    return Estimate(mean, weights * (values - mean) / weights.sum())


def mean_among(
    values: NDArray[Any], chosen: Booleans, weights: Floats | None = None
) -> Estimate | None:
    """Estimate the weighted mean among some of the rows, if there are any."""
    if not chosen.any():
        return None
    return mean_of(values, chosen * _or_equal(weights, chosen))


def error(probabilities: Floats, targets: Integers, weights: Floats | None = None) -> Estimate:
    """Estimate the share of rows whose most probable class is wrong."""
    return mean_of(probabilities.argmax(axis=1) != targets, weights)


def log_loss(probabilities: Floats, targets: Integers, weights: Floats | None = None) -> Estimate:
    """Estimate the mean negative logarithm of the probability of the true class."""
    chances = probabilities[np.arange(len(targets)), targets]
    return mean_of(-np.log(np.maximum(chances, PROBABILITY_FLOOR)), weights)


def balanced_accuracy(
    probabilities: Floats, targets: Integers, weights: Floats | None = None
) -> Estimate:
    """Estimate the mean recall of the classes that occur."""
    right = probabilities.argmax(axis=1) == targets
    weights = _or_equal(weights, targets)
    sizes = np.bincount(targets, weights)
    recalls = np.bincount(targets, weights * right) / np.where(sizes, sizes, 1)
    classes = np.count_nonzero(sizes)
    influences = weights * (right - recalls[targets]) / sizes[targets] / classes
    return Estimate(recalls.sum() / classes, influences)


def f1(
    probabilities: Floats,
    targets: Integers,
    weights: Floats | None = None,
    positive: int | None = None,
) -> Estimate | None:
    """Estimate the positive class's F1 score, or else the mean over the classes that occur."""
    choices = probabilities.argmax(axis=1)
    weights = _or_equal(weights, targets)

    def of_class(label: int) -> Estimate:
        # A hit counts twice: once as flagged, and once as there.
        counts = 1.0 * (choices == label) + (targets == label)
        return mean_of(choices == targets, weights * counts)

    return _mean_over_classes(of_class, targets, positive)


def auc(probabilities: Floats, targets: Integers, weights: Floats | None = None) -> Estimate | None:
    """Estimate the mean ROC area of each class against the rest (DeLong et al., 1988)."""
    if np.ptp(targets) == 0:
        return None
    weights = _or_equal(weights, targets)

    def of_class(label: int) -> Estimate:
        places = np.unique_inverse(probabilities[:, label]).inverse_indices
        inside = weights * (targets == label)
        outside = weights * (targets != label)
        wins = mean_of(_share_below(places, outside), inside)
        defeats = mean_of(_share_below(places, inside), outside)
        return Estimate(wins.value, wins.influences - defeats.influences)

    return _mean_over_classes(of_class, targets)


def average_precision(
    probabilities: Floats,
    targets: Integers,
    weights: Floats | None = None,
    positive: int | None = None,
) -> Estimate | None:
    """Estimate the positive class's average precision, or else the mean over the classes."""
    weights = _or_equal(weights, targets)

    def of_class(label: int) -> Estimate:
        places = np.unique_inverse(-probabilities[:, label]).inverse_indices
        inside = targets == label
        hits = np.bincount(places, weights * inside)
        flagged = np.bincount(places, weights).cumsum()
        precisions = hits.cumsum() / flagged
        mean = mean_of(precisions[places], weights * inside)
        # A row also moves the precision at every threshold that flags it.
        pull = hits / flagged / hits.sum()
        rise = _sums_to_end(pull)[places]
        fall = _sums_to_end(pull * precisions)[places]
        return Estimate(mean.value, mean.influences + weights * (inside * rise - fall))

    return _mean_over_classes(of_class, targets, positive)


def rmse(outputs: Floats, targets: Floats, weights: Floats | None = None) -> Estimate:
    """Estimate the root of the mean squared error."""
    squared = mean_of((outputs[:, 0] - targets) ** 2, weights)
    root = squared.value**0.5
    return Estimate(root, squared.influences / (2 * root or 1))


def mae(outputs: Floats, targets: Floats, weights: Floats | None = None) -> Estimate:
    """Estimate the mean absolute error."""
    return mean_of(np.abs(outputs[:, 0] - targets), weights)


def mean_loss(
    objective: Objective, outputs: Floats, targets: Floats, weights: Floats | None = None
) -> Estimate:
    """Estimate the mean of an objective's loss, such as a deviance."""
    return mean_of(objective.losses(outputs[:, 0], targets), weights)


def actual_to_expected(
    outputs: Floats, targets: Floats, weights: Floats | None = None
) -> Estimate | None:
    """Estimate the total of the targets over that of the predictions."""
    actual = mean_of(targets, weights)
    expected = mean_of(outputs[:, 0], weights)
    if expected.value <= 0:
        return None
    ratio = actual.value / expected.value
    return Estimate(ratio, (actual.influences - ratio * expected.influences) / expected.value)


def pinball_loss(
    levels: Sequence[float], quantiles: Floats, targets: Floats, weights: Floats | None = None
) -> Estimate:
    """Estimate the mean pinball loss of (rows, levels) quantiles."""
    pairs = zip(levels, quantiles.T, strict=True)
    losses = [Pinball(level).losses(values, targets) for level, values in pairs]
    return mean_of(np.mean(losses, axis=0), weights)


def r2(outputs: Floats, targets: Floats, weights: Floats | None = None) -> Estimate | None:
    """Estimate the share of the targets' variance that the outputs explain."""
    squared = mean_of((outputs[:, 0] - targets) ** 2, weights)
    variance = mean_of((targets - np.average(targets, weights=weights)) ** 2, weights)
    if variance.value == 0 or np.ptp(targets) == 0:
        return None
    ratio = squared.value / variance.value
    return Estimate(1 - ratio, (ratio * variance.influences - squared.influences) / variance.value)


def _or_equal(weights: Floats | None, rows: NDArray[Any]) -> Floats:
    return np.ones(len(rows)) if weights is None else weights


def _sums_to_end(amounts: Floats) -> Floats:
    return np.cumsum(amounts[::-1])[::-1]


def _mean_over_classes(
    of_class: Callable[[int], Estimate], targets: Integers, only: int | None = None
) -> Estimate | None:
    labels = [label for label in np.unique(targets).tolist() if only in (None, label)]
    if not labels:
        return None
    total = 0.0
    influences = np.zeros(len(targets))
    for estimate in map(of_class, labels):
        total += estimate.value
        influences += estimate.influences
    return Estimate(total / len(labels), influences / len(labels))


def _share_below(places: Integers, weights: Floats) -> Floats:
    """Return the share of the weight that is in an earlier place than each row. Ties count half."""
    tied = np.bincount(places, weights)
    return np.asarray((tied.cumsum() - tied / 2)[places] / tied.sum())


# The measures on every leaderboard.
MEASURES: dict[Task, dict[str, Measure]] = {
    "classification": {
        "error": error,
        "log_loss": log_loss,
        "balanced_accuracy": balanced_accuracy,
        "auc": auc,
    },
    "regression": {"rmse": rmse, "mae": mae, "r2": r2},
}
