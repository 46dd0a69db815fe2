"""Copies of held-out rows with one column shuffled, from which importance is measured.

Each fold's members answer the copies of that fold's rows, because the stored members were fitted
on all the rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from votary.schema import Values
from votary.support.arrays import Booleans, Floats, Integers
from votary.training.job import FitJob
from votary.training.weights import resample

_COPIES_PER_ROW = 2  # For each row of the table, so that the work grows no faster than training's.
_MIN_ROWS = 400
_MAX_ROWS = 1500
_MAX_CELLS = 10_000_000
_MIN_PARTS = 10
_MAX_PARTS = 100
_MIN_CLASS_SHARE = 0.5  # Each class gets at least this much of an equal share of the sample.


@dataclass(frozen=True)
class Shuffles:
    """A sample of the validation rows, and a copy of each row for each part that is shuffled.

    A *part* is one column, or all the least telling columns of a wide table.
    """

    parts: list[list[int]]
    rows: Integers  # The sampled rows, by their places in `FitJob.held_out`.
    weights: Floats  # (rows,) These weights undo the sample's leaning towards rare classes.
    copies: list[Values]  # By fold. No copy is made where a shuffle would change nothing.
    origins: Integers  # (copies, 2), fold after fold: a place in `rows`, and a place in `parts`.


def plan_shuffles(job: FitJob, ranking: Sequence[str]) -> Shuffles:
    """Sample and shuffle validation rows. `ranking` lists the most telling column first."""
    random = np.random.default_rng(job.seed)
    parts = _parts(job, ranking)
    rows, weights = _sample(job, _sample_size(job, len(parts)), random)

    copies = []
    origins = []
    fold_start = 0
    for fold in job.folds:
        fold_end = fold_start + len(fold.held_out)
        in_fold = np.flatnonzero((rows >= fold_start) & (rows < fold_end))
        originals = job.values.numbers[fold.held_out[rows[in_fold] - fold_start]]
        shuffled = _shuffle(job, originals, fold.held_out, parts, random)
        changed_rows, changed_parts = np.nonzero(_differs(shuffled, originals[:, None]))
        copies.append(Values(shuffled[changed_rows, changed_parts], job.values.texts).trimmed())
        origins.append(np.column_stack([in_fold[changed_rows], changed_parts]))
        fold_start = fold_end
    return Shuffles(parts, rows, weights, copies, np.concatenate(origins))


def _parts(job: FitJob, ranking: Sequence[str]) -> list[list[int]]:
    """Give each of the most telling columns a part, and put all other columns in one more."""
    columns = job.schema.columns
    ranks = {name: rank for rank, name in enumerate(ranking)}
    places = sorted(range(len(columns)), key=lambda at: ranks.get(columns[at].name, len(ranks)))
    affordable_parts = _MAX_CELLS // (len(columns) * _MIN_ROWS)
    single_count = min(max(affordable_parts, _MIN_PARTS), _MAX_PARTS)
    parts = [[place] for place in places[:single_count]]
    if len(places) > single_count:
        parts.append(places[single_count:])
    return parts


def _sample_size(job: FitJob, part_count: int) -> int:
    table_rows = len(job.all_folds[-1].fitted) or len(job.held_out)
    affordable_copies = min(_COPIES_PER_ROW * table_rows, _MAX_CELLS // len(job.schema.columns))
    return min(max(affordable_copies // part_count, _MIN_ROWS), _MAX_ROWS)


def _sample(job: FitJob, size: int, random: np.random.Generator) -> tuple[Integers, Floats]:
    """Draw about `size` validation rows, and return their places and their weights.

    A rare class gets more than its share of the sample, because its rows tell most.
    """
    held_out = job.held_out
    weights = np.ones(len(held_out)) if job.weights is None else job.weights[held_out]
    strata = _strata(job)
    samples = []
    for stratum in strata:
        share = max(len(stratum) / len(held_out), _MIN_CLASS_SHARE / len(strata))
        sample = random.permutation(stratum)[: max(round(share * size), 1)]
        weights[stratum] *= len(stratum) / len(sample)
        samples.append(sample)
    rows = np.sort(np.concatenate(samples))
    return rows, weights[rows]


def _strata(job: FitJob) -> list[Integers]:
    """Return the places of the validation rows of each class, or of all rows for regression."""
    targets = job.targets[job.held_out]
    if not job.schema.target.classes:
        return [np.arange(len(targets))]
    return [np.flatnonzero(targets == label) for label in np.unique(targets)]


def _shuffle(
    job: FitJob,
    originals: Floats,
    donors: Integers,
    parts: list[list[int]],
    random: np.random.Generator,
) -> Floats:
    """Return (rows, parts, columns): copies of each row, with one part taken from a donor row."""
    if job.weights is not None:
        donors = donors[resample(job.weights[donors], job.seed)]
    shuffled = np.repeat(originals[:, None], len(parts), axis=1)
    for index, part in enumerate(parts):
        drawn = random.choice(donors, len(originals), replace=False)
        shuffled[:, index, part] = job.values.numbers[drawn[:, None], part]
    return shuffled


def _differs(shuffled: Floats, originals: Floats) -> Booleans:
    """Return (rows, parts): whether a copy differs from its row in any cell."""
    both_gaps = np.isnan(shuffled) & np.isnan(originals)
    same_cells = (shuffled == originals) | both_gaps
    return np.asarray(~same_cells.all(axis=2))
