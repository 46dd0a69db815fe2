"""The search for a column's best split, which rankings and trees share."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from votary.impurity import conditions, sweep
from votary.impurity.measures import impurity_decrease, ratio
from votary.impurity.node import Node, class_node
from votary.impurity.options import Measure, SplitOptions, Unit, unit_of
from votary.schema import Column, Target
from votary.support.arrays import Booleans, Floats, Integers

MAX_EXHAUSTIVE_CATEGORIES = 12  # Up to this many, every subset is tried: 2,047 splits.
MAX_ORDERINGS = 12  # With more categories, they are sorted by the share of this many classes.


@dataclass(frozen=True, slots=True)
class Split:
    """A split of some rows, arranged so that branch i is `rows[bounds[i]:bounds[i + 1]]`.

    The branch of missing cells, if there is one, is the last. Missing cells are absent when the
    policy drops them, or when they are too few for a leaf.
    """

    column: Column
    rows: Integers
    cells: Floats  # The cells and the targets are in the order of `rows`.
    targets: Floats
    bounds: Integers

    @property
    def branches(self) -> list[Floats]:
        """The cells of each branch."""
        return np.split(self.cells, self.bounds[1:-1])

    @property
    def has_gaps(self) -> bool:
        """Whether the last branch holds missing cells."""
        return math.isnan(self.cells[-1])

    @property
    def categories(self) -> list[Floats]:
        """The categories of each branch but that of the gaps. Numbers and dates have none."""
        if not self.column.levels:
            return []
        branches = self.branches[:-1] if self.has_gaps else self.branches
        return [np.unique(cells) for cells in branches]

    @property
    def conditions(self) -> list[str]:
        """The condition of each branch, as text."""
        column = self.column
        threshold = self.threshold
        if column.levels:
            texts = [conditions.one_of(column, codes) for codes in self.categories]
        elif threshold is None:
            texts = [conditions.is_present(column)]
        else:
            texts = conditions.either_side(column, threshold)
        if self.has_gaps:
            texts.append(conditions.is_missing(column))
        return texts

    @property
    def information(self) -> float:
        """The entropy of the branches' sizes, in nats."""
        shares = np.diff(self.bounds) / len(self.rows)
        return float(-(shares * np.log(shares)).sum())

    @property
    def threshold(self) -> float | None:
        """The midpoint where a number or a date is cut, unless only its gaps are split off."""
        cut = self.bounds[1]
        below = float(self.cells[cut - 1])
        above = float(self.cells[cut])
        if self.column.levels or math.isnan(above):
            return None
        return self.column.cut_between(below, above)


