"""A decision tree as people read it: plain nodes, rules as text, and a picture."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from votary.errors import counted
from votary.impurity.drawing import draw
from votary.impurity.features import LeftOut
from votary.impurity.node import Node, walk
from votary.impurity.options import Criterion, Unit
from votary.schema import Task
from votary.support.text import printable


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

    def __post_init__(self) -> None:
        self.rules = "\n".join(
            printable(self._rule(node, depth))
            for node, depth in self.walk()
            if depth or not node.children
        )

    def walk(self) -> Iterator[tuple[Node, int]]:
        """Each node and its depth, a parent before its children."""
        return walk(self.tree)

    def svg(self) -> str:
        """A picture that follows the reader's light or dark colour scheme."""
        return draw(self.tree, self.target, self.criterion, self.warnings)

    def _repr_svg_(self) -> str:
        return self.svg()

    def _rule(self, node: Node, depth: int) -> str:
        test = "|  " * (depth - 1) + (node.condition or "always")
        if node.children:
            return test
        wrong = node.n - max(node.distribution.values()) if node.distribution else 0
        support = counted(node.n, "row") + (f", {wrong:,} wrong" if wrong else "")
        return f"{test}: {self.target} = {node.outcome} ({support})"
