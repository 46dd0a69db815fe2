"""Decision trees, alone or in forests, bags and boosted sequences.

All the trees of a member share one array of nodes. A row at a node moves to `child` if its
`feature` is at most `threshold`, and to `child + 1` otherwise. A leaf is its own child, with an
infinite threshold, so the walk needs no branch.

A member with `routes` also takes gaps and categories. A gap goes right where the node's route is
1, and left where it is 0. A node whose threshold is NaN tests a set of categories, whose row in
`sets` is its route: those in the set go left, and all else goes right. The row's last place stands
for a gap.
"""

import math
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.members.base import Member
from votary.ensemble.members.leaf_masks import LeafMasks, add_leaves, build_masks
from votary.ensemble.members.links import LINKS, Link
from votary.support.arrays import (
    Booleans,
    Floats,
    Integers,
    in_place_kernel,
    kernel,
    kernel_part,
    require,
    require_indices,
    require_shape,
)

NODE = np.dtype([("threshold", "<f8"), ("feature", "<u4"), ("child", "<u4")])

_LANES = 8  # How many walks advance together.
_NODES_PER_CACHE_LINE = 4
_MAX_PREFETCH_NODES = 64  # For each row of a batch.


@dataclass(frozen=True, eq=False)
class Trees(Member):
    """The nodes of a member's trees. Subclasses say how the leaves' values are put together."""

    nodes: NDArray[Any]  # (nodes,) of NODE
    roots: Integers  # (trees,)
    values: Floats  # (nodes, width)
    routes: NDArray[np.uint32] | None = field(default=None, kw_only=True)  # (nodes,)
    sets: Booleans | None = field(default=None, kw_only=True)  # (sets, categories), with routes.

    def check(self, features: int, outputs: int) -> None:
        count = len(self.nodes)
        require_shape(self.nodes, count, dtype=NODE)
        require_shape(self.roots, len(self.roots), dtype=np.int64)
        require_shape(self.values, count, self.values.shape[-1])
        require_indices(self.roots, count)
        require_indices(self.nodes["feature"], features)

        child = self.nodes["child"]
        index = np.arange(count)
        is_leaf = (child == index) & (self.nodes["threshold"] == np.inf)
        has_later_children = (child > index) & (child < count - 1)
        require(np.all(is_leaf | has_later_children), "a tree has a loop")
        self._check_routes(is_leaf)

    def _check_routes(self, is_leaf: Booleans) -> None:
        tests_a_set = np.isnan(self.nodes["threshold"])
        if self.routes is None or self.sets is None:
            require(self.routes is None and not tests_a_set.any(), "a tree lacks its routes")
            return
        require_shape(self.routes, len(self.nodes), dtype=np.uint32)
        require_shape(self.sets, len(self.sets), max(self.sets.shape[-1], 1), dtype=np.bool_)
        require_indices(self.routes[tests_a_set], len(self.sets))
        # A gap may go either way at a split by a threshold, but must stay at a leaf.
        highest_routes = np.where(is_leaf, 0, 1)
        require(np.all(tests_a_set | (self.routes <= highest_routes)), "a route is wrong")

    def leaves(self, features: Floats) -> NDArray[np.uint32]:
        """Return the leaf that each row reaches in each tree, as (trees, rows)."""
        return _find_leaves(features, self.nodes, self.roots, self.routes, self.sets)


@dataclass(frozen=True, eq=False)
class SumOfTrees(Trees):
    """A tree, forest or boosted sequence: link((baseline + a row's leaves' values) / divisor)."""

    slots: Integers  # (trees,) The first output that each tree adds to.
    baseline: Floats  # (outputs,)
    divisor: float
    link: Link
    sizes: Floats | None = None  # (nodes,) Training rows; kept for a single tree, to draw it.
    impurities: Floats | None = None  # (nodes,) Also kept only for a single tree.

    @cached_property
    def masks(self) -> LeafMasks | None:
        """The tables that score small trees quickly, or None if the trees must be walked."""
        return build_masks(self.nodes, self.roots, self.values, self.slots, self.routes, self.sets)

    def predict(self, features: Floats) -> Floats:
        masks = self.masks
        if masks is None:
            scores = self.walk(features)
        else:
            scores = add_leaves(features, self.baseline, self.divisor, *masks)
        return LINKS[self.link](scores)

    def walk(self, features: Floats) -> Floats:
        """Return the scores before the link, by walking trees of any size."""
        leaves = self.leaves(features)
        scores = np.empty((len(features), len(self.baseline)))
        _add_leaves(leaves, self.values, self.slots, self.baseline, self.divisor, scores)
        return scores

    def __getstate__(self) -> dict[str, object]:
        """Leave the masks behind when a member travels to or from a worker."""
        return {stored.name: getattr(self, stored.name) for stored in fields(self)}

    def check(self, features: int, outputs: int) -> None:
        super().check(features, outputs)
        require_shape(self.slots, len(self.roots), dtype=np.int64)
        require_shape(self.baseline, outputs)
        require_indices(self.slots, outputs - self.values.shape[1] + 1)


