"""KNORA-Union (Ko et al., 2008): a member counts where it was right on similar rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.combiners.base import (
    FittedCombiner,
    Method,
    Parameters,
    Pooling,
    Validation,
    all_members,
    shares,
)
from votary.support.arrays import Floats, Integers, kernel, require_indices

NEIGHBOURS = 7
MAX_ROWS = 5000

_BLOCK_ROWS = 128  # A block's products with every point stay in cache.
_NEGLIGIBLE = 1e-12  # Smaller factors would give subnormal products, which are very slow.
_FLOAT32_EPSILON = float(np.finfo(np.float32).eps)
_NO_POINT = -1


@dataclass(frozen=True, eq=False)
class DynamicSelection(Pooling):
    """A vote in which each member weighs as much as the nearest validation rows that it got right.

    BLAS rules most points out, in single precision. The rest are measured exactly, so that the
    neighbours depend on neither the processor nor the other rows of a batch.
    """

    rows: Integers  # (points,) The validation row that each point comes from.
    points: Floats  # (points, members * classes) The members' opinions on that row.
    credits: Floats  # (points, members) The row's weight where the member was right, or else 0.

    @property
    def work(self) -> int:
        return self.points.size

    def pool(self, opinions: Floats) -> Floats:
        return self._vote(opinions, np.full(len(opinions), _NO_POINT))

    def leave_one_out(self, opinions: Floats, rows: Integers) -> Floats:
        point_of_row = {row: point for point, row in enumerate(self.rows.tolist())}
        skipped = [point_of_row.get(row, _NO_POINT) for row in rows.tolist()]
        return self._vote(opinions, np.array(skipped, np.int64))

    @cached_property
    def _rough_points(self) -> NDArray[np.float32]:
        return _single_precision(self.points)

    @cached_property
    def _squared_lengths(self) -> Floats:
        return np.asarray(np.vecdot(self.points, self.points))

    def _vote(self, opinions: Floats, skipped: Integers) -> Floats:
        """Pool the opinions. `skipped` has the one point that each row may not use, if any."""
        rows, members, classes = opinions.shape
        queries = np.ascontiguousarray(opinions).reshape(rows, members * classes)
        # This bounds a rough distance's error, as no squared length exceeds the members' count.
        slack = 2 * _FLOAT32_EPSILON * (members * classes + 2) * members

        merits = np.empty((rows, members))
        for start in range(0, rows, _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            products = _single_precision(queries[block]) @ self._rough_points.T
            merits[block] = _sum_credits(
                queries[block],
                skipped[block],
                products,
                slack,
                self.points,
                self._squared_lengths,
                self.credits,
            )
        merits[~merits.any(axis=1)] = 1  # Where no member was ever right, each has one vote.

        votes = opinions.argmax(axis=2)
        scores = np.zeros((rows, classes))
        np.add.at(scores, (np.arange(rows)[:, None], votes), merits)
        return shares(scores)


def _single_precision(points: Floats) -> NDArray[np.float32]:
    rough = points.astype(np.float32)
    rough[rough < _NEGLIGIBLE] = 0
    return rough


@kernel
def _sum_credits(
    queries: Floats,
    skipped: Integers,
    products: NDArray[np.float32],
    slack: float,
    points: Floats,
    squared_lengths: Floats,
    credits: Floats,
) -> Floats:
    """Return each member's total credit on each query's nearest points: (queries, members).

    Of equidistant points, the earlier one is the nearer.
    """
    totals = np.zeros((len(queries), credits.shape[1]))
    nearest = np.empty(NEIGHBOURS, np.int64)
    distances = np.empty(NEIGHBOURS)  # Squared, and rising.
    for row in range(len(queries)):
        query_length = 0.0
        for value in queries[row]:
            query_length += value * value
        nearest[:] = _NO_POINT
        distances[:] = np.inf
        bound = np.inf

        for point in range(len(points)):
            # The rough distance leaves out the query's squared length, and so does the bound.
            rough_distance = squared_lengths[point] - 2 * products[row, point]
            if rough_distance > bound or point == skipped[row]:
                continue
            distance = 0.0
            for cell in range(points.shape[1]):
                distance += (queries[row, cell] - points[point, cell]) ** 2
            if distance >= distances[-1]:
                continue

            place = NEIGHBOURS - 1
            while place and distance < distances[place - 1]:
                nearest[place] = nearest[place - 1]
                distances[place] = distances[place - 1]
                place -= 1
            nearest[place] = point
            distances[place] = distance
            if distances[-1] == 0:  # This is common, since trees repeat their opinions exactly.
                break
            bound = distances[-1] - query_length + slack

        for neighbour in nearest:
            if neighbour >= 0:  # There may be fewer points than places.
                for member in range(credits.shape[1]):
                    totals[row, member] += credits[neighbour, member]
    return totals


def _learn(validation: Validation) -> Parameters:
    return {"rows": validation.spaced_rows(MAX_ROWS)}


def _build(parameters: Parameters, validation: Validation) -> FittedCombiner:
    rows = parameters["rows"]
    require_indices(rows, len(validation))
    kept = validation[rows]
    is_right = kept.opinions.argmax(axis=2) == kept.targets[:, None]
    credits = is_right.astype(np.float64)
    if kept.weights is not None:
        credits *= kept.weights[:, None]
    points = kept.opinions.reshape(len(rows), -1)
    return FittedCombiner(all_members(validation), DynamicSelection(rows, points, credits))


DYNAMIC_SELECTION = Method(_build, _learn, monotone=False)
