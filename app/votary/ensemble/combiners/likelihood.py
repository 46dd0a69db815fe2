"""The log loss of a weighted sum of log probabilities, which two combiners minimise."""

import numpy as np

from votary.ensemble.members.links import softmax
from votary.support.arrays import Floats, Integers


def logs_by_member(opinions: Floats, floor: float) -> Floats:
    """Log probabilities as (members, rows, classes)."""
    return np.ascontiguousarray(np.log(np.maximum(opinions, floor)).transpose(1, 0, 2))


def log_pool_loss(
    logs: Floats, targets: Integers, weights: Floats, biases: Floats | float = 0.0
) -> tuple[float, Floats, Floats]:
    """The mean log loss of softmax(weights · logs + biases), and its gradient in each."""
    flat = logs.reshape(len(logs), -1)
    chances = softmax((weights @ flat).reshape(logs.shape[1:]) + biases)
    truth = np.arange(len(targets)), targets
    loss = -np.log(np.maximum(chances[truth], np.finfo(np.float64).tiny)).mean()
    chances[truth] -= 1
    errors = chances / len(targets)
    return float(loss), flat @ errors.ravel(), np.ones(len(targets)) @ errors
