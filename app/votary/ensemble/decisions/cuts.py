"""Choosing classes for a metric that judges the chosen class, and not its probability.

The most probable class is seldom the best choice for F1 or for balanced accuracy. With true
probabilities, the best is known (Lipton et al., 2014): a *cut*, which is linear in them.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from votary.support.arrays import Booleans, Floats, Integers

TUNED_METRICS = ("error", "balanced_accuracy", "f1")

# With this many rows of the rarer class, their outcomes count as much as their probabilities.
_EVEN_TRUST_ROWS = 1000
_F1_STEPS = 10


@dataclass(frozen=True)
class Threshold:
    """The cut of two classes: the probability from which the positive one is chosen."""

    positive: int  # The class's index.
    probability: float

    def choose(self, probabilities: Floats) -> Integers:
        """Return the index of each row's class."""
        is_positive = probabilities[:, self.positive] >= self.probability
        return np.where(is_positive, self.positive, 1 - self.positive)

    def to_json(self) -> dict[str, Any]:
        return {"positive": self.positive, "probability": self.probability}


@dataclass(frozen=True, eq=False)
class Tilt:
    """The cut of more classes: it chooses the highest (probability - offset) * scale."""

    offsets: Floats  # (classes,)
    scales: Floats  # (classes,)

    def choose(self, probabilities: Floats) -> Integers:
        """Return the index of each row's class."""
        choices: Integers = ((probabilities - self.offsets) * self.scales).argmax(axis=1)
        return choices

    def to_json(self) -> dict[str, Any]:
        return {"offsets": self.offsets.tolist(), "scales": self.scales.tolist()}


Cut: TypeAlias = Threshold | Tilt


def cut_from_json(stored: dict[str, Any]) -> Cut:
    """Read what a cut's `to_json` wrote."""
    if "probability" in stored:
        return Threshold(**stored)
    return Tilt(np.array(stored["offsets"]), np.array(stored["scales"]))


def tune_cut(
    metric: str, positive: int | None, probabilities: Floats, targets: Integers, weights: Floats
) -> Cut | None:
    """Return the best cut of calibrated probabilities, or None to choose the most probable."""
    if positive is not None:
        chances = probabilities[:, positive]
        return Threshold(positive, _best_threshold(metric, chances, targets == positive, weights))
    if metric == "error":
        return None
    # A class that the rows lack is not known to be rare, so it gets the commonest one's say.
    sizes = np.bincount(targets, weights, probabilities.shape[1]).astype(np.float64)
    sizes[sizes == 0] = sizes.max()
    if metric == "balanced_accuracy":
        return Tilt(np.zeros(len(sizes)), sizes.min() / sizes)
    return _best_for_mean_f1(probabilities, targets, weights, sizes)


def _best_threshold(metric: str, chances: Floats, is_positive: Booleans, weights: Floats) -> float:
    """Return the threshold with the best expected score.

    The best threshold for the outcomes alone follows their noise. So a row counts as partly its
    outcome and partly its probability, and the outcomes count for more as there are more of them.
    """
    rarer_rows = min(np.count_nonzero(is_positive), np.count_nonzero(~is_positive))
    trust = rarer_rows / (rarer_rows + _EVEN_TRUST_ROWS)
    expected = trust * is_positive + (1 - trust) * chances

    # Each place in these arrays stands for flagging that many of the highest distinct chances.
    negated, places = np.unique_inverse(-chances)
    hits = np.append(0, np.bincount(places, weights * expected).cumsum())
    flagged = np.append(0, np.bincount(places, weights).cumsum())
    false_flags = flagged - hits
    if metric == "f1":
        scores = hits / (flagged + hits[-1])
    elif metric == "balanced_accuracy":
        scores = hits * false_flags[-1] - false_flags * hits[-1]
    else:
        scores = hits - false_flags
    best = int(scores.argmax())

    # Any threshold in the gap below the last flagged row is as good here. Theory says where.
    by_theory = {"f1": scores[best], "balanced_accuracy": hits[-1] / flagged[-1], "error": 0.5}
    edges = np.concatenate([[1.0], -negated, [0.0]])
    high, low = edges[best : best + 2]
    return float(by_theory[metric] if low < by_theory[metric] < high else (low + high) / 2)


def _best_for_mean_f1(
    probabilities: Floats, targets: Integers, weights: Floats, sizes: Floats
) -> Tilt:
    """Return the best of a few steps towards the cut that is best for its own F1 scores.

    To give a row a class raises that class's F1 by (2 * probability - F1) / (flagged + size).
    """
    classes = len(sizes)
    tilt = Tilt(np.zeros(classes), np.ones(classes))
    best_tilt = tilt
    best_score = -np.inf
    for _ in range(_F1_STEPS):
        choices = tilt.choose(probabilities)
        totals = np.bincount(choices, weights, classes) + sizes
        scores = 2 * np.bincount(choices, weights * (choices == targets), classes) / totals
        if scores.sum() > best_score:
            best_tilt = tilt
            best_score = scores.sum()
        # Whole steps would swing between flagging too many rows and too few.
        scales = np.sqrt(tilt.scales * totals.min() / totals)
        tilt = Tilt((tilt.offsets + scores / 2) / 2, scales)
    return best_tilt
