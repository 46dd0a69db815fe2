"""The search for a column's best split, which rankings and trees share."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from votary.impurity import conditions, sweep
from votary.impurity.measures import impurity_decrease, ratio
from votary.impurity.node import Node, class_node
from votary.impurity.options import Measure, SplitOptions, Unit, unit_of
from votary.schema import Column, Target
from votary.support.arrays import Booleans, Floats, Integers

MAX_EXHAUSTIVE_CATEGORIES = 12  # Categories; they have 2,047 splits.
MAX_ORDERINGS = 12  # Classes by whose share the categories are sorted, beyond that.


@dataclass(frozen=True, slots=True)
class Split:
    """Rows arranged so that branch i is `rows[bounds[i]:bounds[i + 1]]`.

    The branch of missing cells, if there is one, is the last. Missing cells are absent when the
    policy drops them, or when they are too few for a leaf.
    """

    column: Column
    rows: Integers
    cells: Floats  # Of those rows, in that order; likewise the targets.
    targets: Floats
    bounds: Integers

    @property
    def branches(self) -> list[Floats]:
        """The cells of each branch."""
        return np.split(self.cells, self.bounds[1:-1])

    @property
    def has_gaps(self) -> bool:
        return math.isnan(self.cells[-1])

    @property
    def categories(self) -> list[Floats]:
        """Those of each branch but the gaps', if the column has categories."""
        known = self.branches[: len(self.bounds) - 1 - self.has_gaps] if self.column.levels else []
        return [np.unique(cells) for cells in known]

    @property
    def conditions(self) -> list[str]:
        column = self.column
        gaps = [conditions.is_missing(column)] if self.has_gaps else []
        if column.levels:
            return [conditions.one_of(column, codes) for codes in self.categories] + gaps
        if self.threshold is None:
            return [conditions.is_present(column), *gaps]
        return conditions.either_side(column, self.threshold) + gaps

    @property
    def information(self) -> float:
        """The entropy of the branches' sizes, in nats."""
        shares = np.diff(self.bounds) / len(self.rows)
        return float(-(shares * np.log(shares)).sum())

    @property
    def threshold(self) -> float | None:
        """The midpoint where a number or a date is cut, unless only its gaps are split off."""
        below, above = map(float, self.cells[self.bounds[1] - 1 : self.bounds[1] + 1])
        is_cut = not (self.column.levels or math.isnan(above))
        return self.column.cut_between(below, above) if is_cut else None


