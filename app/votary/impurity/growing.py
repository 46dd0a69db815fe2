"""Grow a tree by greedy recursive partitioning: ID3 with multiway splits, CART with binary."""

import math
from typing import NamedTuple

import numpy as np

from votary.impurity import conditions
from votary.impurity.node import Node, NodeSplit, expand_tree
from votary.impurity.options import SplitOptions, StoppingRules
from votary.impurity.routing import NodePath, Route, RoutingTable
from votary.impurity.splits import Split, Splitter, beats, sorted_rows
from votary.impurity.tree import PruningStep, Tree
from votary.schema import Schema
from votary.support.arrays import Booleans, Floats, Integers


def grow(
    schema: Schema,
    values: Floats,
    targets: Floats | Integers,
    search: SplitOptions,
    stopping: StoppingRules,
) -> Tree:
    """`values` is shaped (rows, columns), and `targets` holds class indices or numbers."""
    grower = Grower(schema, values, targets, search, stopping)
    root, start = grower.start()
    return grower.tree(root, expand_tree(root, start, grower.fork, stopping))


class Place(NamedTuple):
    """Where a node is, and its rows."""

    path: NodePath
    orders: Integers  # Shaped (columns, rows): the same rows, sorted by each column in turn.


class Grower:
    """Splits nodes without sorting again: dealing a node's orders out keeps them sorted."""

    def __init__(
        self,
        schema: Schema,
        values: Floats,
        targets: Floats | Integers,
        search: SplitOptions,
        stopping: StoppingRules,
    ) -> None:
        self.schema, self.stopping = schema, stopping
        self.values = np.ascontiguousarray(values.T)
        self.routes: dict[NodePath, Route] = {}
        self._search = search
        self._splitter = Splitter(schema.target, targets, search)
        self.targets = self._splitter.targets
        self._branch_of = np.zeros(len(values), dtype=np.int64)

    def for_rows(self, chosen: Booleans) -> "Grower":
        values, targets = self.values[:, chosen].T, self.targets[chosen]
        return Grower(self.schema, values, targets, self._search, self.stopping)

    def start(self) -> tuple[Node, Place]:
        orders = np.array([sorted_rows(cells) for cells in self.values])
        return self._splitter.node(None, self.targets), Place((), orders)

    def fork(self, node: Node, place: Place) -> NodeSplit[Place] | None:
        path, orders = place
        may_split = node.impurity and node.n >= self.stopping.min_samples_split
        if not (may_split and (split := self._best_split(orders))):
            return None
        texts, sizes = split.conditions, np.diff(split.bounds)
        default = len(sizes) - 1 if split.has_gaps else int(sizes.argmax())
        if len(split.rows) < node.n:  # Rows with no branch of their own follow the majority.
            texts[default] = conditions.or_missing(texts[default])
            self._branch_of[orders[0]] = default
        self._branch_of[split.rows] = np.repeat(np.arange(len(sizes)), sizes)

        # NumPy's stable sort of small integers is a radix sort, which takes linear time.
        branches = self._branch_of[orders].astype(np.min_scalar_type(len(sizes)))
        dealt = np.take_along_axis(orders, np.argsort(branches, axis=1, kind="stable"), axis=1)
        shares = np.split(dealt, np.bincount(branches[0]).cumsum()[:-1], axis=1)
        children = [
            (self._splitter.node(text, self.targets[share[0]]), Place((*path, branch), share))
            for branch, (text, share) in enumerate(zip(texts, shares, strict=True))
        ]
        column, cut = split.column, split.threshold
        self.routes[path] = Route(
            self.schema.columns.index(column),
            math.inf if cut is None else cut,
            split.categories,
            default,
        )
        threshold = None if cut is None else column.show(cut)
        return NodeSplit(column.name, self._splitter.gain(split), threshold, children)

    def tree(
        self, root: Node, warnings: list[str], pruning: list[PruningStep] | None = None
    ) -> Tree:
        tree = Tree(
            target=self.schema.target.name,
            task=self.schema.target.task,
            criterion=self._splitter.criterion,
            unit=self._splitter.unit,
            tree=root,
            warnings=warnings,
            pruning=pruning,
        )
        tree._routing = RoutingTable(self.schema, self.routes)
        return tree

    def _best_split(self, orders: Integers) -> Split | None:
        best, highest = None, -1.0
        for column, values, rows in zip(self.schema.columns, self.values, orders, strict=True):
            split = self._splitter.split(column, values, rows)
            if split and beats(score := self._splitter.score(split), highest):
                best, highest = split, score
        if best is None or beats(self.stopping.min_gain, self._splitter.gain(best)):
            return None
        # A split that gains nothing can lead to ones that do, as in exclusive or. But under
        # classification error most splits gain nothing, and taking them peels off single rows.
        return best if highest or self._splitter.measure != "classification_error" else None
