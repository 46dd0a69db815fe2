"""Reading the user's tables into a checked training job."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from votary import tables
from votary.ensemble.decisions import Policy
from votary.errors import InputError, counted, listed, quoted
from votary.schema import Label, Schema, Target, Values
from votary.schema.spelling import Vocabulary
from votary.support.arrays import Floats, Integers
from votary.training.constraints.columns import with_constraints
from votary.training.folds import FOLDS, VALIDATION_ROWS, Fold, make_folds
from votary.training.job import FitJob
from votary.training.objective import check_measurable, with_objective
from votary.training.options import TrainOptions
from votary.training.weights import check_some_weight, normalised, uneven_weight_warnings


@dataclass(frozen=True)
class LabelledRows:
    values: Values
    targets: NDArray[Any]  # Among test rows, a new class has the index after the model's last.
    weights: Floats | None = None  # Above 0.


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
    table = tables.read_table(source, options.read, target=options.target)
    read = options.read
    if options.group:  # Later rows come from new groups, so the group's name is no evidence.
        read = replace(read, ignore=(*read.ignore, options.group))
    if options.weight is None:
        dataset, weights = learn(table, options.target, read, task=options.task), None
    else:
        dataset, weights = _learn_weighted(table, options.weight, options, read, learn)
    schema, training = dataset.schema, LabelledRows(dataset.values, dataset.targets, weights)
    _check_learnable(schema, training.targets)
    schema = replace(
        schema, target=with_objective(schema.target, options, training.targets, weights)
    )
    schema = with_constraints(schema, options)
    policy = _read_policy(schema.target, options)

    warnings = [*map(str, dataset.warnings), *_lone_class_warnings(schema.target, training.targets)]
    warnings += uneven_weight_warnings(weights)
    notes = [note for note in dataset.reading.notes if note not in dataset.warnings]  # Said once.
    groups = tables.read_groups(table, options.group)[dataset.kept] if options.group else None
    times = tables.read_times(table, options.time, read)[dataset.kept] if options.time else None
    everything = np.arange(len(training.targets))
    if options.validation is None:
        stratify = schema.target.task == "classification"
        folds = make_folds(
            training.targets, stratify=stratify, seed=options.seed, groups=groups, times=times
        )
        job = FitJob(
            schema, training.values, training.targets, folds, everything, options.seed, weights
        )
    else:
        held = _read_labelled("validation", options.validation, schema, options, warnings)
        if len(held.targets) < FOLDS:
            raise InputError(f"The validation table needs at least {FOLDS} rows with a target.")
        chosen = np.random.default_rng(options.seed).permutation(len(held.targets))
        fold = Fold(everything, len(everything) + np.sort(chosen[:VALIDATION_ROWS]))
        values = Values.concatenate([training.values, held.values])
        targets = np.concatenate([training.targets, held.targets])
        if weights is not None:
            weights = np.concatenate([weights, held.weights])
        job = FitJob(schema, values, targets, [fold], None, options.seed, weights)
    check_measurable(job)
    if policy and policy.costs is not None:
        _check_calibratable(job, policy.costs)
    test = None
    if options.test is not None:
        test = _read_labelled("test", options.test, schema, options, warnings)
    return TrainingData(
        job, training, test, replace(dataset.reading, notes=notes), groups, warnings, policy
    )


def _learn_weighted(
    table: tables.Table,
    column: str,
    options: TrainOptions,
    read: tables.ReadOptions,
    learn: Callable[..., tables.Dataset],
) -> tuple[tables.Dataset, Floats]:
    """A row of weight 0 shapes nothing, not even the columns' types or the list of classes."""
    name = table.column(column).name
    if name == table.column(options.target).name:
        raise InputError(f"{quoted(name)} is the target, so it cannot hold the weights.")
    read = replace(read, ignore=(*read.ignore, name))
    dataset = learn(table, options.target, read, task=options.task)
    weights = tables.read_weights(table, name, dataset.kept)
    check_some_weight(weights, name)
    notes = [f"Rows are weighted by {quoted(name)}."]
    if len(weightless := dataset.kept[weights == 0]):
        others = ~np.isin(np.arange(len(table)), weightless)
        dataset = learn(table.filter(others), options.target, read, task=options.task)
        dataset = replace(dataset, kept=np.flatnonzero(others)[dataset.kept])
        weights = tables.read_weights(table, name, dataset.kept)
        notes.append(f"Dropped {counted(len(weightless), 'row')} of weight 0.")
    reading = replace(dataset.reading, notes=[*dataset.reading.notes, *notes])
    schema = replace(dataset.schema, weight=name)
    return replace(dataset, schema=schema, reading=reading), normalised(weights)


