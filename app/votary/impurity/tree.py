"""A decision tree as people read it: plain nodes, rules as text, and a picture."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from votary.errors import InputError, counted
from votary.impurity.drawing import draw
from votary.impurity.features import LeftOut
from votary.impurity.node import Node, walk
from votary.impurity.options import Criterion, Unit
from votary.impurity.routing import RoutingTable
from votary.schema import Label, Task
from votary.support.text import printable


@dataclass(frozen=True)
class PruningStep:
    """One size of a pruned tree. Its errors are shares of the root's error on all the rows."""

    cp: float  # The least cp that gives this tree.
    splits: int
    relative_error: float
    cv_error: float | None = None  # On held-out rows, unless time ran out.
    cv_se: float | None = None


@dataclass(kw_only=True)
class Tree:
    """A decision tree, whose root is `tree`."""

    target: str
    task: Task
    criterion: Criterion
    unit: Unit | None
    tree: Node
    rules: str = ""  # Written from the nodes. With `init=False`, OpenAPI would omit it.
    warnings: list[str]  # Where the tree is not all that it seems.
    left_out: list[LeftOut] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # How the table was read.
    pruning: list[PruningStep] | None = None  # From the root alone to the largest tree.

    def __post_init__(self) -> None:
        self._routing: RoutingTable | None = None  # Not a field, so no part of the JSON.
        lines = []
        for node, depth in self.walk():
            if depth or not node.children:  # The root has a line only if it is the whole tree.
                lines.append(printable(self._rule(node, depth)))
        self.rules = "\n".join(lines)

    def walk(self) -> Iterator[tuple[Node, int]]:
        """Yield each node and its depth, a parent before its children."""
        return walk(self.tree)

    def predict(self, rows: Any, *, strict: bool = False) -> list[Label]:
        """Return the answer of each row's leaf, for a dict, a list of dicts, a frame or a path.

        Rows need only the columns that the tree splits on. A gap, or a category that has no
        branch, takes the branch for missing cells, or else the largest. `strict` refuses what a
        model would warn of, such as a category that the table did not have.

        >>> from votary.impurity import grow_tree
        >>> rows = [{"sky": "sun", "play": "yes"}, {"sky": "rain", "play": "no"}] * 5
        >>> grow_tree(rows, "play").predict([{"sky": "rain"}, {"sky": "sun"}])
        ['no', 'yes']
        """
        if self._routing is None:
            raise InputError("Only a tree as `grow_tree` returned it can predict.")
        return self._routing.predict(self.tree, rows, strict)

    def svg(self) -> str:
        """Return a picture of the tree that follows the reader's light or dark colour scheme."""
        return draw(self.tree, self.target, self.criterion, self.warnings)

    def _repr_svg_(self) -> str:
        return self.svg()

    def _rule(self, node: Node, depth: int) -> str:
        """Write a node's line of the rules: its condition and, for a leaf, its prediction."""
        indent = "|  " * (depth - 1)
        test = indent + (node.condition or "always")
        if node.children:
            return test
        support = counted(node.n, "row")
        if node.distribution:
            wrong = node.n - max(node.distribution.values())
            if wrong:
                support += f", {wrong:,} wrong"
        return f"{test}: {self.target} = {node.outcome} ({support})"
