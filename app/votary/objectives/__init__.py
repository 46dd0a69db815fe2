"""What a model of a quantity is fitted for: its mean, its median, a quantile or a rate.

An objective owns the loss, the link, the baseline and the stacking of members. Classes need none:
they are always fitted for log loss, and their metric is met by a cut of the probabilities.
"""

from votary.objectives.base import Objective, Stack
from votary.objectives.deviance import Deviance
from votary.objectives.pinball import Pinball
from votary.objectives.squared import SquaredError
from votary.schema import Target

__all__ = [
    "MEAN",
    "MEDIAN",
    "POISSON",
    "TWEEDIE",
    "Deviance",
    "Objective",
    "Pinball",
    "SquaredError",
    "Stack",
    "objective_of",
]

MEAN = SquaredError()
MEDIAN = Pinball(0.5)
POISSON = Deviance(1.0)
TWEEDIE = Deviance(1.5)


def objective_of(target: Target) -> Objective:
    """Return what a target's members and combiners minimise, if the target is a quantity."""
    if target.metric == TWEEDIE.metric:
        return TWEEDIE
    # Only a deviance keeps predictions in proportion and their total right, whatever judges them.
    if target.metric == POISSON.metric or target.exposure is not None:
        return POISSON
    return MEDIAN if target.metric == MEDIAN.metric else MEAN
