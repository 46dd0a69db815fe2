"""KNORA-Union (Ko et al., 2008): a member counts where it was right on rows like this one."""

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.combiners.base import FittedCombiner, Method, Parameters, Validation, shares
from votary.support.arrays import Floats, Integers, kernel, require_indices

NEIGHBOURS = 7
MAX_ROWS = 5000

_BLOCK_ROWS = 128  # Their products with every kept row stay in cache.
_NEGLIGIBLE = 1e-12  # Smaller factors would give subnormal products, which are very slow.


class _Selector:
    """BLAS rules most rows out, in single precision. The rest are measured exactly, so that the
    neighbours depend on neither the processor nor the other rows of a batch.
    """

    def __init__(self, validation: Validation, kept: Integers) -> None:
        require_indices(kept, len(validation))
        self._validation, self._kept = validation, kept
        opinions = validation.opinions[kept]
        weights = 1.0 if validation.weights is None else validation.weights[kept, None]
        self._right = weights * (opinions.argmax(axis=2) == validation.targets[kept, None])
        self._points = opinions.reshape(len(kept), -1)
        self._rough_points = _roughly(self._points)
        self._lengths = np.vecdot(self._points, self._points)
        # A bound on the error of a rough distance: no squared length exceeds the members' count.
        rounding = float(np.finfo(np.float32).eps)
        self._slack = 2 * rounding * (self._points.shape[1] + 2) * validation.members

    def pool(self, opinions: Floats) -> Floats:
        return self._vote(opinions, np.full(len(opinions), -1))

    def leave_one_out(self, rows: Integers) -> Floats:
        places = np.full(len(self._validation), -1)
        places[self._kept] = np.arange(len(self._kept))
        return self._vote(self._validation.opinions[rows], places[rows])

    def _vote(self, opinions: Floats, skipped: Integers) -> Floats:
        rows, members, classes = opinions.shape
        queries = np.ascontiguousarray(opinions).reshape(rows, members * classes)
        merits = np.empty((rows, members))
        for start in range(0, rows, _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            products = _roughly(queries[block]) @ self._rough_points.T
            known = self._points, self._lengths, self._right
            merits[block] = _count_right(
                queries[block], skipped[block], products, self._slack, *known
            )
        merits[~merits.any(axis=1)] = 1
        scores = np.zeros((rows, classes))
        np.add.at(scores, (np.arange(rows)[:, None], opinions.argmax(axis=2)), merits)
        return shares(scores)


def _roughly(points: Floats) -> NDArray[np.float32]:
    rough = points.astype(np.float32)
    rough[rough < _NEGLIGIBLE] = 0
    return rough


@kernel
def _count_right(
    queries: Floats,
    skipped: Integers,
    products: NDArray[np.float32],
    slack: float,
    points: Floats,
    lengths: Floats,
    right: Floats,
) -> Floats:
    """The weight of each query's nearest points that each member got right.

    Ties go to the earlier.
    """
    counts = np.zeros((len(queries), right.shape[1]))
    nearest, distances = np.empty(NEIGHBOURS, np.int64), np.empty(NEIGHBOURS)
    for row in range(len(queries)):
        length = 0.0
        for value in queries[row]:
            length += value * value
        nearest[:], distances[:], bound = -1, np.inf, np.inf
        for point in range(len(points)):
            if lengths[point] - 2 * products[row, point] > bound or point == skipped[row]:
                continue
            distance = 0.0
            for cell in range(points.shape[1]):
                distance += (queries[row, cell] - points[point, cell]) ** 2
            if distance >= distances[-1]:
                continue
            place = NEIGHBOURS - 1
            while place and distance < distances[place - 1]:
                nearest[place], distances[place] = nearest[place - 1], distances[place - 1]
                place -= 1
            nearest[place], distances[place] = point, distance
            if distances[-1] == 0:  # Trees repeat their opinions exactly.
                break
            bound = distances[-1] - length + slack
        for neighbour in nearest:
            if neighbour >= 0:  # There may be fewer points than places.
                for member in range(right.shape[1]):
                    counts[row, member] += right[neighbour, member]
    return counts


def _build(parameters: Parameters, validation: Validation) -> FittedCombiner:
    selector = _Selector(validation, parameters["rows"])
    return FittedCombiner(
        tuple(range(validation.members)),
        selector.pool,
        work=len(parameters["rows"]) * validation.members * validation.outputs,
        leave_one_out=selector.leave_one_out,
    )


DYNAMIC_SELECTION = Method(
    _build, lambda validation: {"rows": validation.spread(MAX_ROWS)}, monotone=False
)
