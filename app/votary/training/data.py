"""Reading the user's tables into a checked training job."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary import tables
from votary.ensemble.decisions import Policy
from votary.errors import InputError, listed, quoted
from votary.schema import Schema, Target, Values
from votary.support.arrays import Floats, Integers
from votary.training.folds import FOLDS, VALIDATION_ROWS, Fold, make_folds
from votary.training.job import FitJob
from votary.training.options import TrainOptions


@dataclass(frozen=True)
class LabelledRows:
    values: Values
    targets: NDArray[Any]


@dataclass(frozen=True)
class TrainingData:
    job: FitJob
    training: LabelledRows
    test: LabelledRows | None
    reading: tables.ReadSummary
    groups: Integers | None  # Of the job's rows.
    warnings: list[str]
    policy: Policy | None


def read_training_data(
    source: Any, options: TrainOptions, learn: Callable[..., tables.Dataset] = tables.learn
) -> TrainingData:
    if options.validation is not None and (options.group or options.time):
        raise InputError(
            "--group and --time choose the validation rows; drop --validation or them."
        )
    table = tables.read_table(source, options.read)
    read = options.read
    if options.group:  # Later rows come from new groups, so the group's name is no evidence.
        read = replace(read, ignore=(*read.ignore, options.group))
    dataset = learn(table, options.target, read, task=options.task)
    schema, training = dataset.schema, LabelledRows(dataset.values, dataset.targets)
    _check_learnable(schema, training.targets)
    policy = _read_policy(schema.target, options)

    warnings: list[str] = []
    groups = tables.read_groups(table, options.group)[dataset.kept] if options.group else None
    times = tables.read_times(table, options.time, read)[dataset.kept] if options.time else None
    everything = np.arange(len(training.targets))
    if options.validation is None:
        stratify = schema.target.task == "classification"
        folds = make_folds(
            training.targets, stratify=stratify, seed=options.seed, groups=groups, times=times
        )
        job = FitJob(schema, training.values, training.targets, folds, everything, options.seed)
    else:
        held = _read_labelled("validation", options.validation, schema, options, warnings)
        if len(held.targets) < FOLDS:
            raise InputError(f"The validation table needs at least {FOLDS} rows with a target.")
        chosen = np.random.default_rng(options.seed).permutation(len(held.targets))
        fold = Fold(everything, len(everything) + np.sort(chosen[:VALIDATION_ROWS]))
        values = Values.concatenate([training.values, held.values])
        targets = np.concatenate([training.targets, held.targets])
        job = FitJob(schema, values, targets, [fold], None, options.seed)
    if policy and policy.costs is not None:
        _check_calibratable(job, policy.costs)
    test = None
    if options.test is not None:
        test = _read_labelled("test", options.test, schema, options, warnings)
    return TrainingData(job, training, test, dataset.reading, groups, warnings, policy)


def _check_learnable(schema: Schema, targets: NDArray[Any]) -> None:
    target = schema.target
    if len(np.unique(targets)) < 2:
        only = f"one class, {quoted(target.classes[0])}" if target.classes else "one value"
        raise InputError(
            f"The target {quoted(target.name)} has only {only}. It needs at least two."
        )
    if target.classes and len(lone := np.flatnonzero(np.bincount(targets) < 2)):
        rare = listed((target.classes[index] for index in lone), most=10)
        raise InputError(
            f"A class with only one row is too rare to validate, and the target "
            f"{quoted(target.name)} has {len(lone)} of them: {rare}. Add rows, merge it with "
            "another class or remove it; if the target is a quantity, use --task regression."
        )
    if len(targets) < FOLDS:
        raise InputError(f"The table has {len(targets)} rows with a target; it needs {FOLDS}.")
    if not schema.columns:
        raise InputError("No column is left to learn from. `votary inspect` shows why.")


def _read_policy(target: Target, options: TrainOptions) -> Policy | None:
    if not options.cost and options.review is None:
        return None
    if not target.classes:
        raise InputError(
            f"--cost and --review need classes, and the target {quoted(target.name)} is a "
            "quantity. If its values are classes, use --task classification."
        )
    if not options.cost:
        return Policy(None, options.review)
    costs: dict[int, float] = {}
    for label, cost in options.cost:
        if costs.setdefault(target.index(label), cost) != cost:
            raise InputError(f"--cost gives the class {quoted(label)} two different costs.")
    return Policy(np.array([costs.get(i, 1.0) for i in range(target.outputs)]), options.review)


def _check_calibratable(job: FitJob, costs: Floats) -> None:
    """Calibration would learn that a class it never meets never occurs, whatever its cost."""
    held_out = np.concatenate([fold.held_out for fold in job.folds])
    absent = np.bincount(job.targets[held_out], minlength=len(costs)) == 0
    if np.any(absent & (costs > costs.min())) or np.count_nonzero(~absent) < 2:
        classes = listed((job.schema.target.classes[i] for i in np.flatnonzero(absent)), most=10)
        raise InputError(
            f"--cost calibrates on the validation rows, and none of them is of class {classes}. "
            "Give a --validation table that has every class."
        )


def _read_labelled(
    role: str, source: Any, schema: Schema, options: TrainOptions, warnings: list[str]
) -> LabelledRows:
    try:
        table = tables.read_table(source, options.read, schema=schema)
        found = tables.match_targets(table, schema.target)
        if found is None or not len(found[0]):
            raise InputError(f"There are no values of the target {quoted(schema.target.name)}.")
        rows = tables.match(table, schema).rows()
    except InputError as error:
        raise InputError(f"In the {role} table: {error}", error.errors) from None
    targets, kept = found
    warnings += [f"In the {role} table: {warning}" for warning in rows.warnings]
    if dropped := len(table) - len(kept):
        warnings.append(f"In the {role} table: {dropped:,} rows with no target were dropped.")
    return LabelledRows(rows.values[kept], targets)
