"""A column of dates or times, whose values are days since 1970."""

from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from functools import cached_property, partial
from math import floor, inf, nan
from typing import Any

import numpy as np

from votary.errors import quoted
from votary.schema.columns.base import FAR_RANGE_WIDTHS, OrderedColumn
from votary.schema.dates import (
    CUSTOMARY_YEARS,
    EPOCH,
    NEAR_YEARS,
    SECONDS_PER_DAY,
    has_zone,
    parse_time,
    read_date,
    written_offset,
)
from votary.schema.notices import LazyWarning
from votary.schema.spelling import MISSING_NUMBER_WORDS, CellError, as_text, fold_text
from votary.support.arrays import Floats

_MIN_RANGE_DAYS = 730  # Dates move on, so their range counts as at least this wide.
_FIRST_SECOND = (datetime.min - EPOCH) // timedelta(seconds=1)
_LAST_SECOND = (datetime.max - EPOCH) // timedelta(seconds=1)
_NO_ZONE = LazyWarning(
    "other_zone", lambda: "The time has no zone, unlike those in training, so UTC is assumed."
)
_UNEXPECTED_ZONE = LazyWarning(
    "other_zone",
    lambda: "The time has a zone and is read in UTC, but those in training were read as written.",
)


@dataclass(frozen=True, kw_only=True)
class DateColumn(OrderedColumn):
    """A column of dates, with or without times, or of times of day."""

    day_first: bool | None = None  # None if no training cell had to be told.
    time_only: bool = False  # Times of day with no date, which all fall on 1 January 1970.
    zoned: bool | None = None  # Whether training's times named a zone; None if only some did.
    # The only offset that may be sent, in minutes, if an imported model's zone is not known.
    offset: int | None = None
    # Whether a time is refused if its zone, or its lack of one, leaves its hour in doubt.
    heeds_zones: bool = False
    years: tuple[int, int] = CUSTOMARY_YEARS  # These settle the century of a year of two digits.
    assumed_century: bool = False  # Whether all of training's years had two digits.

    type = "date"

    @cached_property
    def plausible(self) -> tuple[float, float]:
        """The bounds within which a date draws no warning."""
        margin = FAR_RANGE_WIDTHS * max(self.high - self.low, _MIN_RANGE_DAYS)
        return max(self.low - margin, self.earliest), self.high + margin

    @cached_property
    def earliest(self) -> float:
        """The day before which a date suggests that training's short years were misread.

        To move all years by a century hardly changes a model, until a date comes with its century.
        """
        if not self.assumed_century:
            return -inf
        first, last = self.years
        year = min(last - 100 + NEAR_YEARS + 1, first - NEAR_YEARS)
        return (datetime(year, 1, 1) - EPOCH).days

    @property
    def century_fault(self) -> str:
        """Why a date before `earliest` is refused."""
        first, last = self.years
        return (
            f"Training's years had two digits and were read as {first} to {last}, but this date "
            "suggests a century earlier. If it is right, train again with years of four digits."
        )

    @property
    def holds_days(self) -> bool:
        """Whether training's dates had no times, as far as the first, middle and last show."""
        landmarks = (self.low, self.typical, self.high)
        return not self.time_only and all(float(day).is_integer() for day in landmarks)

    def read(self, cell: object) -> tuple[float, LazyWarning | None]:
        text = as_text(cell)
        word = fold_text(text)
        if word in MISSING_NUMBER_WORDS or word in self.missing:
            return nan, None
        if self.time_only:
            time = parse_time(text)
            if time is None:
                raise CellError(f"{quoted(text)} is not a time of day. Write it like 18:30:00.")
            return time, None
        value = read_date(text, self.day_first, self.years)
        if self.offset is not None and has_zone(text):
            _check_offset(text, timedelta(minutes=self.offset))
        if self.heeds_zones:
            self._check_zone(text, value)
        if value < self.earliest:
            raise CellError(self.century_fault)
        low, high = self.plausible
        if not low <= value <= high:
            return value, LazyWarning("far_date", partial(self._describe_far, value))
        return value, self.zone_warning(has_zone(text))

    def zone_warning(self, zoned: bool) -> LazyWarning | None:
        """Return a warning if a time has a zone where training's had none, or the reverse."""
        if self.zoned is None or zoned == self.zoned:
            return None
        return _UNEXPECTED_ZONE if zoned else _NO_ZONE

    def zone_fault(self, *, zoned: bool, is_utc_midnight: bool) -> CellError | None:
        """Return the fault of a time that cannot be put on the same clock as training's."""
        if not self.heeds_zones or zoned == self.zoned:
            return None
        if zoned and self.holds_days:
            if is_utc_midnight:  # Many clients write a day so.
                return None
            return CellError(
                "The time has a zone, but training had only days, so its day is in doubt. Write "
                "it like 2024-12-31."
            )
        if zoned:
            return CellError(
                "The time has a zone, but those in training had none, so their clock is not "
                "known. Write it on that clock, with no zone."
            )
        return CellError(
            "The time has no zone, but those in training had one. Write it like "
            "2024-12-31T18:30:00+01:00."
        )

    def show(self, value: float) -> str:
        offset = timedelta(minutes=self.offset or 0)
        seconds = round(value * SECONDS_PER_DAY + offset.total_seconds())
        moment = EPOCH + timedelta(seconds=min(max(seconds, _FIRST_SECOND), _LAST_SECOND))
        if self.time_only:
            return moment.time().isoformat()
        if self.offset is not None:
            return moment.replace(tzinfo=timezone(offset)).isoformat()
        if self.zoned:
            return f"{moment.isoformat()}Z"
        return moment.isoformat().removesuffix("T00:00:00")

    def cut_between(self, below: float, above: float) -> float:
        # Dates are shown to the second, and no whole second may lie between two close values.
        if above - below < 1.5 / SECONDS_PER_DAY:
            return below
        middle = below / 2 + above / 2
        if below.is_integer() and above.is_integer():  # Two days are parted by a day, not by noon.
            return float(floor(middle))
        return middle

    def json_schema(self) -> dict[str, Any]:
        return super().json_schema() | {"description": "A date, such as 2024-01-31."}

    def _check_zone(self, text: str, value: float) -> None:
        zoned = has_zone(text)
        if zoned == self.zoned or not (zoned or ":" in text):
            return
        is_utc_midnight = zoned and value.is_integer() and not written_offset(text)
        fault = self.zone_fault(zoned=zoned, is_utc_midnight=is_utc_midnight)
        if fault:
            raise fault

    def _median(self, known: Floats) -> float:
        return float(np.quantile(known, 0.5, method="lower"))  # Never noon between two dates.

    def _describe_far(self, value: float) -> str:
        span = f"{self.show(self.low)} to {self.show(self.high)}"
        return f"{self.show(value)} is far outside the training range, {span}."


def _check_offset(text: str, offset: timedelta) -> None:
    if written_offset(text) != offset:
        raise CellError(
            f"{quoted(text)} is not in {timezone(offset)}, as all times were at import, so the "
            "model's own zone is not known. Import it again with a pandas frame or a Parquet file "
            "that has the zone."
        )
