"""Grow a tree by greedy recursive partitioning: ID3 with multiway splits, CART with binary."""

import numpy as np

from votary.impurity import conditions
from votary.impurity.node import Node, NodeSplit, class_node, expand_tree
from votary.impurity.options import SplitOptions, StoppingRules
from votary.impurity.splits import Split, Splitter, beats, sorted_rows
from votary.impurity.tree import Tree
from votary.schema import Schema
from votary.support.arrays import Floats, Integers


def grow(
    schema: Schema,
    values: Floats,
    targets: Floats | Integers,
    search: SplitOptions,
    stopping: StoppingRules,
) -> Tree:
    """`values` is shaped (rows, columns), and `targets` holds class indices or numbers."""
    splitter = Splitter(schema.target, targets, search)
    grower = _Grower(schema, values, splitter, stopping.min_gain)
    root = grower.node(None, np.arange(len(values)))
    orders = np.array([sorted_rows(cells) for cells in grower.values])
    warnings = expand_tree(root, orders, grower.fork, stopping)
    return Tree(
        target=schema.target.name,
        task=schema.target.task,
        criterion=splitter.criterion,
        unit=splitter.unit,
        tree=root,
        warnings=warnings,
    )


class _Grower:
    """Splits nodes without sorting again.

    A node's rows are held as *orders*, shaped (columns, rows): the same rows, sorted by each
    column in turn. Dealing them out to the children keeps them sorted.
    """

    def __init__(self, schema: Schema, values: Floats, splitter: Splitter, min_gain: float) -> None:
        self.values = np.ascontiguousarray(values.T)
        self._schema = schema
        self._splitter = splitter
        self._min_gain = min_gain
        self._branch_of = np.zeros(len(values), dtype=np.int64)

    def node(self, condition: str | None, rows: Integers) -> Node:
        targets, target = self._splitter.targets[rows], self._schema.target
        impurity = self._splitter.impurity(targets)
        if target.task == "classification":
            counts = np.bincount(targets.astype(np.int64)).astype(np.float64)
            return class_node(condition, impurity, target, counts)
        mean = float(targets[0] + (targets - targets[0]).mean())  # Exact if they are all equal.
        return Node(
            condition=condition, n=len(rows), impurity=impurity, prediction=mean, distribution=None
        )

    def fork(self, node: Node, orders: Integers) -> NodeSplit[Integers] | None:
        split = self._best_split(orders) if node.impurity else None
        if split is None:
            return None
        texts, sizes = _conditions(split), np.diff(split.bounds)
        if len(split.rows) < node.n:  # Rows with no branch of their own follow the majority.
            largest = int(sizes.argmax())
            texts[largest] = conditions.or_missing(texts[largest])
            self._branch_of[orders[0]] = largest
        self._branch_of[split.rows] = np.repeat(np.arange(len(sizes)), sizes)

        # NumPy's stable sort of small integers is a radix sort, which takes linear time.
        branches = self._branch_of[orders].astype(np.min_scalar_type(len(sizes)))
        dealt = np.take_along_axis(orders, np.argsort(branches, axis=1, kind="stable"), axis=1)
        shares = np.split(dealt, np.bincount(branches[0]).cumsum()[:-1], axis=1)
        children = [
            (self.node(condition, share[0]), share)
            for condition, share in zip(texts, shares, strict=True)
        ]
        threshold = None if split.threshold is None else split.column.show(split.threshold)
        return NodeSplit(split.column.name, self._splitter.gain(split), threshold, children)

    def _best_split(self, orders: Integers) -> Split | None:
        best, highest = None, -1.0
        for column, values, rows in zip(self._schema.columns, self.values, orders, strict=True):
            split = self._splitter.split(column, values, rows)
            if split and beats(score := self._splitter.score(split), highest):
                best, highest = split, score
        if best is None or beats(self._min_gain, self._splitter.gain(best)):
            return None
        # A split that gains nothing can lead to ones that do, as in exclusive or. But under
        # classification error most splits gain nothing, and taking them peels off single rows.
        return best if highest or self._splitter.measure != "classification_error" else None


def _conditions(split: Split) -> list[str]:
    column, branches = split.column, split.branches
    gaps = [conditions.is_missing(column)] if np.isnan(split.cells[-1]) else []
    if column.levels:
        known = branches[: len(branches) - len(gaps)]
        return [conditions.one_of(column, np.unique(cells)) for cells in known] + gaps
    if split.threshold is None:
        return [conditions.is_present(column), *gaps]
    return conditions.either_side(column, split.threshold) + gaps
