"""What a model is set against: the answers that ignore every column."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.evaluation.formatting import FLAG_EVERYONE, FLAG_NO_ONE
from votary.schema import Target
from votary.support.arrays import Booleans, Floats


def baseline_for(target: Target, targets: NDArray[Any], weights: Floats | None = None) -> Floats:
    """The classes' shares, or the mean; for MAE, the median."""
    if target.metric == "mae":
        return np.quantile(targets, [0.5], weights=weights, method="inverted_cdf")
    if target.task == "regression":
        return np.array([np.average(targets, weights=weights)])
    totals = np.bincount(targets, weights, minlength=target.outputs)
    return np.asarray(totals / totals.sum())


def flagged_classes(costs: Floats, shares: Floats) -> Booleans:
    """The classes to look out for: those above the lowest cost, or else the rarest."""
    dearer = costs > costs.min()
    return np.asarray(dearer if dearer.any() else np.arange(len(costs)) == shares.argmin())


def constant_choices(costs: Floats, shares: Floats) -> dict[str, int]:
    """The cheapest one class to give every row, among those flagged and among the rest."""
    flagged = flagged_classes(costs, shares)
    return {
        FLAG_EVERYONE: int(np.where(flagged, costs * shares, -1).argmax()),
        FLAG_NO_ONE: int(np.where(flagged, -1, costs * shares).argmax()),
    }
