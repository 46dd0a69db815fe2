"""From a training job to a model: choose the members, fit them in time, and assemble them."""

import math
import time
from collections.abc import Collection, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from votary.errors import InputError, listed
from votary.options import TrainOptions
from votary.schema import Schema
from votary.support.parallel import LocalExecutor, open_executor
from votary.support.stopping import StopRequest
from votary.training.assembly import TrainedModel, assemble_model
from votary.training.data import TrainingData
from votary.training.encoding.folds import suits_basic_encoding
from votary.training.findings import examine
from votary.training.fitting import FittedMember, Fitting, Progress, no_progress
from votary.training.importing.members import ImportedMembers
from votary.training.objective import floor_for
from votary.training.quantile_members import fit_quantile_members
from votary.training.roster.constrained import constrainable, left_out_notes
from votary.training.roster.selection import index_class_weights, named, select_members
from votary.training.roster.specs import MemberSpec, TableShape
from votary.training.search import Search
from votary.training.shape import shape_of
from votary.training.text_member import with_embeddings, with_text_member
from votary.training.time_limit import Plan, plan_within

_LAST_RESORT = {"linear": {"max_rows": 2000}}  # For when a time limit lets no member finish.


def fit_model(
    name: str,
    data: TrainingData,
    options: TrainOptions,
    progress: Progress,
    started: float | None = None,
    imported: ImportedMembers | None = None,
    embedding_progress: Progress = no_progress,
) -> TrainedModel:
    """Fit the members and assemble them. A time limit counts from `started`, by `time.time`."""
    data = with_embeddings(data, options, started, embedding_progress)
    stop = StopRequest()
    with stop.listening() if options.quality == "best" else nullcontext():
        return _fit(name, data, options, progress, started, imported or ImportedMembers(), stop)


def _fit(
    name: str,
    data: TrainingData,
    options: TrainOptions,
    progress: Progress,
    started: float | None,
    imported: ImportedMembers,
    stop: StopRequest,
) -> TrainedModel:
    shape = shape_of(data)
    specs, ruled_out = _select(options.members, shape, options, data)
    clashes = sorted(specs.keys() & imported.members.keys())
    if clashes:
        raise InputError(
            f"{listed(clashes)} would name a trained member and a fitted one. Rename it."
        )

    plan = Plan(data, math.inf, [])
    if options.time_limit is not None:
        end = (started or time.time()) + options.time_limit
        plan = plan_within(end, data, shape, len(specs))
        shape = replace(shape, rows=len(plan.data.job.learned))
        specs, ruled_out = _select(options.members, shape, options, data)

    search = Search.plan(options, shape, taken=[*specs, *imported.members])

    jobs = options.jobs
    if jobs is None and shape.is_quick_to_fit and not search.specs:
        jobs = 1  # Workers would take longer to start than they would save.
    with open_executor(
        jobs, options.dask, deadline=plan.deadline, preload=Fitting.__module__
    ) as executor:
        findings = examine(plan.data.job, data.repeats)
        fitting = Fitting(plan.data.job, findings.shuffles.copies)
        fitting.run(specs, executor, progress, plan.deadline)
        quantiles = None
        if data.job.schema.target.quantiles:
            job = plan.data.job
            of_amounts = replace(shape, weighted=job.weights is not None)
            quantiles = fit_quantile_members(
                job, of_amounts, options, executor, progress, plan.deadline
            )
        search.run(fitting, executor, progress, plan.deadline, stop)
    finished = fitting.fitted.keys() | fitting.failures.keys()
    unfinished = [member for member in specs if member not in finished]
    if unfinished and not fitting.fitted:
        specs, _ = _select(_LAST_RESORT, shape, options, data)
        fitting.run(specs, LocalExecutor(jobs=1), progress)

    warnings_of_time = _time_warnings(plan, unfinished, specs, fitting)
    tried = specs | search.specs
    fitted = {member: fitting.fitted[member] for member in tried if member in fitting.fitted}
    fitted |= _on_planned_rows(imported, data, plan)
    failures = [
        f"Member {member!r} was left out: {reason.rstrip('.')}."
        for member, reason in fitting.failures.items()
        if member not in search.specs
    ]
    if not fitted:
        raise InputError(f"No member could be trained. {' '.join(failures)}")

    warnings = [*imported.warnings, *failures, *warnings_of_time]
    if not imported.members:
        warnings += _unread_columns(data.job.schema, [tried[member] for member in fitted])
    notes = [*imported.notes, *left_out_notes("member", ruled_out), *search.notes(stop)]
    if quantiles is not None:
        warnings += quantiles.warnings
    floor = floor_for(data.job)
    return assemble_model(
        name, plan.data, options, fitted, findings, warnings, notes, floor, quantiles
    )


def _select(
    members: Any, shape: TableShape, options: TrainOptions, data: TrainingData
) -> tuple[dict[str, MemberSpec], list[str]]:
    """Return the members to fit, and the names of a roster's that the constraints rule out."""
    specs = select_members(members, shape, seed=options.seed, scale=options.scale)
    if members is not _LAST_RESORT:
        specs = with_text_member(specs, data.job, shape, options)
    index_class_weights(specs, data.job.schema.target)
    if not data.job.schema.is_constrained:
        return specs, []
    asked_for = members if isinstance(members, Mapping) else named(members)
    kept = constrainable(specs, asked_for)
    return kept, [name for name in specs if name not in kept]


def _on_planned_rows(
    imported: ImportedMembers, data: TrainingData, plan: Plan
) -> dict[str, FittedMember]:
    """Keep the imported members' opinions of the validation rows that a time limit has left."""
    kept = np.isin(data.job.held_out, plan.data.job.held_out)
    return {
        name: replace(member, opinions=member.opinions[kept])
        for name, member in imported.members.items()
    }


def _time_warnings(
    plan: Plan, unfinished: list[str], specs: Collection[str], fitting: Fitting
) -> list[str]:
    fitted = {name: member for name, member in fitting.fitted.items() if name in specs}
    cuts = list(plan.cuts)
    hurried = [name for name, member in fitted.items() if member.hurried]
    if hurried:
        cuts.append(f"stopped {listed(hurried)} early")
    dropped = [name for name in unfinished if name not in fitted]
    if dropped:
        cuts.append(f"dropped {listed(dropped)}")
    if unfinished and not cuts:
        cuts.append("used few rows")
    if not cuts:
        return []
    return [f"To keep to the time limit, training {'; '.join(cuts)}."]


def _unread_columns(schema: Schema, specs: list[MemberSpec]) -> list[str]:
    """Name the columns that every member passes over, because of the encoding it was given."""
    unread = [column.name for column in schema.columns if not suits_basic_encoding(column)]
    is_passed_over = 0 < len(unread) < len(schema.columns)
    if not is_passed_over or any(spec.encoding != "basic" for spec in specs):
        return []
    return [
        f"No member reads {listed(unread)}, since the encoding 'basic' leaves out text and very "
        "many categories. Give a member the encoding 'columns'."
    ]
