"""Repeats that no one column shows: rows that lie far closer to each other than to any other."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from votary.evaluation.repeats.agreement import (
    ALL_BUT_FIXED,
    MIN_GROUPS,
    MIN_SHARE,
    RELATED,
    Repeats,
    Targets,
    Use,
    as_groups,
)
from votary.evaluation.repeats.linking import linked_sets
from votary.schema import Schema
from votary.support.arrays import Floats, Integers, shares_below

_MAX_COLUMNS = 60  # Of a wider table, the most varied columns tell copies well enough.
_CATEGORY_AXES = 3
_GAP = -0.3  # Where a gap lies, beside ranks from 0 to 1.

# Some rows, the probes, are measured against all. Their number keeps that work bounded.
_MIN_PROBES = 100
_MAX_PROBES = 500
_PROBE_CELLS = 10_000_000
_NEIGHBOURS = 200

_STEP = 1.25  # From one radius to the next.
_FLAT = 0.35  # At a local dimension up to this, a wider radius takes in hardly any more rows.
_DIP = 0.4  # Copies also end where the dimension is this share of what it becomes further out.
_TRIES = 10
_SMALLEST_RADIUS = 1e-3
_OVER_CHANCE = 3  # How many times more pairs must be close than with each column shuffled.

_FOCUSING_ROUNDS = 8
_SETTLED = 0.1  # Focusing ends when no column's weight changes by this share.
_LEAST_SPREAD = 0.003  # So that no column that is the same among copies takes all the weight.
_STEADY_WEIGHT = 0.5
_LARGEST_CHAIN = 0.2  # A few people's copies may touch. More of the rows in one chain are a crowd.
_LINKS = 16  # Enough from each row to join all the copies of one.


@dataclass(frozen=True)
class _Space:
    """Rows as points, with each column on an equal footing."""

    points: NDArray[np.float32]  # (rows, axes)
    owners: Integers  # The column of each axis.

    def weighted(self, weights: Floats) -> "_Space":
        return _Space(self.points * weights[self.owners].astype(np.float32), self.owners)

    def shuffled(self, random: np.random.Generator) -> "_Space":
        points = self.points.copy()
        for column in np.unique(self.owners):
            axes = self.owners == column
            points[:, axes] = points[:, axes][random.permutation(len(points))]
        return _Space(points, self.owners)

    def spreads(self, rows: Integers, others: Integers) -> Floats:
        """Return each column's mean squared distance between some pairs of rows."""
        squares = np.mean((self.points[rows] - self.points[others]) ** 2, axis=0)
        return np.asarray(np.bincount(self.owners, squares), dtype=np.float64)


@dataclass(frozen=True)
class _Neighbours:
    """The nearest rows to each probe, nearest first."""

    rows: Integers  # (probes, neighbours)
    distances: Floats

    def within(self, radius: float) -> Integers:
        return np.asarray(np.sum(self.distances <= radius, axis=1))


@dataclass(frozen=True)
class _Copies:
    groups: Integers
    disagreement: float  # Of their targets, as a share of that of rows just beyond them.


