"""A caller's lists or arrays as floats. NumPy alone would take text, booleans and null too."""

from collections.abc import Sequence
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from votary.errors import InputError, Notice, counted, quoted
from votary.support.arrays import FLOAT32_MAX, Floats

_BLOCK_CELLS = 100_000  # Between blocks, other threads get the GIL.


def read_numbers(given: object, width: int | None, owner: str) -> Floats:
    """(rows, width), or (rows, 1) from one number a row if there is no `width`."""
    rows, shape = as_rows(given, owner), () if width is None else (width,)
    if isinstance(rows, np.ndarray) and rows.dtype.kind in "fiu" and rows.shape[1:] == shape:
        numbers = rows.astype(np.float64).reshape(len(rows), -1)
    else:
        numbers, step = np.empty((len(rows), width or 1)), _BLOCK_CELLS // (width or 1) + 1
        for start in range(0, len(rows), step):
            block = rows[start : start + step]
            if not _is_plain(block, width):
                for index, row in enumerate(block, start):
                    _check_row(row, width, index, owner)
            try:
                numbers[start : start + step] = np.array(block, float).reshape(len(block), -1)
            except OverflowError:
                raise InputError(f"{owner} has a number that is too large.") from None
    if len(wrong := np.argwhere(~(np.abs(numbers) <= FLOAT32_MAX))):
        found, limit = numbers[tuple(wrong[0])], f"{FLOAT32_MAX:.2g}"
        raise fault(wrong[0, 0], f"{owner} has {found}; a number must be finite, within ±{limit}.")
    return numbers


def as_rows(given: object, owner: str) -> Sequence[Any] | np.ndarray[Any, Any]:
    rows = np.asarray(given) if hasattr(given, "__array__") else given
    if not _is_list(rows):
        raise InputError(f"{owner} must be a list with an entry for each row, not {quoted(given)}.")
    assert isinstance(rows, list | tuple | np.ndarray)
    if not len(rows):
        raise InputError(f"{owner} has no rows.")
    return rows


def fault(row: int, statement: str) -> InputError:
    return InputError.from_notices([Notice(int(row), None, statement, "bad_cell")])


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _is_plain(block: Any, width: int | None) -> bool:
    """The usual case, checked with no loop in Python."""
    if width is None:
        return set(map(type, block)) <= {float, int}
    has_shape = set(map(type, block)) == {list} and set(map(len, block)) == {width}
    return has_shape and set(map(type, chain.from_iterable(block))) <= {float, int}


def _check_row(row: Any, width: int | None, index: int, owner: str) -> None:
    if width is None and _is_list(row):
        advice = "Regression takes one number a row; probabilities need 'classes'."
        raise fault(index, f"{owner} has a list. {advice}")
    if width is not None and not (_is_list(row) and len(row) == width):
        found = counted(len(row), "number") if _is_list(row) else quoted(row)
        raise fault(index, f"{owner} has {found}, not a probability for each of {width} classes.")
    for cell in [row] if width is None else row:
        if isinstance(cell, bool) or not isinstance(cell, Real):
            raise fault(index, f"{owner} has {quoted(cell)}, which is not a number.")
