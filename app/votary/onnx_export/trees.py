"""Exporters of the members that are made of trees.

`TreeEnsembleRegressor` compares in float64, but gives float32. So it only finds each row's leaves,
whose values are then looked up and added in float64.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import numpy_helper

from votary.ensemble.members.trees import MedianOfTrees, SumOfTrees, Trees
from votary.onnx_export.arithmetic import lowest, sum_in_order
from votary.onnx_export.builder import Tensor, concatenate
from votary.onnx_export.members import LINKS
from votary.support.arrays import Booleans, Integers

_BYTES_A_NODE = 48  # At most, in the operator's attributes.


def sum_of_trees(member: SumOfTrees, features: Tensor, width: int) -> Tensor:
    splits = _Splits(member, features, width)
    scores = features.like(member.baseline)
    spare_outputs = len(member.baseline) - member.values.shape[1]
    for slot in np.unique(member.slots).tolist():
        total = sum_in_order(splits.leaf_values(member.roots[member.slots == slot]))
        scores += total.apply("Pad", [0, slot, 0, spare_outputs - slot])
    return LINKS[member.link](scores / member.divisor)


def median_of_trees(member: MedianOfTrees, features: Tensor, width: int) -> Tensor:
    values = _Splits(member, features, width).leaf_values(member.roots).take(0, axis=2)
    rising, order = lowest(values, len(member.roots))
    running_weights = order.pick(member.weights).apply("CumSum", 1)
    is_past_half = running_weights >= 0.5 * running_weights.part(-1)
    median_rank = is_past_half.astype(np.float64).argmax(1).new_axis(1)
    return rising.apply("GatherElements", median_rank, axis=1)


class _Splits:
    """A member's nodes as tests of thresholds. Each test of a set gets a feature of its own."""

    def __init__(self, member: Trees, features: Tensor, width: int) -> None:
        self._member = member
        self._features = features
        self._columns = member.nodes["feature"].astype(np.int64)
        self._thresholds = member.nodes["threshold"].copy()
        self._gaps_go_left = np.ones(len(member.nodes), np.bool_)
        if member.routes is not None and member.sets is not None:
            self._gaps_go_left = member.routes == 0
            self._add_sets(member.routes, member.sets, width)

    def leaf_values(self, roots: Integers) -> Tensor:
        """Return the values of the leaf that each row reaches, as (rows, trees, outputs)."""
        nodes, trees = self._reachable(roots)
        self._features.builder.reserve(_BYTES_A_NODE * len(nodes))
        children = self._member.nodes["child"][nodes]
        is_leaf = children == nodes
        numbers = np.zeros(len(self._member.nodes), np.int64)  # Within each tree.
        numbers[nodes] = np.arange(len(nodes)) - np.searchsorted(trees, trees)
        leaf_trees = trees[is_leaf]
        first_leaves = np.searchsorted(leaf_trees, np.arange(len(roots)))
        leaf_numbers = np.arange(len(leaf_trees)) - first_leaves[leaf_trees]

        def of_splits(values: NDArray[Any]) -> NDArray[Any]:
            return np.where(is_leaf, 0, values)

        leaves = self._features.apply(
            "TreeEnsembleRegressor",
            n_targets=len(roots),
            nodes_treeids=trees.tolist(),
            nodes_nodeids=numbers[nodes].tolist(),
            nodes_modes=[b"LEAF" if leaf else b"BRANCH_LEQ" for leaf in is_leaf.tolist()],
            nodes_featureids=of_splits(self._columns[nodes]).tolist(),
            nodes_values_as_tensor=numpy_helper.from_array(of_splits(self._thresholds[nodes])),
            nodes_truenodeids=of_splits(numbers[children]).tolist(),
            nodes_falsenodeids=of_splits(numbers[children + ~is_leaf]).tolist(),
            nodes_missing_value_tracks_true=of_splits(self._gaps_go_left[nodes]).tolist(),
            target_treeids=leaf_trees.tolist(),
            target_nodeids=numbers[nodes[is_leaf]].tolist(),
            target_ids=leaf_trees.tolist(),
            target_weights=leaf_numbers.astype(np.float64).tolist(),
        )
        return (leaves.astype(np.int64) + first_leaves).pick(self._member.values[nodes[is_leaf]])

    def _reachable(self, roots: Integers) -> tuple[Integers, Integers]:
        """Return the nodes of some trees, tree by tree and roots first, and each one's tree."""
        children = self._member.nodes["child"].astype(np.int64)
        trees = np.full(len(children), -1)
        trees[roots] = np.arange(len(roots))
        level = roots
        while len(level):
            splits = level[children[level] != level]
            level = np.concatenate([children[splits], children[splits] + 1])
            trees[level] = np.tile(trees[splits], 2)
        nodes = np.flatnonzero(trees >= 0)
        nodes = nodes[np.argsort(trees[nodes], kind="stable")]
        return nodes, trees[nodes]

    def _add_sets(self, routes: NDArray[np.uint32], sets: Booleans, width: int) -> None:
        """Add a feature for each distinct set, which is 0 inside the set and 1 outside."""
        tests_a_set = np.isnan(self._thresholds)
        old_columns = self._columns.copy()
        gap_place = sets.shape[1] - 1
        parts = [self._features]
        for column in np.unique(old_columns[tests_a_set]).tolist():
            nodes = np.flatnonzero(tests_a_set & (old_columns == column))
            distinct, set_of_node = np.unique(sets[routes[nodes]], axis=0, return_inverse=True)
            # The last row is for a category that no set knows.
            is_outside = np.vstack([~distinct.T, np.ones(len(distinct), np.bool_)])
            cells = self._features.take(column)
            others = cells.is_nan().where(float(gap_place), gap_place + 1.0)
            places = ((cells > -1) & (cells < gap_place)).where(cells, others).astype(np.int64)
            parts.append(places.pick(is_outside).astype(np.float64))
            self._columns[nodes] = width + set_of_node
            self._thresholds[nodes] = 0.5
            width += len(distinct)
        self._features = concatenate(parts)
