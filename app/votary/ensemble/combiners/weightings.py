"""Weightings: each member's non-negative merit on the validation set, in any unit."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from votary.ensemble.combiners.base import PROBABILITY_FLOOR, Validation
from votary.ensemble.combiners.likelihood import log_pool_loss, logs_by_member
from votary.support.arrays import Floats

GREEDY_STEPS = 50


def accuracy(validation: Validation) -> Floats:
    votes = validation.opinions.argmax(axis=2)
    return validation.mean(votes == validation.targets[:, None])


def accuracy_to_the_fourth(validation: Validation) -> Floats:
    """CAWPE (Large, Lines and Bagnall, 2019)."""
    return accuracy(validation) ** 4


def inverse_entropy(validation: Validation) -> Floats:
    """1 / the entropy of a member's votes. One that always votes the same class gets nothing."""
    merit = np.zeros(validation.members)
    for member, votes in enumerate(validation.opinions.argmax(axis=2).T):
        totals = np.bincount(votes, validation.weights)
        shares = totals[totals > 0] / totals.sum()
        if len(shares) > 1:
            merit[member] = -1 / np.sum(shares * np.log2(shares))
    return merit


def inverse_error(validation: Validation) -> Floats:
    """1 / mean squared error. Members that make no error share all the weight."""
    evidence, loss = _evidence_and_loss(validation)
    errors = loss(evidence)
    return errors.min() / errors if errors.all() else np.asarray(errors == 0, dtype=np.float64)


def best_member(validation: Validation) -> Floats:
    evidence, loss = _evidence_and_loss(validation)
    return np.asarray(np.eye(validation.members)[loss(evidence).argmin()])


def greedy(validation: Validation) -> Floats:
    """Forward selection with replacement (Caruana et al., 2004), kept at its best step."""
    evidence, loss = _evidence_and_loss(validation)
    picks, total = np.zeros(validation.members), np.zeros(len(validation))
    best_picks, best_loss = picks.copy(), np.inf
    for step in range(1, GREEDY_STEPS + 1):
        losses = loss((total + evidence) / step)
        chosen = losses.argmin()
        picks[chosen] += 1
        total += evidence[chosen]
        if losses[chosen] < best_loss * (1 - 1e-9):
            best_picks, best_loss = picks.copy(), losses[chosen]
    return best_picks


def best_log_pool(validation: Validation) -> Floats:
    """The weights, summing to 1, under which the log opinion pool has the least log loss."""
    logs = logs_by_member(validation.opinions, PROBABILITY_FLOOR)
    count = validation.members
    weights: Floats = minimize(
        lambda weights: log_pool_loss(logs, validation, weights)[:2],
        np.full(count, 1 / count),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * count,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1, "jac": np.ones_like},
        options={"ftol": 1e-12, "maxiter": 200},
    ).x
    # The last digits vary with BLAS's threads; without them, every process shows the same weights.
    return np.abs(weights.round(8))


def _evidence_and_loss(validation: Validation) -> tuple[Floats, Callable[[Floats], Floats]]:
    """One number for each member and row, and the loss of any weighted mean of those numbers.

    The number is the residual, for mean squared error, or the probability of the true class,
    for log loss.
    """
    opinions, targets = validation.opinions, validation.targets
    if validation.task == "regression":
        residuals = np.ascontiguousarray(opinions[:, :, 0].T - targets)
        return residuals, lambda mixed: validation.mean(mixed**2, axis=1)
    chances = np.ascontiguousarray(opinions[np.arange(len(targets)), :, targets].T)
    return chances, lambda mixed: -validation.mean(np.log(np.maximum(mixed, PROBABILITY_FLOOR)), 1)
