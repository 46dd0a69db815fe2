"""Support vector machines with the RBF kernel."""

import math
from dataclasses import dataclass

import numpy as np

from votary.ensemble.members.base import Member
from votary.ensemble.members.distances import UNDERFLOW, similarities
from votary.support.arrays import (
    Floats,
    Integers,
    require,
    require_indices,
    require_shape,
    vector_kernel,
)


@dataclass(frozen=True, eq=False)
class SupportVectorRegressor(Member):
    vectors: Floats  # (features, vectors)
    gamma: float
    coefficients: Floats  # (vectors, 1)
    intercept: float

    def predict(self, features: Floats) -> Floats:
        closeness = similarities(features, self.vectors, self.gamma, UNDERFLOW)
        return np.asarray(closeness.dot(self.coefficients) + self.intercept)

    def check(self, features: int, outputs: int) -> None:
        require_shape(self.vectors, features, len(self.coefficients))
        require_shape(self.coefficients, len(self.coefficients), outputs)


@dataclass(frozen=True, eq=False)
class SupportVectorClassifier(Member):
    """One machine for each pair of classes, in LIBSVM's layout, then Platt's sigmoids."""

    vectors: Floats  # (features, vectors), grouped by class.
    gamma: float
    bounds: Integers  # (classes + 1,) Where each class's vectors start.
    coefficients: Floats  # (classes - 1, vectors)
    intercepts: Floats  # (pairs,)
    sigmoids: Floats  # (classes, 2): slope and offset. Two classes share one.

    def predict(self, features: Floats) -> Floats:
        closeness = similarities(features, self.vectors, self.gamma, UNDERFLOW)
        return _decide(closeness, self.bounds, self.coefficients, self.intercepts, self.sigmoids)

    def check(self, features: int, outputs: int) -> None:
        count = self.vectors.shape[-1]
        require(outputs > 1, "a classifier needs two classes")
        require_shape(self.vectors, features, count)
        require_shape(self.bounds, outputs + 1, dtype=np.int64)
        require_indices(self.bounds, count + 1)
        require_shape(self.coefficients, outputs - 1, count)
        require_shape(self.intercepts, outputs * (outputs - 1) // 2)
        require_shape(self.sigmoids, 1 if outputs == 2 else outputs, 2)


@vector_kernel
def _dot(left: Floats, right: Floats, start: int, stop: int) -> float:
    left, right = left[start:stop], right[start:stop]
    total = 0.0
    for index in range(len(left)):
        total += left[index] * right[index]
    return total


@vector_kernel
def _decide(
    closeness: Floats, bounds: Integers, coefficients: Floats, intercepts: Floats, sigmoids: Floats
) -> Floats:
    classes = len(bounds) - 1
    result = np.empty((len(closeness), classes))
    wins, margins = np.empty(classes), np.empty(classes)
    for row in range(len(closeness)):
        near, out = closeness[row], result[row]
        wins[:] = margins[:] = 0.0
        pair = 0
        for i in range(classes):
            for j in range(i + 1, classes):
                margin = _dot(near, coefficients[j - 1], bounds[i], bounds[i + 1])
                margin += _dot(near, coefficients[i], bounds[j], bounds[j + 1])
                margin += intercepts[pair]
                wins[j if margin < 0 else i] += 1
                margins[i] += margin
                margins[j] -= margin
                pair += 1
        if classes == 2:
            out[1] = 1 / (1 + math.exp(sigmoids[0, 0] * margins[1] + sigmoids[0, 1]))
            out[0] = 1 - out[1]
            continue
        for i in range(classes):
            # Margins are squeezed into (-1/3, 1/3), so they only break ties between wins.
            score = wins[i] + margins[i] / (3 * (abs(margins[i]) + 1))
            out[i] = 1 / (1 + math.exp(sigmoids[i, 0] * score + sigmoids[i, 1]))
        total = out.sum()
        for i in range(classes):
            out[i] = out[i] / total if total > 0 else 1 / classes
    return result
