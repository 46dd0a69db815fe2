"""Combining opinions that were computed elsewhere, with no model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from votary.ensemble.combiners import (
    COMBINERS,
    FittedCombiner,
    Validation,
    check_has_weights,
    combiners_for,
    methods_for,
)
from votary.ensemble.combiners.own_weights import Weights, align_weights, parse_weights
from votary.ensemble.combining.inputs import read_classes, read_opinions, read_validation
from votary.ensemble.prediction import Opinion, label_array
from votary.errors import InputError, listed, quoted
from votary.schema import Label, Task

__all__ = ["Combination", "combine"]


@dataclass(slots=True, eq=False, kw_only=True)
class Combination(Opinion):
    """The result of `combine`, with the fields of an answer from `POST /combine`."""

    combiner: str
    classes: tuple[Label, ...] | None
    weights: dict[str, float] | None  # None for a combiner that has none.


def combine(
    members: Mapping[str, ArrayLike],
    combiner: str,
    *,
    classes: Iterable[Label] | None = None,
    validation: Mapping[str, ArrayLike] | None = None,
    targets: ArrayLike | None = None,
    weights: Mapping[str, float] | str | None = None,
) -> Combination:
    """Combine the answers of any models, as `POST /combine` does.

    Args:
        members: By name, each model's probabilities (rows, classes), or its values (rows,).
        combiner: A combiner's name, such as "soft_vote" or "stacking".
        classes: The classes, in the order of the probabilities. Leave it out for regression.
        validation: Like `members`, for rows that no model was fitted on. Only a combiner that
            learns needs it.
        targets: The true class or value of each validation row.
        weights: Your own weights for a weighted combiner. A member that is left out gets none.

    >>> members = {"a": [[0.25, 0.75]], "b": [[0.5, 0.5]]}
    >>> result = votary.combine(members, "soft_vote", classes=["no", "yes"])
    >>> result.predictions.tolist(), result.probabilities.tolist()
    (['yes'], [[0.375, 0.625]])
    """
    labels = read_classes(classes)
    opinions = read_opinions(members, labels)
    names = list(members)
    if validation is None and targets is None:
        validation_rows = Validation(opinions[:0], np.empty(0))
    else:
        validation_rows = read_validation(validation, targets, names, labels)
    given_weights = () if weights is None else parse_weights(weights)
    fitted = _fit(combiner, validation_rows, given_weights, names)
    outputs = fitted.combine(opinions)

    weights_by_name = None
    if fitted.weights is not None:
        weights_by_name = dict(zip(names, fitted.weights.tolist(), strict=True))
    if not labels:
        values = outputs.ravel()
        return Combination(values, None, combiner=combiner, classes=None, weights=weights_by_name)
    choices = label_array(labels)[outputs.argmax(axis=1)]
    return Combination(choices, outputs, combiner=combiner, classes=labels, weights=weights_by_name)


def _fit(name: str, validation: Validation, weights: Weights, members: list[str]) -> FittedCombiner:
    """Build the named combiner from the caller's weights, or else fit it on the validation rows."""
    task = validation.task
    _check_name(name, task)
    if weights:
        check_has_weights(name, task)
        return COMBINERS[name].build({"weights": align_weights(weights, members)}, validation)
    methods = methods_for(task)
    if methods[name].needs_validation and not len(validation):
        choices = [choice for choice, method in methods.items() if not method.needs_validation]
        raise InputError(
            f"The combiner {name!r} learns from validation rows. Give 'validation', with the "
            f"members' answers and the targets, or choose from {listed(choices)}."
        )
    return COMBINERS[name].fit(validation)


def _check_name(name: str, task: Task) -> None:
    choices = combiners_for(task)
    if isinstance(name, str) and name in choices:
        return
    fault = f"There is no combiner {quoted(name)} for {task}"
    if task == "regression":
        fault += ", which is the task when there are no 'classes'"
    raise InputError(f"{fault}. Choose from {listed(choices)}.")
