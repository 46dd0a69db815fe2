"""Weights that the caller gives, in place of those that a combiner learns."""

import math
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from votary.ensemble.combiners.base import shares
from votary.errors import InputError, listed, quoted
from votary.support.arrays import Floats

Weights: TypeAlias = tuple[tuple[str, float], ...]  # Hashable, to key batches and caches.


def parse_weights(given: Mapping[str, float] | str) -> Weights:
    """From a dict, or from text such as "dt:2,svm:1"."""
    pairs: Sequence[tuple[str, object]]
    if isinstance(given, Mapping):
        pairs = list(given.items())
    elif isinstance(given, str) and all(":" in part for part in given.split(",")):
        parts = (part.rpartition(":") for part in given.split(","))
        pairs = [(name.strip(), weight) for name, _, weight in parts]
    else:
        raise InputError(f"Weights go by member, such as dt:2,svm:1; found {quoted(given)}.")
    weights: dict[str, float] = {}
    for name, weight in pairs:
        if name in weights:
            raise InputError(f"The weights name {quoted(name)} twice.")
        weights[name] = _parse_weight(name, weight)
    if not any(weights.values()):
        raise InputError("At least one member needs a weight above 0.")
    return tuple(weights.items())


def align_weights(weights: Weights, members: Sequence[str]) -> Floats:
    """One for every member, summing to 1. A member that is not named gets none."""
    given = dict(weights)
    if unknown := [name for name in given if name not in members]:
        raise InputError(
            f"There is no member {quoted(unknown[0])} to weigh. Choose from {listed(members)}."
        )
    aligned = np.array([given.get(name, 0.0) for name in members])
    return shares(aligned / aligned.max())  # Their plain sum could overflow.


def _parse_weight(name: str, given: object) -> float:
    try:
        weight = float(str(given))
    except ValueError:
        weight = math.nan
    if not 0 <= weight < math.inf:
        raise InputError(
            f"The weight of {quoted(name)} must be a number, 0 or more, not {quoted(given)}."
        )
    return abs(weight)  # Never -0.
