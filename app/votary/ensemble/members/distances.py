"""Euclidean distances from rows to stored points, and what members make of them.

Points are stored as (features, points), so that the inner loop runs along memory. Differences
are taken directly: BLAS's |x|² - 2x·p + |p|² loses its digits on unscaled columns.
"""

import math

import numpy as np

from votary.support.arrays import Floats, Integers, kernel, vector_kernel

UNDERFLOW = -746.0  # exp() of anything lower is 0.

_LN2 = math.log(2)
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12, -1, -1))


@vector_kernel
def _squared_distances(row: Floats, points: Floats, out: Floats) -> None:
    width, count = points.shape
    out[:] = 0.0
    # Four features a pass, since reading and writing `out` is most of the work.
    for first in range(0, width - 3, 4):
        a, b, c, d = row[first], row[first + 1], row[first + 2], row[first + 3]
        pa, pb, pc, pd = points[first], points[first + 1], points[first + 2], points[first + 3]
        for i in range(count):
            out[i] += (a - pa[i]) ** 2 + (b - pb[i]) ** 2 + (c - pc[i]) ** 2 + (d - pd[i]) ** 2
    for feature in range(width - width % 4, width):
        a, pa = row[feature], points[feature]
        for i in range(count):
            out[i] += (a - pa[i]) ** 2


@vector_kernel
def similarities(features: Floats, points: Floats, gamma: float, cutoff: float) -> Floats:
    """exp(-gamma · distance²), as (rows, points); 0 where the exponent is below `cutoff`.

    The C library's exp takes one number at a time. This one vectorises: exp(x / 2) is
    2^k · exp(r) with |r| ≤ ln(2) / 2, from the bits of k and a Taylor series. Halving x and
    squaring the result keeps 2^k a normal number all the way down to UNDERFLOW.
    """
    count = points.shape[1]
    result = np.empty((len(features), count))
    bits = np.empty(count, dtype=np.int64)
    powers = bits.view(np.float64)
    for row in range(len(features)):
        out = result[row]
        _squared_distances(features[row], points, out)
        for i in range(count):
            exponent = max(-gamma * out[i], cutoff)
            k = np.floor(exponent * (0.5 / _LN2) + 0.5)
            rest = 0.5 * exponent - k * _LN2
            series = 0.0
            for coefficient in _TAYLOR:
                series = series * rest + coefficient
            out[i] = series if exponent > cutoff else 0.0
            bits[i] = np.int64(np.int32(k) + np.int32(1023)) << 52
        for i in range(count):
            out[i] = (out[i] * powers[i]) ** 2
    return result


@kernel
def nearest(features: Floats, points: Floats, count: int) -> tuple[Integers, Floats]:
    """The `count` nearest points to each row and their squared distances, nearest first.

    Of equidistant points, the earlier one is the nearer.
    """
    found = np.zeros((len(features), count), dtype=np.int64)
    distances = np.full((len(features), count), np.inf)
    candidates = np.empty(points.shape[1])
    for row in range(len(features)):
        _squared_distances(features[row], points, candidates)
        best, indices = distances[row], found[row]
        farthest = np.inf
        for point in range(len(candidates)):
            distance = candidates[point]
            if distance < farthest:
                place = count - 1
                while place > 0 and best[place - 1] > distance:
                    best[place], indices[place] = best[place - 1], indices[place - 1]
                    place -= 1
                best[place], indices[place] = distance, point
                farthest = best[count - 1]
    return found, distances
