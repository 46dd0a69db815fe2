"""Reading the user's tables into a checked training job."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from votary import tables
from votary.ensemble.decisions import Policy
from votary.errors import InputError, Notice, Remedy, counted, listed, quoted
from votary.evaluation.learned_rows import LearnedRows, hash_rows
from votary.evaluation.outcomes import LabelledRows, Outcomes
from votary.evaluation.repeats import Repeats, Use
from votary.options import ReadOptions, TrainOptions
from votary.schema import Label, Schema, Target, Values
from votary.support.arrays import Floats
from votary.training.constraints.columns import with_constraints
from votary.training.exposure import for_exposure, with_exposure
from votary.training.folds import FAST_FOLDS, FOLDS, VALIDATION_ROWS, Fold, make_folds
from votary.training.held_tables import read_held_table
from votary.training.job import FitJob
from votary.training.objective import (
    check_validation_rows,
    for_quantity,
    read_policy,
    with_objective,
)
from votary.training.repeated_rows import fold_groups, repeats_in
from votary.training.weights import check_some_weight, normalised, uneven_weight_warnings
from votary.training.wild_targets import refuse_wild_targets

# Settles a table's schema and reads its rows, as `tables.learn` does.
Learner: TypeAlias = Callable[..., tables.Dataset]


@dataclass(frozen=True)
class TrainingData:
    """All that training knows before it fits anything."""

    job: FitJob
    training: LabelledRows
    test: LabelledRows | None
    reading: tables.ReadSummary
    warnings: list[str | Notice]
    policy: Policy | None
    repeats: Repeats | None = (
        None  # The people or things that have several rows, if any were found.
    )


def read_training_data(
    source: Any, options: TrainOptions, learn: Learner = tables.learn
) -> TrainingData:
    """Read the training table and any others, check them, and split the rows."""
    if options.validation is not None and (options.group or options.time):
        chooser = "group" if options.group else "time"
        raise InputError(
            f"A {chooser} column chooses the validation rows, and so does a validation table.",
            remedy=Remedy("validation", advice="Leave out either the column or {}."),
        )
    table = tables.read_table(source, options.read, target=options.target)
    options = for_quantity(table, for_exposure(table, options))
    dataset, weights = _learn(table, options, learn)
    dataset = replace(dataset, schema=with_exposure(dataset, table, options.exposure))
    training = LabelledRows(dataset.values, Outcomes(dataset.targets, weights))
    _check_learnable(dataset.schema, dataset.targets)
    refuse_wild_targets(training, dataset.kept, dataset.schema.target, options)
    target = with_objective(dataset.schema, options, training)
    schema = with_constraints(replace(dataset.schema, target=target), options)
    policy = read_policy(target, options)

    warnings: list[str | Notice] = [
        *dataset.warnings,
        *_lone_class_warnings(target, dataset.targets),
        *uneven_weight_warnings(weights),
    ]
    repeats = None
    if options.validation is None:
        if not (options.group or options.time):
            repeats = repeats_in(table, dataset)
        schema = replace(schema, group=_group_column(table, options, repeats))
        job = _cross_validated_job(schema, training, table, dataset, options, repeats)
    else:
        learned = LearnedRows(hash_rows(schema, training.values))
        validation = read_held_table("validation", options.validation, schema, options, learned)
        warnings += validation.warnings
        job = _validated_job(schema, training, validation.rows, options.seed)
    job = replace(job, is_fast=options.quality == "fast")
    check_validation_rows(job, policy)

    test = None
    if options.test is not None:
        held = read_held_table("test", options.test, schema, options, job.learned_rows())
        warnings += held.warnings
        test = held.rows
    # A note that is also a warning is said once, as the warning.
    notes = [note for note in dataset.reading.notes if note not in dataset.warnings]
    reading = replace(dataset.reading, notes=notes)
    return TrainingData(job, training, test, reading, warnings, policy, repeats)


def _learn(
    table: tables.Table, options: TrainOptions, learn: Learner
) -> tuple[tables.Dataset, Floats | None]:
    """Settle the schema, and read the rows and any weights."""
    read = _ignoring(options.read, *_still_ignored(table, options))
    if options.group:  # Later rows come from new groups, so the group's name is no evidence.
        read = _ignoring(read, options.group)
    if options.weight is None:
        return learn(table, options.target, read, task=options.task), None

    weight = table.column(options.weight).name
    if weight == table.column(options.target).name:
        raise InputError(f"{quoted(weight)} is the target, so it cannot hold the weights.")
    read = _ignoring(read, weight)
    dataset = learn(table, options.target, read, task=options.task)
    weights = tables.read_weights(table, weight, dataset.kept)
    check_some_weight(weights, weight)
    notes = [f"Rows are weighted by {quoted(weight)}."]

    # A row of weight 0 shapes nothing, not even the columns' types or the list of classes.
    weightless = dataset.kept[weights == 0]
    if len(weightless):
        others = ~np.isin(np.arange(len(table)), weightless)
        dataset = learn(table.filter(others), options.target, read, task=options.task)
        dataset = replace(dataset, kept=np.flatnonzero(others)[dataset.kept])
        weights = tables.read_weights(table, weight, dataset.kept)
        notes.append(f"Dropped {counted(len(weightless), 'row')} of weight 0.")

    notices = [Notice.general(note, "weights") for note in notes]
    reading = replace(dataset.reading, notes=[*dataset.reading.notes, *notices])
    schema = replace(dataset.schema, weight=weight)
    return replace(dataset, schema=schema, reading=reading), normalised(weights)


def _ignoring(read: ReadOptions, *columns: str) -> ReadOptions:
    return replace(read, ignore=(*read.ignore, *columns))


def _still_ignored(table: tables.Table, options: TrainOptions) -> Iterator[str]:
    """Yield the table's columns that an earlier version ignored. The table may lack some."""
    target = table.column(options.target).name if options.inherited.ignore else None
    for name in options.inherited.ignore:
        with suppress(InputError):
            yield from (column for column in table.names_under(name) if column != target)


