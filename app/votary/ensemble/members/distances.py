"""Euclidean distances from rows to stored points, and what members make of them.

Points are stored as (features, points), so that the inner loop runs along memory. Differences
are taken directly: BLAS's |x|² - 2x·p + |p|² loses its digits on unscaled columns.
"""

import math

import numpy as np

from votary.support.arrays import Floats, Integers, kernel, vector_kernel

UNDERFLOW = -746.0  # exp() of anything lower is 0.

_LN2 = math.log(2)
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12, -1, -1))  # Of exp, highest first.
_EXPONENT_BIAS = 1023  # Of a float64.
_MANTISSA_BITS = 52


@vector_kernel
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
    """Return exp(-gamma · distance²) as (rows, points), or 0 where the exponent is below `cutoff`.

    The C library's exp takes one number at a time. This one vectorises: exp(x / 2) is
    2^k · exp(r) with |r| ≤ ln(2) / 2, from the bits of k and a Taylor series. Halving x and
    squaring the result keeps 2^k a normal number all the way down to UNDERFLOW.
    """
    count = points.shape[1]
    result = np.empty((len(features), count))
    bits = np.empty(count, dtype=np.int64)
    powers_of_two = bits.view(np.float64)
    for row in range(len(features)):
        out = result[row]
        _squared_distances(features[row], points, out)
        for point in range(count):
            exponent = max(-gamma * out[point], cutoff)
            k = np.floor(exponent * (0.5 / _LN2) + 0.5)
            remainder = 0.5 * exponent - k * _LN2
            series = 0.0
            for coefficient in _TAYLOR:
                series = series * remainder + coefficient
            out[point] = series if exponent > cutoff else 0.0
            bits[point] = np.int64(np.int32(k) + np.int32(_EXPONENT_BIAS)) << _MANTISSA_BITS
        for point in range(count):
            out[point] = (out[point] * powers_of_two[point]) ** 2
    return result


@kernel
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
