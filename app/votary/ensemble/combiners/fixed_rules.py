"""Poolings that learn nothing and weigh nobody (Kittler et al., 1998; Ho et al., 1994)."""

import numpy as np

from votary.ensemble.combiners.base import shares
from votary.support.arrays import Floats

_BLOCK_CELLS = 2**18  # Ranking makes several arrays of its input's size.


def product(opinions: Floats) -> Floats:
    """Taken in logarithms, as many small factors underflow. One zero still vetoes its class."""
    with np.errstate(divide="ignore"):
        logs = np.log(opinions).sum(axis=1)
    highest = logs.max(axis=1, keepdims=True)
    return shares(np.exp(logs - np.where(np.isfinite(highest), highest, 0)))


def minimum(opinions: Floats) -> Floats:
    return shares(opinions.min(axis=1))


def maximum(opinions: Floats) -> Floats:
    return shares(opinions.max(axis=1))


def median(opinions: Floats) -> Floats:
    return shares(np.median(opinions, axis=1))


def borda_count(opinions: Floats) -> Floats:
    blocks = np.array_split(opinions, opinions.size // _BLOCK_CELLS + 1)
    return shares(np.concatenate([_ranks(block).sum(axis=1) for block in blocks]))


def _ranks(opinions: Floats) -> Floats:
    """From 0 for a member's least probable class. Tied classes share the mean of their ranks,
    or a tree's many zeros would favour whichever classes come last.
    """
    order = opinions.argsort(axis=2)
    rising = np.take_along_axis(opinions, order, axis=2)
    starts = np.flatnonzero(np.diff(rising, axis=2, prepend=-1))  # Of the runs of equal values.
    lengths = np.diff(starts, append=rising.size)
    middles = starts % opinions.shape[2] + (lengths - 1) / 2
    ranks = np.empty(opinions.shape)
    np.put_along_axis(ranks, order, middles.repeat(lengths).reshape(opinions.shape), axis=2)
    return ranks
