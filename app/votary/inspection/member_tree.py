"""A served decision tree, told in the user's own units and categories.

A member splits on features: scaled numbers, one-hot categories, parts of dates. To learn which
way a category, a gap or a threshold itself goes, that value is put through the member's
preprocessor, so the words cannot drift from what the member does.
"""

import math
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from votary.ensemble.ensemble import Ensemble, MemberPipeline
from votary.ensemble.members.trees import SumOfTrees
from votary.ensemble.preprocessing import Operation, Preprocessor
from votary.errors import InputError, NotFoundError, listed, quoted
from votary.impurity import conditions, measures
from votary.impurity.node import Node, NodeSplit, class_node, expand_tree
from votary.impurity.options import Criterion, StoppingRules
from votary.impurity.tree import Tree
from votary.schema import Column, DateColumn, NumericColumn, Schema
from votary.support.arrays import Floats

GAP = -1  # Stands for a missing cell among the indices of categories.

_DATE_PARTS = {
    Operation.MONTH: "month of {}",
    Operation.DAY_OF_MONTH: "day of the month of {}",
    Operation.WEEKDAY: "weekday of {} (Monday=0)",
    Operation.HOUR: "hour of {}",
}

_MIN_SLACK = 3e-8  # The rounding allowed to a level near 0, where float32's own spacing vanishes.
_MAX_DIGITS = 16
_BRIEF_CATEGORIES = 3  # So many are always named, even if the other side has fewer.


class _NodeState(NamedTuple):
    """A node of the member, and what the splits above the node have left possible."""

    node: int
    reaching: dict[int, frozenset[int]]  # By input: the categories and gaps that get this far.


class _Sides(NamedTuple):
    """The categories and gaps that a split sends each way."""

    left: frozenset[int]
    right: frozenset[int]


def member_tree(ensemble: Ensemble, member: str, max_depth: int | None = None) -> Tree:
    """Return a member that is a single decision tree, in the form of a grown one."""
    trees = [name for name, pipeline in ensemble.pipelines.items() if _is_single_tree(pipeline)]
    if member not in ensemble.pipelines:
        raise NotFoundError(
            f"There is no member {quoted(member)}. The members are {listed(ensemble.pipelines)}."
        )
    if member not in trees:
        raise InputError(
            f"The member {quoted(member)} is not a single tree. Those that are: {listed(trees)}."
        )
    describer = _TreeDescriber(ensemble.fitted_schema, ensemble.pipelines[member])
    return describer.tree(StoppingRules(max_depth=max_depth))


def _is_single_tree(pipeline: MemberPipeline) -> bool:
    """Return whether a member is one tree whose features can be told in the user's units.

    An imported tree's features cannot.
    """
    member = pipeline.member
    is_single = isinstance(member, SumOfTrees) and member.sizes is not None
    return is_single and isinstance(pipeline.preprocessor, Preprocessor)


@dataclass(frozen=True)
class _SplitTest:
    """A node's test, which sends a row left if one feature is at most a level."""

    preprocessor: Preprocessor
    feature: int
    level: float

    def goes_left(self, values: ArrayLike, operation: int | None = None) -> list[bool]:
        """Return whether each unscaled value goes left. `operation` replaces the feature's own."""
        definition = self.preprocessor.features[[self.feature]]
        definition["column"] = 0
        if operation is not None:
            definition["operation"] = operation
        cells = np.array(values, dtype=np.float64).reshape(-1, 1)
        levels = replace(self.preprocessor, features=definition).scale(cells)
        return [bool(level <= self.level) for level in levels.ravel()]

    def threshold(self) -> float:
        """Return the level in the user's units, in as few digits as its precision allows.

        The tree learned in float32, so any number within that rounding would do.
        """
        slack = abs(float(np.spacing(np.float32(self.level)))) + _MIN_SLACK
        low = self.preprocessor.unscale(self.feature, self.level - slack)
        exact = self.preprocessor.unscale(self.feature, self.level)
        high = self.preprocessor.unscale(self.feature, self.level + slack)
        if low <= 0 <= high:
            return 0.0
        for digits in range(1, _MAX_DIGITS + 1):
            rounded = float(f"{exact:.{digits}g}")
            if low <= rounded <= high:
                return rounded
        return exact


