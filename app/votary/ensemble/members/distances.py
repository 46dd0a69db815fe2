"""Euclidean distances from rows to stored points, and what members make of them.

Points are stored as (features, points), so that the inner loop runs along memory. Differences
are taken directly wherever BLAS's quicker |x|² - 2x·p + |p|² would lose its digits, as it does on
unscaled columns.
"""

import math

import numpy as np

from votary.support.arrays import Floats, Integers, kernel_part, vector_kernel

UNDERFLOW = -746.0  # exp() of anything lower is 0.

_LN2 = math.log(2)
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12, -1, -1))  # Of exp, highest first.
_EXPONENT_BIAS = 1023  # Of a float64.
_MANTISSA_BITS = 52
_MAX_SCALED_LENGTH = 100  # Of gamma · |p|². An exponent then errs by about 1e-13 at most.


class Similarities:
    """Gives exp(-gamma · distance²) from rows to some points, as (rows, points)."""

    def __init__(self, points: Floats, gamma: float) -> None:
        self._points = points
        self._gamma = gamma
        self._squared_lengths = np.square(points).sum(axis=0)
        self._are_near_zero = gamma * self._squared_lengths.max(initial=0) <= _MAX_SCALED_LENGTH

    def __call__(self, features: Floats) -> Floats:
        if not self._are_near_zero:
            return similarities(features, self._points, self._gamma, UNDERFLOW)
        products: Floats = features.dot(self._points)
        _products_to_similarities(products, features, self._squared_lengths, self._gamma)
        return products


@kernel_part
def _squared_distances(row: Floats, points: Floats, out: Floats) -> None:
    """Write the squared distance from the row to each point into `out`."""
    width, count = points.shape
    out[:] = 0.0
    # Each pass takes four features, since reading and writing `out` is most of the work.
    for first in range(0, width - 3, 4):
        cell_0 = row[first]
        cell_1 = row[first + 1]
        cell_2 = row[first + 2]
        cell_3 = row[first + 3]
        points_0 = points[first]
        points_1 = points[first + 1]
        points_2 = points[first + 2]
        points_3 = points[first + 3]
        for point in range(count):
            out[point] += (
                (cell_0 - points_0[point]) ** 2
                + (cell_1 - points_1[point]) ** 2
                + (cell_2 - points_2[point]) ** 2
                + (cell_3 - points_3[point]) ** 2
            )
    for feature in range(width - width % 4, width):
        cell = row[feature]
        coordinates = points[feature]
        for point in range(count):
            out[point] += (cell - coordinates[point]) ** 2


@vector_kernel
def similarities(features: Floats, points: Floats, gamma: float, cutoff: float) -> Floats:
    """Return exp(-gamma · distance²) as (rows, points), or 0 for an exponent below `cutoff`."""
    result = np.empty((len(features), points.shape[1]))
    for row in range(len(features)):
        _squared_distances(features[row], points, result[row])
        _decay(result[row], gamma, cutoff)
    return result


@vector_kernel
def _products_to_similarities(
    products: Floats, features: Floats, squared_lengths: Floats, gamma: float
) -> None:
    """Turn the rows' products with the points into their similarities, in place."""
    for row in range(len(features)):
        row_length = 0.0
        for feature in range(features.shape[1]):
            row_length += features[row, feature] ** 2
        out = products[row]
        for point in range(len(out)):
            out[point] = row_length - 2 * out[point] + squared_lengths[point]
        _decay(out, gamma, UNDERFLOW)


@kernel_part
def _decay(out: Floats, gamma: float, cutoff: float) -> None:
    """Turn each squared distance into exp(-gamma · distance²).

    The C library's exp takes one number at a time. This one vectorises: exp(x / 2) is
    2^k · exp(r) with |r| ≤ ln(2) / 2, from the bits of k and a Taylor series. Halving x and
    squaring the result keeps 2^k a normal number all the way down to UNDERFLOW.
    """
    for point in range(len(out)):
        exponent = max(-gamma * out[point], cutoff)
        k = np.floor(exponent * (0.5 / _LN2) + 0.5)
        remainder = 0.5 * exponent - k * _LN2
        series = 0.0
        for coefficient in _TAYLOR:
            series = series * remainder + coefficient
        bits = np.int64(np.int32(k) + np.int32(_EXPONENT_BIAS)) << _MANTISSA_BITS
        root = series * np.int64(bits).view(np.float64)
        out[point] = root * root if exponent > cutoff else 0.0


@vector_kernel
def nearest(features: Floats, points: Floats, count: int) -> tuple[Integers, Floats]:
    """Return the `count` nearest points to each row and their squared distances, nearest first.

    Of equidistant points, the earlier one is the nearer.
    """
    neighbours = np.zeros((len(features), count), dtype=np.int64)
    distances = np.full((len(features), count), np.inf)
    candidates = np.empty(points.shape[1])
    for row in range(len(features)):
        _squared_distances(features[row], points, candidates)
        row_distances = distances[row]
        row_neighbours = neighbours[row]
        farthest = np.inf
        for point in range(len(candidates)):
            distance = candidates[point]
            if distance < farthest:
                place = count - 1
                while place > 0 and row_distances[place - 1] > distance:
                    row_distances[place] = row_distances[place - 1]
                    row_neighbours[place] = row_neighbours[place - 1]
                    place -= 1
                row_distances[place] = distance
                row_neighbours[place] = point
                farthest = row_distances[count - 1]
    return neighbours, distances
