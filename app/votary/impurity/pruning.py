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
_TREE_TIME_SHARE = 1 / 4  # Of the time allowed, when the folds' trees need the rest.


def grow_pruned(grower: Grower, pruning: Pruning) -> Tree:
    """Grow a tree and prune it. The result lists each size that pruning could give."""
    allowed = grower.stopping.max_seconds
    deadline = monotonic() + allowed
    grown = _grow_down_to(
        pruning.cp or 0.0,
        grower,
        seconds=allowed * _TREE_TIME_SHARE if pruning.prune else allowed,
        max_splits=MAX_CV_SPLITS if pruning.cp is None else math.inf,
        max_nodes=MAX_NODES,
    )
    subtrees = Subtrees(grown.root)
    steps = subtrees.table(grown.cp)
    warnings = []
    if pruning.prune or pruning.with_errors:
        steps = _cross_validated(steps, grower, subtrees.root_risk, deadline)
        if steps[-1].cv_error is None and len(steps) > 1:
            warnings.append(f"Only the smaller trees were cross-validated in {allowed:g} seconds.")

    largest = steps[-1]
    if pruning.prune:
        chosen = _smallest_within_one_error(steps, ROOT_MARGINS[grower.schema.target.task])
    else:
        chosen = largest
    # A limit that lay far beyond the chosen tree has changed nothing.
    if grown.limit and chosen.splits >= largest.splits / 2:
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
    """A partly grown tree, which prunes as the full tree would at this `cp` or a larger one."""

    root: Node
    cp: float
    limit: str | None = None  # The limit that stopped growth above the cp that was asked for.


def _grow_down_to(
    cp: float,
    grower: Grower,
    seconds: float,
    max_splits: float = math.inf,
    max_nodes: float = math.inf,
) -> _Grown:
    """Grow as much of a tree as pruning by `cp` could keep, splitting the riskiest node first.

    No split removes more risk than its node has. So growth may stop at any time, and what is left
    ungrown would have been pruned by any cp from that risk up.
    """
    deadline = monotonic() + seconds
    root, start = grower.start()
    root_risk = risk(root) or 1.0
    splits = 0
    nodes = 1
    # The heap gives its least entry first, so risks are negated. Paths settle ties.
    queue = [(-risk(root), start.path, root, start)]
    while queue:
        negated_risk, path, node, place = heapq.heappop(queue)
        risk_share = -negated_risk / root_risk
        if risk_share <= cp:
            break
        if len(path) in (grower.stopping.max_depth, MAX_DEPTH):
            continue
        if monotonic() > deadline:
            return _Grown(root, risk_share, f"{grower.stopping.max_seconds:g} seconds")
        split = grower.split_node(node, place)
        if split is None:
            continue
        splits += 1
        nodes += len(split.children)
        if splits > max_splits:
            return _Grown(root, risk_share, f"{max_splits:,} splits, which giving a cp lifts")
        if nodes > max_nodes:
            return _Grown(root, risk_share, f"{max_nodes:,} nodes")
        split.attach_to(node)
        for child, child_place in split.children:
            heapq.heappush(queue, (-risk(child), child_place.path, child, child_place))
    return _Grown(root, cp)


def _cross_validated(
    steps: list[PruningStep], grower: Grower, root_risk: float, deadline: float
) -> list[PruningStep]:
    """Give the steps their errors on held-out rows, as far down the table as time allows."""
    rows = len(grower.targets)
    if rows < 2:
        return steps
    # As in rpart, a step is tried at the geometric middle of the cps that give it.
    square_roots = np.sqrt([step.cp for step in steps])
    middles = square_roots[:-1] * square_roots[1:]
    cps: list[float] = [math.inf, *middles.tolist()]

    fold_count = min(FOLDS, rows)
    folds = _stratified_folds(grower.targets, fold_count)
    sums = np.zeros((len(steps), 2))
    reached_cp = cps[-1]  # Rises when a fold runs out of time.
    for fold in range(fold_count):
        trained = grower.for_rows(folds != fold)
        held_out = grower.for_rows(folds == fold)
        seconds = (deadline - monotonic()) / (fold_count - fold)
        grown = _grow_down_to(reached_cp, trained, seconds)
        reached_cp = grown.cp
        sums += _loss_sums(grown.root, trained, held_out, cps)

    losses, squared_losses = sums.T
    spreads = np.sqrt(np.maximum(squared_losses - losses**2 / rows, 0))
    validated = []
    for step, cp, loss, spread in zip(steps, cps, losses.tolist(), spreads.tolist(), strict=True):
        if cp >= reached_cp:
            validated.append(replace(step, cv_error=loss / root_risk, cv_se=spread / root_risk))
        else:
            validated.append(step)
    return validated


