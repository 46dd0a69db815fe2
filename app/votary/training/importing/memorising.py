"""Telling when a model was probably fitted on the rows that are to validate it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from votary.support.arrays import Floats, Integers
from votary.support.parallel import LocalExecutor
from votary.training.fitting import FittedMember, Fitting
from votary.training.folds import make_folds
from votary.training.job import FitJob
from votary.training.roster.selection import select_members
from votary.training.roster.specs import TableShape

_REFERENCES = {
    "linear": {},
    "extra_trees": {"n_estimators": 25},
    "boosting": {"max_iter": 40, "learning_rate": 0.15},
}
_MAX_ROWS = 1500
_MIN_ROWS = 30
_SUSPECT = 0.25  # A share of the references' squared error, or of their wrong answers.
_MIN_MISTAKES = 5  # With fewer, the table is just easy.


def memorising_warnings(job: FitJob, members: Mapping[str, FittedMember]) -> Iterator[str]:
    """A model that far outdoes what the rows can teach has most likely seen their targets."""
    chosen = np.random.default_rng(job.seed).permutation(len(job.held_out))[:_MAX_ROWS]
    if len(chosen) < _MIN_ROWS:
        return
    rows, target = job.held_out[chosen], job.schema.target
    targets = job.targets[rows]
    folds = make_folds(targets, stratify=bool(target.classes), seed=job.seed)
    fitting = Fitting(
        replace(
            job,
            values=job.values[rows],
            targets=targets,
            # The references are to fit the rows as well as they can.
            schema=replace(job.schema, increasing=(), decreasing=()),
            weights=None,
            folds=folds,
            final_rows=np.arange(len(rows)),
        )
    )
    shape = TableShape(target.task, len(rows), len(job.schema.columns), len(target.classes))
    specs = select_members(_REFERENCES, shape, seed=job.seed, scale=True)
    fitting.run(specs, LocalExecutor(jobs=1), lambda done, total: None)
    truth = targets[fitting.job.held_out]
    reference = min((_loss(one.opinions, truth) for one in fitting.fitted.values()), default=0)
    if target.classes and reference < _MIN_MISTAKES:
        return
    for name, member in members.items():
        if _loss(member.opinions[chosen], targets) < _SUSPECT * reference:
            yield (
                f"Member {name!r} scores so well on the validation rows that it was probably "
                "fitted on them. If so, its scores and its weight are too high: give other rows."
            )


def _loss(opinions: Floats, truth: Floats | Integers) -> float:
    if opinions.shape[1] == 1:
        return float(np.sum((opinions[:, 0] - truth) ** 2))
    return float(np.sum(opinions.argmax(axis=1) != truth))
