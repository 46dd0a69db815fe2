"""Support vector machines with the RBF kernel."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from votary.ensemble.members.base import Member
from votary.ensemble.members.distances import Similarities
from votary.support.arrays import (
    Floats,
    Integers,
    kernel_part,
    require,
    require_indices,
    require_shape,
    vector_kernel,
)


@dataclass(frozen=True, eq=False)
class _Machine(Member):
    """A member that answers from a row's similarities to its support vectors."""

    vectors: Floats  # (features, vectors) A classifier's are grouped by class.
    gamma: float

    @cached_property
    def _similarities(self) -> Similarities:
        return Similarities(self.vectors, self.gamma)


@dataclass(frozen=True, eq=False)
class SupportVectorRegressor(_Machine):
    """A weighted sum of a row's similarities to the support vectors, plus an intercept."""

    coefficients: Floats  # (vectors, 1)
    intercept: float

    def predict(self, features: Floats) -> Floats:
        closeness = self._similarities(features)
        return np.asarray(closeness.dot(self.coefficients) + self.intercept)

    def check(self, features: int, outputs: int) -> None:
        require_shape(self.vectors, features, len(self.coefficients))
        require_shape(self.coefficients, len(self.coefficients), outputs)


@dataclass(frozen=True, eq=False)
class SupportVectorClassifier(_Machine):
    """One machine for each pair of classes, in LIBSVM's layout, then Platt's sigmoids."""

    bounds: Integers  # (classes + 1,) Where each class's vectors start.
    coefficients: Floats  # (classes - 1, vectors)
    intercepts: Floats  # (pairs,)
    sigmoids: Floats  # (classes, 2): slope and offset. Two classes share one.

    def predict(self, features: Floats) -> Floats:
        closeness = self._similarities(features)
        return _probabilities(
            closeness, self.bounds, self.coefficients, self.intercepts, self.sigmoids
        )

    def check(self, features: int, outputs: int) -> None:
        count = self.vectors.shape[-1]
        require(outputs > 1, "a classifier needs two classes")
        require_shape(self.vectors, features, count)
        require_shape(self.bounds, outputs + 1, dtype=np.int64)
        require_indices(self.bounds, count + 1)
        require_shape(self.coefficients, outputs - 1, count)
        require_shape(self.intercepts, outputs * (outputs - 1) // 2)
        sigmoids = 1 if outputs == 2 else outputs
        require_shape(self.sigmoids, sigmoids, 2)


@kernel_part
def _dot(left: Floats, right: Floats, start: int, stop: int) -> float:
    """Return the dot product of left[start:stop] and right[start:stop]."""
    total = 0.0
    for index in range(np.uint64(start), np.uint64(stop)):
        total += left[index] * right[index]
    return total


@vector_kernel
def _probabilities(
    closeness: Floats, bounds: Integers, coefficients: Floats, intercepts: Floats, sigmoids: Floats
) -> Floats:
    """Return class probabilities, from each row's similarities to the support vectors."""
    classes = len(bounds) - 1
    result = np.empty((len(closeness), classes))
    all_wins = np.zeros((len(closeness), classes))
    all_margins = np.zeros((len(closeness), classes))
    for row in range(len(closeness)):
        row_closeness = closeness[row]
        out = result[row]
        wins = all_wins[row]
        margins = all_margins[row]
        pair = 0
        for first in range(classes):
            for second in range(first + 1, classes):
                margin = _dot(
                    row_closeness, coefficients[second - 1], bounds[first], bounds[first + 1]
                )
                margin += _dot(
                    row_closeness, coefficients[first], bounds[second], bounds[second + 1]
                )
                margin += intercepts[pair]
                winner = second if margin < 0 else first
                wins[winner] += 1
                margins[first] += margin
                margins[second] -= margin
                pair += 1

        if classes == 2:
            out[1] = 1 / (1 + math.exp(sigmoids[0, 0] * margins[1] + sigmoids[0, 1]))
            out[0] = 1 - out[1]
            continue
        total = 0.0
        for label in range(classes):
            # Margins are squeezed into (-1/3, 1/3), so they only break ties between wins.
            score = wins[label] + margins[label] / (3 * (abs(margins[label]) + 1))
            out[label] = 1 / (1 + math.exp(sigmoids[label, 0] * score + sigmoids[label, 1]))
            total += out[label]
        for label in range(classes):
            out[label] = out[label] / total if total > 0 else 1 / classes
    return result
