"""Showing from a compiled member's arrays that it keeps to the constraints for every row.

Trying rows could only fail to find a breach. These conditions rule one out.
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

_ROUNDING = 1e-13  # As a share of the largest value in a leaf.


def check_constraints(pipeline: MemberPipeline, schema: Schema) -> None:
    """Raise ValueError, with the reason, unless the member is sure to keep to each."""
    for place, direction in column_directions(schema).items():
        try:
            if isinstance(pipeline.preprocessor, FrameBuilder):
                raise ValueError("it runs as it is, so Votary cannot look inside it")
            _check(pipeline.member, feature_directions(pipeline.preprocessor, {place: direction}))
        except ValueError as error:
            name = schema.columns[place].name
            trend = "increasing" if name in schema.increasing else "decreasing"
            raise ValueError(
                f"it cannot promise to be {trend} in {quoted(name)}, as {error}"
            ) from None


def _check(member: Member, directions: Integers) -> None:
    """Every link keeps the order of the scores."""
    match member:
        case _ if not directions.any():
            pass
        case Relabelled(member=inner, places=places):
            _check(inner, directions if places[-1] else -directions)
        case Network(weights=[slopes]):
            require(np.all(directions * _lead(slopes) >= 0), "its slope goes the other way")
        case Trees():
            _check_trees(member, directions)
        case _:
            raise ValueError("only linear models and trees can be shown to keep to one")


def _check_trees(trees: Trees, directions: Integers) -> None:
    """At each split on a rising feature, no leaf to the left may exceed a leaf to the right."""
    nodes, scores = trees.nodes, _lead(trees.values)
    if isinstance(trees, SumOfTrees) and trees.values.shape[1] < len(trees.baseline):
        adds_to_first = np.repeat(trees.slots == 0, np.diff(trees.roots, append=len(nodes)))
        scores = np.where(adds_to_first, -scores, scores)
    splits = np.flatnonzero(nodes["child"] != np.arange(len(nodes)))
    left = nodes["child"][splits].astype(np.int64)
    lowest, highest = _lowest_leaf(scores, splits, left), -_lowest_leaf(-scores, splits, left)
    ways = directions[nodes["feature"][splits]]
    require(not np.isnan(nodes["threshold"][splits[ways != 0]]).any(), "it splits on sets of it")
    below, above = left + (ways < 0), left + (ways > 0)
    overlaps = (highest[below] - lowest[above])[ways != 0]
    require(
        np.all(overlaps <= _ROUNDING * np.abs(scores).max()),
        "some of its trees' leaves are in the other order",
    )


def _lowest_leaf(scores: Floats, splits: Integers, left: Integers) -> Floats:
    """Under each node. Each pass carries the leaves' scores up by one level."""
    lowest = scores.copy()
    lowest[splits] = np.inf
    while np.any((lower := np.minimum(lowest[left], lowest[left + 1])) < lowest[splits]):
        lowest[splits] = lower
    return lowest


def _lead(scores: Floats) -> Floats:
    """The one score, or by how much the second class's exceeds the first's."""
    return scores[:, 0] if scores.shape[1] == 1 else scores[:, 1] - scores[:, 0]
