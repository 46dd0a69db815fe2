"""How rows find their way down a grown tree."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from votary.impurity.node import Node, walk
from votary.schema import Label, Schema
from votary.support.arrays import Floats, Integers

NodePath: TypeAlias = tuple[int, ...]  # The branches that lead from the root to a node.


@dataclass(frozen=True, slots=True)
class Route:
    """The rule by which one split sends each cell to a branch."""

    column: int
    threshold: float  # For a column of numbers or dates.
    categories: list[Floats]  # For a column of categories: the categories of each branch.
    default: int  # The branch of gaps, and of categories that have no branch.

    def branches(self, cells: Floats) -> Integers:
        """Return the branch that each cell takes."""
        if not self.categories:
            return np.where(np.isnan(cells), self.default, cells > self.threshold)
        branches = np.full(len(cells), self.default)
        for branch, categories in enumerate(self.categories):
            branches[np.isin(cells, categories)] = branch
        return branches


def descend(
    root: Node, routes: Mapping[NodePath, Route], values: Floats
) -> Iterator[tuple[NodePath, Node, Integers]]:
    """Yield each node that some rows reach, with its path and those rows, parents first."""
    stack: list[tuple[NodePath, Node, Integers]] = [((), root, np.arange(len(values)))]
    while stack:
        path, node, rows = stack.pop()
        yield path, node, rows
        if node.children:
            route = routes[path]
            taken = route.branches(values[rows, route.column])
            for branch in np.unique(taken).tolist():
                child_path = (*path, branch)
                stack.append((child_path, node.children[branch], rows[taken == branch]))


@dataclass(frozen=True)
class RoutingTable:
    """The schema and the routes with which a tree answers for new rows."""

    schema: Schema
    routes: Mapping[NodePath, Route]

    def predict(self, root: Node, rows: Any, strict: bool) -> list[Label]:
        """Return the prediction of the leaf that each row reaches."""
        values = self._read(root, rows, strict)
        predictions = np.empty(len(values), dtype=object)
        for _, node, reaching in descend(root, self.routes, values):
            if not node.children:
                predictions[reaching] = node.prediction
        return list(predictions)

    def _read(self, root: Node, rows: Any, strict: bool) -> Floats:
        """Read rows as values. Only the columns that the tree splits on are required."""
        from votary import tables  # The plain measures do without Polars.

        used = {node.feature for node, _ in walk(root)}
        columns = [
            replace(column, optional=column.name not in used) for column in self.schema.columns
        ]
        schema = replace(self.schema, columns=tuple(columns))
        if hasattr(rows, "keys") and getattr(rows, "ndim", 1) == 1:  # A dict or a pandas Series.
            rows = [dict(rows)]
        table = tables.read_table(rows, schema=schema)
        matched = tables.match(table, schema).rows()
        if strict:
            matched.check_strictly()
        return matched.values.numbers
