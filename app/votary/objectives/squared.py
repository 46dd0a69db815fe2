"""Squared error, which the mean minimises."""

from dataclasses import dataclass

import numpy as np
import scipy

from votary.objectives.base import STACK_PENALTY, Objective, Stack
from votary.support.arrays import Floats


@dataclass(frozen=True)
class SquaredError(Objective):
    """The objective of a quantity, unless its user asks for another."""

    @property
    def metric(self) -> str:
        return "rmse"

    def losses(self, predictions: Floats, targets: Floats) -> Floats:
        return (predictions - targets) ** 2

    def baseline(self, targets: Floats, weights: Floats | None = None) -> float:
        return float(np.average(targets, weights=weights))

    def stack(self, values: Floats, targets: Floats, weights: Floats) -> Stack:
        """Fit a non-negative ridge regression, with an intercept."""
        members = values.shape[1]
        mean_values = np.average(values, axis=0, weights=weights)
        mean_target = np.average(targets, weights=weights)
        row_scales = np.sqrt(weights)
        centred_values = row_scales[:, None] * (values - mean_values)
        centred_targets = row_scales * (targets - mean_target)

        # One extra row for each member pulls its coefficient towards an equal share. The noise is
        # the best member's, less any constant bias, which the intercept removes.
        misses = centred_values - centred_targets[:, None]
        least_variance = np.sum(misses**2, axis=0).min() / weights.sum()
        ridge = np.sqrt(STACK_PENALTY * least_variance) * np.eye(members)
        ridge_targets = ridge.diagonal() / members

        coefficients, _ = scipy.optimize.nnls(
            np.vstack([centred_values, ridge]), np.concatenate([centred_targets, ridge_targets])
        )
        return Stack(coefficients, float(mean_target - mean_values @ coefficients))
