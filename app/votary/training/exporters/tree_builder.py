"""One neutral form of a tree, which every exporter of trees fills in, and its compilation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.members import Member
from votary.ensemble.members.links import Link
from votary.ensemble.members.trees import NODE, SumOfTrees, Trees
from votary.support.arrays import Booleans, Floats, Integers


@dataclass(frozen=True)
class SourceTree:
    """A library's tree as arrays by node, in any numbering where parents precede children."""

    splits: Integers  # The nodes that are not leaves.
    left: NDArray[Any]
    right: NDArray[Any]
    features: NDArray[Any]
    thresholds: Floats  # A value goes left if it is at most the threshold.
    values: Floats  # (nodes, width)
    gaps_go_right: Booleans | None = None  # None if the tree never meets a gap.
    # For each node that tests a set, the categories that go left.
    left_sets: Mapping[int, Integers] = field(default_factory=dict)

    @property
    def order(self) -> Integers:
        """The nodes in Votary's order: the root, and then the children of each split in turn."""
        children = np.column_stack([self.left[self.splits], self.right[self.splits]])
        return np.concatenate([[0], children.ravel()]).astype(np.int64)


class _LeftSet(NamedTuple):
    """The cells that go left at a node that tests a set."""

    categories: Integers
    has_gap: bool


def build_trees(trees: Sequence[SourceTree]) -> dict[str, Any]:
    """Return the fields that every member made of trees has."""
    bounds = np.cumsum([0, *(len(tree.values) for tree in trees)], dtype=np.int64)
    roots = bounds[:-1].copy()
    node_count = bounds[-1]
    # Every node starts as a leaf, which sends all rows back to itself.
    nodes = np.zeros(node_count, dtype=NODE)
    nodes["threshold"] = np.inf
    nodes["child"] = np.arange(node_count)
    values = np.zeros((node_count, trees[0].values.shape[1]))
    routes = np.zeros(node_count, np.uint32)
    left_sets: list[_LeftSet] = []

    for tree, root in zip(trees, roots, strict=True):
        order = tree.order  # Pruning leaves spare nodes, which this order omits.
        renumbered = np.zeros(len(tree.values), np.int64)
        renumbered[order] = root + np.arange(len(order))
        values[renumbered[order]] = tree.values[order]
        splits = renumbered[tree.splits]
        nodes["threshold"][splits] = tree.thresholds[tree.splits]
        nodes["feature"][splits] = tree.features[tree.splits]
        nodes["child"][splits] = renumbered[tree.left[tree.splits]]
        if tree.gaps_go_right is not None:
            routes[splits] = tree.gaps_go_right[tree.splits]
        for node, categories in tree.left_sets.items():
            # A threshold of NaN marks a test of a set, and the node's route then names the set.
            nodes["threshold"][renumbered[node]] = np.nan
            routes[renumbered[node]] = len(left_sets)
            gap_goes_left = tree.gaps_go_right is not None and not tree.gaps_go_right[node]
            left_sets.append(_LeftSet(categories, gap_goes_left))

    fields = {"nodes": nodes, "roots": roots, "values": values}
    if left_sets or routes.any():  # Without routes, a gap goes left.
        fields["routes"] = routes
        fields["sets"] = _as_flags(left_sets)
    return fields


def _as_flags(left_sets: Sequence[_LeftSet]) -> Booleans:
    """Return a row for each set, with a flag for each category and a last flag for a gap."""
    highest = max((int(left_set.categories.max(initial=0)) for left_set in left_sets), default=0)
    flags = np.zeros((len(left_sets), highest + 2), np.bool_)
    for row, left_set in zip(flags, left_sets, strict=True):
        row[left_set.categories] = True
        row[-1] = left_set.has_gap
    return flags


def boosted_sum(
    trees: Sequence[SourceTree], baseline: Floats, link: Link, slots: Integers | None = None
) -> SumOfTrees:
    """Return a booster, in which each tree adds to one of the baseline's scores.

    `slots` gives each tree's score; by default the trees take the scores in turn. A booster of two
    classes has only one score.
    """
    if slots is None:
        slots = np.arange(len(trees), dtype=np.int64) % len(baseline)
    if link == "softmax" and len(baseline) == 1:  # The first class gets a score that stays 0.
        baseline = np.append(0.0, baseline)
        slots = slots + 1
    return SumOfTrees(**build_trees(trees), slots=slots, baseline=baseline, divisor=1.0, link=link)


def without_routes(member: Member) -> Member:
    """Drop the routes for gaps from trees that test no sets, so that a quicker loop serves them.

    The result is right only for features that have no gaps.
    """
    if isinstance(member, Trees) and member.sets is not None and len(member.sets) == 0:
        return replace(member, routes=None, sets=None)
    return member


def for_float64(thresholds: Floats) -> Floats:
    """Return, for each threshold, the largest float64 whose nearest float32 is at most that.

    Some libraries round features to float32. With that rounding moved into the threshold, one
    kernel serves every kind of tree.
    """
    nearest = thresholds.astype(np.float32)
    below = np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
    above = np.nextafter(below, np.float32(np.inf))
    midpoint = (below.astype(np.float64) + above) / 2
    midpoint_rounds_down = midpoint.astype(np.float32) == below
    return np.where(midpoint_rounds_down, midpoint, np.nextafter(midpoint, -np.inf))
