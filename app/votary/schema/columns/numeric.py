"""A column of numbers."""

from dataclasses import dataclass
from functools import cached_property, partial
from math import inf, isinf, nan
from typing import Any

import numpy as np

from votary.errors import Remedy, quoted
from votary.schema.columns.base import FAR_RANGE_WIDTHS, OrderedColumn
from votary.schema.notices import LazyWarning
from votary.schema.numbers import DecimalMark, ParsedNumber, parse_number
from votary.schema.quantities import (
    Duration,
    DurationNotation,
    fold_unit,
    parse_duration,
    split_unit,
)
from votary.schema.spelling import (
    MISSING_NUMBER_WORDS,
    CellError,
    as_text,
    finite,
    fold_text,
    is_punctuation,
)
from votary.support.arrays import FLOAT32_MAX

ASSUMED_SECONDS = LazyWarning(
    "assumed_seconds",
    lambda: "The column holds durations, and a bare number is read as seconds. Write it like 90s.",
)


@dataclass(frozen=True, kw_only=True)
class NumericColumn(OrderedColumn):
    decimal: DecimalMark = "."
    thousands: DecimalMark | None = None  # The mark that is known to group digits, if one is.
    unit: str = ""  # The currency or percent sign of the training cells.
    suffix: str = ""  # The unit that followed them, such as kg.
    duration: DurationNotation | None = None  # If they were durations. Values are then seconds.
    punctuation_gaps: bool = False  # Whether any lone mark is a gap. Format 1 refused most.

    type = "numeric"
    json_type = "number"

    @cached_property
    def plausible(self) -> tuple[float, float]:
        """The bounds within which a number draws no warning."""
        margin = FAR_RANGE_WIDTHS * (self.high - self.low or abs(self.high) or 1)
        return max(self.low - margin, -FLOAT32_MAX), min(self.high + margin, FLOAT32_MAX)

    def read(self, cell: object) -> tuple[float, LazyWarning | None]:
        text, unit, bare = as_text(cell), "", True
        if isinstance(cell, float | np.floating):
            if isinf(cell) and text in self.missing:
                return nan, None
            value = finite(float(cell))
        elif self.missing and fold_text(text) in self.missing:
            return nan, None
        elif number := parse_number(text):
            value, unit = self._settle(number, text), number.unit
        elif self.duration and (duration := parse_duration(text)):
            value, bare = self._seconds(duration, text), False
        elif self.suffix and (number := self._before_suffix(text)):
            value, unit = self._settle(number, split_unit(text)[0]), number.unit
        elif fold_text(text) in MISSING_NUMBER_WORDS or (
            self.punctuation_gaps and is_punctuation(text)
        ):
            return nan, None
        else:
            shown = text if isinstance(cell, bool) else quoted(text)
            kind = "a duration, such as 1:25:00" if self.duration else "a number"
            raise CellError(f"{shown} is not {kind}. Use null or a blank for a missing value.")
        if abs(value) > FLOAT32_MAX:
            raise CellError(f"{quoted(text)} is too large: the limit is float32's, about 3.4e38.")
        if not self.plausible[0] <= value <= self.plausible[1]:
            return value, LazyWarning("far_number", partial(self._far, value))
        if unit not in ("", self.unit) and (self.suffix or self.duration):
            raise self._in_other_unit(text)
        if unit not in ("", self.unit) and (self.unit or unit == "%"):
            return value, LazyWarning("other_unit", partial(self._other_unit, text, value))
        return value, ASSUMED_SECONDS if self.duration and bare else None

    def show(self, value: float) -> float | int:
        return int(value) if value.is_integer() and abs(value) < 2**53 else value

    def shortcuts(self) -> tuple[float, float, dict[str, float]]:
        return (inf, -inf, {}) if self.duration else (*self.plausible, {})

    def json_schema(self) -> dict[str, Any]:
        if not self._unit_name:
            return super().json_schema()
        return {"type": ["number", "string", "null"], "description": f"In {self._unit_name}."}

    @property
    def _unit_name(self) -> str:
        return "seconds" if self.duration else self.suffix

    def _before_suffix(self, text: str) -> ParsedNumber | None:
        digits, suffix = split_unit(text)
        if suffix and fold_unit(suffix) != fold_unit(self.suffix):
            raise self._in_other_unit(text)
        return parse_number(digits)

    def _in_other_unit(self, text: str) -> CellError:
        return CellError(
            f"{quoted(text)} is not in {self._unit_name}, as this column is. Convert it."
        )

    def _seconds(self, duration: Duration, text: str) -> float:
        if duration.notation not in ("explicit", self.duration):
            raise CellError(
                f"{quoted(text)} could be hours and minutes, or minutes and seconds. "
                "Write it like 1:25:00."
            )
        return duration.seconds

    def _settle(self, number: ParsedNumber, text: str) -> float:
        """Choose between the readings of the likes of 1,234 from what training saw."""
        if not number.ambiguous or self.decimal in text or (self.thousands or "none") in text:
            return number.value(self.decimal)
        readings = number.value("."), number.value(",")
        low, high = self.low - abs(self.low) / 2, self.high + abs(self.high) / 2
        fitting = [value for value in readings if low <= value <= high]
        if len(fitting) == 1:
            return fitting[0]
        if "." in text:
            return number.value(".")
        raise CellError(
            f"{quoted(text)} could be {readings[0]:g} or {readings[1]:g}. "
            "Write it without a comma.",
            Remedy("decimal", (".", ","), "Or give {}."),
        )

    def _far(self, value: float) -> str:
        span = f"{self.low:g} to {self.high:g} {self._unit_name}".rstrip()
        return f"{value:g} is far outside the training range, {span}."

    def _other_unit(self, text: str, value: float) -> str:
        return f"{quoted(text)} is read as {value:g}, but training did not see that sign here."
