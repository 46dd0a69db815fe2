"""Differences, products and ratios of two numbers, which trees can only approximate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from votary.ensemble.encoders.base import Cache, Encoder
from votary.schema import Values
from votary.support.arrays import (
    FLOAT32_MAX,
    Floats,
    Integers,
    kernel,
    require_indices,
    require_shape,
)

SIGNS = "-*/"  # The order is part of the stored format.
_MINUS = SIGNS.index("-")
_TIMES = SIGNS.index("*")


@dataclass(frozen=True, eq=False)
class Arithmetic(Encoder):
    """An encoder whose every output is one column minus, times or over another."""

    terms: Integers  # (outputs, 3): a column, the index of a sign, and another column.

    def encode(self, values: Values, cache: Cache) -> Floats:
        return _calculate(values.numbers, self.terms)

    def labels(self, names: Sequence[str]) -> list[str]:
        return [f"{names[left]} {SIGNS[sign]} {names[right]}" for left, sign, right in self.terms]

    def check(self, columns: int) -> None:
        require_shape(self.terms, len(self.terms), 3, dtype=np.int64)
        require_indices(self.terms[:, ::2], columns)
        require_indices(self.terms[:, 1], len(SIGNS))


@kernel
def _calculate(numbers: Floats, terms: Integers) -> Floats:
    """Return each term's value for each row. A division by zero or an overflow gives a gap."""
    result = np.empty((len(numbers), len(terms)))
    for row in range(len(numbers)):
        for index in range(len(terms)):
            left = numbers[row, terms[index, 0]]
            sign = terms[index, 1]
            right = numbers[row, terms[index, 2]]
            if sign == _MINUS:
                value = left - right
            elif sign == _TIMES:
                value = left * right
            else:
                value = left / right
            result[row, index] = value if abs(value) <= FLOAT32_MAX else math.nan
    return result
