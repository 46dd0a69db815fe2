"""A caller's classes, and the truth about validation rows."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.combining.numbers import as_rows, fault, read_numbers
from votary.errors import InputError, TooLargeError, listed, quoted
from votary.schema import Label

MAX_CLASSES = 10_000


def read_classes(given: object) -> tuple[Label, ...]:
    """In the caller's order, which is that of the probabilities. None gives none."""
    if given is None:
        return ()
    if isinstance(given, str | bytes | Mapping | Set) or not isinstance(given, Iterable):
        raise InputError(f"'classes' must be a list of labels, not {quoted(given)}.")
    classes = list(given)
    if len(classes) < 2:
        raise InputError("'classes' needs two labels or more. For regression, leave it out.")
    if len(classes) > MAX_CLASSES:
        raise TooLargeError(f"There are {len(classes):,} classes; the limit is {MAX_CLASSES:,}.")
    classes = [label.item() if isinstance(label, np.generic) else label for label in classes]
    for label in classes:
        if not (
            isinstance(label, str | int) or (isinstance(label, float) and math.isfinite(label))
        ):
            raise InputError(f"A class is text, a number or a boolean, not {quoted(label)}.")
    label, count = Counter(classes).most_common(1)[0]
    if count > 1:
        raise InputError(f"'classes' has {quoted(label)} more than once.")
    return tuple(classes)


def read_targets(given: object, classes: tuple[Label, ...]) -> NDArray[Any]:
    """Class indices, or values."""
    if not classes:
        return read_numbers(given, None, "'targets'")[:, 0]
    rows = as_rows(given, "'targets'")
    places = {label: place for place, label in enumerate(classes)}
    indices = np.empty(len(rows), np.int64)
    for row, label in enumerate(rows.tolist() if isinstance(rows, np.ndarray) else rows):
        try:
            indices[row] = places[label]
        except (KeyError, TypeError):
            statement = f"The target {quoted(label)} is not one of the classes: {listed(classes)}."
            raise fault(row, statement) from None
    return indices
