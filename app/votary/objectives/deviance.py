"""The Poisson and Tweedie deviances, for counts and amounts whose noise grows with their size."""

from dataclasses import dataclass

import numpy as np
import scipy

from votary.objectives.base import STACK_PENALTY, Objective, Stack
from votary.support.arrays import Floats

_TINY = 1e-30  # A model that was fitted for something else may predict 0, or less.
_LEAST_COEFFICIENT = 1e-9


@dataclass(frozen=True)
class Deviance(Objective):
    """The deviance of a target whose variance is in proportion to a power of its mean."""

    power: float  # 1 for Poisson's, and between 1 and 2 for Tweedie's.

    has_log_link = True

    @property
    def metric(self) -> str:
        return "poisson_deviance" if self.power == 1 else "tweedie_deviance"

    def losses(self, predictions: Floats, targets: Floats) -> Floats:
        """Return each row's deviance. An outcome below 0, such as a refund, counts as 0."""
        means = np.maximum(predictions, _TINY)
        targets = np.maximum(targets, 0)
        if self.power == 1:
            return np.asarray(2 * scipy.special.kl_div(targets, means))
        lower = 1 - self.power
        upper = 2 - self.power
        of_targets = targets**upper / (lower * upper)
        of_means = means**upper / upper - targets * means**lower / lower
        return np.asarray(2 * (of_targets + of_means))

    def baseline(self, targets: Floats, weights: Floats | None = None) -> float:
        return float(np.average(targets, weights=weights))

    def stack(self, values: Floats, targets: Floats, weights: Floats) -> Stack:
        """Fit coefficients with no intercept, so that the sum keeps its members' proportions."""
        rows, members = values.shape
        prior = np.full(members, 1 / members)
        dispersion = np.average(self.losses(values @ prior, targets), weights=weights)
        if dispersion <= 0:
            return Stack(prior, 0.0)

        def objective(coefficients: Floats) -> tuple[float, Floats]:
            means = np.maximum(values @ coefficients, _TINY)
            loss = weights @ self.losses(means, targets) / dispersion
            slopes = 2 * weights * (means - targets) / means**self.power / dispersion
            from_prior = coefficients - prior
            penalty = STACK_PENALTY * from_prior @ from_prior
            gradient = slopes @ values + 2 * STACK_PENALTY * from_prior
            return (loss + penalty) / rows, gradient / rows

        # The search must not try all zeros, where the loss is as good as infinite.
        bounds = [(_LEAST_COEFFICIENT, None)] * members
        precision = {"ftol": 1e-12, "gtol": 1e-8}
        best = scipy.optimize.minimize(
            objective, prior, jac=True, bounds=bounds, options=precision
        ).x
        is_used = (best > _LEAST_COEFFICIENT) | (best == best.max())
        return Stack(best * is_used, 0.0)
