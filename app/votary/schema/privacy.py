"""Which of a table's values are common enough to show. A rare one may be a person's name."""

from math import ceil

import numpy as np

from votary.support.arrays import Integers

FEW_CATEGORIES = 64  # A column with more is open-ended, and shows only its common categories.
MIN_ROWS = 3  # No value is shown that fewer rows have, since nothing tells a plan from a name.

_MIN_COMMON_ROWS = 20
_MIN_SHARE = 0.02
# A fixed list, such as of plans or regions, seldom has so many values that occur once or twice.
_MIN_LONE_VALUES = 5
_MIN_ROWS_AMONG_LONE = 5


def is_common(count: int, rows: int) -> bool:
    """Return whether a value that so many of the rows have may be shown, even among names."""
    return count >= _common_rows(rows)


def rows_to_be_named(counts: Integers, rows: int) -> int:
    """Return how many rows a column's category needs to be shown, given how many each has."""
    if len(counts) > FEW_CATEGORIES:
        return _common_rows(rows)
    if np.count_nonzero(counts < MIN_ROWS) >= _MIN_LONE_VALUES:
        return _MIN_ROWS_AMONG_LONE
    return MIN_ROWS


def _common_rows(rows: int) -> int:
    return max(_MIN_COMMON_ROWS, ceil(_MIN_SHARE * rows))
