"""The imputers, scalers and encoders of an imported model, as one map from columns to features."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.encoders.base import Cache
from votary.schema import Values
from votary.support.arrays import (
    Floats,
    kernel,
    kernel_part,
    require,
    require_indices,
    require_shape,
)

MAPPING = np.dtype(
    [
        ("column", "<i8"),
        ("gap", "<f8"),  # The feature of a missing cell.
        # A table looks the value up in entries[first:last], and gives `other` if it is not there.
        # Otherwise the value goes through steps[first:last].
        ("is_table", "<i8"),
        ("other", "<f8"),
        ("first", "<i8"),
        ("last", "<i8"),
    ]
)


@dataclass(frozen=True, eq=False)
class ColumnMap:
    """The step that makes each of an imported member's features from one column."""

    mappings: NDArray[Any]  # (features,) of MAPPING
    entries: Floats  # (entries, 2): a value and its feature, sorted within a table.
    # (steps, 6): a centre, a spread, a factor, an offset, and the lowest and highest results. A
    # step is (value - centre) / spread * factor + offset, which rounds just as each scaler does.
    steps: Floats
    zeros_are_gaps: bool  # As XGBoost reads a sparse matrix.

    def __len__(self) -> int:
        return len(self.mappings)

    def transform(self, values: Values, cache: Cache | None = None) -> Floats:
        """Map rows to (rows, features)."""
        if self._changes_nothing and values.numbers.shape[1] == len(self.mappings):
            return values.numbers
        features = _map_columns(values.numbers, self.mappings, self.entries, self.steps)
        if self.zeros_are_gaps:
            return np.where(features == 0, np.nan, features)
        return features

    @cached_property
    def _changes_nothing(self) -> bool:
        """Whether each feature is a copy of its column, as for a booster on the plain columns."""
        mappings = self.mappings
        keeps_order = np.all(mappings["column"] == np.arange(len(self)))
        keeps_gaps = np.isnan(mappings["gap"]).all() and not self.zeros_are_gaps
        has_tables = mappings["is_table"].any()
        has_steps = np.any(mappings["first"] != mappings["last"])
        return bool(keeps_order and keeps_gaps and not has_tables and not has_steps)

    def check(self, columns: int) -> None:
        """Raise ValueError unless every shape and index fits; kernels check no bounds."""
        require_shape(self.mappings, len(self), dtype=MAPPING)
        require_shape(self.entries, len(self.entries), 2)
        require_shape(self.steps, len(self.steps), 6)
        require_indices(self.mappings["column"], columns)
        sizes = np.where(self.mappings["is_table"], len(self.entries), len(self.steps))
        for end in ("first", "last"):
            positions = self.mappings[end]
            require(np.all((positions >= 0) & (positions <= sizes)), "a bad range")


@kernel
def _map_columns(numbers: Floats, mappings: NDArray[Any], entries: Floats, steps: Floats) -> Floats:
    result = np.empty((len(numbers), len(mappings)))
    for row in range(len(numbers)):
        for index in range(len(mappings)):
            mapping = mappings[index]
            value = numbers[row, mapping["column"]]
            first = mapping["first"]
            last = mapping["last"]
            if math.isnan(value):
                value = mapping["gap"]
            elif mapping["is_table"]:
                value = _look_up(value, entries, first, last, mapping["other"])
            else:
                for step in range(first, last):
                    standardised = (value - steps[step, 0]) / steps[step, 1]
                    value = standardised * steps[step, 2] + steps[step, 3]
                    value = min(max(value, steps[step, 4]), steps[step, 5])
            result[row, index] = value
    return result


@kernel_part
def _look_up(value: float, entries: Floats, first: int, last: int, other: float) -> float:
    """Return a value's feature in entries[first:last], or `other` if it is not listed."""
    while first < last:
        middle = (first + last) // 2
        if entries[middle, 0] < value:
            first = middle + 1
        else:
            last = middle
            if entries[middle, 0] == value:
                other = entries[middle, 1]
    return other
