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
)
from votary.ensemble.combiners.own_weights import Weights, align_weights, parse_weights
from votary.ensemble.combining.opinions import read_opinions, read_validation
from votary.ensemble.combining.targets import read_classes
from votary.ensemble.prediction import Opinion, label_array
from votary.errors import InputError, listed, quoted
from votary.schema import Label, Task

__all__ = ["Combination", "combine"]


@dataclass(slots=True, eq=False, kw_only=True)
class Combination(Opinion):
    """The fields of an answer from `POST /combine`."""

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
        known = Validation(opinions[:0], np.empty(0))
    else:
        known = read_validation(validation, targets, names, labels)
    fitted = _fit(combiner, known, () if weights is None else parse_weights(weights), names)
    outputs, used = fitted.combine(opinions), fitted.weights
    return Combination(
        predictions=label_array(labels)[outputs.argmax(axis=1)] if labels else outputs.ravel(),
        probabilities=outputs if labels else None,
        combiner=combiner,
        classes=labels or None,
        weights=None if used is None else dict(zip(names, used.tolist(), strict=True)),
    )


def _fit(name: str, validation: Validation, weights: Weights, members: list[str]) -> FittedCombiner:
    task = validation.task
    _check_name(name, task)
    if weights:
        check_has_weights(name, task)
        return COMBINERS[name].build({"weights": align_weights(weights, members)}, validation)
    if COMBINERS[name].tasks[task].needs_validation and not len(validation):
        fixed = (c for c in combiners_for(task) if not COMBINERS[c].tasks[task].needs_validation)
        raise InputError(
            f"The combiner {name!r} learns from validation rows. Give 'validation', with the "
            f"members' answers and the targets, or choose from {listed(fixed)}."
        )
    return COMBINERS[name].fit(validation)


def _check_name(name: str, task: Task) -> None:
    if not isinstance(name, str) or name not in combiners_for(task):
        why = "" if task == "classification" else ", which is the task when there are no 'classes'"
        raise InputError(
            f"There is no combiner {quoted(name)} for {task}{why}. "
            f"Choose from {listed(combiners_for(task))}."
        )
