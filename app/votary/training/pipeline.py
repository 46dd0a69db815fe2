"""Training from end to end: read, split, fit, compile, score."""

import math
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from votary.ensemble.preprocessing import Operation
from votary.errors import InputError, listed
from votary.support.parallel import LocalExecutor, open_executor
from votary.training.assembly import TrainedModel, assemble_model
from votary.training.data import TrainingData
from votary.training.encoding.features import learn_preprocessor
from votary.training.encoding.folds import open_ended_in, texts_in
from votary.training.encoding.text import TOPICS
from votary.training.findings import examine
from votary.training.fitting import FittedMember, Fitting, Progress
from votary.training.importing.members import ImportedMembers
from votary.training.options import TrainOptions
from votary.training.roster.constrained import constrainable, left_out_notes
from votary.training.roster.selection import (
    index_class_weights,
    named,
    select_members,
)
from votary.training.roster.specs import MemberSpec, TableShape
from votary.training.time_limit import Plan, plan_within

_TINY_SPREAD = 1e-2
_LAST_RESORT = {"linear": {"max_rows": 2000}}  # For when a time limit lets no member finish.


def fit_model(
    name: str,
    data: TrainingData,
    options: TrainOptions,
    progress: Progress,
    started: float | None = None,
    imported: ImportedMembers | None = None,
) -> TrainedModel:
    """A time limit counts from `started`, by `time.time`."""
    shape = _shape(data)
    specs, left_out = _select(options.members, shape, options, data)
    warnings: list[str] = []
    imported = imported or ImportedMembers()
    if both := sorted(specs.keys() & imported.members.keys()):
        raise InputError(f"{listed(both)} would name a trained member and a fitted one. Rename it.")
    plan = Plan(data, math.inf, [])
    if options.time_limit is not None:
        plan = plan_within((started or time.time()) + options.time_limit, data, shape, len(specs))
        shape = replace(shape, rows=len(plan.data.job.all_folds[-1].fitted))
        specs, left_out = _select(options.members, shape, options, data)

    with open_executor(
        options.jobs, options.dask, deadline=plan.deadline, preload=Fitting.__module__
    ) as executor:
        findings = examine(plan.data)
        fitting = Fitting(plan.data.job, findings.shuffles.copies)
        fitting.run(specs, executor, progress, plan.deadline)
    unfinished = [one for one in specs if one not in fitting.fitted | fitting.failures]
    if unfinished and not fitting.fitted:
        specs, _ = _select(_LAST_RESORT, shape, options, data)
        fitting.run(specs, LocalExecutor(jobs=1), progress)
    fitted = {one: fitting.fitted[one] for one in specs if one in fitting.fitted}
    failures = [
        f"Member {one!r} was left out: {why.rstrip('.')}." for one, why in fitting.failures.items()
    ]
    kept = np.isin(data.job.held_out, plan.data.job.held_out)  # A time limit may validate on fewer.
    fitted |= {one: replace(m, opinions=m.opinions[kept]) for one, m in imported.members.items()}
    if not fitted:
        raise InputError(f"No member could be trained. {' '.join(warnings + failures)}")
    warnings += imported.warnings + failures + _time_warnings(plan, unfinished, fitted)
    never_negative = not shape.classes and data.job.lowest_target >= 0
    floor = 0.0 if never_negative and "default" in named(options.members) else None
    notes = [*imported.notes, *left_out_notes("member", left_out)]
    return assemble_model(name, plan.data, options, fitted, findings, warnings, notes, floor)


def _select(
    members: Any, shape: TableShape, options: TrainOptions, data: TrainingData
) -> tuple[dict[str, MemberSpec], list[str]]:
    """The members to fit, and those of a roster that the constraints rule out."""
    specs = select_members(members, shape, seed=options.seed, scale=options.scale)
    index_class_weights(specs, data.job.schema.target)
    if not data.job.schema.is_constrained:
        return specs, []
    kept = constrainable(specs, members if isinstance(members, Mapping) else named(members))
    return kept, [name for name in specs if name not in kept]


def _time_warnings(plan: Plan, unfinished: list[str], fitted: dict[str, FittedMember]) -> list[str]:
    cuts = list(plan.cuts)
    if hurried := [name for name, member in fitted.items() if member.hurried]:
        cuts.append(f"stopped {listed(hurried)} early")
    if dropped := [name for name in unfinished if name not in fitted]:
        cuts.append(f"dropped {listed(dropped)}")
    if not (cuts or unfinished):
        return []
    return [f"To keep to the time limit, training {'; '.join(cuts) or 'used few rows'}."]


def _shape(data: TrainingData) -> TableShape:
    job, training = data.job, data.training
    schema, target = job.schema, job.schema.target
    texts, open_ended = len(texts_in(schema)), len(open_ended_in(schema))
    sample = training.values[:: len(training.values) // 200_000 + 1].numbers
    operations = learn_preprocessor(schema, sample, "raw").features["operation"]
    features = len(operations) + (TOPICS + 2) * texts + 2 * open_ended
    return TableShape(
        target.task,
        len(training.targets),
        features,
        len(target.classes),
        indicators=int(np.sum(operations == Operation.IS_CATEGORY)),
        characters=sum(map(len, job.values.texts.values())) / len(job.values),
        has_text=texts > 0,
        has_many_categories=open_ended > 0,
        skewed=job.is_skewed,
        positive=job.lowest_target > 0,
        tiny_target=not target.classes and training.targets.std() < _TINY_SPREAD,
        weighted=job.weights is not None,
    )
