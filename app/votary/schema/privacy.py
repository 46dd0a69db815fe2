"""Which of a table's values are common enough to show. A rare one may be a person's name."""

FEW_CATEGORIES = 64  # A column with more is open-ended, and shows only its common categories.

_MIN_ROWS = 20
_MIN_SHARE = 0.02


def is_common(count: int, rows: int) -> bool:
    """Return whether a value that so many of the rows have may be shown."""
    return count >= _MIN_ROWS and count >= _MIN_SHARE * rows