def _check_learnable(schema: Schema, targets: NDArray[Any]) -> None:
    target = schema.target
    if len(np.unique(targets)) < 2:
        only = f"one class, {quoted(target.classes[0])}" if target.classes else "one value"
        raise InputError(
            f"The target {quoted(target.name)} has only {only}. It needs at least two."
        )
    if 2 * len(lone := _lone_classes(target, targets)) > len(targets):
        raise InputError(
            f"Most rows are the only one of their class in the target {quoted(target.name)}: "
            f"{listed(lone, most=10)}. If the target is a quantity, use --task regression."
        )
    if len(targets) < FOLDS:
        raise InputError(f"The table has {len(targets)} rows with a target; it needs {FOLDS}.")
    if not schema.columns:
        raise InputError("No column is left to learn from. `votary inspect` shows why.")


def _lone_classes(target: Target, targets: NDArray[Any]) -> list[Label]:
    sizes = np.bincount(targets, minlength=target.outputs) if target.classes else ()
    return [label for label, size in zip(target.classes, sizes, strict=True) if size == 1]


def _lone_class_warnings(target: Target, targets: NDArray[Any]) -> Iterator[str]:
    if lone := _lone_classes(target, targets):
        yield (
            f"Only one row is of class {listed(lone, most=10)}. The model can hardly learn such a "
            "class, and its row counts as an error when it is held out. Add rows, or merge classes."
        )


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
        size = len(table)
        table = tables.drop_totals_and_footnotes(table)
        found = tables.match_targets(table, schema.target, new_classes=True)
        if found is None or not len(found[0]):
            raise InputError(f"There are no values of the target {quoted(schema.target.name)}.")
        if schema.target.classes and np.all(found[0] == schema.target.outputs):
            tables.match_targets(table, schema.target)  # They are spelled otherwise. This says so.
        rows = tables.match(table, schema).rows()
        targets, kept = found
        weights = _weights_of(role, table, schema, kept)
    except InputError as error:
        raise InputError(f"In the {role} table: {error}", error.errors) from None
    remarks = [str(warning) for warning in rows.warnings]
    if size > len(table):
        remarks.append(str(table.notes[-1]))
    if dropped := len(table) - len(kept):
        remarks.append(f"{dropped:,} rows with no target were dropped.")
    if schema.weight and weights is None:
        remarks.append(f"There is no column {quoted(schema.weight)}, so all rows weigh the same.")
    used = np.ones(len(kept), np.bool_) if weights is None else weights > 0
    if schema.target.classes and (new := used & (targets == schema.target.outputs)).any():
        labels = table.column(schema.target.name).gather(kept[new]).unique(maintain_order=True)
        fate = "Each such row counts as an error" if role == "test" else "Such rows are left out"
        remarks.append(
            f"Training saw no class {listed(labels, most=10)}, found in "
            f"{counted(int(new.sum()), 'row')}. {fate}."
        )
        if role != "test":  # Combiners are fitted on these rows, and know only the model's classes.
            used &= ~new
    warnings += [f"In the {role} table: {remark}" for remark in remarks]
    weights = None if weights is None else normalised(weights)[used]
    return LabelledRows(rows.values[kept[used]], targets[used], weights)


def _weights_of(role: str, table: tables.Table, schema: Schema, rows: Integers) -> Floats | None:
    """Only a test table may lack them, as nothing is fitted on it."""
    if schema.weight is None:
        return None
    if role == "test" and Vocabulary(table.frame.columns).find(schema.weight) is None:
        return None
    weights = tables.read_weights(table, schema.weight, rows)
    check_some_weight(weights, schema.weight)
    return weights
