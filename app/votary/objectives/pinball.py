"""The pinball loss, which a quantile minimises. For the median it is half the absolute error."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import scipy

from votary.objectives.base import STACK_PENALTY, Objective, Stack
from votary.support.arrays import Floats

# Fits by least squares to some targets and weights, and returns the fitted rows' predictions.
LeastSquares: TypeAlias = Callable[[Floats, Floats], Floats]

# The fits that it takes. A level that few rows lie beyond is approached more slowly.
_MIN_STEPS = 40
_MAX_STEPS = 200
# The loss's corner is rounded over this share of a typical miss, in the first step and the last.
_FIRST_ROUNDING = 0.1
_LAST_ROUNDING = 1e-4
_JITTER = 1e-12  # Keeps the equations solvable when two inputs are the same.


@dataclass(frozen=True)
class Pinball(Objective):
    """The loss of a prediction that this share of the targets should lie at or below."""

    level: float

    @property
    def metric(self) -> str:
        return "mae" if self.level == 0.5 else "pinball_loss"

    def losses(self, predictions: Floats, targets: Floats) -> Floats:
        misses = targets - predictions
        return np.maximum(self.level * misses, (self.level - 1) * misses)

    def baseline(self, targets: Floats, weights: Floats | None = None) -> float:
        return float(np.quantile(targets, self.level, weights=weights, method="inverted_cdf"))

    def stack(self, values: Floats, targets: Floats, weights: Floats) -> Stack:
        members = values.shape[1]
        prior = np.full(members, 1 / members)
        penalties = np.full(members, STACK_PENALTY)
        return self.regress(values, targets, weights, prior, penalties, non_negative=True)

    def regress(
        self,
        inputs: Floats,
        targets: Floats,
        weights: Floats,
        prior: Floats,
        penalties: Floats,
        *,
        non_negative: bool,
    ) -> Stack:
        """Fit a linear quantile regression, whose coefficients are pulled towards a prior."""
        coefficients = prior
        start = inputs @ prior
        start += self.baseline(targets - start, weights)
        noise = np.average(np.abs(targets - start), weights=weights)
        # The loss varies less at a level that few rows lie beyond, so the pull must be less too.
        ridge = penalties * noise**2 * 4 * self.level * (1 - self.level)

        def least_squares(step_targets: Floats, step_weights: Floats) -> Floats:
            nonlocal coefficients
            shares = step_weights / step_weights.sum()
            centred = inputs - shares @ inputs
            centre = shares @ step_targets
            weighted = centred.T * step_weights
            gram = weighted @ centred + np.diag(ridge)
            moments = weighted @ (step_targets - centre) + ridge * prior
            coefficients = _solve(gram, moments, non_negative=non_negative)
            return np.asarray(centre + centred @ coefficients)

        self.minimise(least_squares, targets, weights, start)
        return Stack(coefficients, self.baseline(targets - inputs @ coefficients, weights))

    def minimise(
        self, least_squares: LeastSquares, targets: Floats, weights: Floats, start: Floats
    ) -> None:
        """Lower the loss from some predictions, by a series of fits (Hunter and Lange, 2000).

        Each fit minimises a parabola that lies above the loss, and touches it at the last fit's
        misses. A row with a typical miss keeps its own weight.
        """
        predictions = start
        noise = np.average(np.abs(targets - start), weights=weights)
        if noise == 0:
            return
        tail = min(self.level, 1 - self.level)
        steps = round(min(max(3 / tail, _MIN_STEPS), _MAX_STEPS))
        for rounding in noise * np.geomspace(_FIRST_ROUNDING, _LAST_ROUNDING, steps):
            sizes = np.abs(targets - predictions) + rounding
            step_targets = targets + (2 * self.level - 1) * sizes
            predictions = least_squares(step_targets, weights * noise / sizes)


def _solve(gram: Floats, moments: Floats, *, non_negative: bool) -> Floats:
    """Solve the normal equations of a least-squares fit."""
    gram = gram + _JITTER * np.diag(gram.diagonal())
    if not non_negative:
        return np.asarray(np.linalg.solve(gram, moments), dtype=np.float64)
    root = np.linalg.cholesky(gram)
    whitened = scipy.linalg.solve_triangular(root, moments, lower=True)
    coefficients, _ = scipy.optimize.nnls(root.T, whitened)
    return np.asarray(coefficients)