@dataclass(frozen=True, eq=False)
class MedianOfTrees(Trees):
    """The weighted median of the trees' values, as in AdaBoost.R2 (Drucker, 1997)."""

    weights: Floats  # (trees,)

    def predict(self, features: Floats) -> Floats:
        values = self.values[self.leaves(features).T, 0]
        order = np.argsort(values, axis=1)
        running_weights = np.cumsum(self.weights[order], axis=1)
        half_weight = 0.5 * running_weights[:, -1:]
        median_rank = np.argmax(running_weights >= half_weight, axis=1, keepdims=True)
        median_tree = np.take_along_axis(order, median_rank, axis=1)
        return np.take_along_axis(values, median_tree, axis=1)

    def check(self, features: int, outputs: int) -> None:
        super().check(features, outputs)
        require_shape(self.weights, len(self.roots))
        require(outputs == self.values.shape[1] == 1, "a median has one output")


@kernel
def _find_leaves(
    features: Floats,
    nodes: NDArray[Any],
    roots: Integers,
    routes: NDArray[np.uint32] | None,
    sets: Any,
) -> NDArray[np.uint32]:
    """Return the leaf that each row reaches in each tree, as (trees, rows).

    One walk is a chain of dependent loads, so several advance together and hide each other's
    waits: several rows of one tree in a batch, several trees for a single row.
    """
    rows, width = features.shape
    walks = len(roots) * rows
    cells = features.ravel()
    # Spare lanes at the end repeat a real walk. Unsigned indices skip Numba's wraparound test.
    leaves = np.empty(walks + _LANES, dtype=np.uint32)
    row_starts = np.empty(_LANES, dtype=np.uint64)
    tree = 0
    row = 0
    fetched = 0
    for first in range(0, walks, _LANES):
        current = leaves[first : first + _LANES]  # Each lane's node, which ends as its leaf.
        for lane in range(_LANES):
            if row == 0 and tree + 1 < len(roots):
                fetched += _prefetch(nodes, roots[tree], roots[tree + 1], rows)
            current[lane] = roots[tree]
            row_starts[lane] = row * width
            row += 1
            if row == rows:
                row = 0
                tree = min(tree + 1, len(roots) - 1)

        moving = True
        while moving:
            moving = False
            for lane in range(_LANES):
                node = nodes[current[lane]]
                cell = cells[row_starts[lane] + node["feature"]]
                goes_right = cell > node["threshold"]
                # The difference is NaN for a gap or a set. Without routes, Numba drops this test.
                if routes is not None and math.isnan(cell - node["threshold"]):
                    route = routes[current[lane]]
                    if math.isnan(node["threshold"]):
                        place = _place_in_set(cell, sets.shape[1] - 1)
                        goes_right = place < 0 or not sets[route, place]
                    else:
                        goes_right = route == 1
                following = node["child"] + np.uint32(goes_right)
                moving |= following != current[lane]
                current[lane] = following
    leaves[-1] = fetched  # The sum goes to a spare lane, or the compiler would drop the reads.
    return leaves[:walks].reshape(len(roots), rows)


@kernel_part
def _place_in_set(cell: float, gap_place: int) -> int:
    """Return a cell's place in a row of `sets`, or -1 for a category that no set knows."""
    if math.isnan(cell):
        return gap_place
    if -1 < cell < gap_place:
        return int(cell)
    return -1


@kernel_part
def _prefetch(nodes: NDArray[Any], start: int, stop: int, rows: int) -> int:
    """Read a tree into the cache in order, if that beats missing its nodes one by one."""
    total = 0
    if stop - start <= _MAX_PREFETCH_NODES * rows:
        for index in range(start, stop, _NODES_PER_CACHE_LINE):
            total += nodes[index]["child"]
    return total


@in_place_kernel
def _add_leaves(
    leaves: NDArray[np.uint32],
    values: Floats,
    slots: Integers,
    baseline: Floats,
    divisor: float,
    scores: Floats,
) -> None:
    """Write (baseline + the values of each row's leaves) / divisor to `scores`."""
    trees, rows = leaves.shape
    for row in range(rows):
        for output in range(len(baseline)):
            scores[row, output] = baseline[output]
    for tree in range(trees):
        for output in range(values.shape[1]):
            slot = np.uint64(slots[tree] + output)
            for row in range(rows):
                scores[row, slot] += values[leaves[tree, row], output]
    for row in range(rows):
        for output in range(len(baseline)):
            scores[row, output] /= divisor
