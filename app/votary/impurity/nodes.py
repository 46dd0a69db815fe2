"""Every measure of a node or a split, from whichever form the user has it in."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from votary.errors import InputError
from votary.impurity import measures
from votary.impurity.options import Base, Measure, Unit, unit_of

Form: TypeAlias = Literal["labels", "counts", "probabilities", "values"]
Given: TypeAlias = tuple[Form, Sequence[Any]]

SUM_TOLERANCE = 1e-6
_CLASS_MEASURES: tuple[Measure, ...] = ("gini", "entropy", "classification_error")


@dataclass(frozen=True)
class ClassImpurity:
    """The impurity of a node of classes. Probabilities have no size, so their `n` is null."""

    n: int | float | None
    gini: float
    entropy: float
    classification_error: float
    unit: Unit


@dataclass(frozen=True)
class ValueImpurity:
    """The impurity of a node of numbers."""

    n: int
    variance: float


@dataclass(frozen=True)
class SplitImpurity:
    """What a split gains by each measure. Values have no gain ratio."""

    parent: ClassImpurity | ValueImpurity
    children: list[ClassImpurity | ValueImpurity]
    gain: dict[Measure, float]
    split_information: float
    gain_ratio: float | None
    unit: Unit


def measure_node(node: Given, base: Base) -> ClassImpurity | ValueImpurity:
    form, items = node
    if form == "values":
        return ValueImpurity(len(items), measures.variance(items))
    counts = measures.checked_counts(_counts(node), form)
    size = math.fsum(counts)
    if form == "probabilities" and abs(size - 1) > SUM_TOLERANCE:
        raise InputError(f"The probabilities must sum to 1, but they sum to {size:.9g}.")
    whole = size.is_integer() and size < 2**53
    return ClassImpurity(
        n=None if form == "probabilities" else int(size) if whole else size,
        gini=measures.gini(counts),
        entropy=measures.entropy(counts, base),
        classification_error=measures.classification_error(counts),
        unit=unit_of(base)[0],
    )


def measure_split(children: Sequence[Given], base: Base) -> SplitImpurity:
    form = _shared_form(children)
    measured = []
    for place, child in enumerate(children):
        try:
            measured.append(measure_node(child, base))
        except InputError as error:
            raise InputError(f"Child {place}: {error}") from None

    gains: dict[Measure, float]
    if form == "values":
        groups = [items for _, items in children]
        parent = measure_node((form, [value for group in groups for value in group]), base)
        gains = {"variance": measures.gain(groups, "variance")}
    else:
        counts = [_counts(child) for child in children]
        parent = measure_node(("counts", measures.pooled(counts).tolist()), base)
        gains = {name: measures.gain(counts, name, base) for name in _CLASS_MEASURES}
    information = measures.entropy([child.n or 0 for child in measured], base)
    return SplitImpurity(
        parent=parent,
        children=measured,
        gain=gains,
        split_information=information,
        gain_ratio=None if form == "values" else measures.ratio(gains["entropy"], information),
        unit=unit_of(base)[0],
    )


def _shared_form(children: Sequence[Given]) -> Form:
    forms = sorted({form for form, _ in children})
    if not forms:
        raise InputError("The children are empty; a split needs at least one.")
    if "probabilities" in forms:
        raise InputError(
            "Gain weighs each child by its size, which probabilities do not give. "
            "Send counts or labels."
        )
    if len(forms) > 1:
        raise InputError(f"The children must have one form, but they mix {' and '.join(forms)}.")
    return forms[0]


def _counts(node: Given) -> measures.Counts:
    form, items = node
    if form != "labels":
        return items
    # Python holds True equal to 1, and JSON does not.
    return Counter((isinstance(label, bool), label) for label in items)
