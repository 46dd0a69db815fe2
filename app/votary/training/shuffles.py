"""Copies of held-out rows with one column shuffled, from which importance is measured.

Each fold's members answer the copies of that fold's rows, as the stored ones have seen them all.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from votary.schema import Values
from votary.support.arrays import Floats, Integers
from votary.training.job import FitJob
from votary.training.weights import resample

_COPIES_PER_ROW = 2  # Of the table's rows, so that the work grows no faster than training's.
_MIN_ROWS, _MAX_ROWS = 400, 1500
_MAX_CELLS = 10_000_000
_MIN_PARTS, _MAX_PARTS = 10, 100


@dataclass(frozen=True)
class Shuffles:
    """A *part* is a column, or all the least telling columns of a wide table."""

    parts: list[list[int]]
    rows: Integers  # A sample of the validation rows, by their places in `FitJob.held_out`.
    weights: Floats  # (rows,) They undo the sample's leaning towards rare classes.
    copies: list[Values]  # By fold. There is none where a shuffle would change nothing.
    origins: Integers  # (copies, 2), fold after fold: a place in `rows`, and one in `parts`.


def plan_shuffles(job: FitJob, ranking: Sequence[str]) -> Shuffles:
    """`ranking` names the columns, the most telling first."""
    random, parts = np.random.default_rng(job.seed), _parts(job, ranking)
    size = len(job.all_folds[-1].fitted) or len(job.held_out)
    affordable = min(_COPIES_PER_ROW * size, _MAX_CELLS // len(job.schema.columns)) // len(parts)
    rows, weights = _sample(job, min(max(affordable, _MIN_ROWS), _MAX_ROWS), random)
    copies, origins, start = [], [], 0
    for fold in job.folds:
        (own,) = np.nonzero((rows >= start) & (rows < start + len(fold.held_out)))
        originals = job.values.numbers[fold.held_out[rows[own] - start]]
        donors = fold.held_out
        if job.weights is not None:
            donors = donors[resample(job.weights[donors], job.seed)]
        shuffled = np.repeat(originals[:, None], len(parts), axis=1)
        for index, part in enumerate(parts):
            drawn = random.choice(donors, len(own), replace=False)
            shuffled[:, index, part] = job.values.numbers[drawn[:, None], part]
        same = (shuffled == originals[:, None]) | np.isnan(shuffled) & np.isnan(originals[:, None])
        changed, by = np.nonzero(~same.all(axis=2))
        copies.append(Values(shuffled[changed, by], job.values.texts).trimmed())
        origins.append(np.column_stack([own[changed], by]))
        start += len(fold.held_out)
    return Shuffles(parts, rows, weights, copies, np.concatenate(origins))


def _parts(job: FitJob, ranking: Sequence[str]) -> list[list[int]]:
    columns, ranks = job.schema.columns, {name: rank for rank, name in enumerate(ranking)}
    places = sorted(range(len(columns)), key=lambda at: ranks.get(columns[at].name, len(ranks)))
    most = min(max(_MAX_CELLS // (len(columns) * _MIN_ROWS), _MIN_PARTS), _MAX_PARTS)
    return [part for part in (*([place] for place in places[:most]), places[most:]) if part]


def _sample(job: FitJob, count: int, random: np.random.Generator) -> tuple[Integers, Floats]:
    """About so many validation rows. A rare class has more than its share, as it tells most."""
    held_out = job.held_out
    weights = np.ones(len(held_out)) if job.weights is None else job.weights[held_out]
    strata = list(_strata(job))
    chosen = []
    for rows in strata:
        share = max(len(rows) / len(held_out), 0.5 / len(strata))
        chosen.append(random.permutation(rows)[: max(round(share * count), 1)])
        weights[rows] *= len(rows) / len(chosen[-1])
    rows = np.sort(np.concatenate(chosen))
    return rows, weights[rows]


def _strata(job: FitJob) -> Iterator[Integers]:
    targets = job.targets[job.held_out]
    if not job.schema.target.classes:
        yield np.arange(len(targets))
    else:
        yield from (np.flatnonzero(targets == label) for label in np.unique(targets))
