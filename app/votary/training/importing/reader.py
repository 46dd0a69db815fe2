"""Reading a table for imported models, whose columns are typed as the models take them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from votary import tables
from votary.ensemble.onnx_model import OnnxModel
from votary.errors import InputError, listed, quoted
from votary.schema import Schema, Task, Values
from votary.schema.spelling import MISSING_NUMBER_WORDS
from votary.support.arrays import Integers
from votary.tables import Dataset, ReadOptions, Table
from votary.training.importing.cells import TableCells
from votary.training.importing.classes import with_classes
from votary.training.importing.contracts import schema_column
from votary.training.importing.files import blaming_version
from votary.training.importing.inputs import ColumnFacts, find_inputs
from votary.training.importing.models import ImportedModel
from votary.training.importing.reading import Reading
from votary.training.importing.settled import Settled
from votary.training.importing.trials import settle

# For each column that some model takes, what each of those models knows and how it reads it.
_Uses: TypeAlias = dict[str, list[tuple[ColumnFacts, Reading]]]

_CHECKED_ROWS = 5000
_FEW_WORDS = 30  # A column with no more distinct words than this is never free text.


@dataclass(frozen=True)
class CheckedRows:
    """The rows of the table on which each member must answer as its original does."""

    places: Integers
    values: Values


class ImportReader:
    """A stand-in for `tables.learn`, which types columns as some imported models need them.

    After a call, `settled` holds how each model takes the table. With `only_theirs`, columns that
    no model takes are left out.
    """

    def __init__(
        self,
        models: Sequence[ImportedModel],
        source: Any,
        categories: Mapping[str, list[Any]],
        *,
        only_theirs: bool,
    ) -> None:
        self._models = models
        self._source = source
        self._categories = categories
        self._only_theirs = only_theirs
        self._table: Table | None = None  # The first table. A later call has some of its rows.
        self._rows = np.empty(0, np.int64)
        self.settled: list[Settled] = []

    def __call__(
        self, table: Table, target: str, options: ReadOptions, *, task: Task | None
    ) -> Dataset:
        task = self._task(task)
        excluded = {table.column(name).name for name in (target, *options.ignore)}
        candidates = [name for name in table.frame.columns if name not in excluded]
        if self._table is None:
            self._settle(table, target, options, candidates)
        uses = self._uses()

        options = _with_kinds(options, table, uses)
        if self._only_theirs:
            unused = [name for name in candidates if name not in uses]
            options = replace(options, ignore=(*options.ignore, *unused))
        dataset = tables.learn(table, target, options, task=task)
        learned = {column.name: column for column in dataset.schema.columns}
        _refuse_if_any([name for name in uses if name not in learned])

        learned |= {name: schema_column(learned[name], uses[name], table) for name in uses}
        columns = tuple(learned[name] for name in candidates if name in learned)
        models = [settled.inputs.model for settled in self.settled]
        target_column, targets = with_classes(dataset, models)
        schema = Schema(columns, target_column, dataset.schema.left_out)
        values = tables.match(replace(table, options=options), schema).values[dataset.kept]
        return replace(dataset, schema=schema, values=values, targets=targets)

    def checked_rows(self, schema: Schema) -> CheckedRows:
        """Read some of the table's rows as a request's would be read."""
        assert self._table is not None
        matched = tables.match(self._table, schema)
        faulty = [fault.row or 0 for fault in matched.faults]
        places = self._rows[~np.isin(self._rows, faulty)]
        return CheckedRows(places, matched.values[places])

    def _settle(
        self, table: Table, target: str, options: ReadOptions, candidates: list[str]
    ) -> None:
        broken_rows = [fault for fault in table.faults if fault.column is None]
        if broken_rows:
            raise InputError.from_notices(broken_rows)
        cells = TableCells(table, self._source, options, self._categories)
        texts = cells.texts(table.column(target).name).str.strip().str.lower()
        is_labelled = texts.notna() & ~texts.isin(MISSING_NUMBER_WORDS - {"none", "na", "-"})
        if not is_labelled.any():
            raise InputError(f"The target {quoted(target)} has no values.")
        self._table = table
        self._rows = np.random.default_rng(0).permutation(np.flatnonzero(is_labelled))
        self._rows = self._rows[:_CHECKED_ROWS]
        for model in self._models:
            with blaming_version(model.name, model.version_remark):
                inputs = find_inputs(model, cells, candidates)
            names = [facts.name for facts in inputs.columns if facts.name]
            _refuse_if_any([name for name in names if cells.series(name).isna().all()])
            self.settled.append(_with_onnx_labels(settle(inputs, cells, self._rows), self._rows))

    def _uses(self) -> _Uses:
        uses: _Uses = {}
        for settled in self.settled:
            for index, reading in settled.readings.items():
                facts = settled.inputs.columns[index]
                uses.setdefault(str(facts.name), []).append((facts, reading))
        return uses

    def _task(self, asked: Task | None) -> Task:
        """Return the task of all the models, which must be the task that was asked for, if any."""
        tasks = {model.task for model in self._models}
        if asked is not None:
            tasks.add(asked)
        if len(tasks) > 1:
            answers = {"regression": "values", "classification": "classes"}
            kinds = [f"{model.name}: {answers[model.task]}" for model in self._models]
            raise InputError(f"The models and the task do not agree. They predict {listed(kinds)}.")
        return tasks.pop()


def _with_onnx_labels(settled: Settled, rows: Integers) -> Settled:
    """Add a graph's classes, which show only in its answers."""
    model = settled.inputs.model
    if not (isinstance(model.estimator, OnnxModel) and model.estimator.is_classifier):
        return settled
    labels = model.estimator.labels(settled.rows(rows))
    model = replace(model, classes=labels if len(labels) > 1 else None)
    return replace(settled, inputs=replace(settled.inputs, model=model))


def _with_kinds(options: ReadOptions, table: Table, uses: _Uses) -> ReadOptions:
    """Fix the kind of each column that a model takes. The reader finds dates for itself."""
    kinds = {name: _kind(name, uses[name], table, options) for name in uses}
    lists = {}
    for kind in ("numeric", "categorical", "text"):
        others = [name for name in getattr(options, kind) if table.column(name).name not in uses]
        lists[kind] = (*others, *(name for name in uses if kinds[name] == kind))
    return replace(
        options, numeric=lists["numeric"], categorical=lists["categorical"], text=lists["text"]
    )


def _kind(
    name: str, uses: list[tuple[ColumnFacts, Reading]], table: Table, options: ReadOptions
) -> str:
    kinds = {reading.kind for _, reading in uses}
    if len(kinds) > 1:
        raise InputError(
            f"The models take {quoted(name)} in different ways: {listed(sorted(kinds))}. Import "
            "them apart, or give one of them a copy of the column under another name."
        )
    kind = kinds.pop()
    if kind in ("numeric", "date"):
        return kind
    cells = table.frame[name]
    is_varied = cells.n_unique() > max(len(cells) / 2, _FEW_WORDS)
    is_text = is_varied or any(table.column(column).name == name for column in options.text)
    is_listed = any(facts.known or not reading.is_text for facts, reading in uses)
    return "text" if is_text and not is_listed else "categorical"


def _refuse_if_any(empty_columns: list[str]) -> None:
    if empty_columns:
        raise InputError(
            f"The models need {listed(empty_columns)}, but the table has no values there."
        )
