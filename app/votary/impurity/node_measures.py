"""Every measure of a node or a split, from whichever form the user has it in."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal, TypeAlias, TypeVar, get_args

from votary.errors import InputError, listed, quoted
from votary.impurity import measures
from votary.impurity.options import Base, Measure, Unit, unit_of

Form: TypeAlias = Literal["labels", "counts", "probabilities", "values"]
NodeInput: TypeAlias = tuple[Form, Sequence[Any]]

_Result = TypeVar("_Result")

MAX_CHILDREN = 1_000
SUM_TOLERANCE = 1e-6
_EXACT_INTEGERS = 2**53  # A float holds every whole number below this.
_JSON_NAMES: dict[type, str] = {list: "a list", dict: "an object", type(None): "null"}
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
    """Check the shape of a node that came as JSON, and return its form and its items."""
    forms = get_args(Form)
    rule = f"A node is an object with exactly one of the keys {listed(forms)}"
    if not isinstance(document, dict):
        raise InputError(f"{rule}.")
    if len(document) != 1 or not document.keys() <= set(forms):
        raise InputError(f"{rule}, but this has {listed(document, 5)}.")
    [(form, items)] = document.items()
    _check_items(form, items)
    return form, items


def _check_items(form: Form, items: object) -> None:
    if not isinstance(items, list):
        raise InputError(f"The {form} must be a list.")
    allowed: tuple[type, ...]
    if form == "labels":
        allowed = (str, bool, int, float)
        wanted = "text, numbers or booleans"
    else:
        allowed = (int, float)
        wanted = "finite numbers"
    for place, item in enumerate(items):
        kind = type(item)
        if kind not in allowed or (kind is float and not math.isfinite(item)):
            shown = _JSON_NAMES.get(kind) or quoted(item)
            raise InputError(f"The {form} must be {wanted}, but item {place} is {shown}.")


def read_children(document: object) -> list[NodeInput]:
    """Check the shape of a split that came as JSON, and return its children."""
    match document:
        case {"children": list(children), **others} if not others:
            if len(children) > MAX_CHILDREN:
                raise InputError(
                    f"The split has {len(children):,} children; the limit is {MAX_CHILDREN:,}."
                )
            return _for_each_child(read_node, children)
    raise InputError('A split is an object like {"children": [node, ...]}, with no other keys.')


def measure_node(node: NodeInput, base: Base) -> ClassImpurity | ValueImpurity:
    """Return every measure that applies to a node."""
    form, items = node
    if form == "values":
        return ValueImpurity(len(items), measures.variance(items))
    counts = measures.checked_counts(_counts(node), form)
    size = float(counts.sum())
    if form == "probabilities" and abs(size - 1) > SUM_TOLERANCE:
        raise InputError(f"The probabilities must sum to 1, but they sum to {size:.9g}.")
    return ClassImpurity(
        n=None if form == "probabilities" else _as_count(size),
        gini=measures.gini(counts),
        entropy=measures.entropy(counts, base),
        classification_error=measures.classification_error(counts),
        unit=unit_of(base).name,
    )


def measure_split(children: Sequence[NodeInput], base: Base) -> SplitImpurity:
    """Return every measure of a split's parent and children, and the gain by each."""
    form = _shared_form(children)
    measured = _for_each_child(lambda child: measure_node(child, base), children)
    gains: dict[Measure, float]
    if form == "values":
        groups = [items for _, items in children]
        all_values = list(chain.from_iterable(groups))
        parent = measure_node((form, all_values), base)
        gains = {"variance": measures.gain(groups, "variance")}
    else:
        counts = [_counts(child) for child in children]
        all_counts = measures.pooled(counts).tolist()
        parent = measure_node(("counts", all_counts), base)
        gains = {name: measures.gain(counts, name, base) for name in _CLASS_MEASURES}
    sizes = [child.n or 0 for child in measured]
    information = measures.entropy(sizes, base)
    return SplitImpurity(
        parent=parent,
        children=measured,
        gain=gains,
        split_information=information,
        gain_ratio=None if form == "values" else measures.ratio(gains["entropy"], information),
        unit=unit_of(base).name,
    )


def _for_each_child(work: Callable[[Any], _Result], children: Sequence[object]) -> list[_Result]:
    """Apply a function to each child, and name the child in any error."""
    results = []
    for place, child in enumerate(children):
        try:
            results.append(work(child))
        except InputError as error:
            raise error.prefixed(f"Child {place}: ") from None
    return results


def _shared_form(children: Sequence[NodeInput]) -> Form:
    """Return the one form that all the children have, or refuse them."""
    measures.check_has_children(children)
    forms = sorted({form for form, _ in children})
    if "probabilities" in forms:
        raise InputError(
            "Gain weighs each child by its size, which probabilities do not give. "
            "Send counts or labels."
        )
    if len(forms) > 1:
        raise InputError(f"The children must have one form, but they mix {' and '.join(forms)}.")
    return forms[0]


def _as_count(size: float) -> int | float:
    """Return a whole size as an integer, so that JSON shows 12 and not 12.0."""
    if size.is_integer() and size < _EXACT_INTEGERS:
        return int(size)
    return size


def _counts(node: NodeInput) -> measures.Counts:
    """Return a node's items as counts, tallying them if they are labels."""
    form, items = node
    if form != "labels":
        return items
    # Python holds True equal to 1, and JSON does not.
    return Counter((isinstance(label, bool), label) for label in items)
