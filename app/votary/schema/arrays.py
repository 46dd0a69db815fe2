"""A short cut from a NumPy array to values, if its columns are in the model's order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.schema.rows import Rows
from votary.schema.schema import Schema
from votary.schema.values import Values
from votary.support.arrays import Floats, in_place_kernel

_NUMERIC_KINDS = "fiu"  # NumPy's codes for floats, signed integers and unsigned integers.


def read_plain_array(schema: Schema, array: NDArray[Any]) -> Rows | None:
    """Read an array in which every cell is a gap or a number that stands for itself.

    Return None for any other array, which `RowReader` must then read.
    """
    if type(array) is not np.ndarray or array.ndim != 2 or array.dtype.kind not in _NUMERIC_KINDS:
        return None
    numbers = array.astype(np.float64, "C")
    if not _fits(numbers, schema.reader.bounds):
        return None
    place = schema.exposure_place
    if place is not None and np.isnan(numbers[:, place]).any():
        return None
    return Rows(Values(numbers, {}), [])


@in_place_kernel
def _fits(numbers: Floats, bounds: Floats) -> bool:
    """Return whether there are rows of the right width, with no number outside its bounds."""
    if len(numbers) == 0 or numbers.shape[1] != bounds.shape[1]:
        return False
    outside = False
    for row in range(len(numbers)):
        for column in range(bounds.shape[1]):
            cell = numbers[row, column]
            outside |= (cell < bounds[0, column]) | (cell > bounds[1, column])
    return not outside