class _TreeDescriber:
    """A translator from one member's nodes to nodes with conditions in the user's terms."""

    def __init__(self, schema: Schema, pipeline: MemberPipeline) -> None:
        member = pipeline.member
        assert isinstance(member, SumOfTrees)
        assert member.sizes is not None
        assert member.impurities is not None
        assert isinstance(pipeline.preprocessor, Preprocessor)
        self._schema = schema
        self._member = member
        self._preprocessor = pipeline.preprocessor
        self._inputs = _inputs(schema, pipeline.preprocessor)
        self._sizes: Floats = member.sizes
        self._impurities: Floats = np.maximum(member.impurities, 0)

    def tree(self, stopping: StoppingRules) -> Tree:
        """Return the whole tree, or as much of it as the stopping rules allow."""
        target = self._schema.target
        root_index = int(self._member.roots[0])
        root = self._node(None, root_index)
        warnings = expand_tree(root, _NodeState(root_index, {}), self._split, stopping)
        counts = self._member.values * self._sizes[:, None]
        if target.classes and not np.allclose(counts, counts.round(), rtol=0, atol=1e-3):
            warnings.append("The member weights its classes, so the distributions are weighted.")
        criterion = self._criterion(root_index)
        return Tree(
            target=target.name,
            task=target.task,
            criterion=criterion,
            unit="bits" if criterion == "entropy" else None,
            tree=root,
            warnings=warnings,
        )

    def _criterion(self, root: int) -> Criterion:
        """Return the measure that fits the root's impurity, since the store keeps no name."""
        if not self._schema.target.classes:
            return "variance"
        gini = measures.gini(self._member.values[root])
        is_gini = math.isclose(gini, self._impurities[root], abs_tol=1e-9)
        return "gini" if is_gini else "entropy"

    def _node(self, condition: str | None, index: int) -> Node:
        size = round(self._sizes[index])
        impurity = float(self._impurities[index])
        outputs = self._member.values[index]
        target = self._schema.target
        if target.classes:
            return class_node(condition, impurity, target, outputs * size)
        mean = float((self._member.baseline[0] + outputs[0]) / self._member.divisor)
        return Node(
            condition=condition, n=size, impurity=impurity, prediction=mean, distribution=None
        )

    def _split(self, node: Node, state: _NodeState) -> NodeSplit[_NodeState] | None:
        """Return a node's split and its two children, or None for a leaf."""
        level, feature, left_child = self._member.nodes[state.node].tolist()
        if left_child == state.node:
            return None
        test = _SplitTest(self._preprocessor, feature, level)
        position = int(self._preprocessor.features[feature]["column"])
        column = self._inputs[position]
        sides = _divide(state.reaching.get(position, self._codes(position)), test)
        texts, threshold = self._conditions(column, test, sides)

        children = []
        for child, text, side in zip((left_child, left_child + 1), texts, sides, strict=True):
            child_state = _NodeState(child, state.reaching | {position: side})
            children.append((self._node(text, child), child_state))
        impurity_after = sum(child.n * child.impurity for child, _ in children) / node.n
        decrease = measures.impurity_decrease(node.impurity, impurity_after)
        return NodeSplit(column.name, decrease, threshold, children)

    def _codes(self, position: int) -> frozenset[int]:
        """Return the indices of an input's categories, with GAP if training saw any gap."""
        features = self._preprocessor.features
        operations = features["operation"][features["column"] == position]
        categories = frozenset(range(self._inputs[position].levels))
        if Operation.IS_MISSING in operations:
            return categories | {GAP}
        return categories

    def _conditions(
        self, column: Column, test: _SplitTest, sides: _Sides
    ) -> tuple[list[str], float | str | None]:
        """Return the conditions of the left and right children, and any threshold to show."""
        operation = Operation(self._preprocessor.features[test.feature]["operation"])
        if operation == Operation.IS_MISSING:
            return [conditions.is_present(column), conditions.is_missing(column)], None
        if column.levels:
            left = _category_condition(column, sides.left, sides.right)
            right = _category_condition(column, sides.right, sides.left)
            return [left, right], None

        if operation in _DATE_PARTS:
            column = NumericColumn(name=_DATE_PARTS[operation].format(column.name))
        threshold = test.threshold()
        if isinstance(column, DateColumn) and column.holds_days:
            threshold = float(math.floor(threshold))  # The same days lie on each side.
        # The threshold is rounded, so a cell that equals it may belong on either side.
        [tie_goes_left] = test.goes_left([threshold], Operation.VALUE)
        comparisons = conditions.either_side(column, threshold, tie_goes_left)
        texts = [_with_gap(text, side) for text, side in zip(comparisons, sides, strict=True)]
        return texts, column.show(threshold)


def _inputs(schema: Schema, preprocessor: Preprocessor) -> list[Column]:
    """Return the user's columns, followed by a numeric column for each output of an encoder."""
    names = [column.name for column in schema.columns]
    inputs = [column.masked for column in schema.columns]
    for encoder in preprocessor.encoders:
        inputs += [NumericColumn(name=label) for label in encoder.labels(names)]
    return inputs


def _divide(codes: frozenset[int], test: _SplitTest) -> _Sides:
    """Return which of these categories and gaps the test sends each way."""
    ordered = sorted(codes)
    cells = [math.nan if code == GAP else code for code in ordered]
    left = frozenset(compress(ordered, test.goes_left(cells)))
    return _Sides(left, codes - left)


def _category_condition(column: Column, side: frozenset[int], other_side: frozenset[int]) -> str:
    """Name a side's categories, or the other side's where that is much shorter."""
    included = sorted(side - {GAP})
    excluded = sorted(other_side - {GAP})
    if not included:
        return conditions.is_missing(column)
    if not excluded:
        return conditions.is_present(column)
    if len(included) <= max(_BRIEF_CATEGORIES, len(excluded)):
        return _with_gap(conditions.one_of(column, included), side)
    return _with_gap(conditions.none_of(column, excluded), side)


def _with_gap(condition: str, side: frozenset[int]) -> str:
    """Add "or missing" to the condition of the side that gaps go to."""
    return conditions.or_missing(condition) if GAP in side else condition
