"""A quicker way than the walk to add up small trees, after QuickScorer (Lucchese et al., 2015).

Each tree has a mask, with a bit for each leaf from left to right. A split that sends the row right
clears the leaves of its left branch. Once every split has done so, in any order, the lowest bit
that is left is the row's leaf.

Sorted by threshold, the splits of a feature that send a row right come first. A line of the table
holds every tree's mask after each `step` of those splits, so most are applied in one vectorised
AND. The table also has a line for each feature's gap, and for each of its categories.

All this is built from the nodes when a member is first used, and is never stored.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from votary.support.arrays import Booleans, Floats, Integers, kernel

MAX_LEAVES = 64  # Of a tree.
MAX_BYTES = 2**24  # Of one member's masks. Past either limit, it walks its trees.

_BYTES_A_SPLIT = 32  # Of table. More would push it out of the cache, for little less work.
_FULL_LINE = 0  # It clears no leaf.

_PLAN = np.dtype(
    [
        ("feature", "<i8"),
        ("first", "<i8"),  # Its splits by a threshold are first:last. Those by a set follow.
        ("last", "<i8"),
        ("step_line", "<i8"),  # The first of (last - first) // step.
        ("gap_line", "<i8"),
        ("other_line", "<i8"),  # For the categories that no set names. The named ones' follow.
        ("categories", "<i8"),
    ]
)


class LeafMasks(NamedTuple):
    plans: NDArray[Any]  # (features in use,) of _PLAN
    thresholds: Floats  # (splits,) By feature, and rising within one.
    splits: NDArray[Any]  # (splits, 2) Its tree, and the leaves that it keeps.
    table: NDArray[Any]  # (lines, trees)
    leaf_values: Floats  # (width, trees, leaves)
    slot_ends: Integers  # (slots,) The trees are in the order of their slots.
    step: int


def build_masks(
    nodes: NDArray[Any],
    roots: Integers,
    values: Floats,
    slots: Integers,
    routes: NDArray[np.uint32] | None,
    sets: Booleans | None,
) -> LeafMasks | None:
    """None for trees that are past the limits."""
    if not 0 < len(nodes) < 2 * MAX_LEAVES * len(roots):
        return None
    trees, first_leaves, leaf_counts = _number_leaves(nodes, roots[slots.argsort(kind="stable")])
    if (widest := int(leaf_counts.max())) > MAX_LEAVES:
        return None
    word = np.dtype(np.uint32 if widest <= 32 else np.uint64)
    step = max(len(roots) * word.itemsize // _BYTES_A_SPLIT, 8)

    order = _by_feature_and_threshold(nodes, np.flatnonzero(leaf_counts > 1))
    features, thresholds, children = (nodes[k][order] for k in ("feature", "threshold", "child"))
    left_leaves = ((1 << leaf_counts[children]) - 1) << first_leaves[order]
    splits = np.column_stack([trees[order], ~left_leaves]).astype(word)
    routes = np.zeros(len(order), np.uint32) if routes is None else routes[order]
    sets = np.zeros((0, 2), np.bool_) if sets is None else sets
    plans, lines = _plan(features, thresholds, routes, sets, step)

    leaf_shape = values.shape[1], len(roots), widest
    size = lines * len(roots) * word.itemsize + 8 * math.prod(leaf_shape)
    if size + splits.nbytes + thresholds.nbytes + plans.nbytes > MAX_BYTES:
        return None
    table = np.full((lines, len(roots)), 2 ** (8 * word.itemsize) - 1, word)
    _fill_table(table, plans, splits, routes, sets, step)
    leaves, leaf_values = np.flatnonzero(leaf_counts == 1), np.zeros(leaf_shape)
    leaf_values[:, trees[leaves], first_leaves[leaves]] = values[leaves].T
    slot_ends = np.bincount(slots).cumsum()
    return LeafMasks(plans, thresholds, splits, table, leaf_values, slot_ends, step)


@kernel
def _number_leaves(nodes: NDArray[Any], roots: Integers) -> tuple[Integers, Integers, Integers]:
    """For each node: its tree, the number in that tree of its first leaf, and how many it has."""
    trees, firsts = np.full(len(nodes), -1), np.zeros(len(nodes), np.int64)
    counts = np.ones(len(nodes), np.int64)
    for node in range(len(nodes) - 1, -1, -1):  # Children come after their parents.
        left = nodes[node]["child"]
        if left != node:
            counts[node] = counts[left] + counts[left + 1]
    for tree, root in enumerate(roots):
        trees[root] = tree
    for node in range(len(nodes)):
        left = nodes[node]["child"]
        if left != node:
            trees[left] = trees[left + 1] = trees[node]
            firsts[left], firsts[left + 1] = firsts[node], firsts[node] + counts[left]
        if trees[node] < 0:  # Pruning leaves spare nodes.
            counts[node] = 0
    return trees, firsts, counts


def _by_feature_and_threshold(nodes: NDArray[Any], chosen: Integers) -> Integers:
    """NaN, which stands for a set, comes last. This takes a fifth of `lexsort`'s time."""
    chosen = chosen[nodes["threshold"][chosen].argsort()]
    features = nodes["feature"][chosen]
    narrow = features.astype(np.min_scalar_type(features.max(initial=0)))
    return chosen[narrow.argsort(kind="stable")]


