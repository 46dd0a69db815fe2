"""Drift in a column of dates, for which the passing of time is none."""

import math
from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np

from votary.monitoring.drift.comparison import Comparison
from votary.monitoring.drift.findings import DriftFinding, share_finding
from votary.monitoring.drift.proportions import MIN_EFFECT, Distribution, Proportions
from votary.schema import DateColumn
from votary.schema.columns.base import OrderedColumn
from votary.schema.dates import SECONDS_PER_DAY
from votary.store import StoredModel
from votary.support.arrays import Booleans, Floats

_LATE_SHARE = 0.01  # A column moves on if this share of its rows reaches training's last date.
_SLACK_SECONDS = 3600


def columns_that_moved_on(model: StoredModel, numbers: Floats) -> dict[int, OrderedColumn]:
    """Return, by place, the columns of time whose new values run on from training's.

    Dates that stay within training's range, as dates of birth do, are judged as numbers are.
    """
    moved = {}
    for place, column in enumerate(model.ensemble.schema.columns):
        is_time = column.name == model.record["options"].get("time")
        if isinstance(column, DateColumn):
            is_time = not column.time_only
        if not (is_time and isinstance(column, OrderedColumn)):
            continue
        known = np.count_nonzero(~np.isnan(numbers[:, place]))
        if np.count_nonzero(numbers[:, place] >= column.high) > _LATE_SHARE * known:
            moved[place] = column
    return moved


def early_dates(
    comparison: Comparison, place: int, column: OrderedColumn
) -> Iterator[DriftFinding]:
    """Report dates from before training's first, which no passing of time explains."""
    cells = comparison.new.cells(place)
    is_early = cells < column.low
    observed = Proportions.single(is_early.sum(), np.isfinite(cells).sum())
    usual = Proportions.single(0, np.isfinite(comparison.training.cells(place)).sum())
    if comparison.new.evidence(observed, is_early).gaps(usual, comparison.checks)[0]:
        claim = column.say_beyond("below", column.low)
        yield share_finding("shift", column.name, claim, observed, usual, 0)


def hours(comparison: Comparison, place: int, column: DateColumn) -> Iterator[DriftFinding]:
    """Report a change in the times of day."""
    days = comparison.new.cells(place)
    new = _seconds_of_day(days)
    training = _seconds_of_day(comparison.training.cells(place))
    if column.time_only or not np.any(training > 0) or np.isnan(days).all():
        return

    distribution = Distribution(training)
    distribution.add(new)
    # A window that ends in mid-day holds some hours once more often than it holds the others.
    whole_days = math.floor(np.ptp(np.nanquantile(days, [0.01, 0.99])))
    if whole_days:
        least = MIN_EFFECT + math.log1p(1 / whole_days) / 2
        moved = comparison.gaps(distribution, new, training, least) != 0
    else:
        moved = _outside_usual_hours(comparison, distribution, new, training)
    index = distribution.widest(moved)
    if index is None:
        return
    direction, seconds = distribution.side(index)
    clock = (datetime.min + timedelta(seconds=seconds)).strftime("%H:%M")
    claim = f"times are {'after' if direction == 'above' else 'before'} {clock}"
    yield share_finding(
        "hours", column.name, claim, distribution.observed, distribution.usual, index
    )


def _outside_usual_hours(
    comparison: Comparison, distribution: Distribution, new: Floats, training: Floats
) -> Booleans:
    """Mark the shares that show a window of under a day to lie at hours that training lacked."""
    rose = comparison.gaps(distribution, new, training) > 0
    lacked = distribution.usual.hits == 0
    # The sample's first and last times fall a little short of training's hours.
    cuts = distribution.cuts.values
    is_late = np.nanmax(new) > cuts + _SLACK_SECONDS
    is_early = np.nanmin(new) < cuts - _SLACK_SECONDS
    return np.asarray(rose & lacked & np.concatenate([is_late, is_early]))


def _seconds_of_day(days: Floats) -> Floats:
    return np.round(days * SECONDS_PER_DAY) % SECONDS_PER_DAY
