"""Stacking (Wolpert, 1992): a small regression from the members' outputs to the target.

Both forms give each member one non-negative coefficient, shrunk towards an equal share. Unlike
weights, these need not sum to 1, so they also correct members that are too timid or too sure.
"""

import numpy as np
from scipy.optimize import minimize, nnls

from votary.ensemble.combiners import poolings
from votary.ensemble.combiners.base import (
    FittedCombiner,
    Method,
    Parameters,
    Validation,
    those_used,
)
from votary.ensemble.combiners.likelihood import log_pool_loss, logs_by_member
from votary.ensemble.members.links import softmax
from votary.support.arrays import Floats, require_shape

# A member's zero is a lack of evidence, not proof, and must not dominate the regression.
FLOOR = 1e-4
# Penalties are set against the summed loss, so they fade as the validation set grows.
COEFFICIENT_PENALTY = 5.0
BIAS_PENALTY = 10.0
VALUE_PENALTY = 10.0


def _learn_classes(validation: Validation) -> Parameters:
    """Multinomial logistic regression on log probabilities, with a bias for each class."""
    rows, members, classes = validation.opinions.shape
    logs = logs_by_member(validation.opinions, FLOOR)
    prior = np.concatenate([np.full(members, 1 / members), np.zeros(classes)])
    penalties = np.repeat([COEFFICIENT_PENALTY, BIAS_PENALTY], [members, classes]) / rows

    def objective(parameters: Floats) -> tuple[float, Floats]:
        loss, *gradients = log_pool_loss(logs, validation, *np.split(parameters, [members]))
        away = parameters - prior
        pull = penalties * away
        return loss + 0.5 * pull @ away, np.concatenate(gradients) + pull

    bounds = [(0, None)] * members + [(None, None)] * classes
    precision = {"ftol": 1e-13, "gtol": 1e-8}
    fitted = minimize(objective, prior, jac=True, bounds=bounds, options=precision).x
    return {"coefficients": fitted[:members], "biases": fitted[members:]}


def _build_classes(parameters: Parameters, validation: Validation) -> FittedCombiner:
    needs, coefficients = those_used(parameters["coefficients"], validation)
    biases = parameters["biases"]
    require_shape(biases, validation.outputs)
    return FittedCombiner(
        needs,
        lambda opinions: softmax(poolings.sum_of_logs(opinions, coefficients, FLOOR) + biases),
    )


def _learn_values(validation: Validation) -> Parameters:
    """Non-negative ridge regression, with an intercept."""
    values, targets = validation.opinions[:, :, 0], validation.targets
    centres, centre, members = validation.mean(values), validation.mean(targets), validation.members
    # In units of the best member's error, the penalty means the same on every table.
    # A constant bias is no error here, since the intercept removes it.
    misses = values - targets[:, None]
    noise = np.sqrt(validation.mean((misses - validation.mean(misses)) ** 2)).min()
    ridge = np.sqrt(VALUE_PENALTY) * noise * np.eye(members)
    scales = np.ones(len(targets)) if validation.weights is None else np.sqrt(validation.weights)
    fitted, _ = nnls(
        np.vstack([scales[:, None] * (values - centres), ridge]),
        np.concatenate([scales * (targets - centre), ridge.diagonal() / members]),
    )
    return {"coefficients": fitted, "intercept": np.array(centre - centres @ fitted)}


def _build_values(parameters: Parameters, validation: Validation) -> FittedCombiner:
    needs, coefficients = those_used(parameters["coefficients"], validation)
    intercept = float(parameters["intercept"])
    return FittedCombiner(needs, lambda opinions: poolings.mean(opinions, coefficients) + intercept)


STACK_CLASSES = Method(_build_classes, _learn_classes)
STACK_VALUES = Method(_build_values, _learn_values)
