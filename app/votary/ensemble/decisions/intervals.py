"""Conformal intervals (Lei et al., 2018): a value, give or take a quantile of past misses."""

import math

import numpy as np

from votary.errors import InputError
from votary.support.arrays import Floats


def sorted_residuals(outputs: Floats, targets: Floats) -> Floats:
    """The sizes of a combiner's misses. It must not have been fitted on these rows."""
    return np.sort(np.abs(outputs[:, 0] - targets))


def half_width(residuals: Floats, coverage: float) -> float:
    """The distance within which a new row's truth falls with at least this probability."""
    if not 0 < coverage < 1:
        raise InputError(f"The coverage must be between 0 and 1, such as 0.9, not {coverage}.")
    rows = len(residuals)
    # The new row is one of rows + 1 alike. Rounded first, as 0.07 * 100 is a little over 7.
    rank = max(math.ceil(round(coverage * (rows + 1), 9)), 1)
    if rank > rows:
        raise InputError(
            f"This model's {rows:,} validation rows are too few for a coverage of {coverage}. "
            f"Ask for {100_000 * rows // (rows + 1) / 100_000} or less, or retrain on more rows."
        )
    return float(residuals[rank - 1])