def _plan(
    features: NDArray[Any], thresholds: Floats, routes: NDArray[Any], sets: Booleans, step: int
) -> tuple[NDArray[Any], int]:
    """Where each feature's splits and lines lie, and how many lines there are."""
    counts, by_set = np.bincount(features), np.isnan(thresholds)
    plans = np.zeros(len(counts), _PLAN)
    plans["feature"], plans["first"] = np.arange(len(counts)), counts.cumsum() - counts
    plans["last"] = plans["first"] + np.bincount(features[~by_set], minlength=len(counts))
    # For each set, one more than its highest category.
    named = np.max(sets[:, :-1] * np.arange(1, sets.shape[1]), axis=1, initial=1)
    np.maximum.at(plans["categories"], features[by_set], named[routes[by_set]])
    plans = plans[counts > 0]

    steps, categories = (plans["last"] - plans["first"]) // step, plans["categories"]
    sizes = steps + 1 + (categories > 0) + categories
    plans["step_line"] = _FULL_LINE + 1 + sizes.cumsum() - sizes
    plans["gap_line"] = plans["step_line"] + steps
    plans["other_line"] = plans["gap_line"] + 1
    return plans, 1 + int(sizes.sum())


@kernel
def _fill_table(
    table: NDArray[Any],
    plans: NDArray[Any],
    splits: NDArray[Any],
    routes: NDArray[np.uint32],
    sets: Booleans,
    step: int,
) -> None:
    for index, plan in enumerate(plans):
        for split in range(plan["first"], plan["last"]):
            tree, kept = splits[split, 0], splits[split, 1]
            for line in range(
                plan["step_line"] + (split - plan["first"]) // step, plan["gap_line"]
            ):
                table[line, tree] &= kept
            if routes[split]:
                table[plan["gap_line"], tree] &= kept
        end = plans[index + 1]["first"] if index + 1 < len(plans) else len(splits)
        for split in range(plan["last"], end):
            tree, kept, goes_left = splits[split, 0], splits[split, 1], sets[routes[split]]
            table[plan["other_line"], tree] &= kept
            for category in range(plan["categories"]):
                if not goes_left[category]:
                    table[plan["other_line"] + 1 + category, tree] &= kept
            if not goes_left[-1]:
                table[plan["gap_line"], tree] &= kept


@kernel
def add_leaves(
    features: Floats,
    baseline: Floats,
    divisor: float,
    plans: NDArray[Any],
    thresholds: Floats,
    splits: NDArray[Any],
    table: NDArray[Any],
    leaf_values: Floats,
    slot_ends: Integers,
    step: int,
) -> Floats:
    """The walk's scores, to the last bit: each output adds its trees in the same order."""
    scores = np.empty((len(features), len(baseline)))
    masks, lines = np.empty(table.shape[1], table.dtype), np.empty(2 * len(plans) + 4, np.int64)
    for row in range(len(features)):
        masks[:] = -1
        count = 0
        for index in range(len(plans)):
            plan = plans[index]
            cell = features[row, plan["feature"]]
            if math.isnan(cell):
                lines[count], count = plan["gap_line"], count + 1
                continue
            if plan["categories"]:
                place = int(cell) + 1 if -1 < cell < plan["categories"] else 0
                lines[count], count = plan["other_line"] + place, count + 1
            steps = 0
            for last in range(plan["first"] + step - 1, plan["last"], step):
                steps += thresholds[np.uint64(last)] < cell
            lines[count] = plan["step_line"] + steps - 1
            count += steps > 0  # Before the first step there is no line. A branch would cost more.
            # Unsigned indices skip Numba's wraparound test.
            for split in range(np.uint64(plan["first"] + steps * step), np.uint64(plan["last"])):
                if thresholds[split] >= cell:
                    break
                masks[splits[split, 0]] &= splits[split, 1]

        lines[count : count + 4] = _FULL_LINE
        for at in range(0, count, 4):  # Four at a time spares three stores.
            a, b, c, d = lines[at], lines[at + 1], lines[at + 2], lines[at + 3]
            for tree in range(len(masks)):
                masks[tree] &= table[a, tree] & table[b, tree] & table[c, tree] & table[d, tree]

        for output in range(len(baseline)):
            scores[row, output] = baseline[output]
        start = 0
        for slot in range(len(slot_ends)):
            for output in range(len(leaf_values)):
                total = scores[row, slot + output]
                for own in range(np.uint64(start), np.uint64(slot_ends[slot])):
                    total += leaf_values[output, own, trailing_zeros(masks[own])]
                scores[row, slot + output] = total
            start = slot_ends[slot]
        for output in range(len(baseline)):
            scores[row, output] /= divisor
    return scores
