"""The log loss of a weighted sum of log probabilities, which two combiners minimise."""

from typing import NamedTuple

import numpy as np

from votary.ensemble.combiners.base import Validation
from votary.ensemble.members.links import softmax
from votary.support.arrays import Floats

_TINY = np.finfo(np.float64).tiny


class Loss(NamedTuple):
    """A mean log loss, and its gradients."""

    value: float
    weight_gradient: Floats  # (members,)
    bias_gradient: Floats  # (classes,)


def logs_by_member(opinions: Floats, floor: float) -> Floats:
    """Return the log probabilities, as (members, rows, classes)."""
    logs = np.log(np.maximum(opinions, floor))
    return np.ascontiguousarray(logs.transpose(1, 0, 2))


def log_pool_loss(
    logs: Floats, validation: Validation, weights: Floats, biases: Floats | float = 0.0
) -> Loss:
    """Return the mean log loss of softmax(weights · logs + biases), with its gradients."""
    members, rows, classes = logs.shape
    flat_logs = logs.reshape(members, -1)
    scores = (weights @ flat_logs).reshape(rows, classes) + biases
    probabilities = softmax(scores)

    true_cells = (np.arange(rows), validation.targets)
    true_logs = np.log(np.maximum(probabilities[true_cells], _TINY))
    loss = -validation.mean(true_logs)

    # A row's gradient in its scores is its probabilities, less 1 at its true class.
    errors = probabilities
    errors[true_cells] -= 1
    if validation.weights is None:
        errors = errors / rows
    else:
        row_shares = validation.weights / validation.weights.sum()
        errors = errors * row_shares[:, None]
    return Loss(float(loss), flat_logs @ errors.ravel(), np.ones(rows) @ errors)
