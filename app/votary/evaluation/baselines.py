"""What a model is set against: the answers that ignore every column."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.combiners import Validation
from votary.evaluation.formatting import FLAG_EVERYONE, FLAG_NO_ONE
from votary.objectives import Pinball, objective_of
from votary.schema import Target
from votary.support.arrays import Floats


def baseline_for(
    target: Target,
    targets: NDArray[Any],
    weights: Floats | None = None,
    exposures: Floats | None = None,
) -> Floats:
    """Return the best outputs for every row alike: the classes' shares, or the objective's value.

    With exposures, that is the rate for one unit.
    """
    if exposures is not None:
        rate = np.average(targets, weights=weights) / np.average(exposures, weights=weights)
        return np.array([rate])
    if target.task == "regression":
        return np.array([objective_of(target).baseline(targets, weights)])
    totals = np.bincount(targets, weights, minlength=target.outputs)
    return np.asarray(totals / totals.sum())


def for_each_row(baseline: Floats, rows: int, exposures: Floats | None) -> Floats:
    """Return a baseline's (rows, outputs), in proportion to any exposures."""
    if exposures is None:
        return np.tile(baseline, (rows, 1))
    return np.outer(exposures, baseline)


def constant_quantiles(validation: Validation, rows: int) -> Floats | None:
    """Return (rows, levels) quantiles that ignore every column, if the model has quantiles."""
    if not validation.levels:
        return None
    targets = validation.targets
    overall = [Pinball(level).baseline(targets, validation.weights) for level in validation.levels]
    return np.tile(overall, (rows, 1))


def flagged_classes(target: Target, costs: Floats | None, shares: Floats) -> tuple[int, ...]:
    """Return the classes to look out for.

    They are those above the lowest cost, or else the positive class. Among more than two classes
    of equal costs, it is the rarest.
    """
    if costs is not None and costs.max() > costs.min():
        return tuple(np.flatnonzero(costs > costs.min()).tolist())
    if target.positive is not None:
        return (target.positive,)
    if costs is not None:
        return (int(shares.argmin()),)
    return ()


def constant_choices(costs: Floats, shares: Floats, flagged: tuple[int, ...]) -> dict[str, int]:
    """Return the cheapest one class to give every row, among the flagged and among the rest."""
    is_flagged = np.isin(np.arange(len(costs)), flagged)
    savings = costs * shares
    return {
        FLAG_EVERYONE: int(np.where(is_flagged, savings, -1).argmax()),
        FLAG_NO_ONE: int(np.where(is_flagged, -1, savings).argmax()),
    }