def near_copies(schema: Schema, numbers: Floats, targets: Targets) -> Iterator[Repeats]:
    """Yield near copies that share their targets: in all columns, then in the steady ones."""
    random = np.random.default_rng(0)
    space = _embed(schema, numbers, random)
    count = np.clip(_PROBE_CELLS // len(numbers), _MIN_PROBES, _MAX_PROBES)
    probes = random.permutation(len(numbers))[:count]

    neighbours = _find_neighbours(space, probes)
    copies = _copies(space, probes, neighbours, targets)
    if copies is not None:
        yield Repeats(copies.groups, None)

    # A person's visits differ in some columns. Weighing each column by how well nearest rows agree
    # in it brings their visits closer, round by round.
    typical = np.maximum(space.spreads(probes, random.choice(len(numbers), len(probes))), 1e-6)
    weights = np.ones(len(typical))
    focused = space
    for _ in range(_FOCUSING_ROUNDS):
        spreads = space.spreads(probes, neighbours.rows[:, 0]) / typical
        former_weights = weights
        weights = (spreads.min() + _LEAST_SPREAD) / (spreads + _LEAST_SPREAD)
        if np.allclose(weights, former_weights, rtol=_SETTLED):
            break
        focused = space.weighted(weights)
        neighbours = _find_neighbours(focused, probes)
    copies = _copies(focused, probes, neighbours, targets)
    if copies is None:
        return
    if copies.disagreement <= ALL_BUT_FIXED:
        yield Repeats(copies.groups, None, is_fingerprint=True)
    elif _rests_on_a_fine_column(space, weights, copies.groups):
        # Rows that agree only in part may be a shop's as well as a person's.
        yield Repeats(copies.groups, None, Use.MOSTLY_NEW, is_fingerprint=True)


def _rests_on_a_fine_column(space: _Space, weights: Floats, groups: Integers) -> bool:
    """Say whether some steady column has values enough to tell most of the groups apart.

    Groups of a few coarse columns, such as a month and a weekday, are no one's own.
    """
    steady_axes = space.points.T[weights[space.owners] >= _STEADY_WEIGHT]
    most_values = max(len(np.unique(cells)) for cells in steady_axes)
    return bool(2 * most_values >= np.sum(np.bincount(groups) > 1))


def _embed(schema: Schema, numbers: Floats, random: np.random.Generator) -> _Space:
    """Place a number at its rank, and each category or text at a random point."""
    sample = numbers[:: len(numbers) // 2000 + 1]
    variety = np.array([len(np.unique(cells)) for cells in sample.T])
    axes = []
    owners = []
    for owner, place in enumerate(np.argsort(-variety, kind="stable")[:_MAX_COLUMNS]):
        cells = numbers[:, place]
        if schema.columns[place].type in ("numeric", "date"):
            own_axes = np.where(np.isnan(cells), _GAP, shares_below(cells))[:, None]
        else:
            codes = np.unique(cells, return_inverse=True)[1]
            directions = random.normal(size=(codes.max() + 1, _CATEGORY_AXES))
            directions /= np.linalg.norm(directions, axis=1, keepdims=True)
            # Two categories then lie about as far apart as two ranks do.
            own_axes = 0.35 * directions[codes]
        axes.append(own_axes.astype(np.float32))
        owners += [owner] * own_axes.shape[1]
    points = np.hstack(axes)
    return _Space(points - points.mean(axis=0), np.array(owners))


def _find_neighbours(space: _Space, probes: Integers) -> _Neighbours:
    points = space.points
    count = min(_NEIGHBOURS, len(points) // 2)
    norms = np.einsum("ij,ij->i", points, points)
    rows = np.empty((len(probes), count), dtype=np.int64)
    step = max(_PROBE_CELLS // len(points), 1)
    for start in range(0, len(probes), step):
        some = probes[start : start + step]
        # A probe's own norm is the same for every row, so the order does not need it.
        squares = norms - 2 * (points[some] @ points.T)
        squares[np.arange(len(some)), some] = np.inf
        rows[start : start + step] = np.argpartition(squares, count, axis=1)[:, :count]
    # The quick formula loses the digits of small distances, so these are measured again.
    distances = np.linalg.norm(points[rows] - points[probes, None], axis=2).astype(np.float64)
    order = np.argsort(distances, axis=1, kind="stable")
    return _Neighbours(np.take_along_axis(rows, order, 1), np.take_along_axis(distances, order, 1))


def _copies(
    space: _Space, probes: Integers, neighbours: _Neighbours, targets: Targets
) -> _Copies | None:
    """Group the rows if copies end at some radius, and their targets are related."""
    for radius in _radii_of_copies(neighbours):
        disagreement = _disagreement(probes, neighbours, radius, targets)
        if disagreement > RELATED:
            continue
        # Rows of a few coarse columns repeat by chance, and new rows will repeat them too.
        by_chance = _find_neighbours(space.shuffled(np.random.default_rng(0)), probes)
        if neighbours.within(radius).sum() >= _OVER_CHANCE * by_chance.within(radius).sum():
            return _Copies(as_groups(_link(space.points, radius), _LARGEST_CHAIN), disagreement)
    return None


def _disagreement(
    probes: Integers, neighbours: _Neighbours, radius: float, targets: Targets
) -> float:
    """Return how much probes disagree with rows within a radius, over with rows just beyond it."""
    count = neighbours.rows.shape[1]
    inside = neighbours.within(radius)
    usable = np.flatnonzero((inside > 0) & (inside < count))
    inside = inside[usable]
    rows = probes[usable]
    # Probes that are copies of each other have the same first row among their copies.
    is_mate = neighbours.distances[usable] <= radius
    first_rows = np.where(is_mate, neighbours.rows[usable], rows[:, None]).min(axis=1)
    people = np.unique_inverse(np.minimum(first_rows, rows)).inverse_indices
    if len(np.unique(people)) < MIN_GROUPS:
        return 1.0

    random = np.random.default_rng(0)
    mates = neighbours.rows[usable, random.integers(inside // 2, inside)]
    # The strangers are about as many as the rows of two other people.
    strangers = neighbours.rows[usable, random.integers(inside, np.minimum(3 * inside, count))]
    return targets.ratio(rows, mates, strangers, people, tries=_TRIES)


def _radii_of_copies(neighbours: _Neighbours) -> list[float]:
    """List the radii at which enough rows have copies and a wider one adds few, widest first.

    The number of rows within a radius grows as a power of it, which is the local dimension. That
    falls where a row's copies end, and rises again where other rows begin.
    """
    # Beyond this reach, too many probes have run out of neighbours to count.
    reach = max(np.quantile(neighbours.distances[:, -1], 0.25), _SMALLEST_RADIUS)
    steps = int(np.log(reach / _SMALLEST_RADIUS) / np.log(_STEP))
    radii = _SMALLEST_RADIUS * _STEP ** np.arange(steps + 1)
    inside = np.array([neighbours.within(radius) for radius in radii])
    dimensions = np.diff(np.log(np.maximum(inside.sum(axis=1), 1))) / np.log(_STEP)
    highest_beyond = np.maximum.accumulate(dimensions[::-1])[::-1]
    is_common = np.mean(inside[:-1] > 0, axis=1) >= MIN_SHARE
    dips = np.flatnonzero(is_common & (dimensions <= np.clip(_DIP * highest_beyond, _FLAT, 1)))
    if not len(dips):
        return []

    found = []
    for dip in np.split(dips, np.flatnonzero(np.diff(dips) > 1) + 1):
        depths = np.maximum(dimensions[dip], _FLAT)
        deepest = dip[depths == depths.min()]
        found.append(float(radii[deepest[-1]]))
    return found[::-1]


def _link(points: NDArray[np.float32], radius: float) -> Integers:
    """Number the sets of rows that are joined by distances within a radius."""
    distinct, codes = np.unique(points, axis=0, return_inverse=True)
    tree = scipy.spatial.KDTree(distinct)
    distances, others = tree.query(distinct, _LINKS, distance_upper_bound=radius)
    rows, places = np.nonzero(np.isfinite(distances))
    return linked_sets(rows, others[rows, places], len(distinct))[codes]
