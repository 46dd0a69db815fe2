"""The classes that a row may turn out to have, by its calibrated probabilities."""

import numpy as np

from votary.ensemble.decisions.calibration import calibrate
from votary.evaluation.outcomes import Outcomes
from votary.schema import Values
from votary.support.arrays import Floats, Integers

_LIKELIEST = 3  # So many classes of a row stand for themselves, and one more for all the rest.
_LEAST_CHANCE = 1e-12  # A weight must be above 0.


class PossibleClasses:
    """Turns served probabilities into the chances that validation bore out."""

    def __init__(self, outputs: Floats, outcomes: Outcomes) -> None:
        self._calibration = calibrate(outputs, outcomes.targets, outcomes.weights)

    def __call__(self, outputs: Floats, values: Values | None) -> tuple[Integers, Floats]:
        """Return a few classes for each row, and the chance that each stands for."""
        chances = np.maximum(self._calibration(outputs), _LEAST_CHANCE)
        classes = np.argsort(-chances, axis=1)
        chances = np.take_along_axis(chances, classes, axis=1)
        if classes.shape[1] <= _LIKELIEST + 1:
            return classes, chances

        # One of the other classes is drawn, by its chance, so the work does not grow with them.
        running = chances[:, _LIKELIEST:].cumsum(axis=1)
        rest = running[:, -1:]
        draws = np.random.default_rng(0).random(rest.shape) * rest
        places = _LIKELIEST + np.sum(running < draws, axis=1, keepdims=True)
        drawn = np.take_along_axis(classes, places, axis=1)
        return (
            np.hstack([classes[:, :_LIKELIEST], drawn]),
            np.hstack([chances[:, :_LIKELIEST], rest]),
        )
