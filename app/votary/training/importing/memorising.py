"""Telling when a model may have been fitted on the rows that are to validate it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from votary.support.arrays import Floats, Integers
from votary.support.parallel import LocalExecutor
from votary.training.fitting import FittedMember, Fitting
from votary.training.folds import make_folds
from votary.training.importing.structure import library_of, steps_of
from votary.training.job import FitJob
from votary.training.roster.selection import select_members
from votary.training.roster.specs import TableShape

# These quick members show how much the validation rows can teach. The quickest is first.
_REFERENCES = {
    "linear": {},
    "extra_trees": {"n_estimators": 25},
    "boosting": {"max_iter": 40, "learning_rate": 0.15},
}
_MAX_ROWS = 1500
_MIN_ROWS = 30
_SUSPECT_SHARE = 0.25  # A loss under this share of the best reference's loss is suspect.
_FEW_SHARE = 0.25  # With fewer coefficients for each row, least squares keeps most of the noise.
_MIN_MISTAKES = 5  # If a reference makes fewer mistakes, the table is just easy.


def memorising_warnings(job: FitJob, members: Mapping[str, FittedMember]) -> Iterator[str]:
    """Yield a warning for each member that far outdoes what the validation rows can teach."""
    sample = np.random.default_rng(job.seed).permutation(len(job.held_out))[:_MAX_ROWS]
    if len(sample) < _MIN_ROWS:
        return
    rows = job.held_out[sample]
    truth = job.targets[rows]
    losses = {
        name: _loss(member.opinions[sample], truth)
        for name, member in members.items()
        if _could_memorise(member.estimator, len(job.held_out))
    }
    if not losses:
        return
    for name in _suspects(losses, job, rows):
        yield (
            f"Member {name!r} far outdoes what the validation rows can teach. Either it learned "
            "from many more rows, or it was fitted on these. If it was, its scores and its weight "
            "are too high: give other rows."
        )


def _could_memorise(estimator: Any, row_count: int) -> bool:
    """Return False for a linear model with few coefficients, whose features never saw the target.

    If such a model far outdoes the references, it is because its steps make better features.
    """
    *steps, last = steps_of(estimator)
    if not type(last).__module__.startswith("sklearn.linear_model."):
        return True
    if any(_learns_from_target(step) for step in steps):
        return True
    return not hasattr(last, "coef_") or np.size(last.coef_) > _FEW_SHARE * row_count


def _learns_from_target(step: Any) -> bool:
    """Return whether a step, or a part of it, may have learned from the target."""
    if library_of(step) != "sklearn":
        return True
    parts = [step, *step.get_params().values()]
    return any(
        library_of(part) != "sklearn" or get_tags(part).target_tags.required
        for part in parts
        if hasattr(part, "fit")
    )


def _suspects(losses: Mapping[str, float], job: FitJob, rows: Integers) -> list[str]:
    """Return the members that far outdo every reference, fitting no more of those than it takes."""
    suspects = []
    least_loss = math.inf
    for reference_loss in _reference_losses(job, rows):
        if job.schema.target.classes and reference_loss < _MIN_MISTAKES:
            return []
        least_loss = min(least_loss, reference_loss)
        suspects = [name for name, loss in losses.items() if loss < _SUSPECT_SHARE * least_loss]
        if not suspects:
            break
    return suspects


def _reference_losses(job: FitJob, rows: Integers) -> Iterator[float]:
    """Cross-validate the references on some rows in turn, and yield the loss of each that fits."""
    target = job.schema.target
    targets = job.targets[rows]
    reference_job = replace(
        job,
        values=job.values[rows],
        targets=targets,
        # The references are to fit the rows as well as they can, so they get no constraints.
        schema=replace(job.schema, increasing=(), decreasing=()),
        weights=None,
        folds=make_folds(targets, stratify=bool(target.classes), seed=job.seed),
        final_rows=np.arange(len(rows)),
    )
    shape = TableShape(target.task, len(rows), len(job.schema.columns), len(target.classes))
    specs = select_members(_REFERENCES, shape, seed=job.seed, scale=True)
    fitting = Fitting(reference_job)
    truth = targets[reference_job.held_out]
    for name, spec in specs.items():
        fitting.run({name: spec}, LocalExecutor(jobs=1), lambda done, total: None)
        if name in fitting.fitted:
            yield _loss(fitting.fitted[name].opinions, truth)


def _loss(opinions: Floats, truth: Floats | Integers) -> float:
    """Return the sum of the squared errors, or the number of wrong classes."""
    if opinions.shape[1] == 1:
        return float(np.sum((opinions[:, 0] - truth) ** 2))
    return float(np.sum(opinions.argmax(axis=1) != truth))
