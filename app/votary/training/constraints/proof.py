"""Showing from a compiled member's arrays that it keeps to the constraints for every row.

Trying some rows could only fail to find a breach, whereas the conditions here rule one out.
"""

import numpy as np

from votary.ensemble.ensemble import MemberPipeline
from votary.ensemble.frames import FrameBuilder
from votary.ensemble.members import Member
from votary.ensemble.members.network import Network
from votary.ensemble.members.relabelled import Relabelled
from votary.ensemble.members.trees import SumOfTrees, Trees
from votary.errors import quoted
from votary.schema import Schema
from votary.support.arrays import Floats, Integers, require
from votary.training.constraints.columns import column_directions, feature_directions

_ROUNDING = 1e-13  # The breach that is put down to rounding, as a share of the largest leaf.


def check_constraints(pipeline: MemberPipeline, schema: Schema) -> None:
    """Raise ValueError, with the reason, unless the member is sure to keep to every constraint."""
    for place, direction in column_directions(schema).items():
        try:
            if isinstance(pipeline.preprocessor, FrameBuilder):
                raise ValueError("it runs as it is, so Votary cannot look inside it")
            directions = feature_directions(pipeline.preprocessor, {place: direction})
            _check_member(pipeline.member, directions)
        except ValueError as error:
            name = schema.columns[place].name
            trend = "increasing" if name in schema.increasing else "decreasing"
            raise ValueError(
                f"it cannot promise to be {trend} in {quoted(name)}, as {error}"
            ) from None


def _check_member(member: Member, directions: Integers) -> None:
    """Check a member's scores, which is enough because every link keeps their order."""
    if not directions.any():
        return
    match member:
        case Relabelled(member=inner, places=places):
            classes_are_swapped = places[-1] == 0
            _check_member(inner, -directions if classes_are_swapped else directions)
        case Network(weights=[slopes]):
            require(np.all(directions * _margins(slopes) >= 0), "its slope goes the other way")
        case Trees():
            _check_trees(member, directions)
        case _:
            raise ValueError("only linear models and trees can be shown to keep to one")


def _check_trees(trees: Trees, directions: Integers) -> None:
    """Check that at each split on a rising feature, no left leaf exceeds a right leaf.

    For a falling feature, the sides change places.
    """
    nodes = trees.nodes
    scores = _node_margins(trees)
    splits = np.flatnonzero(nodes["child"] != np.arange(len(nodes)))  # A leaf is its own child.
    left_children = nodes["child"][splits].astype(np.int64)  # The right child is the next node.
    lowest = _lowest_leaves(scores, splits, left_children)
    highest = -_lowest_leaves(-scores, splits, left_children)

    split_directions = directions[nodes["feature"][splits]]
    is_constrained = split_directions != 0
    tests_a_set = np.isnan(nodes["threshold"][splits])
    require(not tests_a_set[is_constrained].any(), "it splits on sets of it")
    lower_children = left_children + (split_directions < 0)
    upper_children = left_children + (split_directions > 0)
    overlaps = highest[lower_children] - lowest[upper_children]
    require(
        np.all(overlaps[is_constrained] <= _ROUNDING * np.abs(scores).max()),
        "some of its trees' leaves are in the other order",
    )


def _node_margins(trees: Trees) -> Floats:
    """Return what each node adds to the margin."""
    margins = _margins(trees.values)
    if isinstance(trees, SumOfTrees) and trees.values.shape[1] < len(trees.baseline):
        # Each tree adds to one class's score, and the first class's score lowers the margin.
        tree_sizes = np.diff(trees.roots, append=len(trees.nodes))
        adds_to_first = np.repeat(trees.slots == 0, tree_sizes)
        return np.where(adds_to_first, -margins, margins)
    return margins


def _lowest_leaves(scores: Floats, splits: Integers, left_children: Integers) -> Floats:
    """Return the lowest score of a leaf under each node."""
    lowest = scores.copy()
    lowest[splits] = np.inf
    while True:  # Each pass carries the leaves' scores up by one level.
        from_children = np.minimum(lowest[left_children], lowest[left_children + 1])
        if not np.any(from_children < lowest[splits]):
            return lowest
        lowest[splits] = from_children


def _margins(scores: Floats) -> Floats:
    """Return the only score, or the amount by which the second class's exceeds the first's."""
    if scores.shape[1] == 1:
        return scores[:, 0]
    return scores[:, 1] - scores[:, 0]
