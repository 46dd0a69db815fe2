"""Stacking (Wolpert, 1992): a small regression from the members' outputs to the target.

Both forms give each member one non-negative coefficient, shrunk towards an equal share. Unlike
weights, these need not sum to 1, so they also correct members that are too timid or too sure.
"""

import numpy as np
from scipy.optimize import minimize, nnls

from votary.ensemble.combiners import poolings
from votary.ensemble.combiners.base import FittedCombiner, Validation
from votary.ensemble.combiners.likelihood import log_pool_loss, logs_by_member
from votary.ensemble.members.links import softmax
from votary.support.arrays import Floats

# A member's zero is a lack of evidence, not proof, and must not dominate the regression.
FLOOR = 1e-4
# Penalties are set against the summed loss, so they fade as the validation set grows.
COEFFICIENT_PENALTY = 5.0
BIAS_PENALTY = 10.0
VALUE_PENALTY = 10.0


def stack_classes(validation: Validation) -> FittedCombiner:
    """Multinomial logistic regression on log probabilities, with a bias for each class."""
    rows, members, classes = validation.opinions.shape
    logs = logs_by_member(validation.opinions, FLOOR)
    prior = np.concatenate([np.full(members, 1 / members), np.zeros(classes)])
    penalties = np.repeat([COEFFICIENT_PENALTY, BIAS_PENALTY], [members, classes]) / rows

    def objective(parameters: Floats) -> tuple[float, Floats]:
        loss, *gradients = log_pool_loss(logs, validation.targets, *np.split(parameters, [members]))
        away = parameters - prior
        pull = penalties * away
        return loss + 0.5 * pull @ away, np.concatenate(gradients) + pull

    bounds = [(0, None)] * members + [(None, None)] * classes
    precision = {"ftol": 1e-13, "gtol": 1e-8}
    fitted = minimize(objective, prior, jac=True, bounds=bounds, options=precision).x
    needs, coefficients = _those_used(fitted[:members])
    biases = fitted[members:]
    return FittedCombiner(
        needs,
        lambda opinions: softmax(poolings.sum_of_logs(opinions, coefficients, FLOOR) + biases),
    )


def stack_values(validation: Validation) -> FittedCombiner:
    """Non-negative ridge regression, with an intercept."""
    values, targets = validation.opinions[:, :, 0], validation.targets
    centres, centre, members = values.mean(axis=0), targets.mean(), validation.members
    # In units of the best member's error, the penalty means the same on every table.
    # A constant bias is no error here, since the intercept removes it.
    noise = np.std(values - targets[:, None], axis=0).min()
    ridge = np.sqrt(VALUE_PENALTY) * noise * np.eye(members)
    fitted, _ = nnls(
        np.vstack([values - centres, ridge]),
        np.concatenate([targets - centre, ridge.diagonal() / members]),
    )
    needs, coefficients = _those_used(fitted)
    intercept = float(centre - centres @ fitted)
    return FittedCombiner(needs, lambda opinions: poolings.mean(opinions, coefficients) + intercept)


def _those_used(coefficients: Floats) -> tuple[tuple[int, ...], Floats]:
    needs = np.flatnonzero(coefficients)
    return tuple(needs.tolist()), coefficients[needs]
