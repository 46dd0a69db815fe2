"""Reading a table for imported models, whose columns are typed as pandas would have typed them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, TypeAlias

import polars as pl

from votary import tables
from votary.errors import InputError, listed
from votary.schema import CategoricalColumn, Column, Schema, Task
from votary.schema.columns.categorical import BOOLEANS
from votary.schema.spelling import (
    MISSING_NUMBER_WORDS,
    MISSING_WORDS,
    Vocabulary,
    as_text,
    fold_text,
)
from votary.tables import Dataset, ReadOptions, Table
from votary.tables.cells import plain_numbers
from votary.tables.profiles import DateProfile, NumberProfile
from votary.training.importing.classes import with_classes
from votary.training.importing.inputs import Inputs, find_inputs
from votary.training.importing.models import ImportedModel

_Kind: TypeAlias = Literal["numeric", "categorical", "text", "date"]
# For each column that some model takes, the categories that the models know in that column.
_Needed: TypeAlias = dict[str, list[object]]

_EXACT_INTEGERS = 2**53  # A float holds every integer below this.
_FEW_WORDS = 30  # A column with no more distinct words than this is never free text.


class ImportReader:
    """A stand-in for `tables.learn`, which types columns as some imported models need them.

    After a call, `inputs` holds how each model takes the table. With `only_theirs`, columns that no
    model takes are left out.
    """

    def __init__(self, models: Sequence[ImportedModel], *, only_theirs: bool) -> None:
        self._models = models
        self._only_theirs = only_theirs
        self.inputs: list[Inputs] = []

    def __call__(
        self, table: Table, target: str, options: ReadOptions, *, task: Task | None
    ) -> Dataset:
        excluded = {table.column(name).name for name in (target, *options.ignore)}
        candidates = [name for name in table.frame.columns if name not in excluded]
        self.inputs = [find_inputs(model, table, candidates) for model in self._models]
        needed = self._needed_columns()
        _refuse_if_any([name for name in needed if table.frame[name].null_count() == len(table)])

        options = self._with_kinds(options, table, needed)
        if self._only_theirs:
            unused = [name for name in candidates if name not in needed]
            options = replace(options, ignore=(*options.ignore, *unused))
        dataset = tables.learn(table, target, options, task=self._task(task))
        learned = {column.name: column for column in dataset.schema.columns}
        _refuse_if_any([name for name in needed if name not in learned])

        for name, known in needed.items():
            learned[name] = _with_categories(learned[name], known, self._gap_words(table, name))
        columns = tuple(learned[name] for name in candidates if name in learned)
        target_column, targets = with_classes(dataset, self._models)
        schema = Schema(columns, target_column, dataset.schema.left_out)
        values = tables.match(replace(table, options=options), schema).values[dataset.kept]
        return replace(dataset, schema=schema, values=values, targets=targets)

    def _needed_columns(self) -> _Needed:
        needed: _Needed = {}
        for inputs in self.inputs:
            for name, categories in zip(inputs.columns, inputs.categories, strict=True):
                if name is not None:
                    known = needed.setdefault(name, [])
                    known += [category for category in categories if category is not None]
        return needed

    def _with_kinds(self, options: ReadOptions, table: Table, needed: _Needed) -> ReadOptions:
        """Fix the kind of each needed column for which the user gave none."""
        given = (*options.numeric, *options.categorical, *options.text)
        typed_by_user = {table.column(name).name for name in given}
        # No option fixes a date, which the reader finds for itself.
        by_kind: dict[_Kind, list[str]] = {"numeric": [], "categorical": [], "text": [], "date": []}
        for name, known in needed.items():
            if name not in typed_by_user:
                by_kind[self._kind(table, name, known)].append(name)
        return replace(
            options,
            numeric=(*options.numeric, *by_kind["numeric"]),
            categorical=(*options.categorical, *by_kind["categorical"]),
            text=(*options.text, *by_kind["text"]),
        )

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

    def _kind(self, table: Table, name: str, known: list[object]) -> _Kind:
        """Return the kind that the models most likely took a column for."""
        cells = table.frame[name]
        if cells.dtype == pl.Boolean or not all(_fits_a_float(category) for category in known):
            return "categorical"
        if cells.dtype.is_temporal():
            return "date"
        runs_as_it_is = self._runs_as_it_is(name)
        if runs_as_it_is and table.typed and not cells.dtype.is_numeric():
            return _kind_of_words(cells)  # The model's own code may well expect these as text.

        texts = cells.cast(pl.String).drop_nulls()
        is_gap = texts.str.to_lowercase().is_in([*MISSING_NUMBER_WORDS, "nan"])
        texts = texts.filter(~is_gap)
        if not plain_numbers(texts).has_nulls():
            return "numeric"
        if not runs_as_it_is and NumberProfile(texts).mostly_numbers:
            return "numeric"
        if DateProfile.of(texts):
            return "date"
        return _kind_of_words(texts)

    def _gap_words(self, table: Table, name: str) -> list[str]:
        """Return the cells, such as "?", that are gaps to Votary but may be words to a model."""
        cells = table.frame[name]
        if cells.dtype.is_numeric() or not self._runs_as_it_is(name):
            return []
        # In a file of text, pandas reads all the other words as gaps too.
        words = MISSING_WORDS - {""} if table.typed else {"?"}
        distinct_cells = cells.cast(pl.String).drop_nulls().unique()
        return [cell for cell in distinct_cells if fold_text(cell) in words]

    def _runs_as_it_is(self, name: str) -> bool:
        """Return whether some model takes the column in a way that Votary cannot follow."""
        return any(name in inputs.columns and not inputs.is_traced for inputs in self.inputs)


def _refuse_if_any(empty_columns: list[str]) -> None:
    if empty_columns:
        raise InputError(
            f"The models need {listed(empty_columns)}, but the table has no values there."
        )


def _fits_a_float(category: object) -> bool:
    """Return whether a category can be read as a number without running into its neighbours."""
    if isinstance(category, str | bool):
        return False
    return not isinstance(category, int) or abs(category) < _EXACT_INTEGERS


def _kind_of_words(cells: pl.Series) -> _Kind:
    is_free_text = cells.n_unique() > max(len(cells) / 2, _FEW_WORDS)
    return "text" if is_free_text else "categorical"


def _with_categories(column: Column, known: list[object], gap_words: list[str]) -> Column:
    """Add the categories that only a model knows, and let the model tell a new one from a gap."""
    if not isinstance(column, CategoricalColumn):
        return column
    # The model's spelling wins, but two spellings that the model keeps apart stay apart.
    model_spellings = {as_text(category) for category in known}
    table_spellings = {*column.categories, *gap_words}
    vocabulary = Vocabulary(column.categories)
    for spelling in model_spellings:
        index = vocabulary.find_value(spelling)
        if index is not None:
            table_spellings.discard(column.categories[index])
    categories = tuple(sorted(table_spellings | model_spellings))

    looks_boolean = all(fold_text(category) in BOOLEANS for category in categories)
    model_knows_words = any(type(category) is str for category in known)
    if looks_boolean and not model_knows_words:
        categories = BOOLEANS  # A table may show only one of the two.
    typical = Vocabulary(categories).find_value(column.show(column.typical)) or 0
    return replace(column, categories=categories, typical=float(typical), open_ended=True)
