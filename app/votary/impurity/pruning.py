"""Grow a tree and prune it, with the cross-validated error of each size.

The method is cost-complexity pruning (Breiman et al., 1984). A tree's *risk* is its misclassified
rows, or its squared error. Each leaf is charged `cp` times the root's risk, and the pruned tree is
the smallest of those whose risk and charges sum to least.
"""

import heapq
import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from time import monotonic
from typing import TypeAlias

import numpy as np

from votary.impurity.growing import Grower
from votary.impurity.node import Node, walk
from votary.impurity.options import MAX_DEPTH, MAX_NODES, Pruning
from votary.impurity.routing import NodePath, descend
from votary.impurity.splits import beats
from votary.impurity.tree import PruningStep, Tree
from votary.support.arrays import Floats, Integers

FOLDS = 10
# The standard errors by which the best tree must beat the root alone. Among even classes the root
# is no better than chance, so on noise the best of many trees often beats it by two.
ROOT_MARGINS = {"classification": 3, "regression": 1}
MAX_CV_SPLITS = 2_000  # Where no cp says how far to grow. Eleven trees are grown to choose one.


def grow_pruned(grower: Grower, pruning: Pruning) -> Tree:
    """The pruned tree, with its table."""
    allowed = grower.stopping.max_seconds
    deadline = monotonic() + allowed
    grown = _grow_down_to(
        pruning.cp or 0.0,
        grower,
        seconds=allowed / 4 if pruning.prune else allowed,
        max_splits=MAX_CV_SPLITS if pruning.cp is None else math.inf,
        max_nodes=MAX_NODES,
    )
    subtrees, warnings = Subtrees(grown.root), []
    steps = subtrees.table(grown.cp)
    if pruning.prune or pruning.with_errors:
        steps = _cross_validated(steps, grower, subtrees.scale, deadline)
        if steps[-1].cv_error is None and len(steps) > 1:
            warnings.append(f"Only the smaller trees were cross-validated in {allowed:g} seconds.")
    margin = ROOT_MARGINS[grower.schema.target.task]
    chosen = _smallest_within_one_error(steps, margin) if pruning.prune else steps[-1]
    # A limit that lay far beyond the chosen tree has changed nothing.
    if grown.limit and chosen.splits >= steps[-1].splits / 2:
        warnings.append(
            f"Growth stopped at cp {grown.cp:.3g} by the limit of {grown.limit}, "
            "so larger trees were not tried."
        )
    root = subtrees.pruned(chosen.cp)
    if any(depth == MAX_DEPTH for _, depth in walk(root)):
        warnings.append(f"The tree was cut short by the limit of {MAX_DEPTH} levels.")
    return grower.tree(root, warnings, steps)


@dataclass(frozen=True)
class _Grown:
    """A tree that prunes as a full-grown one would, by this cp or more."""

    root: Node
    cp: float
    limit: str | None = None  # What kept it from the cp that was asked for.


def _grow_down_to(
    cp: float,
    grower: Grower,
    seconds: float,
    max_splits: float = math.inf,
    max_nodes: float = math.inf,
) -> _Grown:
    """Split the node with the most risk first.

    No split removes more risk than its node has. So growth may stop at any time, and what is left
    ungrown would have been pruned by any cp from that risk up.
    """
    deadline = monotonic() + seconds
    root, start = grower.start()
    scale, splits, nodes = risk(root) or 1.0, 0, 1
    queue = [(-risk(root), start.path, root, start)]
    while queue and (share := -queue[0][0] / scale) > cp:
        _, path, node, place = heapq.heappop(queue)
        if len(path) in (grower.stopping.max_depth, MAX_DEPTH):
            continue
        if monotonic() > deadline:
            return _Grown(root, share, f"{grower.stopping.max_seconds:g} seconds")
        if (fork := grower.fork(node, place)) is None:
            continue
        splits, nodes = splits + 1, nodes + len(fork.children)
        if splits > max_splits:
            return _Grown(root, share, f"{max_splits:,} splits, which giving a cp lifts")
        if nodes > max_nodes:
            return _Grown(root, share, f"{max_nodes:,} nodes")
        fork.attach_to(node)
        for child, below in fork.children:
            heapq.heappush(queue, (-risk(child), below.path, child, below))
    return _Grown(root, cp)


