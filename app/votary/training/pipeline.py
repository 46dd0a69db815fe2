"""From a training job to a model: choose the members, fit them in time, and assemble them."""

import math
import time
from collections.abc import Collection, Mapping, Set
from contextlib import nullcontext
from dataclasses import dataclass, replace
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
from votary.training.findings import Findings, examine
from votary.training.fitting import Fitting, Progress, no_progress
from votary.training.importing.members import ImportedMembers
from votary.training.objective import floor_for
from votary.training.quantile_members import QuantileMembers, fit_quantile_members
from votary.training.roster.constrained import constrainable, left_out_notes
from votary.training.roster.selection import index_class_weights, named, select_members
from votary.training.roster.specs import MemberSpec, TableShape
from votary.training.search import Search
from votary.training.shape import shape_of
from votary.training.text_member import with_embeddings, with_text_member
from votary.training.time_limit import Plan, plan_within

_LAST_RESORT = {"linear": {"max_rows": 2000}}  # For when a time limit lets no member finish.


@dataclass(frozen=True)
class _Agenda:
    """The members to fit, and the rows and the time that they get."""

    plan: Plan
    shape: TableShape
    specs: dict[str, MemberSpec]
    ruled_out: list[str]  # The roster's members that cannot keep to the constraints.
    search: Search


@dataclass(frozen=True)
class _Results:
    """What came of an agenda."""

    findings: Findings
    fitting: Fitting
    quantiles: QuantileMembers | None
    tried: dict[str, MemberSpec]
    time_warnings: list[str]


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
    imported = imported or ImportedMembers()
    stop = StopRequest()
    with stop.listening() if options.quality == "best" else nullcontext():
        agenda = _plan(data, options, started, taken=imported.members.keys())
        results = _fit(agenda, options, progress, stop)
        imported = _on_planned_rows(imported, data, agenda.plan)
        return _assemble(name, agenda, results, options, imported, stop)


def _plan(
    data: TrainingData, options: TrainOptions, started: float | None, taken: Set[str]
) -> _Agenda:
    """Choose the members, and cut the rows to any time limit. Imports have the `taken` names."""
    shape = shape_of(data)
    specs, ruled_out = _select(options.members, shape, options, data)
    clashes = sorted(specs.keys() & taken)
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
    search = Search.plan(options, shape, taken=[*specs, *taken])
    return _Agenda(plan, shape, specs, ruled_out, search)


def _fit(agenda: _Agenda, options: TrainOptions, progress: Progress, stop: StopRequest) -> _Results:
    """Fit the roster, any members for quantiles and any search, until the deadline."""
    data = agenda.plan.data
    deadline = agenda.plan.deadline
    specs = agenda.specs
    jobs = options.jobs
    if jobs is None and agenda.shape.is_quick_to_fit and not agenda.search.specs:
        jobs = 1  # Workers would take longer to start than they would save.

    with open_executor(
        jobs, options.dask, deadline=deadline, preload=Fitting.__module__
    ) as executor:
        findings = examine(data.job, data.repeats)
        fitting = Fitting(data.job, findings.shuffles.copies)
        fitting.run(specs, executor, progress, deadline)
        quantiles = None
        if data.job.schema.target.quantiles:
            shape = replace(agenda.shape, weighted=data.job.weights is not None)
            quantiles = fit_quantile_members(data.job, shape, options, executor, progress, deadline)
        agenda.search.run(fitting, executor, progress, deadline, stop)

    finished = fitting.fitted.keys() | fitting.failures.keys()
    unfinished = [member for member in specs if member not in finished]
    if unfinished and not fitting.fitted:
        specs, _ = _select(_LAST_RESORT, agenda.shape, options, data)
        fitting.run(specs, LocalExecutor(jobs=1), progress)
    time_warnings = _time_warnings(agenda.plan, unfinished, specs, fitting)
    return _Results(findings, fitting, quantiles, specs | agenda.search.specs, time_warnings)


def _assemble(
    name: str,
    agenda: _Agenda,
    results: _Results,
    options: TrainOptions,
    imported: ImportedMembers,
    stop: StopRequest,
) -> TrainedModel:
    """Make a model of the members that work, and say what became of the others."""
    data = agenda.plan.data
    fitting = results.fitting
    working = {member: spec for member, spec in results.tried.items() if member in fitting.fitted}
    fitted = {member: fitting.fitted[member] for member in working} | imported.members
    failures = [
        f"Member {member!r} was left out: {reason.rstrip('.')}."
        for member, reason in fitting.failures.items()
        if member not in agenda.search.specs
    ]
    if not fitted:
        raise InputError(f"No member could be trained. {' '.join(failures)}")

    warnings = [*imported.warnings, *failures, *results.time_warnings]
    if not imported.members:
        warnings += _unread_columns(data.job.schema, working.values())
    if results.quantiles is not None:
        warnings += results.quantiles.warnings
    notes = [*imported.notes, *left_out_notes("member", agenda.ruled_out)]
    notes += agenda.search.notes(stop)
    floor = floor_for(data.job)
    return assemble_model(
        name, data, options, fitted, results.findings, warnings, notes, floor, results.quantiles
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


def _on_planned_rows(imported: ImportedMembers, data: TrainingData, plan: Plan) -> ImportedMembers:
    """Keep the imported members' opinions of the validation rows that a time limit has left."""
    kept = np.isin(data.job.held_out, plan.data.job.held_out)
    members = {
        name: replace(member, opinions=member.opinions[kept])
        for name, member in imported.members.items()
    }
    return replace(imported, members=members)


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


def _unread_columns(schema: Schema, specs: Collection[MemberSpec]) -> list[str]:
    """Name the columns that every member passes over, because of the encoding it was given."""
    unread = [column.name for column in schema.columns if not suits_basic_encoding(column)]
    is_passed_over = 0 < len(unread) < len(schema.columns)
    if not is_passed_over or any(spec.encoding != "basic" for spec in specs):
        return []
    return [
        f"No member reads {listed(unread)}, since the encoding 'basic' leaves out text and very "
        "many categories. Give a member the encoding 'columns'."
    ]
