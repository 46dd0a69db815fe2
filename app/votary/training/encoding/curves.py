"""The curves that scale a number. Each is an array of knots: a value, and its level."""

from itertools import pairwise

import numpy as np
from scipy.special import ndtri

from votary.support.arrays import Floats

_EVEN_SHARES = np.linspace(0, 1, 33)
# With these, a wild outlier flattens only the last thousandth of its column.
_TAIL_SHARES = np.array([0.001, 0.003, 0.01])
BULK_QUANTILES = (0.02, 0.98)
_SOFT_LIMIT = 3.0  # In standard deviations.
_RAMP_HEIGHT = 0.5


def clipped(values: Floats) -> Floats:
    """Standardise a column within the range of its training rows."""
    ends = np.array([values.min(), values.max()])
    scores = (ends - values.mean()) / (values.std() or 1.0)
    return np.column_stack([ends, scores])


def quantile(values: Floats) -> Floats:
    """Make a column roughly normal, which tames skew and outliers."""
    ordered = np.sort(values)
    points = _points(ordered)
    rows_below = np.searchsorted(ordered, points)
    rows_up_to = np.searchsorted(ordered, points, side="right")
    middle_ranks = (rows_below + rows_up_to) / 2
    return np.column_stack([points, ndtri(middle_ranks / len(ordered))])


def robust(values: Floats) -> Floats:
    """Standardise the bulk of a column, and squeeze its tails smoothly."""
    low, high = np.quantile(values, BULK_QUANTILES)
    bulk = np.clip(values, low, high)
    if bulk.min() == bulk.max():
        bulk = values
    points = _points(np.sort(values))
    scores = (points - bulk.mean()) / (bulk.std() or 1.0)
    squeezed = scores / np.hypot(1, scores / _SOFT_LIMIT)
    return np.column_stack([points, squeezed])


def ramps(curve: Floats, most: int) -> list[Floats]:
    """Cut a `quantile` curve into pieces of about equal rise, each level outside its own stretch.

    This is the piecewise linear encoding of Gorishniy et al. (2022).
    """
    levels = curve[:, 1]
    wanted_levels = np.linspace(levels[0], levels[-1], most + 1)
    cuts = np.unique(np.searchsorted(levels, wanted_levels).clip(max=len(levels) - 1))
    if len(cuts) < 3:  # A single piece would only repeat the curve.
        return []
    pieces = []
    for first, last in pairwise(cuts):
        piece = curve[first : last + 1].copy()
        start = levels[first]
        end = levels[last]
        # The median row gets 0, so that the ramps are roughly centred.
        piece[:, 1] = _RAMP_HEIGHT * (piece[:, 1] - np.clip(0, start, end)) / (end - start)
        pieces.append(piece)
    return pieces


def _points(ordered: Floats) -> Floats:
    """Return the values at which a sorted column's curve has its knots."""
    shares = np.concatenate([_EVEN_SHARES, _TAIL_SHARES, 1 - _TAIL_SHARES])
    positions = np.round(shares * (len(ordered) - 1)).astype(int)
    return np.unique(ordered[positions])