class Splitter:
    """Finds and scores splits for one target."""

    def __init__(self, target: Target, targets: Floats | Integers, search: SplitOptions) -> None:
        self.criterion = search.criterion_for(target)
        self.measure: Measure = "entropy" if self.criterion == "gain_ratio" else self.criterion
        self.unit: Unit | None = None
        self._unit_size = 1.0  # The kernels give entropy in nats.
        if self.measure == "entropy":
            self.unit, self._unit_size = unit_of(search.base)
        self.targets = np.array(targets, dtype=np.float64)
        self._target = target
        self._search = search
        self._measure_code = sweep.CODES[self.measure]
        self._classes = len(target.classes)
        self._min_leaf = math.ceil(min(search.min_samples_leaf, len(targets)))

    def split(self, column: Column, values: Floats, rows: Integers) -> Split | None:
        """Return the best split of some rows on one column, or None if no split is allowed.

        The rows come sorted by the column's `values`, with the gaps last.
        """
        cells = values[rows]
        present = int(cells.searchsorted(np.nan))  # The number of cells that are not gaps.
        if not present:
            return None
        gaps = len(rows) - present
        if self._search.missing == "drop" or gaps < self._min_leaf:
            rows = rows[:present]
            cells = cells[:present]
        targets = self.targets[rows]

        cuts: list[int] = []
        if not column.levels:
            cuts = self._cut_numbers(cells[:present], targets[:present])
        elif cells[0] < cells[present - 1]:  # There are at least two categories.
            category_changes = cells[1:present] != cells[: present - 1]
            cuts = (np.flatnonzero(category_changes) + 1).tolist()
            if self._search.splits == "binary" and len(cuts) > 1:
                order, cuts = self._part_categories(cuts, targets, present)
                rows = rows[order]
                cells = cells[order]
                targets = targets[order]

        if present < len(rows):
            cuts.append(present)  # The gaps get a branch of their own.
        if not cuts:
            return None
        bounds = np.array([0, *cuts, len(rows)])
        if self._min_leaf > 1 and np.diff(bounds).min() < self._min_leaf:
            return None
        return Split(column, rows, cells, targets, bounds)

    def node(self, condition: str | None, targets: Floats) -> Node:
        """Make a leaf for the rows that have these targets."""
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
        """Return the impurity of the rows that have these targets."""
        return self._mean_impurity(targets, None, self._measure_code) / self._unit_size

    def gain(self, split: Split) -> float:
        """Return the impurity that a split removes."""
        return self._gain(split, self._measure_code) / self._unit_size

    def gain_ratio(self, split: Split) -> float:
        """Return a split's entropy gain over the entropy of its branches' sizes."""
        return ratio(self._gain(split, sweep.ENTROPY), split.information)

    def symmetrical_uncertainty(self, split: Split) -> float:
        """Return twice the entropy gain over the branches' entropy plus the target's."""
        entropy = self._mean_impurity(split.targets, None, sweep.ENTROPY)
        return ratio(2 * self._gain(split, sweep.ENTROPY), split.information + entropy)

    def score(self, split: Split) -> float:
        """Return the figure on which columns compete.

        As in C4.5, gain ratio only compares columns: within one it would favour cutting off
        a row or two, so there the entropy gain decides.
        """
        return self.gain_ratio(split) if self.criterion == "gain_ratio" else self.gain(split)

    def _cut_numbers(self, cells: Floats, targets: Floats) -> list[int]:
        cut = sweep.best_cut(cells, targets, self._measure_code, self._classes, self._min_leaf)
        return [cut] if cut else []

    def _part_categories(
        self, cuts: list[int], targets: Floats, present: int
    ) -> tuple[Integers, list[int]]:
        """Return an order of the rows that brings each side together, and the cut between."""
        sizes = np.diff([0, *cuts, present])
        codes = np.repeat(np.arange(len(sizes)), sizes)
        side = _best_side(
            codes, targets[:present], self._measure_code, self._classes, self._min_leaf
        )
        if side is None:
            return np.arange(len(targets)), []
        goes_left = side[codes]
        left = np.flatnonzero(goes_left)
        right = np.flatnonzero(~goes_left)
        gaps = np.arange(present, len(targets))
        return np.concatenate([left, right, gaps]), [len(left)]

    def _gain(self, split: Split, code: int) -> float:
        before = self._mean_impurity(split.targets, None, code)
        after = self._mean_impurity(split.targets, split.bounds, code)
        return impurity_decrease(before, after)

    def _mean_impurity(self, targets: Floats, bounds: Integers | None, code: int) -> float:
        """Return the mean impurity of the groups between `bounds`, or of one group if None."""
        groups = np.array([0, len(targets)]) if bounds is None else bounds
        return sweep.mean_impurity(targets, groups, code, self._classes)


def sorted_rows(cells: Floats) -> Integers:
    """Return what `np.argsort` does, in about half the time on a long column.

    Sorting numbers is much faster than sorting indices, which jumps about in memory. So each
    row's number rides in the lowest bits of its cell, and a second sort settles the few
    cells that differed only there. The cells are finite or NaN.
    """
    low_bits = (1 << len(cells).bit_length()) - 1
    keys = np.fmin(cells, np.finfo(np.float64).max)  # A sort may rewrite the bits of a NaN.
    bits = keys.view(np.int64)  # The same memory, so changing the bits changes the keys.
    rows = np.arange(len(cells))
    bits &= ~low_bits
    bits |= rows
    keys.sort()
    np.bitwise_and(bits, low_bits, out=rows)

    bits &= ~low_bits
    equals_next = keys[1:] == keys[:-1]
    is_tied = np.append(equals_next, False) | np.append(False, equals_next)
    tied_rows = rows[is_tied]
    rows[is_tied] = tied_rows[np.argsort(cells[tied_rows], kind="stable")]
    return rows


