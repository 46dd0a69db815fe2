"""Matching an imported model's classes to the table's."""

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
from votary.support.arrays import Booleans, Floats, Integers
from votary.tables import Dataset
from votary.training.importing.models import ImportedModel

_SURE = 3.0  # Standard errors by which a code must pick its class out better than chance.


def with_classes(dataset: Dataset, models: Sequence[ImportedModel]) -> tuple[Target, NDArray[Any]]:
    """Return the target and its values, with any classes that a model knows and the table lacks."""
    target = dataset.schema.target
    added = set()
    for model in models:
        added |= _classes_that_table_lacks(model, target)
    if not added:
        return target, dataset.targets
    classes = tuple(sorted({*target.classes, *added}))
    new_places = np.array([classes.index(label) for label in target.classes])
    return replace(target, classes=classes), new_places[dataset.targets.astype(np.int64)]


def _classes_that_table_lacks(model: ImportedModel, target: Target) -> set[Any]:
    labels = model.classes or []
    if None in labels:
        return set()
    places = [_find_class(target, label) for label in labels]
    knows_every_class = set(range(len(target.classes))) <= set(places)
    if not knows_every_class:  # Then the model's labels may be codes, and not further classes.
        return set()
    unknown = [label for label, place in zip(labels, places, strict=True) if place is None]
    return {_in_targets_type(target, label) for label in unknown}


def match_classes(
    model: ImportedModel, target: Target, outputs: Floats, truth: Integers
) -> tuple[Integers, str | None]:
    """Return the place of each of a model's outputs among the classes, and perhaps a note."""
    labels = _labels_of(model, target, outputs.shape[1])
    places = [_find_class(target, label) for label in labels]
    if None not in places and len(set(places)) == len(places):
        if labels == list(range(len(labels))):
            _check_codes_are_labels(model, target, np.array(places), outputs, truth)
        lacking = [label for place, label in enumerate(target.classes) if place not in places]
        note = f"Member {model.name!r} never predicts {listed(lacking)}." if lacking else None
        return np.array(places), note

    opening = f"Member {model.name!r} has the classes {listed(labels)}"
    if labels != list(range(len(target.classes))):
        raise InputError(
            f"{opening}, but the table has {listed(target.classes)}. Spell them alike."
        )
    decoded = _decode_classes(outputs, truth)
    if decoded is None:
        raise InputError(
            f"{opening}, and its answers do not show which of {listed(target.classes)} each stands "
            "for. Write the table's target in the model's codes, or give more rows."
        )
    pairs = [f"{code} is {quoted(target.classes[place])}" for code, place in enumerate(decoded)]
    note = f"Member {model.name!r} has codes for classes. By its answers, {', '.join(pairs)}."
    return decoded, note


def _labels_of(model: ImportedModel, target: Target, count: int) -> list[Any]:
    """Return the label of each output. Those that are not known are taken to be in sorted order."""
    codes = list(range(count))
    if model.classes is None or None not in model.classes:
        return model.classes or codes
    known = {place: label for place, label in enumerate(model.classes) if label is not None}
    is_sorted = all(_find_class(target, label) == place for place, label in known.items())
    if is_sorted and count == len(target.classes):
        return list(target.classes)
    if all(label == place for place, label in known.items()):
        return codes
    raise InputError(
        f"Member {model.name!r} names only the classes {listed(known.values())} among its "
        f"{count}, and the table has {listed(target.classes)}. Give rows of every class."
    )


def _check_codes_are_labels(
    model: ImportedModel, target: Target, places: Integers, outputs: Floats, truth: Integers
) -> None:
    """Refuse codes from 0 that only look like the table's labels because the table lacks a class.

    With the labels 1 to 4 and no row of class 4, the codes 0 to 3 cover every label in the table.
    """
    present = np.unique(truth)
    own_codes = {int(place): code for code, place in enumerate(places) if place in present}
    if len(own_codes) == len(places) or len(own_codes) < len(present):
        return
    by_class = np.array([outputs[truth == place].mean(axis=0) for place in present])
    _, best_codes = linear_sum_assignment(by_class, maximize=True)
    own = np.array([own_codes[place] for place in present])

    def sure_classes(codes: Integers) -> int:
        pairs = zip(codes, present, strict=True)
        return sum(_beats_chance(outputs[:, code], truth == place) for code, place in pairs)

    could_be_shifted = places[0] not in present
    is_borne_out = np.array_equal(own, best_codes) and 2 * sure_classes(own) >= len(present)
    if sure_classes(best_codes) > sure_classes(own) or (could_be_shifted and not is_borne_out):
        raise InputError(
            f"Member {model.name!r} has the classes 0 to {len(places) - 1}, and the table has only "
            f"{listed(target.classes[place] for place in present)}. Its answers suggest that "
            "those are codes for other labels. Give rows of every class, or write the table's "
            "target in the model's codes."
        )


def _decode_classes(outputs: Floats, truth: Integers) -> Integers | None:
    """Return the class that each code stands for, or None if the model's answers do not show."""
    class_count = outputs.shape[1]
    one_hot = np.eye(class_count)[truth]
    rows_by_class = np.maximum(one_hot.sum(axis=0), 1)
    mean_probabilities = outputs.T @ one_hot / rows_by_class  # (codes, classes)
    _, places = linear_sum_assignment(mean_probabilities, maximize=True)

    unsure_codes = 0
    for code, place in enumerate(places):
        if not _beats_chance(outputs[:, code], truth == place):
            unsure_codes += 1
    # A LabelEncoder gives codes in sorted order, so that order is some evidence in itself.
    is_sorted = places.tolist() == list(range(class_count))
    tolerated = class_count // 2 if is_sorted and class_count > 2 else 0
    return np.asarray(places) if unsure_codes <= tolerated else None


def _beats_chance(probabilities: Floats, is_class: Booleans) -> bool:
    """Return whether a code's probabilities rank one class's rows first, beyond noise."""
    area = auc(np.column_stack([-probabilities, probabilities]), is_class.astype(np.int64))
    return bool(area and area.value - 0.5 > _SURE * area.standard_error())


def _find_class(target: Target, label: object) -> int | None:
    place = target.vocabulary.find_value(as_text(label))
    if place is None and not isinstance(label, str) and label in target.classes:
        return target.classes.index(label)  # True equals 1, though the two are spelled differently.
    return place


def _in_targets_type(target: Target, label: Any) -> Any:
    example = target.classes[0]
    return as_text(label) if isinstance(example, str) else type(example)(label)
