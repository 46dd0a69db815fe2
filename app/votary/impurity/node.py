"""The nodes of a decision tree, and how a root is given its descendants."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from time import monotonic
from typing import Generic, TypeVar

from votary.impurity.options import MAX_DEPTH, MAX_NODES, StoppingRules
from votary.schema import Label, Target
from votary.support.arrays import Floats
from votary.support.text import figure, spelled

_State = TypeVar("_State")


@dataclass(kw_only=True)
class Node:
    """The rows that meet every condition on the way from the root."""

    condition: str | None
    n: int
    impurity: float
    prediction: Label
    distribution: dict[str, int] | None  # Rows of each class that is present.
    feature: str | None = None
    gain: float | None = None
    threshold: float | str | None = None  # Text for a date.
    children: list["Node"] = field(default_factory=list)

    @property
    def outcome(self) -> str:
        """The node's prediction, as text."""
        if self.distribution is None:
            return figure(float(self.prediction))
        return spelled(self.prediction)


def class_node(condition: str | None, impurity: float, target: Target, counts: Floats) -> Node:
    """Make a leaf with these counts of the target's classes. A tie goes to the earlier class."""
    present = counts.nonzero()[0]
    distribution = {spelled(target.classes[index]): round(counts[index]) for index in present}
    return Node(
        condition=condition,
        n=round(counts.sum()),
        impurity=impurity,
        prediction=target.classes[counts.argmax()],
        distribution=distribution,
    )


def walk(root: Node) -> Iterator[tuple[Node, int]]:
    """Yield each node and its depth, a parent before its children."""
    stack = [(root, 0)]
    while stack:
        node, depth = stack.pop()
        yield node, depth
        stack.extend((child, depth + 1) for child in reversed(node.children))


@dataclass(frozen=True)
class NodeSplit(Generic[_State]):
    """How a node splits. Each child comes with whatever is needed to split it in turn."""

    feature: str
    gain: float
    threshold: float | str | None
    children: list[tuple[Node, _State]]

    def attach_to(self, node: Node) -> None:
        """Turn a leaf into a node that splits in this way."""
        node.feature = self.feature
        node.gain = self.gain
        node.threshold = self.threshold
        node.children = [child for child, _ in self.children]


def expand_tree(
    root: Node,
    state: _State,
    split_node: Callable[[Node, _State], NodeSplit[_State] | None],
    stopping: StoppingRules,
) -> list[str]:
    """Give a root its descendants, level by level, and return a warning for a limit reached."""
    queue = deque([(root, state, 0)])
    node_count = 1
    deadline = monotonic() + stopping.max_seconds
    while queue:
        node, state, depth = queue.popleft()
        if depth == stopping.max_depth:
            continue
        if monotonic() > deadline:
            return _cut_short(depth, f"{stopping.max_seconds:g} seconds")
        split = split_node(node, state)
        if split is None:
            continue
        node_count += len(split.children)
        if node_count > MAX_NODES:
            return _cut_short(depth, f"{MAX_NODES:,} nodes")
        if depth == MAX_DEPTH:
            return _cut_short(depth, f"{MAX_DEPTH} levels")
        split.attach_to(node)
        for child, child_state in split.children:
            queue.append((child, child_state, depth + 1))
    return []


def _cut_short(depth: int, limit: str) -> list[str]:
    return [f"The tree was cut short at depth {depth} by the limit of {limit}."]
