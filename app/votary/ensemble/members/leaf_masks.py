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
_BLOCK_ROWS = 16  # They go through one feature's splits while those are in the nearest cache.
_CACHE_LINE = 64  # Bytes.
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
    table: NDArray[Any]  # (lines, trees and padding)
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
    padded = -(-len(roots) * word.itemsize // _CACHE_LINE) * _CACHE_LINE
    size = lines * padded + 8 * math.prod(leaf_shape)
    if size + splits.nbytes + thresholds.nbytes + plans.nbytes > MAX_BYTES:
        return None
    table = _aligned_ones(lines * padded).view(word).reshape(lines, -1)
    _fill_table(table, plans, splits, routes, sets, step)
    leaves, leaf_values = np.flatnonzero(leaf_counts == 1), np.zeros(leaf_shape)
    leaf_values[:, trees[leaves], first_leaves[leaves]] = values[leaves].T
    slot_ends = np.bincount(slots).cumsum()
    return LeafMasks(plans, thresholds, splits, table, leaf_values, slot_ends, step)


def _aligned_ones(size: int) -> NDArray[np.uint8]:
    """Bytes of all ones. A vector that straddles two of the cache's lines takes twice as long."""
    spare = np.full(size + _CACHE_LINE, 0xFF, np.uint8)
    return spare[-spare.ctypes.data % _CACHE_LINE :][:size]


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
    scores, block = np.empty((len(features), len(baseline))), min(len(features), _BLOCK_ROWS)
    masks = np.empty((block, table.shape[1]), table.dtype)
    lines = np.empty((block, len(plans) + 4), np.int64)
    for first in range(0, len(features), _BLOCK_ROWS):
        rows = features[first : first + _BLOCK_ROWS]
        masks[:], lines[:] = -1, _FULL_LINE
        _apply_splits(rows, plans, thresholds, splits, table, step, masks, lines)
        _apply_lines(lines[: len(rows)], table, masks)
        _add_values(masks, leaf_values, slot_ends, baseline, divisor, scores[first : first + block])
    return scores


@kernel
def _apply_splits(
    rows: Floats,
    plans: NDArray[Any],
    thresholds: Floats,
    splits: NDArray[Any],
    table: NDArray[Any],
    step: int,
    masks: NDArray[Any],
    lines: Integers,
) -> None:
    """Find each cell's line of the table, and apply the splits that the line does not reach."""
    for index, plan in enumerate(plans):
        for row in range(len(rows)):
            cell, steps = rows[row, plan["feature"]], 0
            if math.isnan(cell):
                lines[row, index] = plan["gap_line"]
                continue
            for last in range(plan["first"] + step - 1, plan["last"], step):
                steps += thresholds[np.uint64(last)] < cell  # Unsigned, it skips a wraparound test.
            lines[row, index] = plan["step_line"] + steps - 1 if steps else _FULL_LINE
            for split in range(np.uint64(plan["first"] + steps * step), np.uint64(plan["last"])):
                if thresholds[split] >= cell:
                    break
                masks[row, splits[split, 0]] &= splits[split, 1]
            if plan["categories"]:
                line = plan["other_line"] + (int(cell) + 1 if -1 < cell < plan["categories"] else 0)
                for tree in range(table.shape[1]):
                    masks[row, tree] &= table[line, tree]


@kernel
def _apply_lines(lines: Integers, table: NDArray[Any], masks: NDArray[Any]) -> None:
    """Four at a time, which spares three stores. On a wide table, most lines are the full one."""
    for row in range(len(lines)):
        count = 0
        for index in range(lines.shape[1] - 4):
            lines[row, count] = line = lines[row, index]
            count += line != _FULL_LINE
        lines[row, count : count + 4] = _FULL_LINE
        for at in range(0, count, 4):
            a, b, c, d = lines[row, at], lines[row, at + 1], lines[row, at + 2], lines[row, at + 3]
            for tree in range(table.shape[1]):
                masks[row, tree] &= (
                    table[a, tree] & table[b, tree] & table[c, tree] & table[d, tree]
                )


@kernel
def _add_values(
    masks: NDArray[Any],
    leaf_values: Floats,
    slot_ends: Integers,
    baseline: Floats,
    divisor: float,
    scores: Floats,
) -> None:
    """Each sum waits for its last addition, so two rows advance together."""
    for row in range(len(scores)):
        for output in range(len(baseline)):
            scores[row, output] = baseline[output]
    start = 0
    for slot, end in enumerate(slot_ends):
        for output in range(len(leaf_values)):
            for one in range(0, len(scores), 2):
                other = min(one + 1, len(scores) - 1)
                first, second = scores[one, slot + output], scores[other, slot + output]
                for tree in range(np.uint64(start), np.uint64(end)):
                    first += leaf_values[output, tree, trailing_zeros(masks[one, tree])]
                    second += leaf_values[output, tree, trailing_zeros(masks[other, tree])]
                scores[one, slot + output], scores[other, slot + output] = first, second
        start = end
    for row in range(len(scores)):
        for output in range(len(baseline)):
            scores[row, output] /= divisor
