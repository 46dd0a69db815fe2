"""The kinds of column that a model reads, and how each reads a cell.

A column's `read` is the one definition of what a cell means. The fast paths for JSON rows and
for tables are shortcuts for the cells whose reading is obvious, and send the rest here.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from difflib import get_close_matches
from functools import cached_property, partial
from math import isfinite, nan
from typing import Literal, TypeAlias

import numpy as np

from votary.errors import listed, quoted
from votary.schema.dates import EPOCH, parse_time, read_date
from votary.schema.numbers import DecimalMark, ParsedNumber, parse_number
from votary.schema.spelling import (
    MISSING_NUMBER_WORDS,
    MISSING_WORDS,
    CellError,
    Vocabulary,
    as_text,
    fold_text,
)
from votary.support.arrays import FLOAT32_MAX

# A warning, worded on demand: most are folded away, and suggesting a category is slow.
LazyWarning: TypeAlias = Callable[[], str]

FAR_RANGE_WIDTHS = (
    5  # A number is far outside the training range at this many times the range's width.
)
_MIN_RANGE_DAYS = 730  # Dates move on, so their range counts as at least this wide.


@dataclass(frozen=True, kw_only=True)
class NumericColumn:
    name: str
    low: float
    high: float
    typical: float  # The training median.
    decimal: DecimalMark = "."
    thousands: DecimalMark | None = None  # The mark that is known to group digits, if one is.
    unit: str = ""  # The currency or percent sign of the training cells.
    missing: tuple[str, ...] = ()  # Folded words that training took for gaps, besides the usual.
    type: Literal["numeric"] = "numeric"

    @cached_property
    def plausible(self) -> tuple[float, float]:
        """The bounds within which a number draws no warning."""
        margin = FAR_RANGE_WIDTHS * (self.high - self.low or abs(self.high) or 1)
        return max(self.low - margin, -FLOAT32_MAX), min(self.high + margin, FLOAT32_MAX)

    def read(self, cell: object) -> tuple[float, LazyWarning | None]:
        text, unit = as_text(cell), ""
        if isinstance(cell, float | np.floating):
            value = _finite(float(cell))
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
            return value, partial(self._far, value)
        if unit not in ("", self.unit) and (self.unit or unit == "%"):
            return value, partial(self._other_unit, text, value)
        return value, None

    def show(self, value: float) -> float | int:
        """The cell that a user would send for a value."""
        return int(value) if value.is_integer() and abs(value) < 2**53 else value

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
            "Write it without a comma, or give --decimal."
        )

    def _far(self, value: float) -> str:
        return f"{value:g} is far outside the training range, {self.low:g} to {self.high:g}."

    def _other_unit(self, text: str, value: float) -> str:
        return f"{quoted(text)} is read as {value:g}, but training did not see that sign here."


@dataclass(frozen=True, kw_only=True)
class CategoricalColumn:
    name: str
    categories: tuple[str, ...]  # Sorted.
    typical: float  # The index of the commonest category.
    missing: tuple[str, ...] = ()
    type: Literal["categorical"] = "categorical"

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.categories)

    def read(self, cell: object) -> tuple[float, LazyWarning | None]:
        text = as_text(cell)
        index = self.vocabulary.find_value(text)
        if index is not None:
            return float(index), None
        if isinstance(cell, float | np.floating):
            _finite(float(cell))
        if (word := fold_text(text)) in MISSING_WORDS or word in self.missing:
            return nan, None
        return nan, partial(self._unseen, text)

    def show(self, value: float) -> str:
        return self.categories[int(value)]

    def _unseen(self, text: str) -> str:
        known = {fold_text(category): category for category in self.categories}
        nearest = get_close_matches(fold_text(text[:100]), known, n=1)
        advice = (
            f"Did you mean {quoted(known[nearest[0]])}?"
            if nearest
            else f"The categories are {listed(self.categories, most=8)}."
        )
        return f"{quoted(text)} was not seen in training and counts as missing. {advice}"


@dataclass(frozen=True, kw_only=True)
class DateColumn:
    name: str
    low: float
    high: float
    typical: float
    day_first: bool | None = None  # None if no training cell had to be told.
    time_only: bool = False  # Times of day with no date, which all fall on 1 January 1970.
    missing: tuple[str, ...] = ()
    type: Literal["date"] = "date"

    @cached_property
    def plausible(self) -> tuple[float, float]:
        """The bounds within which a date draws no warning."""
        margin = FAR_RANGE_WIDTHS * max(self.high - self.low, _MIN_RANGE_DAYS)
        return self.low - margin, self.high + margin

    def read(self, cell: object) -> tuple[float, LazyWarning | None]:
        text = as_text(cell)
        if (word := fold_text(text)) in MISSING_NUMBER_WORDS or word in self.missing:
            return nan, None
        if not self.time_only:
            value = read_date(text, self.day_first)
            near = self.plausible[0] <= value <= self.plausible[1]
            return value, None if near else partial(self._far, value)
        if (time := parse_time(text)) is None:
            raise CellError(f"{quoted(text)} is not a time of day. Write it like 18:30:00.")
        return time, None

    def show(self, value: float) -> str:
        seconds = min(round(value * 86400), (datetime.max - EPOCH) // timedelta(seconds=1))
        moment = EPOCH + timedelta(seconds=seconds)
        if self.time_only:
            return moment.time().isoformat()
        return moment.isoformat().removesuffix("T00:00:00")

    def _far(self, value: float) -> str:
        date, low, high = map(self.show, (value, self.low, self.high))
        return f"{date} is far outside the training range, {low} to {high}."


Column: TypeAlias = NumericColumn | CategoricalColumn | DateColumn


def _finite(value: float) -> float:
    if not isfinite(value):
        name = "NaN" if value != value else "Infinity"
        raise CellError(f"{name} is not allowed. Use null or a blank for a missing value.")
    return value
