"""The imputers, scalers and encoders of an imported model, as one map from columns to features."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.encoders.base import Cache
from votary.schema import Values
from votary.support.arrays import Floats, kernel, require, require_indices, require_shape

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
    mappings: NDArray[Any]  # (features,) of MAPPING
    entries: Floats  # (entries, 2): a value and its feature, sorted within a table.
    # (steps, 6): (x - a) / b * c + d, clipped to e and f. It rounds just as each scaler does.
    steps: Floats
    zeros_are_gaps: bool  # As XGBoost reads a sparse matrix.

    def __len__(self) -> int:
        return len(self.mappings)

    def transform(self, values: Values, cache: Cache | None = None) -> Floats:
        if self._changes_nothing and values.numbers.shape[1] == len(self.mappings):
            return values.numbers
        features = _map_columns(values.numbers, self.mappings, self.entries, self.steps)
        return np.where(features == 0, np.nan, features) if self.zeros_are_gaps else features

    @cached_property
    def _changes_nothing(self) -> bool:
        """As for a booster that was fitted on the plain columns."""
        mappings = self.mappings
        copies = np.isnan(mappings["gap"]) & (mappings["is_table"] == 0)
        copies &= (mappings["first"] == mappings["last"]) & (
            mappings["column"] == np.arange(len(self))
        )
        return bool(copies.all()) and not self.zeros_are_gaps

    def check(self, columns: int) -> None:
        require_shape(self.mappings, len(self), dtype=MAPPING)
        require_shape(self.entries, len(self.entries), 2)
        require_shape(self.steps, len(self.steps), 6)
        require_indices(self.mappings["column"], columns)
        sizes = np.where(self.mappings["is_table"], len(self.entries), len(self.steps))
        for end in ("first", "last"):
            require(
                np.all((self.mappings[end] >= 0) & (self.mappings[end] <= sizes)), "a bad range"
            )


@kernel
def _map_columns(numbers: Floats, mappings: NDArray[Any], entries: Floats, steps: Floats) -> Floats:
    result = np.empty((len(numbers), len(mappings)))
    for row in range(len(numbers)):
        for index in range(len(mappings)):
            mapping = mappings[index]
            value, first, last = numbers[row, mapping["column"]], mapping["first"], mapping["last"]
            if math.isnan(value):
                value = mapping["gap"]
            elif mapping["is_table"]:
                at = first + np.searchsorted(entries[first:last, 0], value)
                value = (
                    entries[at, 1] if at < last and entries[at, 0] == value else mapping["other"]
                )
            else:
                for at in range(first, last):
                    value = (value - steps[at, 0]) / steps[at, 1] * steps[at, 2] + steps[at, 3]
                    value = min(max(value, steps[at, 4]), steps[at, 5])
            result[row, index] = value
    return result
