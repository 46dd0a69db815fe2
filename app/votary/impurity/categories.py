"""The best way to part a column's categories into two sides."""

from collections.abc import Iterator

import numpy as np

from votary.impurity import sweep
from votary.support.arrays import Booleans, Floats, Integers

MAX_EXHAUSTIVE_CATEGORIES = 12  # Categories; they have 2,047 splits.
MAX_ORDERINGS = 12  # Classes by whose share the categories are sorted, beyond that.


def best_side(
    codes: Integers, targets: Floats, measure: int, classes: int, least: int
) -> Booleans | None:
    """Mark the categories on the side of the first, or return None if no split is allowed.

    `codes` numbers each row's category from 0, with no gaps. For regression or two classes,
    the best split is a cut of the categories sorted by mean target (Breiman et al., 1984).
    More classes have no such order: all subsets are tried while they are few, and after that
    the order by the share of each common class.
    """
    if measure == sweep.VARIANCE:
        outcomes: Iterator[Floats | Booleans] = iter([targets - targets.min()])
    else:
        labels, indices, counts = np.unique(targets, return_inverse=True, return_counts=True)
        if len(labels) > 2 and codes.max() < MAX_EXHAUSTIVE_CATEGORIES:
            table = np.zeros((codes.max() + 1, len(labels)))
            np.add.at(table, (codes, indices), 1)
            return _best_subset(table, measure, least)
        common = labels[
            np.argsort(-counts, kind="stable")[: MAX_ORDERINGS if len(labels) > 2 else 1]
        ]
        outcomes = (targets == label for label in common)

    best, lowest = None, np.inf
    for outcome in outcomes:
        means = np.bincount(codes, weights=outcome) / np.bincount(codes)
        ranks = np.argsort(np.argsort(means, kind="stable")).astype(np.float64)
        order = np.argsort(ranks[codes])
        cells, arranged = ranks[codes[order]], targets[order]
        if cut := sweep.best_cut(cells, arranged, measure, classes, least):
            cost = sweep.mean_impurity(arranged, np.array([0, cut, len(cells)]), measure, classes)
            if cost < lowest * (1 - sweep.TIE):
                side = ranks < cells[cut]
                best, lowest = side == side[0], cost
    return best


def _best_subset(table: Floats, measure: int, least: int) -> Booleans | None:
    """Try every split of a table of counts, shaped (categories, classes)."""
    categories = len(table)
    odd_numbers = np.arange(1, 2**categories - 1, 2)  # Their lowest bit is the first category.
    sides: Booleans = (odd_numbers[:, None] >> np.arange(categories)) & 1 == 1
    left = sides @ table
    counts = np.stack([left, table.sum(axis=0) - left])  # (2, subsets, classes)
    sizes = counts.sum(axis=2, keepdims=True)
    if measure == sweep.ENTROPY:
        costs = counts * np.log(sizes / np.maximum(counts, 1))
    elif measure == sweep.GINI:
        costs = counts * (sizes - counts) / sizes
    else:
        costs = sizes - counts.max(axis=2, keepdims=True)
    allowed = sizes.min(axis=(0, 2)) >= least
    if not allowed.any():
        return None
    totals = costs.sum(axis=(0, 2))[allowed]
    best: Booleans = sides[allowed][np.argmax(totals <= totals.min() * (1 + sweep.TIE))]
    return best
