"""One neutral form of a tree, which every exporter of trees fills in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.members import Member
from votary.ensemble.members.links import Link
from votary.ensemble.members.trees import NODE, SumOfTrees, Trees
from votary.support.arrays import Booleans, Floats, Integers


@dataclass(frozen=True)
class SourceTree:
    """Arrays by node, in any numbering where a parent comes before its children."""

    splits: Integers  # The nodes that are not leaves.
    left: NDArray[Any]
    right: NDArray[Any]
    features: NDArray[Any]
    thresholds: Floats  # A value goes left if it is at most this.
    values: Floats  # (nodes, width)
    gaps_go_right: Booleans | None = None  # None if the tree never meets a gap.
    left_sets: Mapping[int, Integers] = field(default_factory=dict)  # Categories, by node.

    @property
    def order(self) -> Integers:
        """The nodes in our numbering: the root, then the children of each split in turn."""
        pairs = np.column_stack([self.left[self.splits], self.right[self.splits]])
        return np.concatenate([[0], pairs.ravel()]).astype(np.int64)


def build_trees(trees: Sequence[SourceTree]) -> dict[str, Any]:
    """The fields that every member made of trees has."""
    bounds = np.cumsum([0, *(len(one.values) for one in trees)], dtype=np.int64)
    nodes = np.zeros(bounds[-1], dtype=NODE)
    nodes["threshold"], nodes["child"] = np.inf, np.arange(len(nodes))
    values, routes = (
        np.zeros((len(nodes), trees[0].values.shape[1])),
        np.zeros(len(nodes), np.uint32),
    )
    left_sets: list[tuple[Integers, bool]] = []
    for one, root in zip(trees, bounds, strict=False):
        renumbered = np.zeros(len(one.values), np.int64)
        renumbered[one.order] = root + np.arange(len(one.order))  # Pruning leaves spare nodes.
        values[renumbered[one.order]] = one.values[one.order]
        splits = renumbered[one.splits]
        nodes["threshold"][splits] = one.thresholds[one.splits]
        nodes["feature"][splits] = one.features[one.splits]
        nodes["child"][splits] = renumbered[one.left[one.splits]]
        if one.gaps_go_right is not None:
            routes[splits] = one.gaps_go_right[one.splits]
        for node, categories in one.left_sets.items():
            nodes["threshold"][renumbered[node]], routes[renumbered[node]] = np.nan, len(left_sets)
            left_sets.append(
                (categories, one.gaps_go_right is not None and not one.gaps_go_right[node])
            )
    fields = {"nodes": nodes, "roots": bounds[:-1].copy(), "values": values}
    if not (left_sets or routes.any()):  # A gap goes left by itself.
        return fields
    width = 2 + max((int(categories.max(initial=0)) for categories, _ in left_sets), default=0)
    sets = np.zeros((len(left_sets), width), np.bool_)
    for row, (categories, gap_goes_left) in zip(sets, left_sets, strict=True):
        row[categories], row[-1] = True, gap_goes_left
    return fields | {"routes": routes, "sets": sets}


def boosted_sum(
    trees: Sequence[SourceTree], baseline: Floats, link: Link, slots: Integers | None = None
) -> SumOfTrees:
    """The trees add to each of the baseline's numbers in turn. Two classes have only one."""
    if slots is None:
        slots = np.arange(len(trees), dtype=np.int64) % len(baseline)
    if link == "softmax" and len(baseline) == 1:  # The first class's score stays 0.
        baseline, slots = np.append(0.0, baseline), slots + 1
    return SumOfTrees(**build_trees(trees), slots=slots, baseline=baseline, divisor=1.0, link=link)


def without_routes(member: Member) -> Member:
    """For features that have no gaps, which a quicker loop serves."""
    if isinstance(member, Trees) and not (member.sets is None or len(member.sets)):
        return replace(member, routes=None, sets=None)
    return member


def for_float64(thresholds: Floats) -> Floats:
    """The largest float64 that is at most each threshold once it is rounded to float32.

    With that rounding moved into the threshold, one kernel serves every kind of tree.
    """
    nearest = thresholds.astype(np.float32)
    below = np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
    midpoint = (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2
    return np.where(midpoint.astype(np.float32) == below, midpoint, np.nextafter(midpoint, -np.inf))
