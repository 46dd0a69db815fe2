"""k nearest neighbours. Of equidistant neighbours, the earlier training row counts."""

from dataclasses import dataclass

import numpy as np

from votary.ensemble.members.base import Member
from votary.ensemble.members.distances import nearest
from votary.support.arrays import Booleans, Floats, Integers, kernel, require, require_shape


@dataclass(frozen=True, eq=False)
class Neighbours(Member):
    points: Floats  # (features, points)
    answers: Floats  # (points, outputs): a one-hot class, or a value.
    count: int
    by_distance: bool

    def predict(self, features: Floats) -> Floats:
        found, distances = nearest(features, self.points, self.count)
        return _average(found, distances, self.answers, self.by_distance)

    def check(self, features: int, outputs: int) -> None:
        require_shape(self.points, features, len(self.answers))
        require_shape(self.answers, len(self.answers), outputs)
        require(0 < self.count <= len(self.answers), "there are fewer points than neighbours")

    def ambiguous_rows(self, features: Floats) -> Booleans:
        _, distances = nearest(features, self.points, self.count + 1)
        # The error of a squared distance that is taken through dot products.
        rounding = 1e-12 * (1 + np.sum(features**2, axis=1))
        tied = distances[:, -1] - distances[:, -2] <= rounding
        return np.asarray(tied | (self.by_distance & (distances[:, 0] <= 1e4 * rounding)))


@kernel
def _average(found: Integers, distances: Floats, answers: Floats, by_distance: bool) -> Floats:
    rows, count = found.shape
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
                result[row, output] += weight * answers[found[row, rank], output]
        for output in range(answers.shape[1]):
            result[row, output] /= total
    return result
