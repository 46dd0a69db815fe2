"""Conformal intervals (Lei et al., 2018): a value, give or take a quantile of past misses.

Misses tend to grow or shrink with the prediction. So each miss is divided by the *spread*, the mean
miss around that prediction, and the quantile is taken within the prediction's own *band*.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from votary.ensemble.combiners import Validation
from votary.errors import InputError
from votary.support.arrays import Floats, Integers

_KNOT_ROWS = 40  # The fewest rows behind a knot of the spread's curve.
_MAX_KNOTS = 30
_BAND_ROWS = 250  # The fewest rows in a band.
_MAX_BANDS = 10
_MIN_OUTSIDE = 10  # Rows of a band that a coverage must leave out, or all bands are taken as one.
_MIN_SPREAD = 1e-3  # As a share of the mean miss.
_RISING_POINTS = 200  # The predictions between which a constrained model's bounds are straight.


class _Misses(NamedTuple):
    """Some misses over their spread, in rising order."""

    values: Floats
    ranks: Floats  # The weight up to and with each. A typical row weighs 1.

    @classmethod
    def of(cls, values: Floats, weights: Floats) -> "_Misses":
        order = np.argsort(values)
        return cls(values[order], weights[order].cumsum() / np.average(weights, weights=weights))

    def bound(self, coverage: float) -> float:
        """Return the miss that a new one is at most, with this probability."""
        place = int(self.ranks.searchsorted(_rank(coverage, self.ranks[-1])))
        return float(self.values[min(place, len(self.values) - 1)])


class _Band(NamedTuple):
    """The misses of the rows in one range of predictions."""

    signed: _Misses
    sizes: _Misses  # The absolute values of `signed`.
    at_lowest: float  # The share of the targets that are the lowest possible.

    def reach(self, coverage: float) -> tuple[float, float]:
        """Return how many spreads an interval goes down and up."""
        if self.at_lowest > 1 - coverage:  # Such as claims, where no interval may leave out 0.
            return -math.inf, max(self.signed.bound(coverage), 0)
        size = self.sizes.bound(coverage)
        return -size, size


@dataclass(frozen=True, eq=False)
class Residuals:
    """How a combiner missed on rows that it was not fitted on, in the order of its predictions.

    With all predictions equal, as for versions that stored none, all intervals are equally wide.
    """

    misses: Floats  # The target less the prediction.
    predictions: Floats
    lowest: float | None  # No bound is below this.
    weights: Floats | None = None
    rising: bool = False  # Neither bound may fall as the prediction rises, to keep to constraints.
    follows_below: bool = False  # A prediction below `lowest` takes its lower bound with it.

    @classmethod
    def of(
        cls,
        outputs: Floats,
        targets: Floats,
        lowest: float | None,
        weights: Floats | None = None,
        *,
        rising: bool = False,
    ) -> "Residuals":
        """Return the residuals of held-out (rows, 1) outputs."""
        order = np.argsort(outputs[:, 0], kind="stable")
        predictions = outputs[order, 0]
        misses = targets[order] - predictions
        weights = None if weights is None else weights[order]
        return cls(misses, predictions, lowest, weights, rising, follows_below=True)

    @classmethod
    def on(cls, validation: Validation, outputs: Floats, lowest: float | None) -> "Residuals":
        """Return the residuals of a model's held-out outputs for its validation rows."""
        weights = validation.weights
        return cls.of(outputs, validation.targets, lowest, weights, rising=validation.monotone)

    def intervals(self, outputs: Floats, coverage: float) -> Floats:
        """Return (rows, 2) bounds, within which the truth falls with at least this probability."""
        _check_coverage(coverage, len(self.misses))
        if not self.rising:
            return self._floored(self._bounds(outputs, coverage), outputs)

        # Each bound becomes the nearest curve that never falls. Beyond its ends, widths are kept.
        places = np.linspace(0, len(self.predictions) - 1, _RISING_POINTS).astype(np.int64)
        points, counts = np.unique_counts(self.predictions[places])
        at_points = self._floored(self._bounds(points[:, None], coverage), points[:, None])
        curves = [
            scipy.optimize.isotonic_regression(bound, weights=counts).x for bound in at_points.T
        ]
        bounds = np.hstack([np.interp(outputs, points, curve) for curve in curves])
        beyond = outputs - outputs.clip(points[0], points[-1])
        return self._floored(bounds + beyond, outputs)

    def _bounds(self, outputs: Floats, coverage: float) -> Floats:
        edges, bands = self._bands
        rows_needed = _MIN_OUTSIDE / (1 - coverage)
        usable = [band if band.sizes.ranks[-1] >= rows_needed else self._whole for band in bands]
        band_reaches = np.array([band.reach(coverage) for band in usable])
        row_reaches = band_reaches[edges.searchsorted(outputs[:, 0])]
        bounds: Floats = outputs + row_reaches * self.spread(outputs)
        return bounds

    def _floored(self, bounds: Floats, outputs: Floats) -> Floats:
        if self.lowest is None:
            return bounds
        lowest = np.minimum(outputs, self.lowest) if self.follows_below else self.lowest
        return np.maximum(bounds, lowest)

    @cached_property
    def _row_weights(self) -> Floats:
        return np.ones(len(self.misses)) if self.weights is None else self.weights

    def spread(self, predictions: Floats) -> Floats:
        """Return the mean miss around each prediction.

        The curve is level beyond its first and last knots, unless it is still growing there.
        """
        centres, spreads = self._knots
        spread = np.interp(predictions, centres, spreads)
        middle = len(centres) // 2
        for end in (0, -1):
            if spreads[end] > spreads[middle]:
                beyond = (predictions - centres[end]) / (centres[end] - centres[middle])
                spread += np.maximum(beyond, 0) * (spreads[end] - spreads[middle])
        return spread

    @cached_property
    def _knots(self) -> tuple[Floats, Floats]:
        """The mean prediction and the mean miss of each run of rows."""
        starts = self._run_starts(_KNOT_ROWS, _MAX_KNOTS)
        sizes = np.abs(self.misses)
        if len(starts) == 1 or not sizes.any():
            return np.zeros(1), np.ones(1)
        weights = self._row_weights
        totals = np.add.reduceat(weights, starts)
        centres = np.add.reduceat(weights * self.predictions, starts) / totals
        spreads = np.add.reduceat(weights * sizes, starts) / totals
        return centres, np.maximum(spreads, _MIN_SPREAD * sizes.mean())

    @cached_property
    def _bands(self) -> tuple[Floats, list[_Band]]:
        """The predictions that part the bands, and the bands."""
        cuts = self._run_starts(_BAND_ROWS, _MAX_BANDS)[1:]
        edges = self.predictions[cuts - 1] / 2 + self.predictions[cuts] / 2
        rows_by_band = np.split(np.arange(len(self.misses)), cuts)
        return edges, [self._band(rows) for rows in rows_by_band]

    @cached_property
    def _whole(self) -> _Band:
        """All the rows as one band."""
        return self._band(np.arange(len(self.misses)))

    def _band(self, rows: Integers) -> _Band:
        misses = self.misses[rows]
        predictions = self.predictions[rows]
        scaled = misses / self.spread(predictions)
        weights = self._row_weights[rows]
        at_lowest = float(np.average(predictions + misses == self.lowest, weights=weights))
        return _Band(_Misses.of(scaled, weights), _Misses.of(np.abs(scaled), weights), at_lowest)

    def _run_starts(self, min_rows: int, max_runs: int) -> Integers:
        """Cut the rows into runs, and return where each starts. Equal predictions stay together."""
        total = len(self.predictions)
        weights = self._row_weights
        # Rows of uneven weights tell less, so it takes more of them.
        min_rows = round(min_rows * np.average(weights, weights=weights) / weights.mean())
        length = max(min_rows, total // max_runs)
        starts = [0]
        while starts[-1] + length < total:
            last_prediction = self.predictions[starts[-1] + length - 1]
            start = int(self.predictions.searchsorted(last_prediction, "right"))
            if total - start < max(min_rows, length // 2):  # A short remainder joins the last run.
                break
            starts.append(start)
        return np.array(starts)


def _check_coverage(coverage: float, rows: int) -> None:
    if not 0 < coverage < 1:
        raise InputError(f"The coverage must be between 0 and 1, such as 0.9, not {coverage}.")
    if _rank(coverage, rows) > rows:
        highest = 100_000 * rows // (rows + 1) / 100_000  # Rounded down to five decimals.
        raise InputError(
            f"This model's {rows:,} validation rows are too few for a coverage of {coverage}. "
            f"Ask for {highest} or less, or retrain on more rows."
        )


def _rank(coverage: float, rows: float) -> float:
    """Return the least rank, from 1, of a past miss that bounds a new one with this probability.

    A new row is one of rows + 1 alike. The product is rounded, as 0.07 * 100 is a little over 7.
    """
    return round(coverage * (rows + 1), 9)
