"""A column of dates or times, whose values are days since 1970."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property, partial
from math import nan
from typing import Any

import numpy as np

from votary.errors import quoted
from votary.schema.columns.base import FAR_RANGE_WIDTHS, OrderedColumn
from votary.schema.dates import EPOCH, has_zone, parse_time, read_date
from votary.schema.notices import LazyWarning
from votary.schema.spelling import MISSING_NUMBER_WORDS, CellError, as_text, fold_text
from votary.support.arrays import Floats

_MIN_RANGE_DAYS = 730  # Dates move on, so their range counts as at least this wide.
_NO_ZONE = LazyWarning(
    "other_zone", lambda: "The time has no zone, unlike those in training, so UTC is assumed."
)
_UNEXPECTED_ZONE = LazyWarning(
    "other_zone",
    lambda: (
        "The time has a zone, so it is moved to UTC, but those in training were read as written."
    ),
)


@dataclass(frozen=True, kw_only=True)
class DateColumn(OrderedColumn):
    day_first: bool | None = None  # None if no training cell had to be told.
    time_only: bool = False  # Times of day with no date, which all fall on 1 January 1970.
    zoned: bool | None = None  # Whether training's times named a zone; None if only some did.

    type = "date"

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
            if not self.plausible[0] <= value <= self.plausible[1]:
                return value, LazyWarning("far_date", partial(self._far, value))
            return value, self.zone_warning(has_zone(text))
        if (time := parse_time(text)) is None:
            raise CellError(f"{quoted(text)} is not a time of day. Write it like 18:30:00.")
        return time, None

    def zone_warning(self, zoned: bool) -> LazyWarning | None:
        if self.zoned is None or zoned == self.zoned:
            return None
        return _UNEXPECTED_ZONE if zoned else _NO_ZONE

    def show(self, value: float) -> str:
        seconds = min(round(value * 86400), (datetime.max - EPOCH) // timedelta(seconds=1))
        moment = EPOCH + timedelta(seconds=seconds)
        if self.time_only:
            return moment.time().isoformat()
        if self.zoned:
            return f"{moment.isoformat()}Z"
        return moment.isoformat().removesuffix("T00:00:00")

    def cut_between(self, below: float, above: float) -> float:
        """Dates are shown to the second, and no second may lie between these."""
        return below if above - below < 1.5 / 86_400 else super().cut_between(below, above)

    def json_schema(self) -> dict[str, Any]:
        return super().json_schema() | {"description": "A date, such as 2024-01-31."}

    def _median(self, known: Floats) -> float:
        return float(np.quantile(known, 0.5, method="lower"))  # Never noon between two dates.

    def _far(self, value: float) -> str:
        date, low, high = map(self.show, (value, self.low, self.high))
        return f"{date} is far outside the training range, {low} to {high}."
