"""Reads a NumPy array whose columns are in the model's order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.schema.rows import Rows
from votary.schema.schema import Schema
from votary.schema.values import Values
from votary.support.arrays import Floats, kernel


def read_plain_array(schema: Schema, array: NDArray[Any]) -> Rows | None:
    """None unless every cell is a gap or a number that stands for itself, as in `plain_json`."""
    if type(array) is not np.ndarray or array.ndim != 2 or array.dtype.kind not in "fiu":
        return None
    numbers = array.astype(np.float64, "C")
    return Rows(Values(numbers, {}), []) if _fits(numbers, schema.reader.bounds) else None


@kernel
def _fits(numbers: Floats, bounds: Floats) -> bool:
    if len(numbers) == 0 or numbers.shape[1] != bounds.shape[1]:
        return False
    outside = False
    for row in range(len(numbers)):
        for column in range(bounds.shape[1]):
            cell = numbers[row, column]
            outside |= (cell < bounds[0, column]) | (cell > bounds[1, column])
    return not outside
