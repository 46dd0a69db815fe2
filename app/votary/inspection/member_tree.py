"""A served decision tree, told in the user's own units and categories.

A member splits on features: scaled numbers, one-hot categories, parts of dates. To learn which
way a category, a gap or a threshold itself goes, it is put through the member's preprocessor,
so the words cannot drift from what the member does.
"""

import math
from dataclasses import dataclass, replace
from typing import TypeAlias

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
from votary.schema import Column, NumericColumn, Schema
from votary.support.arrays import Floats

GAP = -1  # Stands for a missing cell among the indices of categories.

_DATE_PARTS = {
    Operation.MONTH: "month of {}",
    Operation.DAY_OF_MONTH: "day of the month of {}",
    Operation.WEEKDAY: "weekday of {} (Monday=0)",
    Operation.HOUR: "hour of {}",
}

# A node's index, and for each column the categories and gaps that can still reach it.
_NodeState: TypeAlias = tuple[int, dict[int, frozenset[int]]]


def member_tree(ensemble: Ensemble, member: str, max_depth: int | None = None) -> Tree:
    """A member that is a single decision tree, in the form of a grown one."""
    trees = [name for name, pipeline in ensemble.pipelines.items() if _is_single_tree(pipeline)]
    if member not in ensemble.pipelines:
        raise NotFoundError(
            f"There is no member {quoted(member)}. The members are {listed(ensemble.pipelines)}."
        )
    if member not in trees:
        raise InputError(
            f"The member {quoted(member)} is not a single tree. Those that are: {listed(trees)}."
        )
    describer = _TreeDescriber(ensemble.schema, ensemble.pipelines[member])
    return describer.tree(StoppingRules(max_depth=max_depth))


def _is_single_tree(pipeline: MemberPipeline) -> bool:
    """An imported one is left out, as its features cannot be told in the user's units."""
    is_single = isinstance(pipeline.member, SumOfTrees) and pipeline.member.sizes is not None
    return is_single and isinstance(pipeline.preprocessor, Preprocessor)


@dataclass(frozen=True)
class _SplitTest:
    """Whether one feature is at most a level, which sends a row left."""

    preprocessor: Preprocessor
    feature: int
    level: float

    def goes_left(self, values: ArrayLike, operation: int | None = None) -> list[bool]:
        definition = self.preprocessor.features[[self.feature]]
        definition["column"] = 0
        if operation is not None:
            definition["operation"] = operation
        cells = np.array(values, dtype=np.float64).reshape(-1, 1)
        levels = replace(self.preprocessor, features=definition).scale(cells)
        return [bool(level <= self.level) for level in levels.ravel()]

    def threshold(self) -> float:
        """The shortest unscaled number that float32, which the tree learned in, leaves open."""
        slack = abs(float(np.spacing(np.float32(self.level)))) + 3e-8
        low, exact, high = (
            self.preprocessor.unscale(self.feature, self.level + offset)
            for offset in (-slack, 0, slack)
        )
        roundings = (0.0, *(float(f"{exact:.{digits}g}") for digits in range(1, 17)))
        return next((number for number in roundings if low <= number <= high), exact)


