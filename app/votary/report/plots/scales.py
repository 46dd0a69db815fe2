"""How a column runs along an axis."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import matplotlib.dates
import numpy as np
from matplotlib import ticker
from matplotlib.axis import Axis, XAxis

from votary.report.plots.style import shorten, shorten_apart, width
from votary.schema import Column, DateColumn, NumericColumn
from votary.schema.columns import OrderedColumn
from votary.support.arrays import Floats

MAX_CATEGORIES = 12
MARGIN = 0.05  # Around the training range, as a share of it.
LONG_TAIL = 4  # A range this many times that of its middle 98 % would squash the picture.

dates: Any = matplotlib.dates  # It has no types. Like a schema, it counts days from 1970.
_CALENDAR = dates.date2num([datetime(1, 1, 2), datetime(9999, 12, 30)])  # What it can label.


@dataclass(frozen=True)
class ContinuousScale:
    """Numbers or dates, which are their own positions."""

    column: Column
    limits: tuple[float, float]
    whole: bool  # Every value is a whole number, or a whole day.

    def values_at(self, positions: Floats) -> Floats:
        is_day = self.whole and isinstance(self.column, DateColumn)
        return np.round(positions) if is_day else positions

    def positions_of(self, values: Floats) -> Floats:
        """NaN for a value that is missing or off the axis."""
        return np.where((values >= self.limits[0]) & (values <= self.limits[1]), values, np.nan)

    def label(self, axis: Axis) -> None:
        axis.set_label_text(shorten(self.column.name, 26))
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
    """Categories, or a few whole numbers, each in a band one unit wide."""

    column: Column
    shown: Floats  # Their values, rising.
    omitted: int = 0

    @property
    def limits(self) -> tuple[float, float]:
        return -0.5, len(self.shown) - 0.5

    def values_at(self, positions: Floats) -> Floats:
        return self.shown.take(np.round(positions).astype(int), mode="clip")

    def positions_of(self, values: Floats) -> Floats:
        """Scattered within their bands, so that rows do not hide one another."""
        scatter = np.random.default_rng(list(self.column.name.encode())).uniform(-1, 1, len(values))
        bands = np.searchsorted(self.shown, values)
        return np.where(np.isin(values, self.shown), bands + 0.33 * scatter, np.nan)

    def label(self, axis: Axis) -> None:
        axis.set_label_text(shorten(self.column.name, 26))
        names = shorten_apart([str(self.column.show(value)) for value in self.shown], 14)
        crowded = isinstance(axis, XAxis) and len(names) * (max(map(width, names)) + 1) > 30
        axis.set_ticks(range(len(names)), names)
        if crowded:
            axis.set_tick_params(labelrotation=50, labelrotation_mode="xtick")


Scale = ContinuousScale | DiscreteScale


def scale_for(column: Column, sample: Floats) -> Scale:
    """`sample` holds some of the column's values."""
    present = sample[~np.isnan(sample)]
    if not isinstance(column, OrderedColumn):
        counts = np.bincount(present[present >= 0].astype(int), minlength=column.levels)
        commonest = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
        return DiscreteScale(column, np.sort(commonest).astype(float), len(counts) - len(commonest))
    if isinstance(column, NumericColumn):
        levels = np.unique([*present, column.low, column.high])
        if len(levels) <= min(MAX_CATEGORIES, len(present) / 5) and not (levels % 1).any():
            return DiscreteScale(column, levels)  # In a column of flags, no row lies between.
    return continuous_scale(column, present)


def continuous_scale(column: OrderedColumn, present: Floats) -> ContinuousScale:
    low, high = present.min(initial=column.low), present.max(initial=column.high)
    if len(present):
        first, last = np.quantile(present, [0.01, 0.99], method="nearest")
        if 0 < LONG_TAIL * (last - first) < high - low:
            low, high = first, last
    margin = MARGIN * (high - low or abs(high) or 1)
    limits = float(low - margin), float(high + margin)
    whole = not (present % 1).any()
    if not isinstance(column, DateColumn):
        return ContinuousScale(column, limits, whole)
    limits = max(limits[0], _CALENDAR[0]), min(limits[1], _CALENDAR[1])
    return ContinuousScale(column, limits, whole and not column.time_only)


def tick_numbers(axis: Axis, low: float, high: float, *, whole: bool = False) -> None:
    """Few enough ticks that their labels never touch."""
    size = max(abs(low), abs(high))
    is_long = isinstance(axis, XAxis) and (size >= 10_000 or high - low < max(size / 100, 0.05))
    axis.set_major_locator(
        ticker.MaxNLocator(3 if is_long else 6, integer=whole, steps=[1, 2, 5, 10])
    )
    if high - low >= 5000 and size < 1e7:
        axis.set_major_formatter("{x:,.0f}")


def steps(scale: Scale, count: int) -> Floats:
    """The middles of about `count` equal cells along an axis. No cell straddles two bands."""
    if isinstance(scale, DiscreteScale):
        count += -count % len(scale.shown)
    edges = np.linspace(*scale.limits, count + 1)
    return np.asarray((edges[:-1] + edges[1:]) / 2)
