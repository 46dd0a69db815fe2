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

from votary.support.arrays import Booleans, Floats, Integers, in_place_kernel, kernel, kernel_part

MAX_LEAVES = 64  # Of a tree.
MAX_BYTES = 2**24  # Of one member's masks. Past either limit, the member walks its trees.

_BYTES_A_SPLIT = 32  # Of table. A larger table would leave the cache, for little less work.
_MIN_STEP = 8
_BLOCK_ROWS = 16  # A block goes through one feature's splits while they are in the nearest cache.
_CACHE_LINE = 64  # Bytes.
_FULL_LINE = 0  # The line of the table that clears no leaf.
_LINES_A_PASS = 4

_PLAN = np.dtype(
    [
        ("feature", "<i8"),
        ("first", "<i8"),  # Its splits by a threshold are first:last. Its splits by a set follow.
        ("last", "<i8"),
        ("step_line", "<i8"),  # The first of its (last - first) // step lines for thresholds.
        ("gap_line", "<i8"),
        ("other_line", "<i8"),  # For the categories that no set names. Named categories follow.
        ("categories", "<i8"),  # How many categories have a line of their own.
    ]
)


class LeafMasks(NamedTuple):
    """One member's tables, in the order in which `add_leaves` takes them."""

    plans: NDArray[Any]  # (features in use,) of _PLAN
    thresholds: Floats  # (splits,) By feature, and rising within one.
    splits: NDArray[Any]  # (splits, 2) A split's tree, and the leaves that the split keeps.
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
    """Return the tables for a member's trees, or None for trees that are past the limits."""
    if not 0 < len(nodes) < 2 * MAX_LEAVES * len(roots):
        return None
    roots_by_slot = roots[slots.argsort(kind="stable")]
    trees, first_leaves, leaf_counts = _number_leaves(nodes, roots_by_slot)
    most_leaves = int(leaf_counts.max())
    if most_leaves > MAX_LEAVES:
        return None
    mask_type = np.dtype(np.uint32 if most_leaves <= 32 else np.uint64)
    mask_bytes = len(roots) * mask_type.itemsize
    step = max(mask_bytes // _BYTES_A_SPLIT, _MIN_STEP)

    split_nodes = _by_feature_and_threshold(nodes, np.flatnonzero(leaf_counts > 1))
    features = nodes["feature"][split_nodes]
    thresholds = nodes["threshold"][split_nodes]
    left_counts = leaf_counts[nodes["child"][split_nodes]]
    left_leaves = ((1 << left_counts) - 1) << first_leaves[split_nodes]
    splits = np.column_stack([trees[split_nodes], ~left_leaves]).astype(mask_type)
    split_routes = np.zeros(len(splits), np.uint32) if routes is None else routes[split_nodes]
    if sets is None:
        sets = np.zeros((0, 2), np.bool_)
    plans, lines = _plan(features, thresholds, split_routes, sets, step)

    line_bytes = math.ceil(mask_bytes / _CACHE_LINE) * _CACHE_LINE
    table_bytes = lines * line_bytes
    leaf_shape = (values.shape[1], len(roots), most_leaves)
    leaf_bytes = values.itemsize * math.prod(leaf_shape)
    if table_bytes + leaf_bytes + splits.nbytes + thresholds.nbytes + plans.nbytes > MAX_BYTES:
        return None

    table = _aligned_ones(table_bytes).view(mask_type).reshape(lines, -1)
    _fill_table(table, plans, splits, split_routes, sets, step)
    leaves = np.flatnonzero(leaf_counts == 1)
    leaf_values = np.zeros(leaf_shape)
    leaf_values[:, trees[leaves], first_leaves[leaves]] = values[leaves].T
    slot_ends = np.bincount(slots).cumsum()
    return LeafMasks(plans, thresholds, splits, table, leaf_values, slot_ends, step)


def _aligned_ones(size: int) -> NDArray[np.uint8]:
    """Return bytes with every bit set, which start where a line of the cache does.

    A vector that straddles two of the cache's lines takes twice as long.
    """
    padded = np.full(size + _CACHE_LINE, 0xFF, np.uint8)
    start = -padded.ctypes.data % _CACHE_LINE
    return padded[start : start + size]


def _number_leaves(nodes: NDArray[Any], roots: Integers) -> tuple[Integers, Integers, Integers]:
    """Return each node's tree, its first leaf's number in that tree, and its count of leaves."""
    trees = np.full(len(nodes), -1)
    firsts = np.zeros(len(nodes), np.int64)
    counts = np.ones(len(nodes), np.int64)
    trees[roots] = np.arange(len(roots))
    _fill_numbers(nodes, trees, firsts, counts)
    return trees, firsts, counts


@in_place_kernel
def _fill_numbers(nodes: NDArray[Any], trees: Integers, firsts: Integers, counts: Integers) -> None:
    for node in range(len(nodes) - 1, -1, -1):  # Children come after their parents.
        left = nodes[node]["child"]
        if left != node:
            counts[node] = counts[left] + counts[left + 1]
    for node in range(len(nodes)):
        left = nodes[node]["child"]
        if left != node:
            trees[left] = trees[node]
            trees[left + 1] = trees[node]
            firsts[left] = firsts[node]
            firsts[left + 1] = firsts[node] + counts[left]
        if trees[node] < 0:  # Pruning leaves spare nodes.
            counts[node] = 0


def _by_feature_and_threshold(nodes: NDArray[Any], chosen: Integers) -> Integers:
    """Sort the chosen nodes by feature, and then by threshold, in a fifth of `lexsort`'s time.

    A threshold of NaN, which stands for a set, comes last.
    """
    chosen = chosen[nodes["threshold"][chosen].argsort()]
    features = nodes["feature"][chosen]
    narrow = features.astype(np.min_scalar_type(features.max(initial=0)))
    return chosen[narrow.argsort(kind="stable")]


def _plan(
    features: NDArray[Any], thresholds: Floats, routes: NDArray[Any], sets: Booleans, step: int
) -> tuple[NDArray[Any], int]:
    """Return where each feature's splits and lines lie, and how many lines there are."""
    split_counts = np.bincount(features)
    by_set = np.isnan(thresholds)
    threshold_counts = np.bincount(features[~by_set], minlength=len(split_counts))
    plans = np.zeros(len(split_counts), _PLAN)
    plans["feature"] = np.arange(len(split_counts))
    plans["first"] = split_counts.cumsum() - split_counts
    plans["last"] = plans["first"] + threshold_counts
    # A set's extent is one more than its highest category.
    extents = np.max(sets[:, :-1] * np.arange(1, sets.shape[1]), axis=1, initial=1)
    np.maximum.at(plans["categories"], features[by_set], extents[routes[by_set]])
    plans = plans[split_counts > 0]

    step_lines = (plans["last"] - plans["first"]) // step
    gap_lines = 1
    other_lines = plans["categories"] > 0
    line_counts = step_lines + gap_lines + other_lines + plans["categories"]
    plans["step_line"] = _FULL_LINE + 1 + line_counts.cumsum() - line_counts
    plans["gap_line"] = plans["step_line"] + step_lines
    plans["other_line"] = plans["gap_line"] + 1
    return plans, 1 + int(line_counts.sum())


@in_place_kernel
def _fill_table(
    table: NDArray[Any],
    plans: NDArray[Any],
    splits: NDArray[Any],
    routes: NDArray[np.uint32],
    sets: Booleans,
    step: int,
) -> None:
    """Clear, in each line of the table, the leaves that the line's cells cannot reach."""
    for index, plan in enumerate(plans):
        for split in range(plan["first"], plan["last"]):
            tree = splits[split, 0]
            kept = splits[split, 1]
            first_line = plan["step_line"] + (split - plan["first"]) // step
            for line in range(first_line, plan["gap_line"]):
                table[line, tree] &= kept
            if routes[split]:
                table[plan["gap_line"], tree] &= kept

        end = plans[index + 1]["first"] if index + 1 < len(plans) else len(splits)
        for split in range(plan["last"], end):
            tree = splits[split, 0]
            kept = splits[split, 1]
            goes_left = sets[routes[split]]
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
    """Return the walk's scores, to the last bit: each output adds its trees in the same order."""
    scores = np.empty((len(features), len(baseline)))
    block = min(len(features), _BLOCK_ROWS)
    masks = np.empty((block, table.shape[1]), table.dtype)
    lines = np.empty((block, len(plans) + _LINES_A_PASS), np.int64)
    for first in range(0, len(features), _BLOCK_ROWS):
        rows = features[first : first + _BLOCK_ROWS]
        _apply_splits(rows, plans, thresholds, splits, table, step, masks, lines)
        _apply_lines(lines[: len(rows)], table, masks)
        _add_values(masks, leaf_values, slot_ends, baseline, divisor, scores[first : first + block])
    return scores


@kernel_part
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
    for row in range(len(rows)):
        for tree in range(table.shape[1]):
            masks[row, tree] = table[_FULL_LINE, tree]
    for index, plan in enumerate(plans):
        for row in range(len(rows)):
            cell = rows[row, plan["feature"]]
            if math.isnan(cell):
                lines[row, index] = plan["gap_line"]
                continue

            # Unsigned indices skip Numba's wraparound test.
            steps = 0
            for last in range(plan["first"] + step - 1, plan["last"], step):
                steps += thresholds[np.uint64(last)] < cell
            lines[row, index] = plan["step_line"] + steps - 1 if steps else _FULL_LINE
            first_unapplied = plan["first"] + steps * step
            for split in range(np.uint64(first_unapplied), np.uint64(plan["last"])):
                if thresholds[split] >= cell:
                    break
                masks[row, splits[split, 0]] &= splits[split, 1]

            if plan["categories"]:
                line = plan["other_line"]
                if -1 < cell < plan["categories"]:
                    line += int(cell) + 1
                for tree in range(table.shape[1]):
                    masks[row, tree] &= table[line, tree]


@kernel_part
def _apply_lines(lines: Integers, table: NDArray[Any], masks: NDArray[Any]) -> None:
    """Apply each row's lines of the table to its masks, four a pass, which spares three stores."""
    for row in range(len(lines)):
        # On a wide table most lines are the full one, so the others are moved to the front.
        count = 0
        for index in range(lines.shape[1] - _LINES_A_PASS):
            line = lines[row, index]
            lines[row, count] = line
            count += line != _FULL_LINE
        for spare in range(count, count + _LINES_A_PASS):
            lines[row, spare] = _FULL_LINE

        for start in range(0, count, _LINES_A_PASS):
            line_0 = lines[row, start]
            line_1 = lines[row, start + 1]
            line_2 = lines[row, start + 2]
            line_3 = lines[row, start + 3]
            for tree in range(table.shape[1]):
                masks[row, tree] &= (
                    table[line_0, tree]
                    & table[line_1, tree]
                    & table[line_2, tree]
                    & table[line_3, tree]
                )


@kernel_part
def _add_values(
    masks: NDArray[Any],
    leaf_values: Floats,
    slot_ends: Integers,
    baseline: Floats,
    divisor: float,
    scores: Floats,
) -> None:
    """Write (baseline + the value of each tree's lowest remaining leaf) / divisor to `scores`."""
    for row in range(len(scores)):
        for output in range(len(baseline)):
            scores[row, output] = baseline[output]
    start = 0
    for slot, end in enumerate(slot_ends):
        for output in range(len(leaf_values)):
            # Each sum waits for its last addition, so two rows advance together.
            for row in range(0, len(scores), 2):
                next_row = min(row + 1, len(scores) - 1)
                total = scores[row, slot + output]
                next_total = scores[next_row, slot + output]
                for tree in range(np.uint64(start), np.uint64(end)):
                    total += leaf_values[output, tree, trailing_zeros(masks[row, tree])]
                    next_total += leaf_values[output, tree, trailing_zeros(masks[next_row, tree])]
                scores[row, slot + output] = total
                scores[next_row, slot + output] = next_total
        start = end
    for row in range(len(scores)):
        for output in range(len(baseline)):
            scores[row, output] /= divisor
