"""k nearest neighbours. Of equidistant neighbours, the earlier training row counts."""

from dataclasses import dataclass

import numpy as np

from votary.ensemble.members.base import Member
from votary.ensemble.members.distances import nearest
from votary.support.arrays import Booleans, Floats, Integers, kernel, require, require_shape

# The error of a squared distance that is taken through dot products, for a row of length 1.
_ROUNDING = 1e-12
# Within so many such errors of 0, a distance is too rough for its inverse to be a weight.
_NEAR_ZERO = 1e4


@dataclass(frozen=True, eq=False)
class Neighbours(Member):
    """A member that averages the answers of the `count` training rows nearest to a row."""

    points: Floats  # (features, points)
    answers: Floats  # (points, outputs): a one-hot class, or a value.
    count: int
    by_distance: bool  # Whether a neighbour weighs 1 / its distance, rather than 1.

    def predict(self, features: Floats) -> Floats:
        neighbours, distances = nearest(features, self.points, self.count)
        return _average(neighbours, distances, self.answers, self.by_distance)

    def check(self, features: int, outputs: int) -> None:
        require_shape(self.points, features, len(self.answers))
        require_shape(self.answers, len(self.answers), outputs)
        require(0 < self.count <= len(self.answers), "there are fewer points than neighbours")

    def ambiguous_rows(self, features: Floats) -> Booleans:
        _, distances = nearest(features, self.points, self.count + 1)
        rounding = _ROUNDING * (1 + np.sum(features**2, axis=1))
        is_tied = distances[:, -1] - distances[:, -2] <= rounding
        if not self.by_distance:
            return np.asarray(is_tied)
        is_on_a_point = distances[:, 0] <= _NEAR_ZERO * rounding
        return np.asarray(is_tied | is_on_a_point)


@kernel
def _average(neighbours: Integers, distances: Floats, answers: Floats, by_distance: bool) -> Floats:
    """Return the weighted mean of each row's neighbours' answers. The distances are squared."""
    rows, count = neighbours.shape
    result = np.zeros((rows, answers.shape[1]))
    for row in range(rows):
        total = 0.0
        for rank in range(count):
            if not by_distance:
                weight = 1.0
            elif distances[row, 0] == 0:  # Exact matches outweigh all others.
                weight = 1.0 if distances[row, rank] == 0 else 0.0
            else:
                weight = distances[row, rank] ** -0.5
            total += weight
            for output in range(answers.shape[1]):
                result[row, output] += weight * answers[neighbours[row, rank], output]
        for output in range(answers.shape[1]):
            result[row, output] /= total
    return result
