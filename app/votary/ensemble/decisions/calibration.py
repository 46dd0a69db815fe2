"""Turning a combiner's outputs into probabilities that can be taken at their word."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from votary.ensemble.combiners import Adjustment
from votary.ensemble.members.links import softmax
from votary.support.arrays import Floats, Integers

# The search starts from leaving outputs nearly as they are, and a few rows cannot pull it far.
_SLOPE, _LOG_SMOOTHING = 1.0, np.log(1e-3)
_SMOOTHING_PENALTY = 0.05  # As against 1 for the rest: its logarithm has a long way to travel.
_MIN_SMOOTHING = 1e-12
_TINY = np.finfo(np.float64).tiny


@dataclass(frozen=True, eq=False)
class Calibration(Adjustment):
    """softmax(slope * ln(outputs + smoothing) + biases), a form of Platt's scaling (1999).

    The smoothing says how little a zero is to be believed. It comes out large for a count of
    votes, and tiny for a product of probabilities.
    """

    slope: float
    smoothing: float
    biases: Floats  # (classes,)

    def __call__(self, outputs: Floats) -> Floats:
        return softmax(self.slope * np.log(outputs + self.smoothing) + self.biases)


def calibrate(outputs: Floats, targets: Integers, weights: Floats | None = None) -> Calibration:
    """The calibration with the least penalised log loss on these rows."""
    outputs = np.ascontiguousarray(outputs)
    rows, classes = outputs.shape
    weights = np.ones(rows) if weights is None else weights / weights.mean()
    truth = np.arange(rows) * classes + targets  # Flat indices, which are several times quicker.
    prior = np.array([_SLOPE, _LOG_SMOOTHING, *np.zeros(classes)])
    pull = np.array([1, _SMOOTHING_PENALTY, *np.ones(classes)])

    def objective(parameters: Floats) -> tuple[float, Floats]:
        slope, smoothing = parameters[0], np.exp(parameters[1])
        smoothed = outputs + smoothing
        logs = np.log(smoothed)
        errors = softmax(slope * logs + parameters[2:])
        loss = -np.sum(weights * np.log(np.maximum(errors.take(truth), _TINY)))
        errors.ravel()[truth] -= 1
        errors *= weights[:, None]
        by_slope, by_smoothing = np.vdot(errors, logs), np.sum(errors / smoothed)
        gradient = np.array([by_slope, slope * smoothing * by_smoothing, *np.ones(rows) @ errors])
        away = parameters - prior
        return (loss + pull @ away**2 / 2) / rows, (gradient + pull * away) / rows

    bounds = [(0, None), (np.log(_MIN_SMOOTHING), 0), *[(None, None)] * classes]
    best = minimize(objective, prior, jac=True, bounds=bounds, options={"gtol": 1e-7}).x
    return Calibration(float(best[0]), float(np.exp(best[1])), best[2:])
