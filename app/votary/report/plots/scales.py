"""How a column runs along an axis."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import matplotlib.dates
import numpy as np
from matplotlib import ticker
from matplotlib.axis import Axis, XAxis

from votary.report.labels import fold_apart, shorten, width
from votary.schema import Column, DateColumn, NumericColumn
from votary.schema.columns import OrderedColumn
from votary.support.arrays import Floats

MAX_CATEGORIES = 12
MARGIN = 0.05  # Around the training range, as a share of it.
LONG_TAIL = 4  # A range this many times that of its middle 98 % would squash the picture.

JITTER = 0.33  # How far from its band's middle a row's dot may lie.
AXIS_NAME_WIDTH = 32
BAND_NAME_WIDTH = 20
MAX_BAND_LINES = 3
# The room that an axis has for all its bands' names: as slanted lines, as lines, or side by side.
LINES_ACROSS = 10
LINES_UP = 12
LETTERS_ACROSS = 30

dates: Any = matplotlib.dates  # The module has no types. Like a schema, it counts days from 1970.
# The days that Matplotlib can label.
_FIRST_DAY = dates.date2num(datetime(1, 1, 2))
_LAST_DAY = dates.date2num(datetime(9999, 12, 30))


@dataclass(frozen=True)
class ContinuousScale:
    """An axis of numbers or dates, on which a value is its own position."""

    column: Column
    limits: tuple[float, float]
    whole: bool  # Every value is a whole number, or a whole day.

    def values_at(self, positions: Floats) -> Floats:
        """Return the column's value at each position."""
        is_day = self.whole and isinstance(self.column, DateColumn)
        return np.round(positions) if is_day else positions

    def positions_of(self, values: Floats) -> Floats:
        """Return each value's position, or NaN for a value that is missing or off the axis."""
        low, high = self.limits
        return np.where((values >= low) & (values <= high), values, np.nan)

    def label(self, axis: Axis) -> None:
        """Give an axis the column's name, and ticks for its numbers or dates."""
        axis.set_label_text(shorten(self.column.name, AXIS_NAME_WIDTH))
        if not isinstance(self.column, DateColumn):
            tick_numbers(axis, *self.limits, whole=self.whole)
            return
        locator = dates.AutoDateLocator(UTC, minticks=2, maxticks=5)
        axis.set_major_locator(locator)
        if self.column.time_only:
            axis.set_major_formatter(dates.DateFormatter("%H:%M", UTC))
        else:
            axis.set_major_formatter(dates.ConciseDateFormatter(locator, UTC))


@dataclass(frozen=True)
class DiscreteScale:
    """An axis of categories, or of a few whole numbers, each in a band one unit wide."""

    column: Column
    shown: Floats  # The bands' values, rising.
    omitted: int = 0  # The number of categories that are too rare to get a band.

    @property
    def limits(self) -> tuple[float, float]:
        return -0.5, len(self.shown) - 0.5

    def values_at(self, positions: Floats) -> Floats:
        """Return the value of the band in which each position lies."""
        return self.shown.take(np.round(positions).astype(int), mode="clip")

    def positions_of(self, values: Floats) -> Floats:
        """Return a position in each value's band, or NaN for a value that has no band."""
        # Jitter keeps rows from hiding one another. Each column has its own, fixed by its name.
        random = np.random.default_rng(list(self.column.name.encode()))
        jitter = JITTER * random.uniform(-1, 1, len(values))
        bands = np.searchsorted(self.shown, values)
        return np.where(np.isin(values, self.shown), bands + jitter, np.nan)

    def label(self, axis: Axis) -> None:
        """Give an axis the column's name, and a named tick for each band."""
        axis.set_label_text(shorten(self.column.name, AXIS_NAME_WIDTH))
        names = [str(self.column.show(value)) for value in self.shown]
        is_across = isinstance(axis, XAxis)
        room = LINES_ACROSS if is_across else LINES_UP
        lines = int(np.clip(room // len(names), 1, MAX_BAND_LINES))
        labels = fold_apart(names, BAND_NAME_WIDTH, lines)
        axis.set_ticks(range(len(labels)), labels)
        widest = max(width(line) for label in labels for line in label.split("\n"))
        if is_across and len(labels) * (widest + 1) > LETTERS_ACROSS:
            axis.set_tick_params(labelrotation=50, labelrotation_mode="xtick")


Scale = ContinuousScale | DiscreteScale


def scale_for(column: Column, sample: Floats) -> Scale:
    """Choose the scale for a column, from a sample of its values."""
    present = sample[~np.isnan(sample)]
    if not isinstance(column, OrderedColumn):
        counts = np.bincount(present[present >= 0].astype(int), minlength=column.levels)
        commonest = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
        shown = np.sort(commonest).astype(float)
        return DiscreteScale(column.masked, shown, omitted=len(counts) - len(shown))
    if isinstance(column, NumericColumn):
        levels = np.unique([*present, column.low, column.high])
        has_few_levels = len(levels) <= min(MAX_CATEGORIES, len(present) / 5)
        if has_few_levels and _all_whole(levels):
            return DiscreteScale(column, levels)  # In a column of flags, no row lies between.
    return continuous_scale(column, present)


def continuous_scale(column: OrderedColumn, present: Floats) -> ContinuousScale:
    """Make a scale over a column's range, less any long tail, from a sample with no gaps."""
    low = present.min(initial=column.low)
    high = present.max(initial=column.high)
    if len(present):
        inner_low, inner_high = np.quantile(present, [0.01, 0.99], method="nearest")
        if 0 < LONG_TAIL * (inner_high - inner_low) < high - low:
            low = inner_low
            high = inner_high
    span = (high - low) or abs(high) or 1
    start = float(low - MARGIN * span)
    end = float(high + MARGIN * span)
    whole = _all_whole(present)
    if isinstance(column, DateColumn):
        start = max(start, _FIRST_DAY)
        end = min(end, _LAST_DAY)
        whole = whole and not column.time_only
    return ContinuousScale(column, (start, end), whole)


def tick_numbers(axis: Axis, low: float, high: float, *, whole: bool = False) -> None:
    """Give an axis of numbers so few ticks that their labels never touch."""
    magnitude = max(abs(low), abs(high))
    span = high - low
    has_long_labels = magnitude >= 10_000 or span < max(magnitude / 100, 0.05)
    intervals = 3 if has_long_labels and isinstance(axis, XAxis) else 6
    axis.set_major_locator(ticker.MaxNLocator(intervals, integer=whole, steps=[1, 2, 5, 10]))
    if span >= 5000 and magnitude < 1e7:
        axis.set_major_formatter("{x:,.0f}")


def cell_middles(scale: Scale, count: int) -> Floats:
    """Divide an axis into about `count` equal cells, and return their middles."""
    if isinstance(scale, DiscreteScale):  # No cell may straddle two bands.
        bands = len(scale.shown)
        count = math.ceil(count / bands) * bands
    edges = np.linspace(*scale.limits, count + 1)
    return np.asarray((edges[:-1] + edges[1:]) / 2)


def _all_whole(numbers: Floats) -> bool:
    return not (numbers % 1).any()
