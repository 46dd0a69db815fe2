"""Learns a schema from a training table."""

from dataclasses import dataclass, replace

import numpy as np

from votary.errors import InputError, Notice, Remedy, counted, listed, quoted
from votary.options import DEFAULT_READING, ReadOptions
from votary.schema import Column, Schema, Task, Values
from votary.schema.values import Text
from votary.support.arrays import Floats, Integers
from votary.tables.inference.cases import as_outcomes
from votary.tables.inference.column_types import ColumnTyper
from votary.tables.inference.summary import ReadSummary, Remark
from votary.tables.inference.targets import known_targets, learn_target
from votary.tables.inference.typed_column import TypedColumn
from votary.tables.table import Table


@dataclass(frozen=True)
class Dataset:
    """A training table as a schema, values and targets, with an account of how it was read."""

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
    options: ReadOptions = DEFAULT_READING,
    *,
    task: Task | None = None,
    for_trees: bool = False,
) -> Dataset:
    """Type every column, and read the rows that have a target."""
    typer = _make_typer(table, options, for_trees)
    name = _target_name(table, typer, options, target)
    learned = learn_target(table, typer, name, task)
    targets, kept = known_targets(learned.typed.values, learned.target)
    notes: list[Remark] = []
    dropped = len(table) - len(kept)
    if dropped:
        notes.append(f"Dropped {counted(dropped, 'row')} with no target.")
        typer = typer.for_rows(kept)
    notes.append(learned.task_note)
    typer.tell_outcomes(as_outcomes(targets))

    inputs = _infer_inputs(table, typer, options, target=name)
    columns, values = _usable_columns(inputs)
    left_out = {other: typed for other, typed in inputs.items() if typed.column is None}
    typed_target = replace(learned.typed, remarks=["the target", *learned.typed.remarks])
    every_column = inputs | {name: typed_target}
    return Dataset(
        schema=Schema(columns, learned.target, tuple(left_out)),
        values=values,
        targets=targets,
        kept=kept,
        reading=_summarise(table, len(kept), every_column, notes),
        left_out=left_out,
        warnings=_warnings(every_column),
    )


def inspect(
    table: Table, options: ReadOptions = DEFAULT_READING, target: str | None = None
) -> ReadSummary:
    """Return an account of how training would read a table."""
    if target is not None:
        return learn(table, target, options).reading
    inputs = _infer_inputs(table, _make_typer(table, options), options)
    return _summarise(table, len(table), inputs, notes=[])


def _make_typer(table: Table, options: ReadOptions, for_trees: bool = False) -> ColumnTyper:
    """Return a typer for a table, or raise `InputError` if any of its rows is broken."""
    broken_rows = [fault for fault in table.faults if fault.column is None]
    if broken_rows:
        raise InputError.from_notices(broken_rows)
    return ColumnTyper(table, options, for_trees=for_trees)


def _target_name(table: Table, typer: ColumnTyper, options: ReadOptions, target: str) -> str:
    """Return the target's name as the table spells it, if the column can be a target."""
    if table.frame.width == 1:
        statement = "This is not a table to learn from: it has only one column."
        remedy = Remedy("separator", advice="If it has more, give {}.") if table.separator else None
        raise InputError(Notice.general(statement, "not_a_table", remedy))
    name = table.column(target).name
    if name in _ignored_names(table, options):
        raise InputError(f"{quoted(name)} is the target, so it cannot be ignored.")
    if name in typer.forced_text:
        raise InputError(f"{quoted(name)} is the target, so it cannot be free text.")
    return name


def _ignored_names(table: Table, options: ReadOptions) -> set[str]:
    return {column for name in options.ignore for column in table.names_under(name)}


def _infer_inputs(
    table: Table, typer: ColumnTyper, options: ReadOptions, target: str | None = None
) -> dict[str, TypedColumn]:
    """Type every column but the target, in the table's order."""
    ignored = _ignored_names(table, options)
    inputs = {}
    for name in table.frame.columns:
        if name in ignored:
            inputs[name] = typer.infer_ignored(name)
        elif name != target:
            inputs[name] = typer.infer(name)
    return inputs


def _usable_columns(inputs: dict[str, TypedColumn]) -> tuple[tuple[Column, ...], Values]:
    """Return the columns that a model can learn from, and their values."""
    columns = []
    numbers = []
    texts: dict[float, Text] = {}
    for typed in inputs.values():
        if typed.column:
            columns.append(typed.column)
            numbers.append(typed.values)
            texts.update(typed.texts)
    if not columns:
        reasons = listed(f"{name}: {typed.type}" for name, typed in inputs.items())
        raise InputError(f"No column besides the target can be learned from. Left out: {reasons}.")
    return tuple(columns), Values(np.column_stack(numbers), texts)


def _summarise(
    table: Table, rows: int, typed_columns: dict[str, TypedColumn], notes: list[Remark]
) -> ReadSummary:
    """Return the account of a table's reading, which ends with `notes`."""
    summaries = []
    stray_notes = []
    for name in table.frame.columns:
        typed = typed_columns[name]
        summaries.append(typed.summary(name))
        if typed.stray_note:
            stray_notes.append(typed.stray_note)
    warnings = _warnings(typed_columns)
    return ReadSummary(rows, summaries, [*table.notes, *stray_notes, *warnings, *notes])


def _warnings(typed_columns: dict[str, TypedColumn]) -> list[Notice]:
    """Return the warnings that the table may have been misread."""
    return [warning for typed in typed_columns.values() for warning in typed.warnings]
