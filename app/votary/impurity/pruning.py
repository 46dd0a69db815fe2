"""Grow a tree and prune it, with the cross-validated error of each size."""

import heapq
import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import partial
from time import monotonic

import numpy as np

from votary.impurity.complexity import Subtrees, risk
from votary.impurity.growing import Grower
from votary.impurity.node import Node, walk
from votary.impurity.options import MAX_DEPTH, MAX_NODES, Pruning
from votary.impurity.routing import Path, descend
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
    splits_from: dict[Path, int] = {}  # The first of the cps by which a node splits.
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
