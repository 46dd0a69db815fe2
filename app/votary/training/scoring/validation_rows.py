"""Choosing, from the held-out rows, those that imitate a model's use, and how they are scored."""

from dataclasses import dataclass, replace

import numpy as np

from votary.ensemble.combiners import Validation
from votary.evaluation.baselines import baseline_for, for_each_row
from votary.evaluation.outcomes import Outcomes
from votary.evaluation.repeats import Repeats, with_found_groups
from votary.objectives import objective_of
from votary.support.arrays import Booleans, Floats, Integers
from votary.training.folds import FOLDS
from votary.training.job import FitJob
from votary.training.repeated_rows import of_other_use
from votary.training.scoring.cross_fitting import ValidationDesign
from votary.training.weights import weights_at


@dataclass(frozen=True)
class ValidationRows:
    """The rows that combiners are fitted and scored on, in random order."""

    rows: Integers  # Their places in the job.
    validation: Validation
    design: ValidationDesign
    is_other_use: Booleans  # These rows help to fit the combiners, and are scored apart.


def choose_validation_rows(
    job: FitJob,
    opinions: Floats,
    floor: float | None,
    repeats: Repeats | None,
    quantile_opinions: Floats | None = None,
) -> ValidationRows:
    """Make the validation rows of the members' opinions on a job's held-out rows."""
    held_out = job.held_out
    if floor is not None:
        opinions = np.maximum(opinions, floor)
    weights = None if job.weights is None else job.weights[held_out]
    every = Validation(
        opinions,
        job.targets[held_out],
        floor,
        weights,
        job.schema.is_constrained,
        objective_of(job.schema.target),
        job.exposures_at(held_out),
        job.schema.target.quantiles,
        quantile_opinions,
    )
    blocks = _blocks(job)
    is_forward = job.times is not None and blocks is not None
    is_warm_up = np.asarray(blocks == 0) if is_forward else np.zeros(len(held_out), np.bool_)

    # The rows are shuffled, so that any first few are a fair sample.
    order = np.random.default_rng(job.seed).permutation(len(held_out))
    order = order[~is_warm_up[order]]
    rows = held_out[order]
    validation = replace(every[order], weights=weights_at(job.weights, rows))
    groups = _groups(job, rows)
    if blocks is None:
        design = ValidationDesign.of_one_fold(len(rows), groups)
    else:
        design = ValidationDesign(blocks[order], groups)

    if job.times is not None:
        warm_up = every[is_warm_up] if is_forward else None
        design = replace(design, warm_up=warm_up, baselines=_past_baselines(job)[order])
    return ValidationRows(rows, validation, design, of_other_use(job, repeats)[order])


def _blocks(job: FitJob) -> Integers | None:
    """Number the held-out rows by fold, or return None if they make only one block."""
    if len(job.folds) > 1:
        sizes = [len(fold.held_out) for fold in job.folds]
        return np.repeat(np.arange(len(sizes)), sizes)
    if job.times is None:
        return None
    times = job.times[job.held_out]
    starts = np.quantile(times, np.arange(1, FOLDS + 1) / (FOLDS + 1), method="higher")
    blocks = np.unique_inverse(np.searchsorted(starts, times, side="right")).inverse_indices
    return blocks if blocks.any() else None


def _groups(job: FitJob, rows: Integers) -> Integers | None:
    """Return the groups of some rows, which are sought here if they had no say in the folds."""
    if job.groups is not None:
        return job.groups[rows]
    if job.final_rows is not None and job.times is None:
        return None
    return with_found_groups(job.schema, job.values[rows], Outcomes(job.targets[rows])).groups


def _past_baselines(job: FitJob) -> Floats:
    """Return each held-out row's baseline, from the rows that its fold is fitted on."""
    baselines = []
    for fold in job.folds:
        weights = weights_at(job.weights, fold.fitted)
        exposures = job.exposures_at(fold.fitted)
        baseline = baseline_for(job.schema.target, job.targets[fold.fitted], weights, exposures)
        baselines.append(
            for_each_row(baseline, len(fold.held_out), job.exposures_at(fold.held_out))
        )
    return np.concatenate(baselines)