def _group_column(
    table: tables.Table, options: TrainOptions, repeats: Repeats | None
) -> str | None:
    """Return the column by which later tables' rows are to be grouped."""
    if options.group:
        return table.column(options.group).name
    if repeats is not None and repeats.use is not Use.MOSTLY_KNOWN:
        return repeats.column
    return None


def _cross_validated_job(
    schema: Schema,
    training: LabelledRows,
    table: tables.Table,
    dataset: tables.Dataset,
    options: TrainOptions,
    repeats: Repeats | None,
) -> FitJob:
    """Validate on folds of the training rows, and fit the stored members on all of them."""
    groups = None
    if options.group:
        groups = tables.read_groups(table, options.group)[dataset.kept]
    elif repeats is not None:
        groups = fold_groups(repeats, options.seed)
    times = None
    if options.time:
        times = tables.read_times(table, options.time, options.read)[dataset.kept]
    targets = training.outcomes.targets
    stratify = bool(schema.target.classes)
    fewest = FAST_FOLDS if options.quality == "fast" else FOLDS
    folds = make_folds(
        targets, stratify=stratify, seed=options.seed, groups=groups, times=times, fewest=fewest
    )
    return FitJob(
        schema,
        training.values,
        targets,
        folds,
        final_rows=np.arange(len(training)),
        seed=options.seed,
        weights=training.outcomes.weights,
        groups=groups,
        meets_known_groups=repeats is not None and repeats.use is Use.MOSTLY_KNOWN,
        times=times,
    )


def _validated_job(
    schema: Schema, training: LabelledRows, validation: LabelledRows, seed: int
) -> FitJob:
    """Fit the members once on the training rows, and validate on another table's."""
    if len(validation) < FOLDS:
        raise InputError(f"The validation table needs at least {FOLDS} rows with a target.")
    chosen = np.random.default_rng(seed).permutation(len(validation))[:VALIDATION_ROWS]
    fold = Fold(np.arange(len(training)), len(training) + np.sort(chosen))
    values = Values.concatenate([training.values, validation.values])
    targets = np.concatenate([training.outcomes.targets, validation.outcomes.targets])
    weights = training.outcomes.weights
    if weights is not None:
        weights = np.concatenate([weights, validation.outcomes.weights])
    return FitJob(schema, values, targets, [fold], final_rows=None, seed=seed, weights=weights)


def _check_learnable(schema: Schema, targets: NDArray[Any]) -> None:
    target = schema.target
    if len(np.unique(targets)) < 2:
        only = f"one class, {quoted(target.classes[0])}" if target.classes else "one value"
        raise InputError(
            f"The target {quoted(target.name)} has only {only}. It needs at least two."
        )
    lone = _lone_classes(target, targets)
    if 2 * len(lone) > len(targets):
        raise InputError(
            f"Most rows are the only one of their class in the target {quoted(target.name)}: "
            f"{listed(lone, most=10)}.",
            remedy=Remedy("task", ("regression",), "If the target is a quantity, use {}."),
        )
    if len(targets) < FOLDS:
        raise InputError(f"The table has {len(targets)} rows with a target; it needs {FOLDS}.")
    if not schema.columns:
        raise InputError("No column is left to learn from. `votary inspect` shows why.")


def _lone_classes(target: Target, targets: NDArray[Any]) -> list[Label]:
    """List the classes that have only one row."""
    if not target.classes:
        return []
    sizes = np.bincount(targets, minlength=target.outputs)
    return [target.classes[index] for index in np.flatnonzero(sizes == 1)]


def _lone_class_warnings(target: Target, targets: NDArray[Any]) -> Iterator[str]:
    lone = _lone_classes(target, targets)
    if lone:
        yield (
            f"Only one row is of class {listed(lone, most=10)}. The model can hardly learn such a "
            "class, and its row counts as an error when it is held out. Add rows, or merge classes."
        )
