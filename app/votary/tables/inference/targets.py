"""Reads the column to be predicted, and infers the task from it."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from votary.errors import InputError, Notice, Remedy, TooLargeError, listed, quoted
from votary.schema import CategoricalColumn, Column, Label, NumericColumn, Target, Task
from votary.schema.columns.numeric import EXACT_INTEGERS
from votary.schema.spelling import Names, as_text
from votary.support.arrays import Floats, Integers
from votary.tables.cells import simplify
from votary.tables.column_readers import ParsedCells, read_cells
from votary.tables.inference.column_types import ColumnTyper
from votary.tables.inference.numbers import respelled_numbers
from votary.tables.inference.typed_column import TypedColumn
from votary.tables.limits import MAX_CLASSES
from votary.tables.table import Table

MAX_INFERRED_CLASSES = 20
_AS_QUANTITY = Remedy("task", ("regression",), "To predict a quantity, give {}.")


@dataclass(frozen=True)
class LearnedTarget:
    """A training table's target, its column, and how its task was chosen."""

    target: Target
    typed: TypedColumn  # Its values are numbers, or indices into the classes.
    task_note: Notice


def learn_target(table: Table, typer: ColumnTyper, name: str, task: Task | None) -> LearnedTarget:
    """Read a training table's target, and infer the task unless one is given."""
    if task not in (None, "classification", "regression"):
        raise InputError(f"The task must be 'classification' or 'regression', not {quoted(task)}.")
    faults = [fault for fault in table.faults if fault.column == name]
    if faults:
        raise InputError.from_notices(faults)
    cells = simplify(table.frame[name])  # This refuses a column of lists or bytes.

    reason = "as the options imply"
    if task is None and typer.is_declared_categorical(name):
        task = "classification"
        reason = "since the target is declared to hold categories"
    typed = _read_target(table, typer, name, task)
    column = typed.column
    if column is None:
        raise InputError(f"The target {quoted(name)} is missing in every row.")
    known = typed.values[~np.isnan(typed.values)]
    levels = np.unique(known)
    if task is None:
        task, task_note = _infer_task(column, levels, len(known))
    else:
        task_note = _task_note(task, reason)

    if task == "regression":
        assert isinstance(column, NumericColumn)
        target = Target(
            name,
            task,
            decimal=column.decimal,
            missing=column.missing,
            suffix=column.suffix,
            duration=column.duration,
            unit=column.unit,
            flagged=column.flagged,
        )
        return LearnedTarget(target, typed, task_note)

    _check_class_count(column, len(levels))
    # A format with no types spells its booleans, as it does its integers.
    spells_booleans = not table.typed and name not in typer.forced_categorical
    classes = _class_labels(column, levels, spells_booleans or cells.dtype == pl.Boolean)
    indices = np.where(np.isnan(typed.values), np.nan, np.searchsorted(levels, typed.values))
    if classes == [True, False]:  # As text, TRUE sorts before false.
        classes = [False, True]
        indices = 1 - indices
    decimal = column.decimal if isinstance(column, NumericColumn) else "."
    target = Target(name, task, tuple(classes), decimal, column.missing)
    return LearnedTarget(target, replace(typed, values=indices), task_note)


def match_targets(
    table: Table, target: Target, *, new_classes: bool = False
) -> tuple[Floats | Integers, Integers] | None:
    """Return a table's targets as a model knows them, and the rows that have one.

    Return None if the table lacks the column. With `new_classes`, a class that the model lacks
    gets the index after its last; otherwise such a class is refused.
    """
    position = Names(table.frame.columns).find(target.name)
    if position is None:
        return None
    series = table.frame.to_series(position)
    if target.task == "regression":
        numbers = _read_numbers(series, table, target).checked_values()
        return known_targets(numbers, target)
    if _has_word_labels(target):
        indices = _match_words(series, target)
    else:
        indices = _match_numbers(_read_numbers(series, table, target), target)
    if not new_classes:
        _check_known_classes(series, indices, target)
    return known_targets(indices, target)


def known_targets(values: Floats, target: Target) -> tuple[Floats | Integers, Integers]:
    """Return the targets that are not gaps, and their rows."""
    rows = np.flatnonzero(~np.isnan(values))
    if target.classes:
        return values[rows].astype(np.int64), rows
    return values[rows], rows


def _read_target(table: Table, typer: ColumnTyper, name: str, task: Task | None) -> TypedColumn:
    """Read the target as numbers or as categories, whichever suits its cells and the task."""
    if name in typer.forced_categorical and task != "regression":
        return typer.categories(name)
    if name in typer.forced_numeric:
        return typer.numbers(name)
    if typer.holds_numbers(name):
        numbers = typer.numbers(name)
        if _are_text_labels(table, typer, name, numbers, task):
            return typer.categories(name)
        return numbers
    if task != "regression":
        return typer.classes(name)

    cells = table.frame[name]
    if cells.dtype == pl.String:  # For regression, codes such as 007 are numbers.
        numbers = typer.numbers(name)
        if numbers.column and not numbers.stray_note:
            return numbers
    examples = listed(cells.drop_nulls().unique(maintain_order=True), most=3)
    raise InputError(f"Regression needs numbers, but the target {quoted(name)} holds {examples}.")


