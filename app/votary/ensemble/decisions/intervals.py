"""Conformal intervals (Lei et al., 2018): a value, give or take a quantile of past misses.

Misses tend to grow or shrink with the prediction. So each miss is divided by the *spread*, the mean
miss around that prediction, and the quantile is taken within the prediction's own *band*.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from votary.errors import InputError
from votary.support.arrays import Floats, Integers

_KNOT_ROWS = 40  # The fewest rows behind a knot of the spread's curve.
_MAX_KNOTS = 30
_BAND_ROWS = 250  # The fewest rows in a band.
_MAX_BANDS = 10
_MIN_OUTSIDE = 10  # Rows of a band that a coverage must leave out, or all bands are taken as one.
_MIN_SPREAD = 1e-3  # As a share of the mean miss.


class _Band(NamedTuple):
    """The misses of the rows in one range of predictions."""

    signed: Floats  # Misses over their spread, sorted.
    sizes: Floats  # The absolute values of `signed`, sorted.
    at_lowest: float  # The share of the targets that are the lowest possible.

    def reach(self, coverage: float) -> tuple[float, float]:
        """Return how many spreads an interval goes down and up."""
        index = _rank(coverage, len(self.sizes)) - 1
        if self.at_lowest > 1 - coverage:  # Such as claims, where no interval may leave out 0.
            return -math.inf, max(self.signed[index], 0)
        return -self.sizes[index], self.sizes[index]


@dataclass(frozen=True, eq=False)
class Residuals:
    """How a combiner missed on rows that it was not fitted on, in the order of its predictions.

    With all predictions equal, as for versions that stored none, all intervals are equally wide.
    """

    misses: Floats  # The target less the prediction.
    predictions: Floats
    lowest: float | None  # No bound is below this.

    @classmethod
    def of(cls, outputs: Floats, targets: Floats, lowest: float | None) -> "Residuals":
        """Return the residuals of held-out (rows, 1) outputs."""
        order = np.argsort(outputs[:, 0], kind="stable")
        predictions = outputs[order, 0]
        return cls(targets[order] - predictions, predictions, lowest)

    def intervals(self, outputs: Floats, coverage: float) -> Floats:
        """Return (rows, 2) bounds, within which the truth falls with at least this probability."""
        _check_coverage(coverage, len(self.misses))
        edges, bands = self._bands
        rows_needed = _MIN_OUTSIDE / (1 - coverage)
        usable = [band if len(band.sizes) >= rows_needed else self._whole for band in bands]
        band_reaches = np.array([band.reach(coverage) for band in usable])
        row_reaches = band_reaches[edges.searchsorted(outputs[:, 0])]
        bounds: Floats = outputs + row_reaches * self.spread(outputs)
        if self.lowest is None:
            return bounds
        return np.maximum(bounds, self.lowest)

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
        counts = np.diff(starts, append=len(sizes))
        centres = np.add.reduceat(self.predictions, starts) / counts
        spreads = np.add.reduceat(sizes, starts) / counts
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
        at_lowest = float(np.mean(predictions + misses == self.lowest))
        return _Band(np.sort(scaled), np.sort(np.abs(scaled)), at_lowest)

    def _run_starts(self, min_rows: int, max_runs: int) -> Integers:
        """Cut the rows into runs, and return where each starts. Equal predictions stay together."""
        total = len(self.predictions)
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


def _rank(coverage: float, rows: int) -> int:
    """Return the rank, from 1, of the past miss that bounds a new miss with this probability.

    A new row is one of rows + 1 alike. The product is rounded, as 0.07 * 100 is a little over 7.
    """
    return max(math.ceil(round(coverage * (rows + 1), 9)), 1)
