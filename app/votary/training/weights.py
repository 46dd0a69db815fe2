"""Row weights: their checks, their scale in training, and drawing rows by them."""

from collections.abc import Iterator

import numpy as np

from votary.errors import InputError, quoted
from votary.support.arrays import Floats, Integers

_MIN_EFFECTIVE_SHARE = 0.1  # Weights draw a warning if they leave a smaller share of the rows.
_MIN_RELATIVE_WEIGHT = 1e-30  # This is still above 0 in single precision.


def normalised(weights: Floats) -> Floats:
    """Scale weights to a mean of 1, so that a penalty bears as it does on unweighted rows."""
    relative = np.maximum(weights / weights.max(), _MIN_RELATIVE_WEIGHT)
    # Without this rounding, the same weights in another unit could give another tree.
    rounded = relative.astype(np.float32).astype(np.float64)
    return np.asarray(rounded / rounded.mean())


def weights_at(weights: Floats | None, rows: Integers) -> Floats | None:
    """Return the weights of some rows, scaled again to a mean of 1."""
    if weights is None or not len(rows):
        return None
    return np.asarray(weights[rows] / weights[rows].mean())


def check_some_weight(weights: Floats, column: str) -> None:
    """Refuse a column of weights that are all 0."""
    if not weights.any():
        raise InputError(f"Every weight in the column {quoted(column)} is 0.")


def resample(weights: Floats, seed: int) -> Integers:
    """Draw as many rows as there are, each in proportion to its weight, to within one copy.

    The rows are laid end to end in random order, each as long as its weight, and are picked at
    evenly spaced points.
    """
    random = np.random.default_rng(seed)
    order = random.permutation(len(weights))
    points = (np.arange(len(weights)) + random.random()) * weights.mean()
    boundaries = weights[order].cumsum()[:-1]
    return np.sort(order[np.searchsorted(boundaries, points)])


def uneven_weight_warnings(weights: Floats | None) -> Iterator[str]:
    """Yield a warning if Kish's effective sample size is a small share of the rows."""
    if weights is None:
        return
    effective_rows = weights.sum() ** 2 / np.sum(weights**2)
    if effective_rows < _MIN_EFFECTIVE_SHARE * len(weights):
        yield (
            f"The weights are so uneven that the {len(weights):,} rows tell as much as about "
            f"{effective_rows:,.0f} equal ones would. Check the largest weights, or cap them."
        )
