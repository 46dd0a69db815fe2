"""Weights that the caller gives, in place of those that a combiner learns."""

import math
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from votary.ensemble.combiners.base import shares
from votary.errors import InputError, listed, quoted
from votary.support.arrays import Floats

# Pairs of a member's name and its weight. They are hashable, to key batches and caches.
Weights: TypeAlias = tuple[tuple[str, float], ...]


def parse_weights(given: Mapping[str, float] | str) -> Weights:
    """Read and check weights from a dict, or from text such as "dt:2,svm:1"."""
    weights: dict[str, float] = {}
    for name, weight in _pairs(given):
        if name in weights:
            raise InputError(f"The weights name {quoted(name)} twice.")
        weights[name] = _parse_weight(name, weight)
    if not any(weights.values()):
        raise InputError("At least one member needs a weight above 0.")
    return tuple(weights.items())


def align_weights(weights: Weights, members: Sequence[str]) -> Floats:
    """Return a weight for every member, summing to 1. A member that is not named gets 0."""
    by_name = dict(weights)
    for name in by_name:
        if name not in members:
            raise InputError(
                f"There is no member {quoted(name)} to weigh. Choose from {listed(members)}."
            )
    aligned = np.array([by_name.get(name, 0.0) for name in members])
    return shares(aligned / aligned.max())  # The sum of the weights as given could overflow.


def _pairs(given: object) -> list[tuple[str, object]]:
    """Return each name with its weight, which is not yet checked."""
    if isinstance(given, Mapping):
        return list(given.items())
    if not isinstance(given, str) or not all(":" in part for part in given.split(",")):
        raise InputError(f"Weights go by member, such as dt:2,svm:1; found {quoted(given)}.")
    pairs: list[tuple[str, object]] = []
    for part in given.split(","):
        name, _, weight = part.rpartition(":")
        pairs.append((name.strip(), weight))
    return pairs


def _parse_weight(name: str, given: object) -> float:
    try:
        weight = float(str(given))
    except ValueError:
        weight = math.nan
    if not 0 <= weight < math.inf:
        raise InputError(
            f"The weight of {quoted(name)} must be a number, 0 or more, not {quoted(given)}."
        )
    return abs(weight)  # This turns -0 into 0.