def _cross_validated(
    steps: list[PruningStep], grower: Grower, scale: float, deadline: float
) -> list[PruningStep]:
    """The steps with their errors on held-out rows, as far down as time allows."""
    if (rows := len(grower.targets)) < 2:
        return steps
    # As in rpart, a step is tried at the geometric middle of the cps that give it.
    roots = np.sqrt([step.cp for step in steps])
    cps: list[float] = [math.inf, *(roots[:-1] * roots[1:]).tolist()]
    count = min(FOLDS, rows)
    folds = _stratified_folds(grower.targets, count)
    sums, reached = np.zeros((len(steps), 2)), cps[-1]
    for fold in range(count):
        trained, held_out = grower.for_rows(folds != fold), grower.for_rows(folds == fold)
        grown = _grow_down_to(reached, trained, (deadline - monotonic()) / (count - fold))
        reached = grown.cp
        sums += _loss_sums(grown.root, trained, held_out, cps)
    errors, squares = sums.T
    spreads = np.sqrt(np.maximum(squares - errors**2 / rows, 0))
    return [
        replace(step, cv_error=error / scale, cv_se=spread / scale) if cp >= reached else step
        for step, cp, error, spread in zip(
            steps, cps, errors.tolist(), spreads.tolist(), strict=True
        )
    ]


def _stratified_folds(targets: Floats, count: int) -> Integers:
    """Each row's fold.

    In plain random folds, the class that a fold has too much of is the one that the others lack.
    The root would then seem worse than chance, and splits on noise better than the root.
    """
    random = np.random.default_rng(0)
    order = np.lexsort((random.random(len(targets)), targets))
    rounds = np.tile(np.arange(count), (math.ceil(len(targets) / count), 1))
    folds = np.empty(len(targets), dtype=np.int64)
    folds[order] = random.permuted(rounds, axis=1).ravel()[: len(targets)]
    return folds


def _loss_sums(root: Node, trained: Grower, held_out: Grower, cps: list[float]) -> Floats:
    """For each of some falling cps, the sum of the rows' losses and the sum of their squares."""
    subtrees, classes = Subtrees(root), trained.schema.target.classes
    sums = np.zeros((len(cps), 2))
    splits_from: dict[NodePath, int] = {}  # The first of the cps by which a node splits.
    for path, node, rows in descend(root, trained.routes, held_out.values.T):
        appears = splits_from[path[:-1]] if path else 0
        splits = bisect_left(cps, True, lo=appears, key=partial(beats, subtrees.cp_of(path)))
        splits_from[path], truth = splits, held_out.targets[rows]
        if classes:
            losses = truth != classes.index(node.prediction)
        else:
            losses = (truth - float(node.prediction)) ** 2
        sums[appears:splits] += losses.sum(), (losses * losses).sum()
    return sums


def _smallest_within_one_error(steps: list[PruningStep], root_margin: float) -> PruningStep:
    scored = [(step.cv_error, step.cv_se or 0, step) for step in steps if step.cv_error is not None]
    if not scored:
        return steps[0]
    lowest, error, _ = min(scored, key=lambda one: one[0])
    if scored[0][0] <= lowest + root_margin * error:
        return steps[0]
    return next(step for score, _, step in scored if score <= lowest + error)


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
        self._strengths: dict[NodePath, float] = {}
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

    def cp_of(self, path: NodePath) -> float:
        """The cp from which a node does not split, though an ancestor may go sooner."""
        return self._strengths.get(path, 0) / self.scale

    def pruned(self, cp: float) -> Node:
        def copy(node: Node, path: NodePath) -> Node:
            if not beats(self.cp_of(path), cp):
                return replace(node, feature=None, gain=None, threshold=None, children=[])
            children = [copy(child, (*path, place)) for place, child in enumerate(node.children)]
            return replace(node, children=children)

        return copy(self._root, ())

    def _links_of(self, node: Node, path: NodePath) -> Links:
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
