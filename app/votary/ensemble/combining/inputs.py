"""Reading and checking what a caller gives `combine`: classes, opinions and targets.

An `owner` is the phrase by which a message names some rows, such as "Member 'a'".
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import chain
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.combiners import Validation
from votary.errors import InputError, Notice, TooLargeError, counted, listed, quoted
from votary.schema import Label
from votary.support.arrays import FLOAT32_MAX, Floats

MAX_CLASSES = 10_000
MAX_MEMBERS = 200  # The time to fit the log pool grows with the cube of their number.
SUM_TOLERANCE = 0.01  # Enough for probabilities that were rounded for a file.

_BLOCK_CELLS = 100_000  # Between blocks, other threads get the GIL.
_ROUNDING = 1e-12

_Rows: TypeAlias = Sequence[Any] | NDArray[Any]


def read_classes(given: object) -> tuple[Label, ...]:
    """Return the classes in the caller's order, which is that of the probabilities.

    None stands for regression, and gives no classes.
    """
    if given is None:
        return ()
    if isinstance(given, str | bytes | Mapping | Set) or not isinstance(given, Iterable):
        raise InputError(f"'classes' must be a list of labels, not {quoted(given)}.")
    labels = list(given)
    if len(labels) < 2:
        raise InputError("'classes' needs two labels or more. For regression, leave it out.")
    if len(labels) > MAX_CLASSES:
        raise TooLargeError(f"There are {len(labels):,} classes; the limit is {MAX_CLASSES:,}.")
    classes = tuple(map(_read_label, labels))
    commonest, count = Counter(classes).most_common(1)[0]
    if count > 1:
        raise InputError(f"'classes' has {quoted(commonest)} more than once.")
    return classes


def read_opinions(members: object, classes: tuple[Label, ...], role: str = "Member") -> Floats:
    """Stack each member's rows into (rows, members, outputs)."""
    if not (isinstance(members, Mapping) and _has_names(members)):
        raise InputError(f'{role}s must be given by name, such as {{"a": rows, "b": rows}}.')
    if len(members) > MAX_MEMBERS:
        raise TooLargeError(f"There are {len(members):,} members; the limit is {MAX_MEMBERS}.")
    first_name = next(iter(members))
    answers: list[Floats] = []
    for name, given in members.items():
        owner = f"{role} {quoted(name)}"
        if classes:
            answer = _read_probabilities(given, classes, owner)
        else:
            answer = _read_numbers(given, None, owner)
        if answers and len(answer) != len(answers[0]):
            raise InputError(
                f"{owner} has {counted(len(answer), 'row')}, but {quoted(first_name)} has "
                f"{len(answers[0]):,}. Every member must answer the same rows."
            )
        answers.append(answer)
    return np.ascontiguousarray(np.stack(answers, axis=1))


def read_validation(
    members: object, targets: object, names: list[str], classes: tuple[Label, ...]
) -> Validation:
    """Return the validation rows, with their members in the order of `names`."""
    if members is None or targets is None:
        lacking = "members' answers" if members is None else "targets"
        raise InputError(f"The validation rows need their {lacking} too.")
    if isinstance(members, Mapping):
        if members.keys() != set(names):
            raise InputError(
                f"The validation rows must have the members {listed(names)}, and no others; "
                f"they have {listed(members)}."
            )
        members = {name: members[name] for name in names}
    opinions = read_opinions(members, classes, "Validation member")
    truth = _read_targets(targets, classes)
    if len(truth) != len(opinions):
        raise InputError(
            f"The validation members have {counted(len(opinions), 'row')}, but 'targets' has "
            f"{len(truth):,}."
        )
    return Validation(opinions, truth)


def _read_label(label: object) -> Label:
    if isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, str | int):
        return label
    if isinstance(label, float) and math.isfinite(label):
        return label
    raise InputError(f"A class is text, a number or a boolean, not {quoted(label)}.")


def _has_names(members: Mapping[Any, Any]) -> bool:
    return len(members) > 0 and all(isinstance(name, str) for name in members)


def _read_targets(given: object, classes: tuple[Label, ...]) -> NDArray[Any]:
    """Return the index of each row's class, or each row's value."""
    if not classes:
        return _read_numbers(given, None, "'targets'")[:, 0]
    rows = _as_rows(given, "'targets'")
    labels = rows.tolist() if isinstance(rows, np.ndarray) else rows
    index_of_class = {label: index for index, label in enumerate(classes)}
    indices = np.empty(len(labels), np.int64)
    for row, label in enumerate(labels):
        try:
            indices[row] = index_of_class[label]
        except (KeyError, TypeError):
            statement = f"The target {quoted(label)} is not one of the classes: {listed(classes)}."
            raise _row_error(row, statement) from None
    return indices


