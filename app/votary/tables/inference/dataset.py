"""Learns a schema from a training table."""

from dataclasses import dataclass, replace

import numpy as np

from votary.errors import InputError, Notice, Remedy, counted, listed, quoted
from votary.schema import Schema, Task, Values, merge_warnings
from votary.support.arrays import Floats, Integers
from votary.tables.inference.column_types import ColumnTyper
from votary.tables.inference.summary import ColumnSummary, ReadSummary, Remark
from votary.tables.inference.targets import known_targets, learn_target
from votary.tables.inference.typed_column import TypedColumn
from votary.tables.options import DEFAULT_OPTIONS, ReadOptions
from votary.tables.table import Table


@dataclass(frozen=True)
class Dataset:
    schema: Schema
    values: Values  # The kept rows by the schema's columns.
    targets: Floats | Integers  # Numbers, or indices into the classes.
    kept: Integers  # The rows of the table that have a target.
    reading: ReadSummary
    left_out: dict[str, TypedColumn]
    warnings: list[Notice]  # Where the table may be misread. The reading's notes say so too.


def learn(
    table: Table,
    target: str,
    options: ReadOptions = DEFAULT_OPTIONS,
    *,
    task: Task | None = None,
    for_trees: bool = False,
) -> Dataset:
    """Type every column, and read the rows that have a target."""
    typer = _start(table, options, for_trees)
    if table.frame.width == 1:
        fault = "This is not a table to learn from: it has only one column."
        remedy = Remedy("separator", advice="If it has more, give {}.") if table.separator else None
        raise InputError(Notice(None, None, fault, "not_a_table", remedy=remedy))
    name = table.column(target).name
    if name in _ignored(table, options):
        raise InputError(f"{quoted(name)} is the target, so it cannot be ignored.")
    if name in typer.forced_text:
        raise InputError(f"{quoted(name)} is the target, so it cannot be free text.")
    learned, outcome, task_note = learn_target(table, typer, name, task)
    targets, kept = known_targets(outcome.values, learned)
    notes: list[Remark] = [task_note]
    if dropped := len(table) - len(kept):
        notes.insert(0, f"Dropped {counted(dropped, 'row')} with no target.")
        typer = typer.for_rows(kept)

    features = _infer_features(table, typer, options, target=name)
    used = [(found.column, found) for found in features.values() if found.column]
    if not used:
        reasons = listed(f"{other}: {found.type}" for other, found in features.items())
        raise InputError(f"No column besides the target can be learned from. Left out: {reasons}.")
    left_out = {other: found for other, found in features.items() if not found.column}
    schema = Schema(tuple(column for column, _ in used), learned, tuple(left_out))
    outcome = replace(outcome, remarks=["the target", *outcome.remarks])
    inferred = features | {name: outcome}
    reading = _reading(table, len(kept), inferred, notes)
    texts = {key: text for _, found in used for key, text in found.texts.items()}
    values = Values(np.column_stack([found.values for _, found in used]), texts)
    return Dataset(schema, values, targets, kept, reading, left_out, _warnings(table, inferred))


def inspect(
    table: Table, options: ReadOptions = DEFAULT_OPTIONS, target: str | None = None
) -> ReadSummary:
    """How training would read a table."""
    if target is not None:
        return learn(table, target, options).reading
    return _reading(table, len(table), _infer_features(table, _start(table, options), options), [])


def _start(table: Table, options: ReadOptions, for_trees: bool = False) -> ColumnTyper:
    if broken := [fault for fault in table.faults if fault.column is None]:
        raise InputError.from_notices(broken)
    return ColumnTyper(table, options, for_trees=for_trees)


def _ignored(table: Table, options: ReadOptions) -> set[str]:
    return {column for name in options.ignore for column in table.names_under(name)}


def _infer_features(
    table: Table, typer: ColumnTyper, options: ReadOptions, target: str | None = None
) -> dict[str, TypedColumn]:
    ignored = _ignored(table, options)
    features = {}
    for name in table.frame.columns:
        if name in ignored:
            features[name] = TypedColumn(*typer.infer_ignored(name), remarks=["ignored"])
        elif name != target:
            features[name] = typer.infer(name)
    return features


def _reading(
    table: Table, rows: int, inferred: dict[str, TypedColumn], notes: list[Remark]
) -> ReadSummary:
    ordered = [(name, inferred[name]) for name in table.frame.columns]
    columns = [
        ColumnSummary(
            name,
            found.type,
            int(np.isnan(found.values).sum()),
            found.remarks,
            is_left_out=not found.column,
        )
        for name, found in ordered
    ]
    strays = [found.strays for _, found in ordered if found.strays]
    warnings = _warnings(table, inferred)
    return ReadSummary(rows, columns, [*table.notes, *strays, *warnings, *notes])


def _warnings(table: Table, inferred: dict[str, TypedColumn]) -> list[Notice]:
    """The table's other warnings are for predictions, and its notes say as much."""
    quotes = [warning for warning in table.warnings if warning.code == "stray_quotes"]
    return merge_warnings(quotes) + [w for found in inferred.values() for w in found.warnings]
