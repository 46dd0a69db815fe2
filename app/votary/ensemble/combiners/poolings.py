"""Poolings: pure functions from opinions (rows, members, outputs) to (rows, outputs)."""

import math

import numpy as np

from votary.ensemble.combiners.base import PROBABILITY_FLOOR
from votary.ensemble.members.links import softmax
from votary.support.arrays import Floats, kernel


@kernel
def mean(opinions: Floats, weights: Floats) -> Floats:
    rows, members, outputs = opinions.shape
    result = np.zeros((rows, outputs))
    for row in range(rows):
        for member in range(members):
            for output in range(outputs):
                result[row, output] += weights[member] * opinions[row, member, output]
        if outputs > 1:  # Rounding must not lift a probability above 1.
            for output in range(outputs):
                result[row, output] = min(result[row, output], 1.0)
    return result


def median(opinions: Floats) -> Floats:
    return np.asarray(np.median(opinions, axis=1))


@kernel
def vote(opinions: Floats, weights: Floats) -> Floats:
    """The weight of the members whose first most probable class is each class."""
    rows, members, classes = opinions.shape
    result = np.zeros((rows, classes))
    for row in range(rows):
        for member in range(members):
            result[row, np.argmax(opinions[row, member])] += weights[member]
        # A tie must stay a tie, whatever order its weights were added in.
        highest = result[row].max()
        for label in range(classes):
            if result[row, label] > highest - 1e-12:
                result[row, label] = min(highest, 1.0)
    return result


def geometric_mean(opinions: Floats, weights: Floats) -> Floats:
    """The logarithmic opinion pool (Genest and Zidek, 1986)."""
    return softmax(sum_of_logs(opinions, weights, PROBABILITY_FLOOR))


@kernel
def sum_of_logs(opinions: Floats, weights: Floats, floor: float) -> Floats:
    rows, members, classes = opinions.shape
    result = np.zeros((rows, classes))
    for row in range(rows):
        for member in range(members):
            for label in range(classes):
                chance = max(opinions[row, member, label], floor)
                result[row, label] += weights[member] * math.log(chance)
    return result


def dempster_shafer(opinions: Floats) -> Floats:
    """Belief in each class over doubt in it (Kunapuli, 2023, section 3.2)."""
    return softmax(_log_odds_of_belief(opinions))


@kernel
def _log_odds_of_belief(opinions: Floats) -> Floats:
    """ln((1 - q) / q), where q is the product of the members' doubts, which may underflow."""
    rows, members, classes = opinions.shape
    result = np.empty((rows, classes))
    for row in range(rows):
        for label in range(classes):
            log_doubt = 0.0
            for member in range(members):
                # The floor stops one certain member from erasing all other evidence.
                log_doubt += math.log(max(1 - opinions[row, member, label], PROBABILITY_FLOOR))
            result[row, label] = np.log(max(-math.expm1(log_doubt), 0.0)) - log_doubt
    return result