def _stratified_folds(targets: Floats, count: int) -> Integers:
    """Return each row's fold, with the targets spread evenly over the folds.

    In plain random folds, the class that a fold has too much of is the one that the others lack.
    The root would then seem worse than chance, and splits on noise better than the root.
    """
    random = np.random.default_rng(0)
    rows = len(targets)
    by_target = np.lexsort((random.random(rows), targets))
    # The rows are dealt in rounds, each of which gives one row to every fold, in a random order.
    rounds = np.tile(np.arange(count), (math.ceil(rows / count), 1))
    dealt = random.permuted(rounds, axis=1).ravel()
    folds = np.empty(rows, dtype=np.int64)
    folds[by_target] = dealt[:rows]
    return folds


def _loss_sums(root: Node, trained: Grower, held_out: Grower, cps: list[float]) -> Floats:
    """Return the sum of the held-out rows' losses, and of their squares, at each falling cp."""
    subtrees = Subtrees(root)
    classes = trained.schema.target.classes
    sums = np.zeros((len(cps), 2))
    first_split_at: dict[NodePath, int] = {}  # The index of the first cp at which a node splits.
    for path, node, rows in descend(root, trained.routes, held_out.values.T):
        # A node is a leaf from the cp at which its parent splits until the node itself splits.
        leaf_from = first_split_at[path[:-1]] if path else 0
        splits_at = partial(beats, subtrees.cp_of(path))
        leaf_until = bisect_left(cps, True, lo=leaf_from, key=splits_at)
        first_split_at[path] = leaf_until

        targets = held_out.targets[rows]
        if classes:
            losses = targets != classes.index(node.prediction)
        else:
            losses = (targets - float(node.prediction)) ** 2
        sums[leaf_from:leaf_until] += losses.sum(), (losses * losses).sum()
    return sums


def _smallest_within_one_error(steps: list[PruningStep], root_margin: float) -> PruningStep:
    """Choose the smallest tree whose held-out error is within one standard error of the best.

    The root alone is chosen if it is within `root_margin` standard errors.
    """
    root = steps[0]
    errors = {step: step.cv_error for step in steps if step.cv_error is not None}
    if not errors:
        return root
    best = min(errors, key=lambda step: errors[step])
    standard_error = best.cv_se or 0
    if errors[root] <= errors[best] + root_margin * standard_error:
        return root
    return next(step for step in errors if errors[step] <= errors[best] + standard_error)


def risk(node: Node) -> float:
    """Return a node's misclassified rows, or its squared error, if it were a leaf."""
    if node.distribution is None:
        return node.n * node.impurity
    return node.n - max(node.distribution.values())


@dataclass(frozen=True)
class Link:
    """Splits that are pruned together, and what they add to the tree."""

    splits: int
    leaves: int
    gain: float  # The risk that the splits remove.

    @property
    def strength(self) -> float:
        """The risk that is removed for each leaf that is added."""
        return self.gain / self.leaves

    def __add__(self, other: "Link") -> "Link":
        return Link(self.splits + other.splits, self.leaves + other.leaves, self.gain + other.gain)


class Subtrees:
    """The nested subtrees that pruning a tree can give."""

    def __init__(self, root: Node) -> None:
        self.root_risk = risk(root) or 1.0
        self._root = root
        self._strengths: dict[NodePath, float] = {}
        self._links = self._links_of(root, ())

    def table(self, cp: float) -> list[PruningStep]:
        """List the subtrees, from the root alone to the one that `cp` gives."""
        steps = []
        splits = 0
        remaining_risk = risk(self._root)
        previous_cp = math.inf
        for link in reversed(self._links):
            link_cp = link.strength / self.root_risk
            if not beats(link_cp, cp):
                break
            if beats(previous_cp, link_cp):  # Links of equal strength come and go together.
                steps.append(PruningStep(link_cp, splits, remaining_risk / self.root_risk))
                previous_cp = link_cp
            splits += link.splits
            remaining_risk = max(remaining_risk - link.gain, 0)
        steps.append(PruningStep(float(cp), splits, remaining_risk / self.root_risk))
        return steps

    def cp_of(self, path: NodePath) -> float:
        """Return the least cp that prunes a node's split. An ancestor may be pruned sooner."""
        return self._strengths.get(path, 0) / self.root_risk

    def pruned(self, cp: float) -> Node:
        """Return a copy of the tree without the splits that `cp` prunes."""

        def copy(node: Node, path: NodePath) -> Node:
            if not beats(self.cp_of(path), cp):
                return replace(node, feature=None, gain=None, threshold=None, children=[])
            children = [copy(child, (*path, place)) for place, child in enumerate(node.children)]
            return replace(node, children=children)

        return copy(self._root, ())

    def _links_of(self, node: Node, path: NodePath) -> list[Link]:
        """Return the links at and below a node, weakest first, and note each split's strength."""
        if not node.children:
            return []
        links = []
        for branch, child in enumerate(node.children):
            links += self._links_of(child, (*path, branch))
        links.sort(key=attrgetter("strength"))

        before = risk(node)
        after = sum(risk(child) for child in node.children)
        gain = before - after if beats(before, after) else 0
        link = Link(splits=1, leaves=len(node.children) - 1, gain=gain)
        # A stronger link below cannot outlast this split, so its gain counts towards this split.
        while links and links[-1].strength >= link.strength:
            link += links.pop()
        self._strengths[path] = link.strength
        return [*links, link]
