"""Conformal intervals (Lei et al., 2018): a value, give or take a quantile of past misses.

Misses tend to grow or shrink with the prediction. So each is divided by the *spread*, the mean miss
around that prediction, and the quantile is taken within the prediction's own band.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from votary.errors import InputError
from votary.support.arrays import Floats, Integers

_KNOT_ROWS, _MAX_KNOTS = 40, 30  # Of the spread.
_BAND_ROWS, _MAX_BANDS = 250, 10
_MIN_OUTSIDE = 10  # Rows of a band that a coverage must leave out, or all bands are taken as one.
_MIN_SPREAD = 1e-3  # As a share of the mean miss.


class _Band(NamedTuple):
    signed: Floats  # Misses over their spread, sorted.
    sizes: Floats  # Their absolute values, sorted.
    at_lowest: float  # The share of its targets that are the lowest possible.

    def reach(self, coverage: float) -> tuple[float, float]:
        """How many spreads an interval goes down and up."""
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
        order = np.argsort(outputs[:, 0], kind="stable")
        return cls(targets[order] - outputs[order, 0], outputs[order, 0], lowest)

    def intervals(self, outputs: Floats, coverage: float) -> Floats:
        """(rows, 2): the bounds within which the truth falls with at least this probability."""
        _check_coverage(coverage, len(self.misses))
        edges, bands = self._bands
        needed = _MIN_OUTSIDE / (1 - coverage)
        usable = [band if len(band.sizes) >= needed else self._whole for band in bands]
        reaches = np.array([band.reach(coverage) for band in usable])
        bounds: Floats = outputs + reaches[edges.searchsorted(outputs[:, 0])] * self._spread(
            outputs
        )
        return bounds if self.lowest is None else np.maximum(bounds, self.lowest)

    def _spread(self, predictions: Floats) -> Floats:
        """Level beyond the first and last knots, unless it is still growing there."""
        centres, spreads = self._knots
        spread, middle = np.interp(predictions, centres, spreads), len(centres) // 2
        for end in (0, -1):
            if spreads[end] > spreads[middle]:
                beyond = (predictions - centres[end]) / (centres[end] - centres[middle])
                spread += np.maximum(beyond, 0) * (spreads[end] - spreads[middle])
        return spread

    @cached_property
    def _knots(self) -> tuple[Floats, Floats]:
        starts, sizes = self._starts(_KNOT_ROWS, _MAX_KNOTS), np.abs(self.misses)
        if len(starts) == 1 or not sizes.any():
            return np.zeros(1), np.ones(1)
        counts = np.diff(starts, append=len(sizes))
        centres, spreads = (np.add.reduceat(x, starts) / counts for x in (self.predictions, sizes))
        return centres, np.maximum(spreads, _MIN_SPREAD * sizes.mean())

    @cached_property
    def _bands(self) -> tuple[Floats, list[_Band]]:
        """The predictions that part the bands, and the bands."""
        cuts = self._starts(_BAND_ROWS, _MAX_BANDS)[1:]
        edges = self.predictions[cuts - 1] / 2 + self.predictions[cuts] / 2
        return edges, list(map(self._band, np.split(np.arange(len(self.misses)), cuts)))

    @cached_property
    def _whole(self) -> _Band:
        return self._band(np.arange(len(self.misses)))

    def _band(self, rows: Integers) -> _Band:
        misses, predictions = self.misses[rows], self.predictions[rows]
        scores = misses / self._spread(predictions)
        at_lowest = float(np.mean(predictions + misses == self.lowest))
        return _Band(np.sort(scores), np.sort(np.abs(scores)), at_lowest)

    def _starts(self, rows: int, most: int) -> Integers:
        """Where runs of at least so many rows start. Equal predictions stay in one run."""
        total, starts = len(self.predictions), [0]
        length = max(rows, total // most)
        while starts[-1] + length < total:
            start = int(
                self.predictions.searchsorted(self.predictions[starts[-1] + length - 1], "right")
            )
            if total - start < max(rows, length // 2):
                break
            starts.append(start)
        return np.array(starts)


def _check_coverage(coverage: float, rows: int) -> None:
    if not 0 < coverage < 1:
        raise InputError(f"The coverage must be between 0 and 1, such as 0.9, not {coverage}.")
    if _rank(coverage, rows) > rows:
        raise InputError(
            f"This model's {rows:,} validation rows are too few for a coverage of {coverage}. "
            f"Ask for {100_000 * rows // (rows + 1) / 100_000} or less, or retrain on more rows."
        )


def _rank(coverage: float, rows: int) -> int:
    """A new row is one of rows + 1 alike. Rounded first, as 0.07 * 100 is a little over 7."""
    return max(math.ceil(round(coverage * (rows + 1), 9)), 1)
