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
    """Grow a tree until the stopping rules end it, with no pruning.

    `values` is shaped (rows, columns), and `targets` holds class indices or numbers.
    """
    grower = Grower(schema, values, targets, search, stopping)
    root, place = grower.start()
    warnings = expand_tree(root, place, grower.split_node, stopping)
    return grower.tree(root, warnings)


class Place(NamedTuple):
    """A node's position in a growing tree, and the rows that reach it."""

    path: NodePath
    orders: Integers  # Shaped (columns, rows): the same rows, sorted by each column in turn.


class Grower:
    """Splits the nodes of one tree, and remembers the route that each split gives to rows.

    Each column is sorted once, at the root. Dealing a node's sorted rows out to its children
    keeps the rows sorted.
    """

    def __init__(
        self,
        schema: Schema,
        values: Floats,
        targets: Floats | Integers,
        search: SplitOptions,
        stopping: StoppingRules,
    ) -> None:
        self.schema = schema
        self.stopping = stopping
        self.values = np.ascontiguousarray(values.T)  # Shaped (columns, rows).
        self.routes: dict[NodePath, Route] = {}
        self._search = search
        self._splitter = Splitter(schema.target, targets, search)
        self.targets = self._splitter.targets
        self._branch_of = np.zeros(len(values), dtype=np.int64)  # Scratch space for each split.

    def for_rows(self, chosen: Booleans) -> "Grower":
        """Return a grower with the same options, for some of the rows."""
        values = self.values[:, chosen].T
        return Grower(self.schema, values, self.targets[chosen], self._search, self.stopping)

    def start(self) -> tuple[Node, Place]:
        """Return the root, not yet split, and its place."""
        orders = np.array([sorted_rows(cells) for cells in self.values])
        return self._splitter.node(None, self.targets), Place((), orders)

    def split_node(self, node: Node, place: Place) -> NodeSplit[Place] | None:
        """Find a node's best split and make its children, or return None if it stays a leaf."""
        if not node.impurity or node.n < self.stopping.min_samples_split:
            return None
        split = self._best_split(place.orders)
        if split is None:
            return None

        child_conditions = split.conditions
        sizes = np.diff(split.bounds)
        default = len(sizes) - 1 if split.has_gaps else int(sizes.argmax())
        if len(split.rows) < node.n:  # Rows with no branch of their own follow the majority.
            child_conditions[default] = conditions.or_missing(child_conditions[default])
            self._branch_of[place.orders[0]] = default
        self._branch_of[split.rows] = np.repeat(np.arange(len(sizes)), sizes)

        children = []
        for branch, orders in enumerate(self._deal(place.orders, len(sizes))):
            child = self._splitter.node(child_conditions[branch], self.targets[orders[0]])
            children.append((child, Place((*place.path, branch), orders)))

        column = split.column
        threshold = split.threshold
        self.routes[place.path] = Route(
            column=self.schema.columns.index(column),
            threshold=math.inf if threshold is None else threshold,
            categories=split.categories,
            default=default,
        )
        shown_threshold = None if threshold is None else column.show(threshold)
        return NodeSplit(column.name, self._splitter.gain(split), shown_threshold, children)

    def tree(
        self, root: Node, warnings: list[str], pruning: list[PruningStep] | None = None
    ) -> Tree:
        """Wrap a grown root as a `Tree` that can predict."""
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

    def _deal(self, orders: Integers, branch_count: int) -> list[Integers]:
        """Divide a node's sorted rows among its branches, keeping each column's order."""
        # NumPy's stable sort of small integers is a radix sort, which takes linear time.
        branches = self._branch_of[orders].astype(np.min_scalar_type(branch_count))
        by_branch = np.argsort(branches, axis=1, kind="stable")
        dealt = np.take_along_axis(orders, by_branch, axis=1)
        branch_ends = np.bincount(branches[0]).cumsum()
        return np.split(dealt, branch_ends[:-1], axis=1)

    def _best_split(self, orders: Integers) -> Split | None:
        """Return the best split over all the columns, if it gains enough to be taken."""
        best = None
        best_score = -1.0
        for column, values, rows in zip(self.schema.columns, self.values, orders, strict=True):
            split = self._splitter.split(column, values, rows)
            if split is None:
                continue
            score = self._splitter.score(split)
            if beats(score, best_score):
                best = split
                best_score = score
        if best is None or beats(self.stopping.min_gain, self._splitter.gain(best)):
            return None
        # A split that gains nothing can lead to splits that do, as in exclusive or. But under
        # classification error most splits gain nothing, and taking them peels off single rows.
        if best_score == 0 and self._splitter.measure == "classification_error":
            return None
        return best
