"""Which of a table's values are common enough to show. A rare one may be a person's name."""

import numpy as np

from votary.support.arrays import Booleans, Integers

FEW_CATEGORIES = 64  # A column with more is open-ended, and shows only its common categories.

_MIN_ROWS = 20
_MIN_SHARE = 0.02
# A fixed list, such as of plans or regions, seldom has so many values that occur once or twice.
_MIN_LONE_VALUES = 5
_LONE_ROWS = 2
_MIN_ROWS_AMONG_FEW = 5


def is_common(count: int, rows: int) -> bool:
    """Return whether a value that so many of the rows have may be shown."""
    return count >= _MIN_ROWS and count >= _MIN_SHARE * rows


def may_be_named(counts: Integers, rows: int) -> Booleans:
    """Return which of a column's categories may be shown, given how many rows have each."""
    if len(counts) > FEW_CATEGORIES:
        return np.array([is_common(count, rows) for count in counts.tolist()])
    if np.count_nonzero(counts <= _LONE_ROWS) >= _MIN_LONE_VALUES:
        return counts >= _MIN_ROWS_AMONG_FEW
    return np.ones(len(counts), np.bool_)
