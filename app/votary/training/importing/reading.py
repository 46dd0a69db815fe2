"""Reading a table for imported models. Their columns are typed as pandas would have typed them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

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

_Kind = Literal["numeric", "categorical", "text", "date"]
_KINDS: tuple[_Kind, ...] = ("numeric", "categorical", "text")  # Those that an option can force.


class ImportReader:
    """Stands in for `tables.learn`, and keeps what it finds out about each model's inputs."""

    def __init__(self, sources: Sequence[ImportedModel], *, only_theirs: bool) -> None:
        self._sources, self._only_theirs = sources, only_theirs
        self.inputs: list[Inputs] = []

    def __call__(
        self, table: Table, target: str, options: ReadOptions, *, task: Task | None
    ) -> Dataset:
        spared = {table.column(name).name for name in (target, *options.ignore)}
        candidates = [name for name in table.frame.columns if name not in spared]
        self.inputs = [find_inputs(source, table, candidates) for source in self._sources]
        known: dict[str, list[object]] = {}
        for inputs in self.inputs:
            for name, categories in zip(inputs.columns, inputs.categories, strict=True):
                if name is not None:
                    known.setdefault(name, []).extend(c for c in categories if c is not None)
        if empty := [name for name in known if table.frame[name].null_count() == len(table)]:
            raise InputError(f"The models need {listed(empty)}, but the table has no values there.")

        chosen = {table.column(name).name for kind in _KINDS for name in getattr(options, kind)}
        kinds = {name: self._kind(table, name, known[name]) for name in known if name not in chosen}
        forced = {k: (*getattr(options, k), *(n for n in kinds if kinds[n] == k)) for k in _KINDS}
        unused = [name for name in candidates if self._only_theirs and name not in known]
        options = replace(options, ignore=(*options.ignore, *unused), **forced)  # type: ignore[arg-type]
        dataset = tables.learn(table, target, options, task=self._task(task))

        learned = {column.name: column for column in dataset.schema.columns}
        if lacking := [name for name in known if name not in learned]:
            raise InputError(
                f"The models need {listed(lacking)}, but the table has no values there."
            )
        columns = [
            _with_categories(learned[name], known[name], self._gap_words(table, name))
            if name in known
            else learned[name]
            for name in candidates
            if name in learned
        ]
        target_column, targets = with_classes(dataset, self._sources)
        schema = Schema(tuple(columns), target_column, dataset.schema.left_out)
        values = tables.match(replace(table, options=options), schema).values[dataset.kept]
        return replace(dataset, schema=schema, values=values, targets=targets)

    def _task(self, asked: Task | None) -> Task | None:
        tasks: set[Task] = {
            "classification" if s.classes != [] else "regression" for s in self._sources
        }
        if len(tasks | {asked} - {None}) > 1:
            kinds = (
                f"{s.name}: {'values' if s.classes == [] else 'classes'}" for s in self._sources
            )
            raise InputError(f"The models and the task do not agree. They predict {listed(kinds)}.")
        return tasks.pop()

    def _kind(self, table: Table, name: str, known: list[object]) -> _Kind:
        cells = table.frame[name]
        if any(isinstance(category, str | bool) for category in known) or cells.dtype == pl.Boolean:
            return "categorical"
        if any(isinstance(category, int) and abs(category) >= 2**53 for category in known):
            return "categorical"  # As numbers, neighbouring codes would run together.
        if cells.dtype.is_temporal():
            return "date"
        if table.typed and not cells.dtype.is_numeric() and self._runs_as_it_is(name):
            return _kind_of_words(cells)  # Its own code may well expect them as text.
        texts = cells.cast(pl.String).drop_nulls()
        texts = texts.filter(~texts.str.to_lowercase().is_in([*MISSING_NUMBER_WORDS, "nan"]))
        if not plain_numbers(texts).has_nulls() or (
            NumberProfile(texts).mostly_numbers and not self._runs_as_it_is(name)
        ):
            return "numeric"
        if DateProfile.of(texts):
            return "date"
        return _kind_of_words(texts)

    def _gap_words(self, table: Table, name: str) -> list[str]:
        """Those such as "?" that Votary would take for gaps, but a model's own code may know."""
        cells = table.frame[name]
        if cells.dtype.is_numeric() or not self._runs_as_it_is(name):
            return []
        words = MISSING_WORDS - {""} if table.typed else {"?"}  # pandas reads the others as gaps.
        return [
            cell for cell in cells.cast(pl.String).drop_nulls().unique() if fold_text(cell) in words
        ]

    def _runs_as_it_is(self, name: str) -> bool:
        """Whether some model takes the column in a way that Votary cannot follow."""
        return any(name in one.columns and not one.is_traced for one in self.inputs)


def _kind_of_words(cells: pl.Series) -> _Kind:
    return "text" if 2 * cells.n_unique() > max(len(cells), 60) else "categorical"


def _with_categories(column: Column, known: list[object], gap_words: list[str]) -> Column:
    """A model may know categories that the table lacks, and tells a new one from a gap."""
    if not isinstance(column, CategoricalColumn):
        return column
    own = {*column.categories, *gap_words}
    vocabulary, spellings = Vocabulary(column.categories), list(dict.fromkeys(map(as_text, known)))
    # The model's spelling wins, but two that it keeps apart stay apart.
    own -= {
        column.categories[at] for s in spellings if (at := vocabulary.find_value(s)) is not None
    }
    categories = tuple(sorted(own | set(spellings)))
    if {fold_text(c) for c in categories} <= set(BOOLEANS) and str not in map(type, known):
        categories = BOOLEANS  # A table may show only one of them.
    typical = Vocabulary(categories).find_value(column.show(column.typical)) or 0
    return replace(column, categories=categories, typical=float(typical), open_ended=True)