class _TreeDescriber:
    def __init__(self, schema: Schema, pipeline: MemberPipeline) -> None:
        member = pipeline.member
        assert isinstance(member, SumOfTrees)
        assert member.sizes is not None
        assert member.impurities is not None
        assert isinstance(pipeline.preprocessor, Preprocessor)
        self._schema, self._member, self._preprocessor = schema, member, pipeline.preprocessor
        names = [column.name for column in schema.columns]
        encoded = (label for one in self._preprocessor.encoders for label in one.labels(names))
        self._inputs = [*schema.columns, *(NumericColumn(name=label) for label in encoded)]
        self._sizes: Floats = member.sizes
        self._impurities: Floats = np.maximum(member.impurities, 0)

    def tree(self, stopping: StoppingRules) -> Tree:
        first, target = int(self._member.roots[0]), self._schema.target
        root = self._node(None, first)
        start: _NodeState = first, {}
        warnings = expand_tree(root, start, self._fork, stopping)
        counts = self._member.values * self._sizes[:, None]
        if target.classes and not np.allclose(counts, counts.round(), rtol=0, atol=1e-3):
            warnings.append("The member weights its classes, so the distributions are weighted.")
        criterion = self._criterion(first)
        return Tree(
            target=target.name,
            task=target.task,
            criterion=criterion,
            unit="bits" if criterion == "entropy" else None,
            tree=root,
            warnings=warnings,
        )

    def _criterion(self, root: int) -> Criterion:
        """The store keeps impurities but not their name; of the two, only one can fit."""
        if not self._schema.target.classes:
            return "variance"
        gini = measures.gini(self._member.values[root])
        return "gini" if math.isclose(gini, self._impurities[root], abs_tol=1e-9) else "entropy"

    def _node(self, condition: str | None, index: int) -> Node:
        size, impurity = round(self._sizes[index]), float(self._impurities[index])
        outputs, target = self._member.values[index], self._schema.target
        if target.classes:
            return class_node(condition, impurity, target, outputs * size)
        mean = float((self._member.baseline[0] + outputs[0]) / self._member.divisor)
        return Node(
            condition=condition, n=size, impurity=impurity, prediction=mean, distribution=None
        )

    def _fork(self, node: Node, place: _NodeState) -> NodeSplit[_NodeState] | None:
        index, reaching = place
        level, feature, first = self._member.nodes[index].tolist()
        if first == index:
            return None
        test = _SplitTest(self._preprocessor, feature, level)
        position = int(self._preprocessor.features[feature]["column"])
        column = self._inputs[position]

        codes = sorted(reaching.get(position, self._codes(position)))
        lefts = test.goes_left([math.nan if code == GAP else code for code in codes])
        left = frozenset(code for code, goes_left in zip(codes, lefts, strict=True) if goes_left)
        sides = left, frozenset(codes) - left
        texts, threshold = self._conditions(column, test, sides)

        children = [
            (self._node(condition, child), (child, {**reaching, position: side}))
            for child, condition, side in zip((first, first + 1), texts, sides, strict=True)
        ]
        after = sum(child.n * child.impurity for child, _ in children) / node.n
        return NodeSplit(
            column.name, measures.impurity_decrease(node.impurity, after), threshold, children
        )

    def _codes(self, position: int) -> frozenset[int]:
        """A column's categories, and its gap if training saw any."""
        column, features = self._inputs[position], self._preprocessor.features
        operations = features["operation"][features["column"] == position]
        return frozenset(range(GAP if Operation.IS_MISSING in operations else 0, column.levels))

    def _conditions(
        self, column: Column, test: _SplitTest, sides: tuple[frozenset[int], frozenset[int]]
    ) -> tuple[list[str], float | str | None]:
        operation = Operation(self._preprocessor.features[test.feature]["operation"])
        if operation == Operation.IS_MISSING:
            return [conditions.is_present(column), conditions.is_missing(column)], None
        if column.levels:
            left, right = sides
            return [_categories(column, left, right), _categories(column, right, left)], None
        if operation in _DATE_PARTS:
            name = _DATE_PARTS[operation].format(column.name)
            column = NumericColumn(name=name)
        threshold = test.threshold()
        # The threshold is rounded, so a cell that equals it may belong on either side.
        [tie_goes_left] = test.goes_left([threshold], Operation.VALUE)
        texts = [
            conditions.or_missing(condition) if GAP in side else condition
            for condition, side in zip(
                conditions.either_side(column, threshold, tie_goes_left), sides, strict=True
            )
        ]
        return texts, column.show(threshold)


def _categories(column: Column, side: frozenset[int], other: frozenset[int]) -> str:
    """Name a side's categories, or the other side's where that is much shorter."""
    own, others = sorted(side - {GAP}), sorted(other - {GAP})
    if not own:
        return conditions.is_missing(column)
    if not others:
        return conditions.is_present(column)
    brief = len(own) <= max(3, len(others))
    condition = conditions.one_of(column, own) if brief else conditions.none_of(column, others)
    return conditions.or_missing(condition) if GAP in side else condition