def _are_text_labels(
    table: Table, typer: ColumnTyper, name: str, numbers: TypedColumn, task: Task | None
) -> bool:
    """Return whether a target that reads as numbers holds labels that must keep their spelling."""
    if task == "regression":
        return False
    cells = table.frame[name]
    levels = np.unique(numbers.values[~np.isnan(numbers.values)])
    # A few values such as '3 stars', or 1.1 beside 1.10, are labels.
    looks_like_labels = typer.has_units(name) or (
        cells.dtype == pl.String and respelled_numbers(cells)
    )
    if looks_like_labels and (task == "classification" or _are_few(levels, len(table))):
        return True
    if task is None and not _could_be_classes(levels, len(table)):
        return False
    # Among classes, a rare word is one more class, and a label that came as text stays text.
    has_words = numbers.stray_note is not None
    came_as_text = table.typed and not cells.dtype.is_numeric()
    would_lose_digits = bool(np.any(np.abs(levels) >= EXACT_INTEGERS))
    return has_words or came_as_text or would_lose_digits


def _are_few(levels: Floats, rows: int) -> bool:
    """Return whether there are few enough different values for them to be classes."""
    return len(levels) <= 2 or len(levels) <= min(MAX_INFERRED_CLASSES, rows / 2)


def _are_whole(levels: Floats) -> bool:
    return not np.any(levels % 1)


def _could_be_classes(levels: Floats, rows: int) -> bool:
    """Return whether the different numbers of a target are two, or a few whole ones."""
    return len(levels) <= 2 or (_are_whole(levels) and _are_few(levels, rows))


def _infer_task(column: Column, levels: Floats, rows: int) -> tuple[Task, Notice]:
    """Return the task that a target's different values imply, and a note that says why."""
    if column.levels:
        return "classification", _task_note("classification", "since the target holds categories")
    task: Task = "classification" if _could_be_classes(levels, rows) else "regression"
    other_task = "regression" if task == "classification" else "classification"
    noun = "whole numbers" if _are_whole(levels) else "numbers"
    reason = f"since the target holds {len(levels):,} different {noun}"
    override = Remedy("task", (other_task,), "Give {} to override that.")
    return task, _task_note(task, reason, override)


def _task_note(task: Task, reason: str, override: Remedy | None = None) -> Notice:
    return Notice.general(f"The task is {task}, {reason}.", "task", override)


def _check_class_count(column: Column, count: int) -> None:
    if count > MAX_CLASSES:
        statement = f"The target has {count:,} classes; the limit is {MAX_CLASSES}."
        remedy = None if column.levels else _AS_QUANTITY
        raise TooLargeError(Notice(None, column.name, statement, "too_many_classes", remedy=remedy))


def _class_labels(column: Column, levels: Floats, may_be_booleans: bool) -> list[Label]:
    """Return the label of each of a target's different values. The labels have one type."""
    labels: list[Label] = [column.show(level) for level in levels.tolist()]
    words = [str(label).lower() for label in labels]
    if may_be_booleans and set(words) <= {"false", "true"}:
        return [word == "true" for word in words]
    if any(isinstance(label, float) for label in labels):
        return [float(level) for level in levels]
    return labels


def _has_word_labels(target: Target) -> bool:
    return isinstance(target.classes[0], str | bool)


def _check_known_classes(series: pl.Series, indices: Floats, target: Target) -> None:
    """Refuse the first row whose class the model lacks."""
    unknown_rows = np.flatnonzero(indices == target.outputs)
    if not len(unknown_rows):
        return
    row = int(unknown_rows[0])
    cell = as_text(simplify(series)[row])
    label = quoted(cell) if _has_word_labels(target) else cell[:60]
    message = f"{label} is not one of the model's classes: {listed(target.classes)}."
    raise InputError.from_notices([Notice(row, target.name, message, "unknown_class")])


def _match_words(series: pl.Series, target: Target) -> Floats:
    """Return each cell's class index. An unknown word gets the index after the last."""
    column = CategoricalColumn(
        name=target.name,
        categories=tuple(as_text(label) for label in target.classes),
        typical=0,
        missing=target.missing,
    )
    parsed = read_cells(series, column)
    for unseen in parsed.warnings:
        parsed.values[unseen.rows] = target.outputs
    return parsed.checked_values()


def _read_numbers(series: pl.Series, table: Table, target: Target) -> ParsedCells:
    """Read a target's cells as numbers, spelled as in training unless an option says otherwise."""
    decimal = table.options.decimal or target.decimal
    groups_with_points = decimal == "," and table.separator != ","
    column = NumericColumn(
        name=target.name,
        decimal=decimal,
        thousands="." if groups_with_points else ",",
        missing=target.missing,
        suffix=target.suffix,
        duration=target.duration,
        unit=target.unit or "",
        heeds_signs=target.unit is not None,
        flagged=target.flagged,
    )
    return read_cells(series, column)


def _match_numbers(parsed: ParsedCells, target: Target) -> Floats:
    """Return each cell's class index. An unknown number or a word gets the index after the last."""
    classes = np.array(target.classes, float)
    unknown_index = len(classes)
    is_known = np.isin(parsed.values, classes)
    indices = np.where(is_known, np.searchsorted(classes, parsed.values), unknown_index)
    matched = np.where(np.isnan(parsed.values), np.nan, indices)
    matched[parsed.faulty_rows] = unknown_index
    return matched
