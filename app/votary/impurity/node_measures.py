"""Every measure of a node or a split, from whichever form the user has it in."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypeVar, get_args

from votary.errors import InputError, listed, quoted
from votary.impurity import measures
from votary.impurity.options import Base, Measure, Unit, unit_of

Form: TypeAlias = Literal["labels", "counts", "probabilities", "values"]
NodeInput: TypeAlias = tuple[Form, Sequence[Any]]

_Result = TypeVar("_Result")

MAX_CHILDREN = 1_000
SUM_TOLERANCE = 1e-6
_CONTAINERS: dict[type, str] = {list: "a list", dict: "an object"}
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


def read_node(document: object) -> NodeInput:
    """Check the shape of a node that came as JSON."""
    forms = get_args(Form)
    if not isinstance(document, dict) or len(document) != 1 or not document.keys() <= set(forms):
        keys = f", but this has {listed(document, 5)}" if isinstance(document, dict) else ""
        raise InputError(f"A node is an object with exactly one of the keys {listed(forms)}{keys}.")
    [(form, items)] = document.items()
    if not isinstance(items, list):
        raise InputError(f"The {form} must be a list.")
    kinds = (str, bool, int, float) if form == "labels" else (int, float)
    for place, item in enumerate(items):
        if type(item) not in kinds or (type(item) is float and not math.isfinite(item)):
            wanted = "text, numbers or booleans" if form == "labels" else "finite numbers"
            shown = "null" if item is None else _CONTAINERS.get(type(item)) or quoted(item)
            raise InputError(f"The {form} must be {wanted}, but item {place} is {shown}.")
    return form, items


def read_children(document: object) -> list[NodeInput]:
    """Check the shape of a split that came as JSON."""
    match document:
        case {"children": list(children), **others} if not others:
            if len(children) > MAX_CHILDREN:
                raise InputError(
                    f"The split has {len(children):,} children; the limit is {MAX_CHILDREN:,}."
                )
            return _for_each_child(read_node, children)
    raise InputError('A split is an object like {"children": [node, ...]}, with no other keys.')


def measure_node(node: NodeInput, base: Base) -> ClassImpurity | ValueImpurity:
    form, items = node
    if form == "values":
        return ValueImpurity(len(items), measures.variance(items))
    counts = measures.checked_counts(_counts(node), form)
    size = float(counts.sum())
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


def measure_split(children: Sequence[NodeInput], base: Base) -> SplitImpurity:
    form = _shared_form(children)
    measured = _for_each_child(lambda child: measure_node(child, base), children)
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


def _for_each_child(work: Callable[[Any], _Result], children: Sequence[object]) -> list[_Result]:
    results = []
    for place, child in enumerate(children):
        try:
            results.append(work(child))
        except InputError as error:
            raise InputError(f"Child {place}: {error}") from None
    return results


def _shared_form(children: Sequence[NodeInput]) -> Form:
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


def _counts(node: NodeInput) -> measures.Counts:
    form, items = node
    if form != "labels":
        return items
    # Python holds True equal to 1, and JSON does not.
    return Counter((isinstance(label, bool), label) for label in items)
