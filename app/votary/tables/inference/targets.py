"""Reads the column to be predicted, and infers the task from it."""

from dataclasses import replace

import numpy as np
import polars as pl

from votary.errors import InputError, Notice, Remedy, TooLargeError, listed, quoted
from votary.schema import CategoricalColumn, Label, NumericColumn, Target, Task
from votary.schema.spelling import Vocabulary, as_text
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


def learn_target(
    table: Table, typer: ColumnTyper, name: str, task: Task | None
) -> tuple[Target, TypedColumn, Notice]:
    """The target; its values, which are class indices or numbers; and a sentence on the task."""
    if task not in (None, "classification", "regression"):
        raise InputError(f"The task must be 'classification' or 'regression', not {quoted(task)}.")
    if faults := [fault for fault in table.faults if fault.column == name]:
        raise InputError.from_notices(faults)
    cells = simplify(table.frame[name])  # Refuses a column of lists or bytes.
    reason = "as asked"
    override = None
    if task is None and typer.is_declared_categorical(name):
        task, reason = "classification", "since the target is declared to hold categories"
    inferred = _read(table, typer, name, task)
    column, known = inferred.column, inferred.values[~np.isnan(inferred.values)]
    if column is None:
        raise InputError(f"The target {quoted(name)} is missing in every row.")
    levels = np.unique(known)
    if task is None:
        task, reason = _infer_task(not column.levels, levels, len(known))
        if not column.levels:
            other_task = "classification" if task == "regression" else "regression"
            override = Remedy("task", (other_task,), "Give {} to override that.")
    sentence = Notice.general(f"The task is {task}, {reason}.", "task", override)
    decimal = column.decimal if isinstance(column, NumericColumn) else "."
    if task == "regression":
        assert isinstance(column, NumericColumn)
        target = Target(name, task, (), decimal, column.missing, column.suffix, column.duration)
        return target, inferred, sentence

    if len(levels) > MAX_CLASSES:
        fault = f"The target has {len(levels):,} classes; the limit is {MAX_CLASSES}."
        remedy = None if column.levels else _AS_QUANTITY
        raise TooLargeError(Notice(None, name, fault, "too_many_classes", remedy=remedy))
    classes: list[Label] = [column.show(level) for level in levels.tolist()]
    # A format with no types spells its booleans, as it does its integers.
    spelled = not table.typed and name not in typer.forced_categorical
    words = [str(label).lower() for label in classes]
    if (spelled or cells.dtype == pl.Boolean) and set(words) <= {"false", "true"}:
        classes = [word == "true" for word in words]
        if classes == [True, False]:  # TRUE sorts before false.
            classes, inferred = [False, True], replace(inferred, values=1 - inferred.values)
    elif any(isinstance(label, float) for label in classes):
        classes = levels.tolist()
    indices = np.where(np.isnan(inferred.values), np.nan, np.searchsorted(levels, inferred.values))
    target = Target(name, task, tuple(classes), decimal, column.missing)
    return target, replace(inferred, values=indices), sentence


def match_targets(
    table: Table, target: Target, *, new_classes: bool = False
) -> tuple[Floats | Integers, Integers] | None:
    """A table's targets as a model knows them, and the rows that have one; None if it has none.

    With `new_classes`, a class that the model lacks gets the index after its last.
    """
    position = Vocabulary(table.frame.columns).find(target.name)
    if position is None:
        return None
    series = table.frame.to_series(position)
    if target.task == "regression":
        return known_targets(_read_numbers(series, table, target).checked_values(), target)
    if isinstance(target.classes[0], str | bool):
        indices = _match_words(series, target)
    else:
        indices = _match_numbers(_read_numbers(series, table, target), target)
    if not new_classes and (rows := np.flatnonzero(indices == target.outputs).tolist()):
        cell = as_text(simplify(series)[rows[0]])
        label = quoted(cell) if isinstance(target.classes[0], str | bool) else cell[:60]
        message = f"{label} is not one of the model's classes: {listed(target.classes)}."
        raise InputError.from_notices([Notice(rows[0], target.name, message, "unknown_class")])
    return known_targets(indices, target)


def known_targets(values: Floats, target: Target) -> tuple[Floats | Integers, Integers]:
    kept = np.flatnonzero(~np.isnan(values))
    return values[kept].astype(np.int64) if target.classes else values[kept], kept


def _read(table: Table, typer: ColumnTyper, name: str, task: Task | None) -> TypedColumn:
    if name in typer.forced_categorical and task != "regression":
        return typer.categories(name)
    if name in typer.forced_numeric:
        return typer.numbers(name)
    if typer.holds_numbers(name):
        numbers = typer.numbers(name)
        levels = np.unique(numbers.values[~np.isnan(numbers.values)])
        cells = table.frame[name]
        if typer.has_units(name) or (cells.dtype == pl.String and respelled_numbers(cells)):
            # Such as '3 stars', or 1.1 beside 1.10. A few of them are labels.
            few = len(levels) <= max(min(MAX_INFERRED_CLASSES, len(table) / 2), 2)
            if task == "classification" or (task is None and few):
                return typer.categories(name)
        task = task or _infer_task(True, levels, len(table))[0]
        # Among classes, a rare word is one more class, and a label that came as text stays text.
        as_written = table.typed and not cells.dtype.is_numeric()
        rounded = np.any(np.abs(levels) >= 2**53)  # As floats, such labels would lose digits.
        if task == "regression" or not (numbers.strays or as_written or rounded):
            return numbers
    elif task == "regression":
        if table.frame[name].dtype == pl.String:  # Codes such as 007 are numbers here.
            numbers = typer.numbers(name)
            if numbers.column and not numbers.strays:
                return numbers
        examples = listed(table.frame[name].drop_nulls().unique(maintain_order=True), most=3)
        raise InputError(
            f"Regression needs numbers, but the target {quoted(name)} holds {examples}."
        )
    return typer.categories(name)


def _infer_task(numeric: bool, levels: Floats, rows: int) -> tuple[Task, str]:
    if not numeric:
        return "classification", "since the target holds categories"
    whole = not np.any(levels % 1)
    held = f"since the target holds {len(levels):,} different {'whole ' * whole}numbers"
    if len(levels) <= 2 or (whole and len(levels) <= min(MAX_INFERRED_CLASSES, rows / 2)):
        return "classification", held
    return "regression", held


def _match_words(series: pl.Series, target: Target) -> Floats:
    column = CategoricalColumn(
        name=target.name,
        categories=tuple(as_text(label) for label in target.classes),
        typical=0,
        missing=target.missing,
    )
    cells = read_cells(series, column)
    for warning in cells.warnings:
        cells.values[warning.rows] = target.outputs
    return cells.checked_values()


def _read_numbers(series: pl.Series, table: Table, target: Target) -> ParsedCells:
    decimal = table.options.decimal or target.decimal
    column = NumericColumn(
        name=target.name,
        decimal=decimal,
        thousands="." if decimal == "," and table.separator != "," else ",",
        missing=target.missing,
        suffix=target.suffix,
        duration=target.duration,
    )
    return read_cells(series, column)


def _match_numbers(cells: ParsedCells, target: Target) -> Floats:
    classes, values = np.array(target.classes, float), cells.values
    indices = np.where(np.isin(values, classes), np.searchsorted(classes, values), len(classes))
    matched = np.where(np.isnan(values), np.nan, indices)
    matched[[fault.row or 0 for fault in cells.faults]] = len(classes)  # A word among numbers.
    return matched
