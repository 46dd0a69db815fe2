"""Cost-complexity pruning of a grown tree (Breiman et al., 1984).

A tree's *risk* is its misclassified rows, or its squared error. Each leaf is charged `cp` times
the root's risk, and the pruned tree is the smallest of those whose risk and charges sum to least.
"""

import math
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import TypeAlias

from votary.impurity.node import Node
from votary.impurity.routing import Path
from votary.impurity.splits import beats
from votary.impurity.tree import PruningStep


def risk(node: Node) -> float:
    if node.distribution is None:
        return node.n * node.impurity
    return node.n - max(node.distribution.values())


@dataclass(frozen=True)
class Link:
    """Splits that are pruned together, and what they add to the tree."""

    splits: int
    leaves: int
    gain: float  # The risk that they remove.

    @property
    def strength(self) -> float:
        return self.gain / self.leaves

    def __add__(self, other: "Link") -> "Link":
        return Link(self.splits + other.splits, self.leaves + other.leaves, self.gain + other.gain)


Links: TypeAlias = list[Link]  # The weakest first.


class Subtrees:
    """The nested subtrees that pruning a tree can give."""

    def __init__(self, root: Node) -> None:
        self.scale = risk(root) or 1.0
        self._root = root
        self._strengths: dict[Path, float] = {}
        self._links = self._links_of(root, ())

    def table(self, cp: float) -> list[PruningStep]:
        """The subtrees from the root alone to that of `cp`."""
        steps, splits, left = [], 0, risk(self._root)
        above = math.inf
        for link in reversed(self._links):
            if not beats(strength := link.strength / self.scale, cp):
                break
            if beats(above, strength):  # Links of equal strength come and go together.
                steps.append(PruningStep(strength, splits, left / self.scale))
                above = strength
            splits, left = splits + link.splits, max(left - link.gain, 0)
        return [*steps, PruningStep(float(cp), splits, left / self.scale)]

    def cp_of(self, path: Path) -> float:
        """The cp from which a node does not split, though an ancestor may go sooner."""
        return self._strengths.get(path, 0) / self.scale

    def pruned(self, cp: float) -> Node:
        def copy(node: Node, path: Path) -> Node:
            if not beats(self.cp_of(path), cp):
                return replace(node, feature=None, gain=None, threshold=None, children=[])
            children = [copy(child, (*path, place)) for place, child in enumerate(node.children)]
            return replace(node, children=children)

        return copy(self._root, ())

    def _links_of(self, node: Node, path: Path) -> Links:
        if not node.children:
            return []
        links: Links = []
        for place, child in enumerate(node.children):
            links += self._links_of(child, (*path, place))
        links.sort(key=attrgetter("strength"))
        before, after = risk(node), sum(map(risk, node.children))
        own = Link(1, len(node.children) - 1, before - after if beats(before, after) else 0)
        # A stronger link below cannot outlast this split, so it pays towards it.
        while links and links[-1].strength >= own.strength:
            own += links.pop()
        self._strengths[path] = own.strength
        return [*links, own]
