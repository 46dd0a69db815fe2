"""Stacking (Wolpert, 1992): a small regression from the members' outputs to the target.

Both forms give each member one non-negative coefficient, shrunk towards an equal share. Unlike
weights, coefficients need not sum to 1, so they also correct members that are too timid or too
sure.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from votary.ensemble.combiners.base import (
    FittedCombiner,
    Method,
    Parameters,
    Pooling,
    Validation,
    nonzero_members,
)
from votary.ensemble.combiners.likelihood import log_pool_loss, logs_by_member
from votary.ensemble.combiners.poolings import sum_of_logs, weighted_sum
from votary.ensemble.members.links import softmax
from votary.support.arrays import Floats, require_shape

# A member's zero is a lack of evidence, not proof, and must not dominate the regression.
FLOOR = 1e-4
# Penalties are set against the summed loss, so they fade as the validation set grows.
COEFFICIENT_PENALTY = 5.0
BIAS_PENALTY = 10.0


@dataclass(frozen=True, eq=False)
class LogisticStack(Pooling):
    """softmax(the sum of coefficient * ln(max(probability, FLOOR)), plus the biases)."""

    coefficients: Floats  # (members,)
    biases: Floats  # (classes,)

    def pool(self, opinions: Floats) -> Floats:
        return softmax(sum_of_logs(opinions, self.coefficients, FLOOR) + self.biases)


@dataclass(frozen=True, eq=False)
class LinearStack(Pooling):
    """The sum of coefficient * value, plus the intercept."""

    coefficients: Floats  # (members,)
    intercept: float

    def pool(self, opinions: Floats) -> Floats:
        return weighted_sum(opinions, self.coefficients) + self.intercept


def _learn_classes(validation: Validation) -> Parameters:
    """Fit a multinomial logistic regression on log probabilities, with a bias for each class."""
    rows, members, classes = validation.opinions.shape
    logs = logs_by_member(validation.opinions, FLOOR)
    # The optimiser sees one vector: the coefficients, and then the biases.
    prior = np.concatenate([np.full(members, 1 / members), np.zeros(classes)])
    penalties = np.repeat([COEFFICIENT_PENALTY, BIAS_PENALTY], [members, classes]) / rows
    bounds = [(0, None)] * members + [(None, None)] * classes

    def objective(parameters: Floats) -> tuple[float, Floats]:
        coefficients, biases = np.split(parameters, [members])
        loss = log_pool_loss(logs, validation, coefficients, biases)
        gradient = np.concatenate([loss.weight_gradient, loss.bias_gradient])
        from_prior = parameters - prior
        penalty_gradient = penalties * from_prior
        penalty = 0.5 * penalty_gradient @ from_prior
        return loss.value + penalty, gradient + penalty_gradient

    precision = {"ftol": 1e-13, "gtol": 1e-8}
    best = scipy.optimize.minimize(objective, prior, jac=True, bounds=bounds, options=precision).x
    return {"coefficients": best[:members], "biases": best[members:]}


def _build_classes(parameters: Parameters, validation: Validation) -> FittedCombiner:
    needs, coefficients = nonzero_members(parameters["coefficients"], validation)
    biases = parameters["biases"]
    require_shape(biases, validation.outputs)
    return FittedCombiner(needs, LogisticStack(coefficients, biases))


def _learn_values(validation: Validation) -> Parameters:
    values = validation.opinions[:, :, 0]
    stack = validation.objective.stack(values, validation.targets, validation.row_weights)
    return {"coefficients": stack.coefficients, "intercept": np.array(stack.intercept)}


def _build_values(parameters: Parameters, validation: Validation) -> FittedCombiner:
    needs, coefficients = nonzero_members(parameters["coefficients"], validation)
    return FittedCombiner(needs, LinearStack(coefficients, float(parameters["intercept"])))


STACK_CLASSES = Method(_build_classes, _learn_classes)
STACK_VALUES = Method(_build_values, _learn_values)
