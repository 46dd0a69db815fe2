"""A column of numbers."""

from dataclasses import dataclass
from functools import cached_property, partial
from math import inf, isinf, nan, ulp
from typing import Any

import numpy as np

from votary.errors import Remedy, quoted
from votary.schema.columns.base import FAR_RANGE_WIDTHS, OrderedColumn, Shortcuts
from votary.schema.notices import LazyWarning
from votary.schema.numbers import (
    DecimalMark,
    ParsedNumber,
    is_same_sign,
    parse_number,
    without_flags,
)
from votary.schema.quantities import (
    Duration,
    DurationNotation,
    fold_unit,
    parse_duration,
    split_unit,
)
from votary.schema.spelling import (
    MISSING_NUMBER_WORDS,
    SPARE_ZEROS,
    CellError,
    as_text,
    finite,
    fold_text,
    is_punctuation,
)
from votary.support.arrays import FLOAT32_MAX
from votary.support.text import rounded_within

EXACT_INTEGERS = 2**53  # Below this size, a float holds every integer.
_FINEST_SHARE = 1e-4  # Of a column's range.
_SURELY_PERCENT = 2  # If training saw no smaller percentage, a number below 1 is likelier a share.
ASSUMED_SECONDS = LazyWarning(
    "assumed_seconds",
    lambda: "The column holds durations, and a bare number is read as seconds. Write it like 90s.",
)


def exposure_fault(text: str) -> str:
    """Say why a cell is no exposure."""
    shown = quoted(text) if text.strip() else "a blank"
    return f"An exposure must be a number above 0, not {shown}."


