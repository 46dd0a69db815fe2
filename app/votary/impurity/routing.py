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
    """Which branch of one split a cell takes."""

    column: int
    threshold: float  # Of numbers and dates.
    categories: list[Floats]  # Or the categories of each branch.
    default: int  # The branch of gaps, and of categories that have none.

    def branches(self, cells: Floats) -> Integers:
        if not self.categories:
            return np.where(np.isnan(cells), self.default, cells > self.threshold)
        branches = np.full(len(cells), self.default)
        for branch, categories in enumerate(self.categories):
            branches[np.isin(cells, categories)] = branch
        return branches


def descend(
    root: Node, routes: Mapping[NodePath, Route], values: Floats
) -> Iterator[tuple[NodePath, Node, Integers]]:
    """Each node that some rows reach, with those rows, a parent before its children."""
    stack: list[tuple[NodePath, Node, Integers]] = [((), root, np.arange(len(values)))]
    while stack:
        path, node, rows = stack.pop()
        yield path, node, rows
        if node.children:
            route = routes[path]
            taken = route.branches(values[rows, route.column])
            stack.extend(
                ((*path, branch), node.children[branch], rows[taken == branch])
                for branch in np.unique(taken).tolist()
            )


@dataclass(frozen=True)
class RoutingTable:
    """What a tree needs, besides its nodes, to answer for new rows."""

    schema: Schema
    routes: Mapping[NodePath, Route]

    def predict(self, root: Node, rows: Any, strict: bool) -> list[Label]:
        values = self._read(root, rows, strict)
        predictions = np.empty(len(values), dtype=object)
        for _, node, reaching in descend(root, self.routes, values):
            if not node.children:
                predictions[reaching] = node.prediction
        return list(predictions)

    def _read(self, root: Node, rows: Any, strict: bool) -> Floats:
        from votary import tables  # The plain measures do without Polars.

        used = {node.feature for node, _ in walk(root)}
        columns = (replace(one, optional=one.name not in used) for one in self.schema.columns)
        schema = replace(self.schema, columns=tuple(columns))
        if hasattr(rows, "keys") and getattr(rows, "ndim", 1) == 1:  # A dict or a pandas Series.
            rows = [dict(rows)]
        read = tables.match(tables.read_table(rows, schema=schema), schema).rows()
        if strict:
            read.check_strictly()
        return read.values.numbers
