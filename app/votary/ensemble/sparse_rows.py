"""A sparse matrix by rows. SciPy's takes longer to make than a row takes to score."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from votary.support.arrays import Floats, Integers, kernel


@dataclass(slots=True, eq=False)
class SparseRows:
    """A matrix in compressed sparse row form."""

    weights: Floats  # (entries,)
    places: Integers  # (entries,) The column of each entry.
    bounds: Integers  # (rows + 1,) Where each row's entries start.
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.bounds) - 1, self.width

    def dot(self, matrix: NDArray[Any]) -> Floats:
        """Return the product with a dense matrix."""
        return _dot(self.weights, self.places, self.bounds, np.ascontiguousarray(matrix))

    def beside(self, right: "SparseRows") -> "SparseRows":
        """Return this matrix's columns, followed by those of `right`."""
        weights, places, bounds = _join(
            self.weights,
            self.places,
            self.bounds,
            right.weights,
            right.places,
            right.bounds,
            self.width,
        )
        return SparseRows(weights, places, bounds, self.width + right.width)

    def to_scipy(self) -> Any:
        """Return the same matrix as SciPy's `csr_array`."""
        places = self.places.astype(np.int32)
        bounds = self.bounds.astype(np.int32)
        return scipy.sparse.csr_array((self.weights, places, bounds), self.shape)


@kernel
def _dot(weights: Floats, places: Integers, bounds: Integers, matrix: NDArray[Any]) -> Floats:
    result = np.zeros((len(bounds) - 1, matrix.shape[1]))
    for row in range(len(result)):
        for entry in range(bounds[row], bounds[row + 1]):
            weight = weights[entry]
            place = places[entry]
            for output in range(matrix.shape[1]):
                result[row, output] += weight * matrix[place, output]
    return result


@kernel
def _join(
    left_weights: Floats,
    left_places: Integers,
    left_bounds: Integers,
    right_weights: Floats,
    right_places: Integers,
    right_bounds: Integers,
    left_width: int,
) -> tuple[Floats, Integers, Integers]:
    bounds = left_bounds + right_bounds
    weights = np.empty(bounds[-1])
    places = np.empty(bounds[-1], np.int64)
    joined = 0
    for row in range(len(bounds) - 1):
        for entry in range(left_bounds[row], left_bounds[row + 1]):
            weights[joined] = left_weights[entry]
            places[joined] = left_places[entry]
            joined += 1
        for entry in range(right_bounds[row], right_bounds[row + 1]):
            weights[joined] = right_weights[entry]
            places[joined] = left_width + right_places[entry]
            joined += 1
    return weights, places, bounds
