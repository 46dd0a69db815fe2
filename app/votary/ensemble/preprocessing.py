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
    in_place_kernel,
    kernel_part,
    require_indices,
    require_shape,
)

_SECONDS_A_DAY = 86_400
_SECONDS_AN_HOUR = 3600
FIRST_WEEKDAY = 3  # 1970 began on a Thursday.
_DAYS_BEFORE_1970 = 719_468  # From 1 March of year 0.
_DAYS_AN_ERA = 146_097  # The calendar repeats every 400 years.
_DAYS_IN_FIVE_MONTHS = 153  # From March, the months' lengths repeat as 31, 30, 31, 30, 31.


class Operation(IntEnum):
    """What a feature takes from its input. The numbers are part of the stored format."""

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
    """The step that makes a trained member's features from the columns and their encodings."""

    features: NDArray[Any]  # (features,) of FEATURE
    knots: Floats  # (knots, 2): a value and its level. The values rise within a feature.
    encoders: tuple[Encoder, ...] = ()  # Their outputs follow the columns, as further inputs.

    def __len__(self) -> int:
        return len(self.features)

    def transform(self, values: Values, cache: Cache | None = None) -> Floats:
        """Map rows to (rows, features). They are finite, unless a filler is NaN."""
        if not self.encoders:
            return self.scale(values.numbers)
        if cache is None:
            cache = {}
        return self.scale(gather_inputs(values, self.encoders, cache))

    def scale(self, inputs: Floats) -> Floats:
        """Map (rows, inputs) to (rows, features)."""
        result = np.empty((len(inputs), len(self.features)))
        _transform(inputs, self.features, self.knots, result)
        return result

    def unscale(self, feature: int, level: float) -> float:
        """Return the unscaled value at which a feature reaches a level."""
        definition = self.features[feature]
        curve = self.knots[definition["first_knot"] : definition["last_knot"]]
        if len(curve):
            return float(np.interp(level, curve[:, 1], curve[:, 0]))
        return float(level * definition["spread"] + definition["centre"])

    def check(self, columns: int) -> None:
        """Raise ValueError unless every shape and index fits; kernels check no bounds."""
        inputs = columns
        for encoder in self.encoders:
            encoder.check(columns)
            inputs += len(encoder.labels([""] * columns))
        require_shape(self.features, len(self), dtype=FEATURE)
        require_shape(self.knots, len(self.knots), 2)
        require_indices(self.features["column"], inputs)
        require_indices(self.features["operation"], len(Operation))
        require_indices(self.features["first_knot"], len(self.knots) + 1)
        require_indices(self.features["last_knot"], len(self.knots) + 1)


def gather_inputs(values: Values, encoders: Sequence[Encoder], cache: Cache) -> Floats:
    """Return the columns followed by the encoders' outputs. Each encoder runs once a cache."""
    if not encoders:
        return values.numbers
    parts = [values.numbers]
    for encoder in encoders:
        if encoder not in cache:
            cache[encoder] = encoder.encode(values, cache)
        parts.append(cache[encoder])
    return np.concatenate(parts, axis=1)


@in_place_kernel
def _transform(inputs: Floats, features: NDArray[Any], knots: Floats, result: Floats) -> None:
    for row in range(len(inputs)):
        for index in range(len(features)):
            feature = features[index]
            value = inputs[row, feature["column"]]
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


@kernel_part
def _interpolate(value: float, knots: Floats, low: int, high: int) -> float:
    """Return the value's level on the curve from knot `low` to knot `high`, both included."""
    if value <= knots[low, 0]:
        return float(knots[low, 1])
    if value >= knots[high, 0]:
        return float(knots[high, 1])
    while high - low > 1:
        middle = (low + high) // 2
        if knots[middle, 0] <= value:
            low = middle
        else:
            high = middle
    share = (value - knots[low, 0]) / (knots[high, 0] - knots[low, 0])
    return float(knots[low, 1] + share * (knots[high, 1] - knots[low, 1]))


@kernel_part
def _date_part(days: float, operation: int) -> float:
    """Return the hour, weekday, month or day of the month of a time in days since 1970."""
    day = math.floor(days)
    if operation == Operation.HOUR:
        return round((days - day) * _SECONDS_A_DAY) / _SECONDS_AN_HOUR
    if operation == Operation.WEEKDAY:
        return (day + FIRST_WEEKDAY) % 7

    # Years are counted from 1 March, so that a leap day falls at the end of its year. There is
    # one every 4 years, except every 100, and again at the end of the era.
    day_of_era = (day + _DAYS_BEFORE_1970) % _DAYS_AN_ERA
    leap_days = day_of_era // 1460 - day_of_era // 36524 + day_of_era // 146096
    year = (day_of_era - leap_days) // 365
    day_of_year = day_of_era - (365 * year + year // 4 - year // 100)
    months_since_march = (5 * day_of_year + 2) // _DAYS_IN_FIVE_MONTHS
    if operation == Operation.MONTH:
        return (months_since_march + 2) % 12 + 1
    month_start = (_DAYS_IN_FIVE_MONTHS * months_since_march + 2) // 5
    return day_of_year - month_start + 1
