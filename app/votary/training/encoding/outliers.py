"""Wild values, such as a 9999 among ages, which a smooth member should treat as it does a gap.

Taken for merely the largest value, one would bend the end of its column's curve, where a skewed
target has most of its error. A long tail is not wild, because it has values all along it.
"""

from typing import NamedTuple

import numpy as np

from votary.support.arrays import Floats
from votary.training.encoding.curves import BULK_QUANTILES

# A wild value lies this many times as far from the bulk as the one before it, and at least this
# many of the bulk's widths away.
_LEAP = 5.0


class Fence(NamedTuple):
    """The stretch over which a column's values turn wild, on one side."""

    tame: float
    wild: float

    def holds(self, values: Floats) -> Floats:
        """Return those of some values that are on the tame side."""
        is_tame = values <= self.tame if self.tame < self.wild else values >= self.tame
        return values[is_tame]

    def flag(self) -> Floats:
        """Return the curve of a feature that is 0 for tame values, and 1 for wild ones."""
        return _in_order(np.array([[self.tame, 0.0], [self.wild, 1.0]]))

    def extend(self, curve: Floats, level: float) -> Floats:
        """Return a curve of tame values that goes on to give wild ones this level."""
        last_level = np.interp(self.tame, curve[:, 0], curve[:, 1])
        return _in_order(np.vstack([curve, [self.tame, last_level], [self.wild, level]]))


def find_fences(cells: Floats) -> list[Fence]:
    """Return a fence for each side on which a column has wild values."""
    present = cells[~np.isnan(cells)]
    if not len(present):
        return []
    low, high = np.quantile(present, BULK_QUANTILES)
    width = high - low
    if width == 0:
        return []
    fences = []
    for edge, side in ((low, -1), (high, 1)):
        distances = side * (present - edge)
        steps = np.unique(np.append(distances[distances > width], width))
        leaps = np.flatnonzero(steps[1:] > _LEAP * steps[:-1])
        if len(leaps):
            # The fence stands near the wild values, so that a new record is still taken as one.
            nearest = steps[leaps[0] + 1]
            fences.append(Fence(edge + side * nearest / 2, edge + side * nearest * 0.9))
    return fences


def _in_order(knots: Floats) -> Floats:
    return knots[knots[:, 0].argsort()]
