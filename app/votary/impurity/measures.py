"""The impurity of a node, and the gain of a split."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence, Sized
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from votary.errors import InputError
from votary.impurity.options import Base, Measure, check_choice, unit_of
from votary.support.arrays import Floats

Counts: TypeAlias = ArrayLike | Mapping[Any, float]
"""How many rows each class has, or any multiple of that: a sequence, or a `Counter` of labels."""

_ROUNDING_ERROR = 1e-14  # As a share of an impurity.
_MAX_TOTAL_COUNT = 1e300


def gini(counts: Counts) -> float:
    """Return the chance that two rows drawn with replacement differ in class: 1 - sum(p ** 2).

    >>> gini([5, 5])
    0.5
    """
    shares = _shares(counts)
    return float((shares * (1 - shares)).sum())


def entropy(counts: Counts, base: Base | float = 2) -> float:
    """Return Shannon's entropy, -sum(p * log(p)), in base 2, "e" or 10.

    >>> entropy({"yes": 5, "no": 5})
    1.0
    """
    shares = _shares(counts)
    nats = abs(float((shares * np.log(shares)).sum()))
    return nats / unit_of(base).nats


def classification_error(counts: Counts) -> float:
    """Return the share of rows outside the commonest class: 1 - max(p).

    >>> classification_error([3, 1])
    0.25
    """
    return float(1 - _shares(counts).max())


def variance(values: ArrayLike) -> float:
    """Return the population variance, accurate however far from zero the values lie.

    >>> variance([1, 5])
    4.0
    """
    numbers = checked_numbers(values, "values")
    with np.errstate(over="ignore", invalid="ignore"):
        result = float((numbers - numbers[0]).var())
    if not math.isfinite(result):
        raise InputError("The values are too far apart: their variance overflows.")
    return result


def gain(children: Sequence[Counts], measure: Measure = "entropy", base: Base | float = 2) -> float:
    """Return the parent's impurity less the size-weighted mean of its children's.

    Each child is its counts, or its values when the measure is "variance".

    >>> gain([[4, 0], [0, 4]], "gini")
    0.5
    """
    check_choice("measure", measure, Measure)
    check_has_children(children)
    if measure == "variance":
        groups = [checked_numbers(child, "values") for child in children]
        parent = np.concatenate(groups)
        sizes = [float(len(group)) for group in groups]
    else:
        groups = [checked_counts(child) for child in children]
        parent = pooled(children)
        sizes = [float(group.sum()) for group in groups]
    before = impurity(parent, measure, base)
    child_impurities = [impurity(group, measure, base) for group in groups]
    child_shares = np.divide(sizes, sum(sizes))
    after = float(np.dot(child_shares, child_impurities))
    return impurity_decrease(before, after)


def split_information(children: Sequence[Counts], base: Base | float = 2) -> float:
    """Return the entropy of the children's sizes. Each child is its counts.

    >>> split_information([[3, 1], [2, 2]])
    1.0
    """
    check_has_children(children)
    sizes = [checked_counts(child).sum() for child in children]
    return entropy(sizes, base)


def gain_ratio(children: Sequence[Counts]) -> float:
    """Return the entropy gain over the split information, or 0 where that is 0.

    >>> gain_ratio([[2, 0], [2, 0], [0, 2], [0, 2]])
    0.5
    """
    return ratio(gain(children), split_information(children))


def impurity(node: Floats, measure: Measure, base: Base | float = 2) -> float:
    """Return the named measure of a node's counts or, for variance, of its values."""
    if measure == "entropy":
        return entropy(node, base)
    if measure == "gini":
        return gini(node)
    if measure == "classification_error":
        return classification_error(node)
    return variance(node)


def impurity_decrease(before: float, after: float) -> float:
    """Return the fall from one impurity to another, or 0 if the fall is only rounding error."""
    decrease = before - after
    return decrease if decrease > _ROUNDING_ERROR * before else 0.0


def ratio(part: float, whole: float) -> float:
    """Return a share of some information, which rounding must not lift above 1."""
    return min(part / whole, 1.0) if whole else 0.0


def pooled(children: Sequence[Counts]) -> Floats:
    """Return the parent's counts. Mappings line up by label, and sequences by position."""
    by_label = [child for child in children if isinstance(child, Mapping)]
    if len(by_label) == len(children):
        total: Counter[Hashable] = Counter()
        for child in by_label:
            total.update(child)
        return checked_counts(total)
    if by_label:
        raise InputError("Give every child's counts in one way: by label or by position.")
    groups = [checked_counts(child) for child in children]
    for place, group in enumerate(groups):
        if len(group) != len(groups[0]):
            raise InputError(
                f"Every child needs one count for each class, but child 0 has {len(groups[0])} "
                f"counts and child {place} has {len(group)}."
            )
    return checked_counts(np.sum(groups, axis=0))


def checked_counts(counts: Counts, name: str = "counts") -> Floats:
    """Return counts as an array, or refuse them. `name` is what an error calls them."""
    items = list(counts.values()) if isinstance(counts, Mapping) else counts
    numbers = checked_numbers(items, name)
    if numbers.min() < 0:
        place = int(np.argmax(numbers < 0))
        raise InputError(f"The {name} cannot be negative, but item {place} is {numbers[place]:g}.")
    if not numbers.any():
        raise InputError(f"The {name} are all zero; at least one must be positive.")
    with np.errstate(over="ignore"):
        if numbers.sum() > _MAX_TOTAL_COUNT:
            raise InputError(f"The {name} are too large: their sum must be at most 1e300.")
    return numbers


def checked_numbers(items: object, name: str) -> Floats:
    """Return a flat array of finite numbers, or refuse the items."""
    numbers = _as_floats(items)
    if numbers is None or numbers.ndim != 1:
        hint = " For labels, pass collections.Counter(labels)." if name == "counts" else ""
        raise InputError(f"The {name} must be a flat list of numbers.{hint}")
    if not numbers.size:
        raise InputError(f"The {name} are empty; a node needs at least one.")
    if not np.isfinite(numbers).all():
        place = int(np.argmin(np.isfinite(numbers)))
        raise InputError(f"The {name} must be finite, but item {place} is {numbers[place]}.")
    return numbers


def check_has_children(children: Sized) -> None:
    """Refuse a split that has no children."""
    if not len(children):
        raise InputError("The children are empty; a split needs at least one.")


def _shares(counts: Counts) -> Floats:
    """Return the positive shares, sorted so that the order of the classes cannot change a sum."""
    numbers = np.sort(checked_counts(counts))
    shares: Floats = numbers / numbers.sum()
    return shares[shares > 0]


def _as_floats(items: object) -> Floats | None:
    """Convert items to floats, or return None if they are not numbers."""
    try:
        given = np.asarray(items)
        # NumPy would take text and booleans for numbers, though they are surely labels.
        if given.dtype.kind not in "iufO":
            return None
        return given.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        return None
