"""The poolings that take one weight for each member, or nothing at all.

The product, minimum, maximum and median rules are from Kittler et al. (1998).
"""

import math
from dataclasses import dataclass

import numpy as np

from votary.ensemble.combiners.base import PROBABILITY_FLOOR, Pooling, shares
from votary.ensemble.members.links import softmax
from votary.support.arrays import Floats, in_place_kernel, kernel

VOTE_TIE = 1e-12  # Sums of weights that are this close differ only by rounding.
_RANKED_CELLS = 2**18  # At one time, since ranking makes several arrays of its input's size.


@dataclass(frozen=True, eq=False)
class WeightedMean(Pooling):
    """The weighted mean of the members' probabilities or values."""

    weights: Floats  # (members,)

    def pool(self, opinions: Floats) -> Floats:
        return weighted_sum(opinions, self.weights)


@dataclass(frozen=True, eq=False)
class WeightedVote(Pooling):
    """For each class, the weight of the members that have it as their first most probable."""

    weights: Floats  # (members,)

    def pool(self, opinions: Floats) -> Floats:
        return _count_votes(opinions, self.weights)


@dataclass(frozen=True, eq=False)
class GeometricMean(Pooling):
    """The logarithmic opinion pool (Genest and Zidek, 1986)."""

    weights: Floats  # (members,)

    def pool(self, opinions: Floats) -> Floats:
        return softmax(sum_of_logs(opinions, self.weights, PROBABILITY_FLOOR))


@dataclass(frozen=True, eq=False)
class DempsterShafer(Pooling):
    """The belief in each class over the doubt in it (Kunapuli, 2023, section 3.2)."""

    def pool(self, opinions: Floats) -> Floats:
        return softmax(_log_odds_of_belief(opinions))


@dataclass(frozen=True, eq=False)
class MedianValue(Pooling):
    """The median of the members' values."""

    def pool(self, opinions: Floats) -> Floats:
        return np.asarray(np.median(opinions, axis=1))


@dataclass(frozen=True, eq=False)
class MedianRule(Pooling):
    """The median probability of each class, rescaled to sum to 1."""

    def pool(self, opinions: Floats) -> Floats:
        return shares(np.median(opinions, axis=1))


@dataclass(frozen=True, eq=False)
class MinimumRule(Pooling):
    """The lowest probability of each class, rescaled to sum to 1."""

    def pool(self, opinions: Floats) -> Floats:
        return shares(opinions.min(axis=1))


@dataclass(frozen=True, eq=False)
class MaximumRule(Pooling):
    """The highest probability of each class, rescaled to sum to 1."""

    def pool(self, opinions: Floats) -> Floats:
        return shares(opinions.max(axis=1))


@dataclass(frozen=True, eq=False)
class ProductRule(Pooling):
    """The product of each class's probabilities, rescaled to sum to 1. One zero vetoes a class."""

    def pool(self, opinions: Floats) -> Floats:
        # The product is taken in logarithms, because many small factors underflow.
        with np.errstate(divide="ignore"):
            logs = np.log(opinions).sum(axis=1)
        highest = logs.max(axis=1, keepdims=True)
        shift = np.where(np.isfinite(highest), highest, 0)
        return shares(np.exp(logs - shift))


@dataclass(frozen=True, eq=False)
class BordaCount(Pooling):
    """The sum of the ranks that members give each class, rescaled to sum to 1 (Ho et al., 1994)."""

    def pool(self, opinions: Floats) -> Floats:
        blocks = np.array_split(opinions, opinions.size // _RANKED_CELLS + 1)
        rank_sums = [_ranks(block).sum(axis=1) for block in blocks]
        return shares(np.concatenate(rank_sums))


def _ranks(opinions: Floats) -> Floats:
    """Return each member's rank for each class, from 0 for its least probable.

    Tied classes share the mean of their ranks. Otherwise a tree's many zeros would favour
    whichever classes come last.
    """
    classes = opinions.shape[2]
    order = opinions.argsort(axis=2)
    rising = np.take_along_axis(opinions, order, axis=2)

    # A run is a stretch of equal probabilities in one member's sorted opinion.
    run_starts = np.flatnonzero(np.diff(rising, axis=2, prepend=-1))
    run_lengths = np.diff(run_starts, append=rising.size)
    run_ranks = run_starts % classes + (run_lengths - 1) / 2
    rising_ranks = run_ranks.repeat(run_lengths).reshape(opinions.shape)

    ranks = np.empty(opinions.shape)
    np.put_along_axis(ranks, order, rising_ranks, axis=2)
    return ranks


def weighted_sum(opinions: Floats, weights: Floats) -> Floats:
    """Return the sum over the members of weight times opinion."""
    rows, _, outputs = opinions.shape
    result = np.zeros((rows, outputs))
    _add_weighted(opinions, weights, result)
    return result


@in_place_kernel
def _add_weighted(opinions: Floats, weights: Floats, result: Floats) -> None:
    rows, members, outputs = opinions.shape
    for row in range(rows):
        for member in range(members):
            for output in range(outputs):
                result[row, output] += weights[member] * opinions[row, member, output]
        if outputs > 1:  # Rounding must not lift a probability above 1.
            for output in range(outputs):
                result[row, output] = min(result[row, output], 1.0)


@kernel
def sum_of_logs(opinions: Floats, weights: Floats, floor: float) -> Floats:
    """Return the sum over the members of weight times ln(max(probability, floor))."""
    rows, members, classes = opinions.shape
    result = np.zeros((rows, classes))
    for row in range(rows):
        for member in range(members):
            for label in range(classes):
                probability = max(opinions[row, member, label], floor)
                result[row, label] += weights[member] * math.log(probability)
    return result


@kernel
def _count_votes(opinions: Floats, weights: Floats) -> Floats:
    rows, members, classes = opinions.shape
    result = np.zeros((rows, classes))
    for row in range(rows):
        highest = 0.0
        for member in range(members):
            vote = 0
            for label in range(1, classes):
                if opinions[row, member, label] > opinions[row, member, vote]:
                    vote = label
            result[row, vote] += weights[member]
            highest = max(highest, result[row, vote])
        # A tie must stay a tie, whatever order its weights were added in.
        for label in range(classes):
            if result[row, label] > highest - VOTE_TIE:
                result[row, label] = min(highest, 1.0)
    return result


@kernel
def _log_odds_of_belief(opinions: Floats) -> Floats:
    """Return ln((1 - q) / q), where q, the product of the members' doubts, may underflow."""
    rows, members, classes = opinions.shape
    result = np.empty((rows, classes))
    for row in range(rows):
        for label in range(classes):
            log_doubt = 0.0
            for member in range(members):
                # The floor stops one certain member from erasing all other evidence.
                doubt = max(1 - opinions[row, member, label], PROBABILITY_FLOOR)
                log_doubt += math.log(doubt)
            belief = max(-math.expm1(log_doubt), 0.0)
            result[row, label] = np.log(belief) - log_doubt
    return result