def beats(score: float, other: float) -> bool:
    """Return whether a score is higher than another by more than rounding error."""
    return score > other * (1 + sweep.TIE)


def _best_side(
    codes: Integers, targets: Floats, measure: int, classes: int, min_leaf: int
) -> Booleans | None:
    """Part categories in two, and mark those on the first one's side; None if no split is allowed.

    `codes` numbers each row's category from 0, with no gaps. For regression or two classes,
    the best split is a cut of the categories sorted by mean target (Breiman et al., 1984).
    More classes have no such order: all subsets are tried while they are few, and after that
    the order by the share of each common class.
    """
    if measure == sweep.VARIANCE:
        outcome = targets - targets.min()
        return _best_sorted_cut(codes, targets, [outcome], measure, classes, min_leaf)

    labels, label_indices, counts = np.unique(targets, return_inverse=True, return_counts=True)
    categories = codes.max() + 1
    if len(labels) > 2 and categories <= MAX_EXHAUSTIVE_CATEGORIES:
        table = np.zeros((categories, len(labels)))
        np.add.at(table, (codes, label_indices), 1)
        return _best_subset(table, measure, min_leaf)

    orderings = MAX_ORDERINGS if len(labels) > 2 else 1
    commonest_first = labels[np.argsort(-counts, kind="stable")]
    outcomes = (targets == label for label in commonest_first[:orderings])
    return _best_sorted_cut(codes, targets, outcomes, measure, classes, min_leaf)


def _best_sorted_cut(
    codes: Integers,
    targets: Floats,
    outcomes: Iterable[Floats | Booleans],
    measure: int,
    classes: int,
    min_leaf: int,
) -> Booleans | None:
    """Sort the categories by their mean of each outcome in turn, and keep the best cut."""
    best = None
    lowest = np.inf
    for outcome in outcomes:
        means = np.bincount(codes, weights=outcome) / np.bincount(codes)
        ranks = np.argsort(np.argsort(means, kind="stable")).astype(np.float64)
        order = np.argsort(ranks[codes])
        sorted_ranks = ranks[codes[order]]
        sorted_targets = targets[order]
        cut = sweep.best_cut(sorted_ranks, sorted_targets, measure, classes, min_leaf)
        if not cut:
            continue
        bounds = np.array([0, cut, len(codes)])
        impurity = sweep.mean_impurity(sorted_targets, bounds, measure, classes)
        if impurity < lowest * (1 - sweep.TIE):
            is_below_cut = ranks < sorted_ranks[cut]
            best = is_below_cut == is_below_cut[0]
            lowest = impurity
    return best


def _best_subset(table: Floats, measure: int, min_leaf: int) -> Booleans | None:
    """Try every split of a table of counts, shaped (categories, classes)."""
    categories = len(table)
    # A number's bits stand for a subset. An odd number's subset holds the first category.
    odd_numbers = np.arange(1, 2**categories - 1, 2)
    bits = (odd_numbers[:, None] >> np.arange(categories)) & 1
    sides: Booleans = bits == 1
    left = sides @ table
    right = table.sum(axis=0) - left
    counts = np.stack([left, right])  # Shaped (2, subsets, classes).
    sizes = counts.sum(axis=2, keepdims=True)
    if measure == sweep.ENTROPY:
        costs = counts * np.log(sizes / np.maximum(counts, 1))
    elif measure == sweep.GINI:
        costs = counts * (sizes - counts) / sizes
    else:
        costs = sizes - counts.max(axis=2, keepdims=True)
    allowed = sizes.min(axis=(0, 2)) >= min_leaf
    if not allowed.any():
        return None
    totals = costs.sum(axis=(0, 2))[allowed]
    is_cheapest = totals <= totals.min() * (1 + sweep.TIE)
    best: Booleans = sides[allowed][np.argmax(is_cheapest)]
    return best
