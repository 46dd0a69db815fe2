"""Cutting a job down to a time limit: fewer folds first, and then fewer rows.

The rates here are rough, and are those of a slow core. The deadline catches what they miss.
"""

import time
from dataclasses import dataclass, replace

import numpy as np

from votary.errors import counted
from votary.support.arrays import Integers
from votary.training.data import TrainingData
from votary.training.folds import Fold, cap_rows
from votary.training.job import FitJob
from votary.training.roster.specs import TableShape

_CELL_SECONDS = 1.5e-6  # To give a booster one feature of one row, for enough rounds to be of use.
_CHARACTER_SECONDS = 1e-6  # To encode text, and again for every few classes that learn from it.
_OPINION_SECONDS = 2e-6  # To fit and score the combiners, for one member, row and output.
_TEST_ROW_SECONDS = 1.5e-4
_SAVE_SECONDS = 1.0
_MAX_CROSSES = 25  # The most features that crosses of columns add.
_MIN_ROWS = 500
_MAX_SCORING_SHARE = 0.2  # The largest share of the time that scoring may take.


@dataclass(frozen=True)
class Plan:
    """A job that should fit in the time, and what was given up for that."""

    data: TrainingData
    deadline: float  # When the fits must end, by `time.time`, to leave time to score and save.
    cuts: list[str]  # A phrase for each thing that was given up.


def plan_within(end: float, data: TrainingData, shape: TableShape, members: int) -> Plan:
    """Plan a training of this many members that is over at `end`, by `time.time`."""
    job = data.job
    seconds = max(end - time.time(), 0)
    seconds_to_score_row = _OPINION_SECONDS * members * max(job.schema.target.outputs, 4)
    # The first budget is shared by all the fits of a member.
    max_fitted = max(int(seconds / _seconds_to_fit_row(shape)), 2 * _MIN_ROWS)
    max_held_out = max(int(_MAX_SCORING_SHARE * seconds / seconds_to_score_row), _MIN_ROWS)

    folds = list(job.folds)
    while _can_spare_first(job, folds):
        fitted_rows = sum(len(fold.fitted) for fold in folds) + shape.rows
        other_held_out_rows = sum(len(fold.held_out) for fold in folds[1:])
        if fitted_rows <= max_fitted and other_held_out_rows <= max_held_out:
            break
        del folds[0]  # The last folds are the latest, if the rows are in time order.
    reduced = _with_fewer_rows(replace(job, folds=folds), max_fitted, max_held_out)

    reserved_seconds = _SAVE_SECONDS + seconds_to_score_row * len(reduced.held_out)
    if data.test:
        reserved_seconds += _TEST_ROW_SECONDS * len(data.test)
    return Plan(replace(data, job=reduced), end - reserved_seconds, _describe_cuts(job, reduced))


def _seconds_to_fit_row(shape: TableShape) -> float:
    text_seconds = _CHARACTER_SECONDS * shape.characters * (1 + shape.classes / 10)
    class_factor: float = max(shape.classes / 2, 1) ** 0.5
    booster_seconds = _CELL_SECONDS * (shape.features + _MAX_CROSSES) * class_factor
    return text_seconds + booster_seconds


def _can_spare_first(job: FitJob, folds: list[Fold]) -> bool:
    """Return whether the folds after the first validate on enough rows, and on every class."""
    first_targets, *other_targets = [job.targets[fold.held_out] for fold in folds]
    if sum(len(targets) for targets in other_targets) < _MIN_ROWS:
        return False
    if not job.schema.target.classes:
        return True
    return bool(np.isin(first_targets, np.concatenate(other_targets)).all())


def _with_fewer_rows(job: FitJob, max_fitted: int, max_held_out: int) -> FitJob:
    """Share `max_fitted` training rows among the fits, and cap each fold's held-out rows."""
    stratify = bool(job.schema.target.classes)

    def capped(rows: Integers, max_rows: int) -> Integers:
        return rows[cap_rows(job.targets[rows], max_rows, stratify=stratify, seed=job.seed)]

    rows_per_fit = max(max_fitted // len(job.all_folds), _MIN_ROWS)
    folds = [
        Fold(capped(fold.fitted, rows_per_fit), capped(fold.held_out, max_held_out))
        for fold in job.folds
    ]
    final_rows = None if job.final_rows is None else capped(job.final_rows, rows_per_fit)
    return replace(job, folds=folds, final_rows=final_rows)


def _describe_cuts(job: FitJob, reduced: FitJob) -> list[str]:
    cuts = []
    if len(reduced.held_out) < len(job.held_out):
        folds = counted(len(reduced.folds), "fold")
        cuts.append(
            f"validated on {len(reduced.held_out):,} rows in {folds}, not {len(job.held_out):,}"
        )
    used_rows = len(reduced.all_folds[-1].fitted)
    all_rows = len(job.all_folds[-1].fitted)
    if used_rows < all_rows:
        cuts.append(f"learned from {used_rows:,} of the {all_rows:,} rows")
    return cuts
