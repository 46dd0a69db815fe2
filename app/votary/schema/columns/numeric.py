"""A column of numbers."""

from dataclasses import dataclass
from functools import cached_property, partial
from math import nan

import numpy as np

from votary.errors import Remedy, quoted
from votary.schema.columns.base import FAR_RANGE_WIDTHS, OrderedColumn
from votary.schema.notices import LazyWarning
from votary.schema.numbers import DecimalMark, ParsedNumber, parse_number
from votary.schema.spelling import MISSING_NUMBER_WORDS, CellError, as_text, finite, fold_text
from votary.support.arrays import FLOAT32_MAX


@dataclass(frozen=True, kw_only=True)
class NumericColumn(OrderedColumn):
    decimal: DecimalMark = "."
    thousands: DecimalMark | None = None  # The mark that is known to group digits, if one is.
    unit: str = ""  # The currency or percent sign of the training cells.

    type = "numeric"
    json_type = "number"

    @cached_property
    def plausible(self) -> tuple[float, float]:
        """The bounds within which a number draws no warning."""
        margin = FAR_RANGE_WIDTHS * (self.high - self.low or abs(self.high) or 1)
        return max(self.low - margin, -FLOAT32_MAX), min(self.high + margin, FLOAT32_MAX)

    def read(self, cell: object) -> tuple[float, LazyWarning | None]:
        text, unit = as_text(cell), ""
        if isinstance(cell, float | np.floating):
            value = finite(float(cell))
        elif self.missing and fold_text(text) in self.missing:
            return nan, None
        elif number := parse_number(text):
            value, unit = self._settle(number, text), number.unit
        elif fold_text(text) in MISSING_NUMBER_WORDS:
            return nan, None
        else:
            shown = text if isinstance(cell, bool) else quoted(text)
            raise CellError(f"{shown} is not a number. Use null or a blank for a missing value.")
        if abs(value) > FLOAT32_MAX:
            raise CellError(f"{quoted(text)} is too large: the limit is float32's, about 3.4e38.")
        if not self.plausible[0] <= value <= self.plausible[1]:
            return value, LazyWarning("far_number", partial(self._far, value))
        if unit not in ("", self.unit) and (self.unit or unit == "%"):
            return value, LazyWarning("other_unit", partial(self._other_unit, text, value))
        return value, None

    def show(self, value: float) -> float | int:
        return int(value) if value.is_integer() and abs(value) < 2**53 else value

    def shortcuts(self) -> tuple[float, float, dict[str, float]]:
        return *self.plausible, {}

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
        return f"{value:g} is far outside the training range, {self.low:g} to {self.high:g}."

    def _other_unit(self, text: str, value: float) -> str:
        return f"{quoted(text)} is read as {value:g}, but training did not see that sign here."