class Splitter:
    """Finds and scores splits for one target."""

    def __init__(self, target: Target, targets: Floats | Integers, search: SplitOptions) -> None:
        self.criterion = search.criterion_for(target)
        self.measure: Measure = "entropy" if self.criterion == "gain_ratio" else self.criterion
        self.unit: Unit | None
        self.unit, self._scale = unit_of(search.base) if self.measure == "entropy" else (None, 1.0)
        self.targets = np.array(targets, dtype=np.float64)
        self._target, self._search = target, search
        self._code = sweep.CODES[self.measure]
        self._classes = len(target.classes)
        self._least = math.ceil(min(search.min_samples_leaf, len(targets)))

    def split(self, column: Column, values: Floats, rows: Integers) -> Split | None:
        """The best split of some rows, which come sorted by the column's `values`, NaN last."""
        cells = values[rows]
        known = int(cells.searchsorted(np.nan))
        if not known:
            return None
        if self._search.missing == "drop" or len(rows) - known < self._least:
            rows, cells = rows[:known], cells[:known]
        targets = self.targets[rows]

        cuts: list[int] = []
        if not column.levels:
            cuts = self._cut_numbers(cells[:known], targets[:known])
        elif cells[0] < cells[known - 1]:
            cuts = (np.flatnonzero(cells[1:known] != cells[: known - 1]) + 1).tolist()
            if self._search.splits == "binary" and len(cuts) > 1:
                order, cuts = self._part_categories(cuts, targets, known)
                rows, cells, targets = rows[order], cells[order], targets[order]

        bounds = np.array([0, *cuts, known, len(rows)] if known < len(rows) else [0, *cuts, known])
        if len(bounds) < 3 or (self._least > 1 and np.diff(bounds).min() < self._least):
            return None
        return Split(column, rows, cells, targets, bounds)

    def node(self, condition: str | None, targets: Floats) -> Node:
        """A leaf for the rows that have these targets."""
        impurity = self.impurity(targets)
        if self._classes:
            counts = np.bincount(targets.astype(np.int64)).astype(np.float64)
            return class_node(condition, impurity, self._target, counts)
        mean = float(targets[0] + (targets - targets[0]).mean())  # Exact if they are all equal.
        return Node(
            condition=condition,
            n=len(targets),
            impurity=impurity,
            prediction=mean,
            distribution=None,
        )

    def impurity(self, targets: Floats) -> float:
        return self._mean_impurity(targets, None, self._code) / self._scale

    def gain(self, split: Split) -> float:
        return self._gain(split, self._code) / self._scale

    def gain_ratio(self, split: Split) -> float:
        return ratio(self._gain(split, sweep.ENTROPY), split.information)

    def symmetrical_uncertainty(self, split: Split) -> float:
        entropy = self._mean_impurity(split.targets, None, sweep.ENTROPY)
        return ratio(2 * self._gain(split, sweep.ENTROPY), split.information + entropy)

    def score(self, split: Split) -> float:
        """What columns compete on.

        As in C4.5, gain ratio only compares columns: within one it would favour cutting off
        a row or two, so there the entropy gain decides.
        """
        return self.gain_ratio(split) if self.criterion == "gain_ratio" else self.gain(split)

    def _cut_numbers(self, cells: Floats, targets: Floats) -> list[int]:
        cut = sweep.best_cut(cells, targets, self._code, self._classes, self._least)
        return [cut] if cut else []

    def _part_categories(
        self, cuts: list[int], targets: Floats, known: int
    ) -> tuple[Integers, list[int]]:
        """An order of the rows that brings each side together, and the cut between the sides."""
        codes = np.repeat(np.arange(len(cuts) + 1), np.diff([0, *cuts, known]))
        side = best_side(codes, targets[:known], self._code, self._classes, self._least)
        if side is None:
            return np.arange(len(targets)), []
        left, right = np.flatnonzero(side[codes]), np.flatnonzero(~side[codes])
        return np.concatenate([left, right, np.arange(known, len(targets))]), [len(left)]

    def _gain(self, split: Split, code: int) -> float:
        before = self._mean_impurity(split.targets, None, code)
        return impurity_decrease(before, self._mean_impurity(split.targets, split.bounds, code))

    def _mean_impurity(self, targets: Floats, bounds: Integers | None, code: int) -> float:
        groups = np.array([0, len(targets)]) if bounds is None else bounds
        return sweep.mean_impurity(targets, groups, code, self._classes)


def sorted_rows(cells: Floats) -> Integers:
    """`np.argsort`, in about half the time on a long column.

    Sorting numbers is much faster than sorting indices, which jumps about in memory. So each
    row's number rides in the lowest bits of its cell, and a second sort settles the few
    cells that differed only there. The cells are finite or NaN.
    """
    low_bits = (1 << len(cells).bit_length()) - 1
    keys = np.fmin(cells, np.finfo(np.float64).max)  # A sort may rewrite the bits of a NaN.
    bits = keys.view(np.int64)
    bits &= ~low_bits
    bits |= (rows := np.arange(len(cells)))
    keys.sort()
    np.bitwise_and(bits, low_bits, out=rows)
    bits &= ~low_bits
    same = keys[1:] == keys[:-1]
    close = np.flatnonzero(np.append(same, False) | np.append(False, same))
    rows[close] = rows[close[np.argsort(cells[rows[close]], kind="stable")]]
    return rows


def beats(score: float, other: float) -> bool:
    """Whether a score is higher by more than rounding error."""
    return score > other * (1 + sweep.TIE)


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
