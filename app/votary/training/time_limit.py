"""Fitting a job into a time limit: fewer folds first, then fewer rows.

The rates are rough, and are those of a slow core. What they miss, the deadline catches.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from votary.errors import counted
from votary.support.arrays import Integers
from votary.training.data import TrainingData
from votary.training.folds import Fold, cap_rows
from votary.training.job import FitJob
from votary.training.roster.specs import TableShape

_CELL_SECONDS = 1.5e-6  # To give a booster one feature of one row, for enough rounds to be of use.
_CHARACTER_SECONDS = 1e-6  # To encode text, and again for every few classes to learn from it.
_OPINION_SECONDS = 2e-6  # To fit and score the combiners, for one member, row and output.
_TEST_ROW_SECONDS = 1.5e-4
_SAVE_SECONDS = 1.0
_CROSSES = 25  # Features, at most.
_MIN_ROWS = 500
_SCORING_SHARE = 0.2  # Of the time, at most.


@dataclass(frozen=True)
class Plan:
    data: TrainingData
    deadline: float  # For the fits, by `time.time`. It leaves time to score and to save.
    cuts: list[str]  # What was given up.


def plan_within(end: float, data: TrainingData, shape: TableShape, members: int) -> Plan:
    job, seconds = data.job, max(end - time.time(), 0)
    scoring = _OPINION_SECONDS * members * max(job.schema.target.outputs, 4)  # A held-out row's.
    row_seconds = _CHARACTER_SECONDS * shape.characters * (1 + shape.classes / 10)
    row_seconds += _CELL_SECONDS * (shape.features + _CROSSES) * max(shape.classes / 2, 1) ** 0.5

    rows, folds = max(int(seconds / row_seconds), 2 * _MIN_ROWS), list(job.folds)
    held_out = max(int(_SCORING_SHARE * seconds / scoring), _MIN_ROWS)
    while _can_spare_first(job, folds) and (
        sum(len(fold.fitted) for fold in folds) + shape.rows > rows
        or sum(len(fold.held_out) for fold in folds[1:]) > held_out
    ):
        del folds[0]  # The last are the latest, if the rows are in time order.

    def capped(chosen: Integers, most: int) -> Integers:
        classes = bool(job.schema.target.classes)
        return chosen[cap_rows(job.targets[chosen], most, stratify=classes, seed=job.seed)]

    each = max(rows // (len(folds) + (job.final_rows is not None)), _MIN_ROWS)
    folds = [Fold(capped(f.fitted, each), capped(f.held_out, held_out)) for f in folds]
    final_rows = None if job.final_rows is None else capped(job.final_rows, each)
    reduced = replace(job, folds=folds, final_rows=final_rows)

    reserve = _SAVE_SECONDS + scoring * len(reduced.held_out)
    reserve += _TEST_ROW_SECONDS * len(data.test.targets) if data.test else 0
    return Plan(replace(data, job=reduced), end - reserve, list(_cuts(job, reduced)))


def _can_spare_first(job: FitJob, folds: list[Fold]) -> bool:
    """The others must still validate on enough rows, and on every class."""
    targets = [job.targets[fold.held_out] for fold in folds]
    if sum(map(len, targets[1:])) < _MIN_ROWS:
        return False
    return not job.schema.target.classes or bool(
        np.isin(targets[0], np.concatenate(targets[1:])).all()
    )


def _cuts(job: FitJob, reduced: FitJob) -> Iterator[str]:
    if len(reduced.held_out) < len(job.held_out):
        folds = counted(len(reduced.folds), "fold")
        yield f"validated on {len(reduced.held_out):,} rows in {folds}, not {len(job.held_out):,}"
    used, whole = (len(one.all_folds[-1].fitted) for one in (reduced, job))
    if used < whole:
        yield f"learned from {used:,} of the {whole:,} rows"
