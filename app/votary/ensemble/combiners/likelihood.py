"""The log loss of a weighted sum of log probabilities, which two combiners minimise."""

import numpy as np

from votary.ensemble.combiners.base import Validation
from votary.ensemble.members.links import softmax
from votary.support.arrays import Floats


def logs_by_member(opinions: Floats, floor: float) -> Floats:
    """Log probabilities as (members, rows, classes)."""
    return np.ascontiguousarray(np.log(np.maximum(opinions, floor)).transpose(1, 0, 2))


def log_pool_loss(
    logs: Floats, validation: Validation, weights: Floats, biases: Floats | float = 0.0
) -> tuple[float, Floats, Floats]:
    """The mean log loss of softmax(weights · logs + biases), and its gradient in each."""
    flat, targets = logs.reshape(len(logs), -1), validation.targets
    chances = softmax((weights @ flat).reshape(logs.shape[1:]) + biases)
    truth = np.arange(len(targets)), targets
    loss = -validation.mean(np.log(np.maximum(chances[truth], np.finfo(np.float64).tiny)))
    chances[truth] -= 1
    if validation.weights is None:
        errors = chances / len(targets)
    else:
        errors = chances * (validation.weights / validation.weights.sum())[:, None]
    return float(loss), flat @ errors.ravel(), np.ones(len(targets)) @ errors
