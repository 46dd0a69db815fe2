"""From values (the user's columns) to features (what members see).

Every feature comes from one *input*, which is a column or an encoder's output: an operation, then
a filler for gaps, then a piecewise linear curve that scales it. `votary.training.encoding` learns
these from training rows.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.encoders.base import Cache, Encoder
from votary.schema import Values
from votary.support.arrays import (
    FLOAT32_MAX,
    Floats,
    kernel,
    require_indices,
    require_shape,
)


class Operation(IntEnum):
    """The numbers are part of the stored format."""

    VALUE = 0
    IS_CATEGORY = 1  # 1 where the value equals the feature's `category`.
    IS_MISSING = 2
    MONTH = 3  # 1 to 12.
    DAY_OF_MONTH = 4
    WEEKDAY = 5  # Monday is 0.
    HOUR = 6  # With its fraction.


FEATURE = np.dtype(
    [
        ("column", "<i8"),
        ("operation", "<i8"),
        ("category", "<f8"),
        ("filler", "<f8"),
        # With no knots, the feature is (value - centre) / spread. With knots, it is interpolated
        # along knots[first_knot:last_knot], and level beyond them.
        ("centre", "<f8"),
        ("spread", "<f8"),
        ("first_knot", "<i8"),
        ("last_knot", "<i8"),
    ]
)


@dataclass(frozen=True, eq=False)
class Preprocessor:
    features: NDArray[Any]  # (features,) of FEATURE
    knots: Floats  # (knots, 2): a value and its level, both rising within a feature.
    encoders: tuple[Encoder, ...] = ()  # Their outputs follow the columns, as further inputs.

    def __len__(self) -> int:
        return len(self.features)

    def transform(self, values: Values, cache: Cache | None = None) -> Floats:
        """Map rows to (rows, features). They are finite, unless a filler is NaN."""
        return self.scale(gather_inputs(values, self.encoders, {} if cache is None else cache))

    def scale(self, inputs: Floats) -> Floats:
        return _transform(inputs, self.features, self.knots)

    def unscale(self, feature: int, level: float) -> float:
        """The unscaled value at which a feature reaches a level."""
        definition = self.features[feature]
        curve = self.knots[definition["first_knot"] : definition["last_knot"]]
        if len(curve):
            return float(np.interp(level, curve[:, 1], curve[:, 0]))
        return float(level * definition["spread"] + definition["centre"])

    def check(self, columns: int) -> None:
        for encoder in self.encoders:
            encoder.check(columns)
        inputs = columns + sum(len(encoder.labels([""] * columns)) for encoder in self.encoders)
        require_shape(self.features, len(self), dtype=FEATURE)
        require_shape(self.knots, len(self.knots), 2)
        require_indices(self.features["column"], inputs)
        require_indices(self.features["operation"], len(Operation))
        require_indices(self.features["first_knot"], len(self.knots) + 1)
        require_indices(self.features["last_knot"], len(self.knots) + 1)


def gather_inputs(values: Values, encoders: Sequence[Encoder], cache: Cache) -> Floats:
    if not encoders:
        return values.numbers
    for encoder in encoders:
        if encoder not in cache:
            cache[encoder] = encoder.encode(values, cache)
    return np.concatenate([values.numbers, *map(cache.__getitem__, encoders)], axis=1)


@kernel
def _transform(values: Floats, features: NDArray[Any], knots: Floats) -> Floats:
    result = np.empty((len(values), len(features)))
    for row in range(len(values)):
        for index in range(len(features)):
            feature = features[index]
            value = values[row, feature["column"]]
            if feature["operation"] == Operation.IS_CATEGORY:
                value = 1.0 if value == feature["category"] else 0.0
            elif feature["operation"] == Operation.IS_MISSING:
                value = 1.0 if math.isnan(value) else 0.0
            elif math.isnan(value):
                value = feature["filler"]
            elif feature["operation"] != Operation.VALUE:
                value = _date_part(value, feature["operation"])
            if feature["last_knot"] > feature["first_knot"]:
                value = _interpolate(value, knots, feature["first_knot"], feature["last_knot"] - 1)
            else:
                value = (value - feature["centre"]) / feature["spread"]
            if abs(value) > FLOAT32_MAX:
                value = math.copysign(FLOAT32_MAX, value)
            result[row, index] = value
    return result


@kernel
def _interpolate(value: float, knots: Floats, low: int, high: int) -> float:
    if value <= knots[low, 0]:
        return float(knots[low, 1])
    if value >= knots[high, 0]:
        return float(knots[high, 1])
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if knots[middle, 0] <= value else (low, middle)
    share = (value - knots[low, 0]) / (knots[high, 0] - knots[low, 0])
    return float(knots[low, 1] + share * (knots[high, 1] - knots[low, 1]))


@kernel
def _date_part(days: float, operation: int) -> float:
    day = math.floor(days)
    if operation == Operation.HOUR:
        return round((days - day) * 86400) / 3600
    if operation == Operation.WEEKDAY:
        return (day + 3) % 7  # 1970 began on a Thursday.
    # Counted from 1 March of year 0, leap days fall at the ends of years, and 400 years repeat.
    in_era = (day + 719468) % 146097
    year = (in_era - in_era // 1460 + in_era // 36524 - in_era // 146096) // 365
    in_year = in_era - (365 * year + year // 4 - year // 100)
    since_march = (5 * in_year + 2) // 153
    if operation == Operation.MONTH:
        return (since_march + 2) % 12 + 1
    return in_year - (153 * since_march + 2) // 5 + 1
