"""Weightings: each member's non-negative merit on the validation rows, in any unit."""

import numpy as np
import scipy

from votary.ensemble.combiners.base import PROBABILITY_FLOOR, Validation
from votary.ensemble.combiners.likelihood import log_pool_loss, logs_by_member
from votary.support.arrays import Floats

GREEDY_STEPS = 50

_MIN_GAIN = 1e-9  # A share of the loss. A greedy step that gains less has gained only rounding.
_WEIGHT_DECIMALS = 8


def accuracy(validation: Validation) -> Floats:
    """Return the share of rows on which each member votes for the true class."""
    votes = validation.opinions.argmax(axis=2)
    return validation.mean(votes == validation.targets[:, None])


def accuracy_to_the_fourth(validation: Validation) -> Floats:
    """Return the weights of CAWPE (Large, Lines and Bagnall, 2019)."""
    return accuracy(validation) ** 4


def inverse_entropy(validation: Validation) -> Floats:
    """Return 1 / the entropy of each member's votes, or 0 if it always votes for one class."""
    merits = np.zeros(validation.members)
    votes_by_member = validation.opinions.argmax(axis=2).T
    for member, votes in enumerate(votes_by_member):
        totals = np.bincount(votes, validation.weights)
        shares = totals[totals > 0] / totals.sum()
        if len(shares) > 1:
            entropy = -np.sum(shares * np.log2(shares))
            merits[member] = 1 / entropy
    return merits


def inverse_error(validation: Validation) -> Floats:
    """Return merits in proportion to 1 / mean loss, such as squared error.

    Members that make no error share all the weight.
    """
    errors = _losses(_evidence(validation), validation)
    if not errors.all():
        return np.asarray(errors == 0, dtype=np.float64)
    return np.asarray(errors.min() / errors)


def best_member(validation: Validation) -> Floats:
    """Return 1 for the first member of least loss, and 0 for the others."""
    losses = _losses(_evidence(validation), validation)
    merits = np.zeros(validation.members)
    merits[losses.argmin()] = 1
    return merits


def greedy(validation: Validation) -> Floats:
    """Return how often forward selection had picked each member by its best step.

    The selection is with replacement (Caruana et al., 2004).
    """
    evidence = _evidence(validation)
    picks = np.zeros(validation.members)
    picked_evidence = np.zeros(len(validation))
    best_picks = picks.copy()
    best_loss = np.inf
    for step in range(1, GREEDY_STEPS + 1):
        losses = _losses((picked_evidence + evidence) / step, validation)
        chosen = losses.argmin()
        picks[chosen] += 1
        picked_evidence += evidence[chosen]
        if losses[chosen] < best_loss * (1 - _MIN_GAIN):
            best_picks = picks.copy()
            best_loss = losses[chosen]
    return best_picks


def best_log_pool(validation: Validation) -> Floats:
    """Return the weights, summing to 1, under which the log opinion pool has the least log loss."""
    logs = logs_by_member(validation.opinions, PROBABILITY_FLOOR)
    members = validation.members

    def objective(weights: Floats) -> tuple[float, Floats]:
        loss = log_pool_loss(logs, validation, weights)
        return loss.value, loss.weight_gradient

    sum_to_one = {"type": "eq", "fun": lambda weights: weights.sum() - 1, "jac": np.ones_like}
    best: Floats = scipy.optimize.minimize(
        objective,
        np.full(members, 1 / members),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * members,
        constraints=sum_to_one,
        options={"ftol": 1e-12, "maxiter": 200},
    ).x
    # The last digits vary with BLAS's threads; without them, every process shows the same weights.
    return np.abs(best.round(_WEIGHT_DECIMALS))


def _evidence(validation: Validation) -> Floats:
    """Return the one number for each member and row on which the loss depends: (members, rows).

    The number is the value for regression, and otherwise the probability of the true class.
    A weighted mean of members has the same weighted mean of their evidence.
    """
    opinions = validation.opinions
    targets = validation.targets
    if validation.task == "regression":
        return np.ascontiguousarray(opinions[:, :, 0].T)
    true_probabilities = opinions[np.arange(len(targets)), :, targets]
    return np.ascontiguousarray(true_probabilities.T)


def _losses(evidence: Floats, validation: Validation) -> Floats:
    """Return the objective's mean loss, or the log loss, of each line of evidence."""
    if validation.task == "regression":
        return validation.mean(validation.objective.losses(evidence, validation.targets), axis=1)
    logs = np.log(np.maximum(evidence, PROBABILITY_FLOOR))
    return -validation.mean(logs, axis=1)
