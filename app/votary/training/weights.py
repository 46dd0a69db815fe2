"""Row weights: which rows they keep, and the one scale that training uses."""

from collections.abc import Iterator

import numpy as np

from votary.errors import InputError, quoted
from votary.support.arrays import Floats, Integers

_UNEVEN = 0.1  # The effective share of the rows below which weights draw a warning.


def normalised(weights: Floats) -> Floats:
    """With a mean of 1, so that a penalty bears as it does on unweighted rows.

    They pass through single precision, or the rounding of another unit could change a tree.
    """
    shares = np.maximum(weights / weights.max(), 1e-30).astype(np.float32).astype(np.float64)
    return np.asarray(shares / shares.mean())


def weights_at(weights: Floats | None, rows: Integers) -> Floats | None:
    """Those of some rows, again with a mean of 1."""
    return None if weights is None or not len(rows) else weights[rows] / weights[rows].mean()


def check_some_weight(weights: Floats, column: str) -> None:
    if not weights.any():
        raise InputError(f"Every weight in the column {quoted(column)} is 0.")


def resample(weights: Floats, seed: int) -> Integers:
    """As many rows as there are, each drawn in proportion to its weight, to within one copy."""
    random = np.random.default_rng(seed)
    order = random.permutation(len(weights))
    points = (np.arange(len(weights)) + random.random()) * weights.mean()
    return np.sort(order[np.searchsorted(weights[order].cumsum()[:-1], points)])


def uneven_weight_warnings(weights: Floats | None) -> Iterator[str]:
    """By Kish's effective sample size."""
    if weights is None:
        return
    if (effective := weights.sum() ** 2 / np.sum(weights**2)) < _UNEVEN * len(weights):
        yield (
            f"The weights are so uneven that the {len(weights):,} rows tell as much as about "
            f"{effective:,.0f} equal ones would. Check the largest weights, or cap them."
        )