@dataclass(frozen=True, kw_only=True)
class NumericColumn(OrderedColumn):
    """A column of numbers, which remembers how the training cells spelled them."""

    decimal: DecimalMark = "."
    thousands: DecimalMark | None = None  # The mark that is known to group digits, if one is.
    unit: str = ""  # The currency or percent sign of the training cells.
    suffix: str = ""  # The unit that followed the numbers, such as kg.
    duration: DurationNotation | None = None  # Set if the cells were durations, read as seconds.
    punctuation_gaps: bool = False  # Whether any lone mark is a gap. Format 1 refused most.
    is_exposure: bool = False  # If so, every row needs a number above 0.
    # An imported model may tell 007 from 7, or have been fitted on 0.45 for 45%.
    refuses_spare_zeros: bool = False
    refuses_percent: bool = False
    heeds_signs: bool = False  # Whether a sign that training did not see is a fault, or only warns.
    max_share_limit: float = 1  # A bare number of this size or more is never taken for a share.
    flagged: bool = False  # Whether a statistical office's flags may follow a number, as in 125 b.

    type = "numeric"
    json_type = "number"

    @cached_property
    def plausible(self) -> tuple[float, float]:
        """The bounds within which a number draws no warning."""
        width = self.high - self.low
        if width == 0:
            width = abs(self.high) or 1
        margin = FAR_RANGE_WIDTHS * width
        lowest = ulp(0) if self.is_exposure else -FLOAT32_MAX
        return max(self.low - margin, lowest), min(self.high + margin, FLOAT32_MAX)

    @cached_property
    def obvious(self) -> tuple[float, float]:
        """The bounds within which a bare number needs no closer look."""
        low, high = self.plausible
        return (max(low, self.share_limit), high) if self.share_limit else (low, high)

    @cached_property
    def share_limit(self) -> float:
        """The size below which a bare number may be a share, as 0.45 is of training's 45%."""
        # A target keeps no range, and its outcomes are stored as bare numbers.
        if not (self.heeds_signs and self.unit == "%") or isinf(self.high):
            return 0
        if self.low >= _SURELY_PERCENT:
            return self.max_share_limit
        low, high = self.plausible
        return min(max(-low, high) / 100, self.max_share_limit)

    def as_sent(self, value: float) -> float | int | str:
        number = self.show(value)
        return f"{number}%" if 0 < abs(number) < self.share_limit else number

    @property
    def takes_gaps(self) -> bool:
        return not self.is_exposure

    def read(self, cell: object) -> tuple[float, LazyWarning | None]:
        if not self.is_exposure:
            return self._read(cell)
        if cell is None:
            raise CellError(exposure_fault(""))
        value, warning = self._read(cell)
        if not value > 0:
            raise CellError(exposure_fault(as_text(cell)))
        return value, warning

    def _read(self, cell: object) -> tuple[float, LazyWarning | None]:
        text = as_text(cell)
        if isinstance(cell, float | np.floating):
            if isinf(cell) and text in self.missing:
                return nan, None
            return self._checked(finite(float(cell)), text)
        if self.flagged:
            text = without_flags(text)
        if self.missing and fold_text(text) in self.missing:
            return nan, None

        number = parse_number(text)
        if number:
            self._check_spelling(text, number.unit)
            return self._checked(self._settle(number, text), text, number.unit)
        duration = parse_duration(text) if self.duration else None
        if duration:
            return self._checked(self._seconds(duration, text), text, is_duration=True)
        if self.suffix:
            digits = self._without_suffix(text)
            number = parse_number(digits)
            if number:
                return self._checked(self._settle(number, digits), text, number.unit)

        if self._is_gap(text):
            return nan, None
        shown = text if isinstance(cell, bool) else quoted(text)
        kind = "a duration, such as 1:25:00" if self.duration else "a number"
        raise CellError(f"{shown} is not {kind}. Leave a missing value blank.")

    def show(self, value: float) -> float | int:
        if value.is_integer() and abs(value) < EXACT_INTEGERS:
            return int(value)
        return value

    def example_cell(self) -> float | int | str:
        return self.as_sent(float(self._show_briefly(self.typical)))

    def say_beyond(self, side: str, measure: float) -> str:
        return f"values are {side} {self._show_briefly(measure)}"

    def shortcuts(self) -> Shortcuts:
        if self.duration:  # A bare number draws a warning here, so none stands for itself.
            return Shortcuts(inf, -inf, {})
        low, high = self.obvious
        return Shortcuts(low, high, {})

    def json_schema(self) -> dict[str, Any]:
        if self.is_exposure and not self._unit_name:
            return {"type": "number", "exclusiveMinimum": 0}
        if self.share_limit:
            description = f"A percentage. Below {self.share_limit:g}, it needs the sign %."
            return {"type": ["number", "string", "null"], "description": description}
        if not self._unit_name:
            return super().json_schema()
        return {"type": ["number", "string", "null"], "description": f"In {self._unit_name}."}

    @property
    def _unit_name(self) -> str:
        return "seconds" if self.duration else self.suffix

    def _show_briefly(self, value: float) -> float | int:
        """Show a value without the digits that are too fine to matter in this column's range."""
        return self.show(rounded_within(float(value), (self.high - self.low) * _FINEST_SHARE))

    def _checked(
        self, value: float, text: str, unit: str = "", *, is_duration: bool = False
    ) -> tuple[float, LazyWarning | None]:
        """Return a cell's value, with any warning about its size or its sign, such as $ or %."""
        if abs(value) > FLOAT32_MAX:
            raise CellError(f"{quoted(text)} is too large: the limit is float32's, about 3.4e38.")
        if self.heeds_signs:
            self._check_sign(value, text, unit)
        low, high = self.plausible
        if not low <= value <= high:
            return value, LazyWarning("far_number", partial(self._describe_far, value))
        if unit and not is_same_sign(unit, self.unit):
            if self.suffix or self.duration:
                raise self._in_other_unit(text)
            if self.unit or unit == "%":
                return value, LazyWarning("other_unit", partial(self._describe_sign, text, value))
        if self.duration and not is_duration:
            return value, ASSUMED_SECONDS
        return value, None

    def _check_sign(self, value: float, text: str, unit: str) -> None:
        """Refuse a number that may be on another scale than training's, or in another currency."""
        if not unit:
            if 0 < abs(value) < self.share_limit:
                raise CellError(
                    f"{text} could be {value:g}% or {100 * value:g}%. Write it with the sign."
                )
            return
        if is_same_sign(unit, self.unit):
            return
        if self.unit or self._unit_name:
            raise self._in_other_unit(text)
        fits_as_written = abs(self.typical) > 1 and self.low <= value <= self.high
        if unit == "%" and not fits_as_written:
            raise CellError(
                f"{quoted(text)} could be {value / 100:g} or {value:g}, as training saw no percent "
                "sign here. Send the plain number."
            )

    def _check_spelling(self, text: str, unit: str) -> None:
        """Refuse a cell that an imported model might take otherwise than as its number."""
        if self.refuses_spare_zeros and SPARE_ZEROS.search(text):
            raise CellError(
                f"{quoted(text)} would lose a zero, which the model heeds. Send it without, or if "
                "the model was fitted on text, import it again with this column as categorical."
            )
        if self.refuses_percent and unit == "%":
            raise CellError(
                f"{quoted(text)} could be a share or a number of hundredths. Send the plain "
                "number that the model was fitted on."
            )

    def _is_gap(self, text: str) -> bool:
        if fold_text(text) in MISSING_NUMBER_WORDS:
            return True
        return self.punctuation_gaps and is_punctuation(text)

    def _without_suffix(self, text: str) -> str:
        """Return a text without the column's unit, and refuse a text in another unit."""
        digits, suffix = split_unit(text)
        if suffix and fold_unit(suffix) != fold_unit(self.suffix):
            raise self._in_other_unit(text)
        return digits

    def _in_other_unit(self, text: str) -> CellError:
        unit = self._unit_name or self.unit
        return CellError(f"{quoted(text)} is not in {unit}, as this column is. Convert it.")

    def _seconds(self, duration: Duration, text: str) -> float:
        if duration.notation not in ("explicit", self.duration):
            raise CellError(
                f"{quoted(text)} could be hours and minutes, or minutes and seconds. "
                "Write it like 1:25:00."
            )
        return duration.seconds

    def _settle(self, number: ParsedNumber, text: str) -> float:
        """Choose between the readings of the likes of 1,234 from what training saw."""
        if not number.ambiguous:
            return number.value(self.decimal)
        has_known_mark = self.decimal in text or (self.thousands and self.thousands in text)
        if has_known_mark:
            return number.value(self.decimal)

        with_point = number.value(".")
        with_comma = number.value(",")
        low = self.low - abs(self.low) / 2
        high = self.high + abs(self.high) / 2
        near_range = [value for value in (with_point, with_comma) if low <= value <= high]
        if len(near_range) == 1:
            return near_range[0]
        if "." in text:
            return with_point
        raise CellError(
            f"{quoted(text)} could be {with_point:g} or {with_comma:g}. Write it without a comma.",
            Remedy("decimal", (".", ","), "Or give {}."),
        )

    def _describe_far(self, value: float) -> str:
        span = f"{self.low:g} to {self.high:g} {self._unit_name}".rstrip()
        return f"{value:g} is far outside the training range, {span}."

    def _describe_sign(self, text: str, value: float) -> str:
        return f"{quoted(text)} is read as {value:g}, but training did not see that sign here."