def _read_probabilities(given: object, classes: tuple[Label, ...], owner: str) -> Floats:
    """Return (rows, classes), with each row rescaled to sum to 1."""
    headings = [str(heading) for heading in getattr(given, "columns", ())]
    class_names = [str(label) for label in classes]
    if headings != class_names and set(headings) == set(class_names):
        raise InputError(
            f"{owner} has the columns {listed(headings)}, in another order than 'classes'."
        )
    probabilities = _read_numbers(given, len(classes), owner)

    negative_cells = np.argwhere(probabilities < 0)
    if len(negative_cells):
        row, column = negative_cells[0]
        negative = probabilities[row, column]
        raise _row_error(row, f"{owner} has the negative probability {negative:g}.")

    totals = probabilities.sum(axis=1, keepdims=True)
    distances_from_one = np.abs(totals - 1)
    wrong_rows = np.flatnonzero(distances_from_one.round(9) > SUM_TOLERANCE)
    if len(wrong_rows):
        row = wrong_rows[0]
        raise _row_error(row, f"{owner} has probabilities that sum to {totals[row, 0]:g}, not 1.")
    # Dividing by a sum that only rounding keeps from 1 could break a tie between members.
    totals[distances_from_one < _ROUNDING] = 1
    return np.asarray(probabilities / totals)


def _read_numbers(given: object, width: int | None, owner: str) -> Floats:
    """Return finite (rows, width), or (rows, 1) from one number a row if there is no `width`."""
    rows = _as_rows(given, owner)
    row_shape = () if width is None else (width,)
    if isinstance(rows, np.ndarray) and rows.dtype.kind in "fiu" and rows.shape[1:] == row_shape:
        numbers = rows.astype(np.float64).reshape(len(rows), -1)
    else:
        numbers = _convert_rows(rows, width, owner)

    is_in_range = np.abs(numbers) <= FLOAT32_MAX
    if not is_in_range.all():
        row, column = np.argwhere(~is_in_range)[0]
        rule = f"a number must be finite, within ±{FLOAT32_MAX:.2g}"
        raise _row_error(row, f"{owner} has {numbers[row, column]}; {rule}.")
    return numbers


def _convert_rows(rows: _Rows, width: int | None, owner: str) -> Floats:
    """Convert lists of numbers to floats. NumPy alone would take text, booleans and null too."""
    columns = width or 1
    numbers = np.empty((len(rows), columns))
    block_rows = _BLOCK_CELLS // columns + 1
    for start in range(0, len(rows), block_rows):
        block = rows[start : start + block_rows]
        if not _is_plain(block, width):
            for index, row in enumerate(block, start):
                _check_row(row, width, index, owner)
        try:
            converted = np.array(block, float)
        except OverflowError:
            raise InputError(f"{owner} has a number that is too large.") from None
        numbers[start : start + block_rows] = converted.reshape(len(block), -1)
    return numbers


def _as_rows(given: object, owner: str) -> _Rows:
    rows: Any = np.asarray(given) if hasattr(given, "__array__") else given
    if not _is_list(rows):
        raise InputError(f"{owner} must be a list with an entry for each row, not {quoted(given)}.")
    assert isinstance(rows, list | tuple | np.ndarray)
    if not len(rows):
        raise InputError(f"{owner} has no rows.")
    return rows


def _is_list(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, list | tuple)


def _is_plain(block: Any, width: int | None) -> bool:
    """Return whether the rows have the right shape and only Python's numbers, with no slow loop."""
    cells = block
    if width is not None:
        if set(map(type, block)) != {list} or set(map(len, block)) != {width}:
            return False
        cells = chain.from_iterable(block)
    return set(map(type, cells)) <= {float, int}


def _check_row(row: Any, width: int | None, index: int, owner: str) -> None:
    """Raise InputError unless the row is one number, or a list of `width` numbers."""
    if width is None and _is_list(row):
        advice = "Regression takes one number a row; probabilities need 'classes'."
        raise _row_error(index, f"{owner} has a list. {advice}")
    if width is not None and not (_is_list(row) and len(row) == width):
        content = counted(len(row), "number") if _is_list(row) else quoted(row)
        statement = f"{owner} has {content}, not a probability for each of {width} classes."
        raise _row_error(index, statement)
    cells = [row] if width is None else row
    for cell in cells:
        if isinstance(cell, bool) or not isinstance(cell, Real):
            raise _row_error(index, f"{owner} has {quoted(cell)}, which is not a number.")


def _row_error(row: int, statement: str) -> InputError:
    return InputError.from_notices([Notice(int(row), None, statement, "bad_cell")])
