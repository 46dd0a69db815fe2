"""Matching a model's classes to the table's."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from votary.errors import InputError, listed, quoted
from votary.evaluation.measures import auc
from votary.schema import Target
from votary.schema.spelling import as_text
from votary.support.arrays import Floats, Integers
from votary.tables import Dataset
from votary.training.importing.models import ImportedModel

_SURE = 3.0  # Standard errors by which a code must pick its class out better than chance.


def with_classes(dataset: Dataset, sources: Sequence[ImportedModel]) -> tuple[Target, NDArray[Any]]:
    """The target and its values, with any classes that a model knows and the table lacks."""
    target, added = dataset.schema.target, set()
    for source in sources:
        places = [_find(target, label) for label in source.classes or ()]
        if set(range(len(target.classes))) <= set(places):  # So its labels are the table's.
            labels = zip(source.classes or (), places, strict=True)
            added |= {_like(target, label) for label, place in labels if place is None}
    if not added:
        return target, dataset.targets
    classes = tuple(sorted({*target.classes, *added}))
    moved = np.array([classes.index(label) for label in target.classes])
    return replace(target, classes=classes), moved[dataset.targets.astype(np.int64)]


def match_classes(
    source: ImportedModel, target: Target, outputs: Floats, truth: Integers
) -> tuple[Integers, str | None]:
    """Where each of the model's outputs lies among the classes, and a note if that needs one."""
    labels = source.classes or list(range(outputs.shape[1]))
    places = [_find(target, label) for label in labels]
    if None not in places and len(set(places)) == len(places):
        lacking = [label for at, label in enumerate(target.classes) if at not in places]
        note = f"Member {source.name!r} never predicts {listed(lacking)}." if lacking else None
        return np.array(places), note
    start = f"Member {source.name!r} has the classes {listed(labels)}"
    if labels != list(range(len(target.classes))):
        raise InputError(f"{start}, but the table has {listed(target.classes)}. Spell them alike.")

    # Codes say nothing of which class they stand for, but the model's answers do.
    rows = np.eye(len(labels))[truth]
    means = outputs.T @ rows / np.maximum(rows.sum(axis=0), 1)
    order = linear_sum_assignment(means, maximize=True)[1]
    areas = [
        auc(np.column_stack([-p, p]), (truth == at) * 1)
        for p, at in zip(outputs.T, order, strict=True)
    ]
    unsure = sum(not (a and a.value - 0.5 > _SURE * a.standard_error()) for a in areas)
    is_sorted = order.tolist() == labels  # As a LabelEncoder would have it, which is some evidence.
    if unsure > (len(labels) // 2 if is_sorted and len(labels) > 2 else 0):
        raise InputError(
            f"{start}, and its answers do not show which of {listed(target.classes)} each stands "
            "for. Write the table's target in the model's codes, or give more rows."
        )
    pairs = ", ".join(f"{code} is {quoted(target.classes[at])}" for code, at in enumerate(order))
    return order, f"Member {source.name!r} has codes for classes. By its answers, {pairs}."


def _find(target: Target, label: object) -> int | None:
    place = target.vocabulary.find_value(as_text(label))
    if place is None and not isinstance(label, str) and label in target.classes:  # True is 1.
        return target.classes.index(label)
    return place


def _like(target: Target, label: Any) -> Any:
    return as_text(label) if isinstance(target.classes[0], str) else type(target.classes[0])(label)
