"""Turning a combiner's outputs into probabilities that can be taken at their word."""

from dataclasses import dataclass

import numpy as np
import scipy

from votary.ensemble.combiners import Adjustment
from votary.ensemble.members.links import softmax
from votary.support.arrays import Floats, Integers

# The prior leaves outputs nearly as they are, and a few rows cannot pull the search far from it.
_PRIOR_SLOPE = 1.0
_PRIOR_LOG_SMOOTHING = np.log(1e-3)
# The other parameters have a penalty of 1, but the smoothing's logarithm has far to travel.
_SMOOTHING_PENALTY = 0.05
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
    """Return the calibration with the least penalised log loss on these rows."""
    outputs = np.ascontiguousarray(outputs)
    rows, classes = outputs.shape
    row_weights = np.ones(rows) if weights is None else weights / weights.mean()
    true_cells = np.arange(rows) * classes + targets  # Flat indices are several times quicker.

    # The optimiser sees one vector: the slope, the smoothing's logarithm, and then the biases.
    prior = np.array([_PRIOR_SLOPE, _PRIOR_LOG_SMOOTHING, *np.zeros(classes)])
    penalties = np.array([1, _SMOOTHING_PENALTY, *np.ones(classes)])
    bias_bounds = [(None, None)] * classes
    bounds = [(0, None), (np.log(_MIN_SMOOTHING), 0), *bias_bounds]

    def objective(parameters: Floats) -> tuple[float, Floats]:
        slope = parameters[0]
        smoothing = np.exp(parameters[1])
        biases = parameters[2:]
        smoothed = outputs + smoothing
        logs = np.log(smoothed)
        probabilities = softmax(slope * logs + biases)
        true_logs = np.log(np.maximum(probabilities.take(true_cells), _TINY))
        loss = -np.sum(row_weights * true_logs)

        # A row's gradient in its scores is its probabilities, less 1 at its true class.
        errors = probabilities
        errors.ravel()[true_cells] -= 1
        errors *= row_weights[:, None]
        slope_gradient = np.vdot(errors, logs)
        smoothing_gradient = slope * smoothing * np.sum(errors / smoothed)
        bias_gradients = np.ones(rows) @ errors
        gradient = np.array([slope_gradient, smoothing_gradient, *bias_gradients])

        from_prior = parameters - prior
        penalty = penalties @ from_prior**2 / 2
        return (loss + penalty) / rows, (gradient + penalties * from_prior) / rows

    best = scipy.optimize.minimize(
        objective, prior, jac=True, bounds=bounds, options={"gtol": 1e-7}
    ).x
    return Calibration(slope=float(best[0]), smoothing=float(np.exp(best[1])), biases=best[2:])
