"""Decides the type of each column of a table from all of its cells."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from votary.errors import InputError, Remedy, TooLargeError, listed, quoted
from votary.options import ReadOptions
from votary.schema import NumericColumn
from votary.schema.columns.base import MANY_CATEGORIES
from votary.schema.numbers import DecimalMark
from votary.schema.spelling import MISSING_NUMBER_WORDS, MISSING_WORDS
from votary.support.arrays import Booleans, Floats, Integers
from votary.tables.cells import is_scalar, simplify
from votary.tables.inference.cases import (
    CaseRule,
    all_apart,
    classes_apart,
    inputs_apart,
    none_apart,
)
from votary.tables.inference.dates import learn_dates, serial_warning
from votary.tables.inference.evidence import Evidence
from votary.tables.inference.flags import drop_flags, flagged_columns
from votary.tables.inference.identifiers import judge_words, why_identifier
from votary.tables.inference.numbers import (
    as_tick_box,
    learn_stored_numbers,
    learn_written_numbers,
    respelling_warning,
)
from votary.tables.inference.quantities import as_durations
from votary.tables.inference.summary import ColumnType, with_advice
from votary.tables.inference.typed_column import TypedColumn
from votary.tables.inference.words import KEEP_AS_CATEGORIES, learn_categories, learn_texts
from votary.tables.profiles import NumberProfile, choose_day_first, choose_decimal
from votary.tables.table import Table

_MAX_BRANCHES = 10_000
_LONG_CODE = 1e16  # A float cannot tell integers of this size apart, so they are codes.
_NARROW_TABLE = 3  # With so few columns, a first one that counts the rows is likely an input.
_KEEP_AS_NUMBERS = Remedy("numeric", advice="({} keeps it)")
_READ_AS_NUMBERS = Remedy("numeric", advice="({} reads them as numbers)")


class ColumnTyper:
    """Types a table's columns. The columns share evidence, since a file spells things one way."""

    def __init__(self, table: Table, options: ReadOptions, *, for_trees: bool = False) -> None:
        self._table = table
        self._options = options
        self._for_trees = for_trees  # Trees have no use for text, nor for very many categories.
        self._series = {
            series.name: simplify(series) for series in table.frame if is_scalar(series)
        }
        self.forced_numeric = {table.column(name).name for name in options.numeric}
        self.forced_categorical = {table.column(name).name for name in options.categorical}
        self.forced_text = {table.column(name).name for name in options.text}
        self._check_forced_once()
        as_written = {*self.forced_categorical, *self.forced_text, *table.declared}
        self._flagged = flagged_columns(self._series) - as_written
        self._series |= {name: drop_flags(self._series[name]) for name in self._flagged}
        self._evidence = Evidence(table, self._series)
        self._outcomes: Integers | None = None

    def tell_outcomes(self, outcomes: Integers) -> None:
        """Take each row's class, or its target's band, to show whether a category's case counts."""
        self._outcomes = outcomes

    def for_rows(self, rows: Integers) -> "ColumnTyper":
        """Return a typer for only some of the table's rows."""
        table = replace(self._table, frame=self._table.frame[rows])
        return ColumnTyper(table, self._options, for_trees=self._for_trees)

    def infer(self, name: str) -> TypedColumn:
        """Type a column that a model might learn from."""
        has_faults = any(fault.column == name for fault in self._table.faults)
        if name not in self._series or has_faults:
            values = np.zeros(len(self._table))
            return TypedColumn("text", values, remarks=["holds lists or objects"])
        if name in self.forced_numeric:
            return self.numbers(name)
        if name in self.forced_categorical:
            return self._forced_categories(name)
        if name in self.forced_text:
            return self._texts(name)
        if self.is_declared_categorical(name):
            return self._declared_categories(name)
        if self.holds_dates(name):
            return self.dates(name).unless_constant()
        if self.holds_numbers(name):
            return self._infer_from_numbers(name)
        typed = self._infer_from_words(name)
        units = self._evidence.units.get(name)
        if units and units.varies:
            return typed.with_warning(units.warning())
        return typed

    def infer_ignored(self, name: str) -> TypedColumn:
        """Type an ignored column for the summary. Its faults are no reason to stop."""
        try:
            typed = self.infer(name)
        except InputError:
            is_gap = self._series[name].is_null().to_numpy()
            return TypedColumn("text", _gaps_only(is_gap), remarks=["ignored"])
        return TypedColumn(typed.type, typed.values, remarks=["ignored"])

    def is_declared_categorical(self, name: str) -> bool:
        """Return whether the source declares a column categorical, and no option overrides it."""
        return self._table.declared.get(name) == "categorical" and name not in self.forced_numeric

    def holds_numbers(self, name: str) -> bool:
        """Return whether a column holds quantities, as opposed to words or codes."""
        series = self._series[name]
        if series.dtype.is_integer():
            return not (series.cast(pl.Float64).abs() >= _LONG_CODE).all()
        profile = self._evidence.numbers.get(name)
        if profile:
            return not profile.code
        return series.dtype.is_float() or self.has_units(name)

    def has_units(self, name: str) -> bool:
        """Return whether a column of text holds durations, or varied numbers with one unit."""
        if name in self._evidence.durations:
            return True
        units = self._evidence.units.get(name)
        return bool(units and units.suffix and units.varies)

    def holds_dates(self, name: str) -> bool:
        """Return whether a column holds dates or times of day."""
        if self._series[name].dtype.is_temporal():
            return True
        return name in self._evidence.dates and name not in self._evidence.durations

    def numbers(self, name: str) -> TypedColumn:
        """Read a column as numbers."""
        typed = self._learn_numbers(name)
        if typed.column is None and name in self.forced_numeric:
            raise InputError(
                f"The column {quoted(name)} holds no numbers, so it cannot be numeric.",
                remedy=Remedy("numeric", advice="Leave it out of {}."),
            )
        if self._table.frame[name].dtype == pl.Duration:
            return as_durations(typed)
        if name in self._flagged and isinstance(typed.column, NumericColumn):
            remarks = [*typed.remarks, "flags such as the b of 125 b are dropped"]
            return replace(typed, column=replace(typed.column, flagged=True), remarks=remarks)
        return typed

    def dates(self, name: str) -> TypedColumn:
        """Read a column as dates or times of day."""
        profile = self._evidence.dates.get(name)
        day_first = self._options.day_first
        if profile and day_first is None:
            day_first = choose_day_first(profile, list(self._evidence.dates.values()))
        return learn_dates(self._series[name], profile, day_first, self._learned_gaps)

    def categories(self, name: str) -> TypedColumn:
        """Read a column as categories. Forced or declared ones keep their spellings apart."""
        return self._categories(name, partial(inputs_apart, outcomes=self._outcomes))

    def classes(self, name: str) -> TypedColumn:
        """Read a target as categories."""
        return self._categories(name, classes_apart)

    def _categories(self, name: str, apart: CaseRule) -> TypedColumn:
        as_written = name in self.forced_categorical or self.is_declared_categorical(name)
        gaps = self._gaps_among_words(name)
        return learn_categories(self._series[name], gaps, all_apart if as_written else apart)

    def groups(self, name: str) -> Floats:
        """Return each row's group. Spellings merge, since a split group would leak across folds."""
        gaps = self._gaps_among_words(name)
        return learn_categories(self._series[name], gaps, none_apart).values

    def _check_forced_once(self) -> None:
        times_forced = Counter([*self.forced_numeric, *self.forced_categorical, *self.forced_text])
        forced_twice = sorted(name for name, times in times_forced.items() if times > 1)
        if forced_twice:
            raise InputError(
                f"{listed(forced_twice)} cannot be both: "
                "choose one of numeric, categorical and text."
            )

    def _learn_numbers(self, name: str) -> TypedColumn:
        series = self._series[name]
        gaps = self._learned_gaps
        durations = self._evidence.durations.get(name)
        if durations:
            return durations.learn(gaps)
        units = self._evidence.units.get(name)
        if units and units.suffix:
            decimal = self._decimal(units.numbers)
            typed = learn_written_numbers(series, units.numbers, decimal, gaps, units.suffix)
            return typed.with_warning(units.warning())
        if series.dtype != pl.String:
            return learn_stored_numbers(series, gaps)
        profile = self._evidence.numbers.get(name) or NumberProfile(series)
        is_stored = self._table.is_workbook and profile.could_be_stored
        decimal = "." if is_stored else self._decimal(profile)
        return learn_written_numbers(series, profile, decimal, gaps)

    def _texts(self, name: str) -> TypedColumn:
        return learn_texts(self._series[name], self._gaps_among_words(name))

    def _infer_from_numbers(self, name: str) -> TypedColumn:
        """Type a column of numbers as an identifier, a tick box, a constant or a quantity."""
        series = self._series[name]
        typed = self.numbers(name)
        reason = self._why_identifier(name, typed.values)
        if reason:
            remark = with_advice(reason, _KEEP_AS_NUMBERS)
            return TypedColumn("identifier", typed.values, remarks=[remark])
        tick_box = as_tick_box(typed, series)
        if tick_box:
            return tick_box
        typed = typed.unless_constant()
        return typed.with_warning(respelling_warning(series)).with_warning(serial_warning(typed))

    def _why_identifier(self, name: str, values: Floats) -> str | None:
        header = self._table.header
        derived = self._table.derived
        is_first = name == self._table.frame.columns[0]
        has_header = len(header.unnamed) < len(header.names)
        is_unnamed_index = is_first and has_header and name in header.unnamed
        is_narrow = len(self._series.keys() - derived) <= _NARROW_TABLE
        is_leading = name in derived or (is_first and not is_narrow)
        return why_identifier(values, name, unnamed=is_unnamed_index, leading=is_leading)

    def _forced_categories(self, name: str) -> TypedColumn:
        typed = self.categories(name)
        if self._for_trees and typed.column and typed.column.levels > _MAX_BRANCHES:
            raise TooLargeError(
                f"The column {quoted(name)} has {typed.column.levels:,} categories; "
                f"the limit for a tree is {_MAX_BRANCHES:,}."
            )
        return typed

    def _declared_categories(self, name: str) -> TypedColumn:
        """Believe a source that declares categories, unless the cells are prose or never recur."""
        cells = self._series[name].drop_nulls()
        different = cells.n_unique()
        is_too_many = self._for_trees and different > MANY_CATEGORIES
        if different in (1, len(cells)) or is_too_many:
            return self._infer_from_words(name)
        is_bare_numbers = self.holds_numbers(name) and not self.has_units(name)
        if is_bare_numbers or self.holds_dates(name):
            return self.categories(name)
        words, _ = self._words_and_gaps(name)
        verdict = judge_words(words)
        if verdict and verdict.type == "text":
            return self._infer_from_words(name)
        return self.categories(name)

    def _infer_from_words(self, name: str) -> TypedColumn:
        """Type a column of words as categories, free text, an identifier or a constant."""
        words, is_gap = self._words_and_gaps(name)
        verdict = judge_words(words)
        if verdict is None:
            typed = self._categories_or_codes(name)
            # One word against blanks is a tick box, and tells as much as yes and no.
            return typed if is_gap.any() else typed.unless_constant()
        if verdict.type == "identifier" or self._for_trees:
            left_out_as: ColumnType = "text" if verdict.type == "text" else "identifier"
            remark = with_advice(verdict.reason, KEEP_AS_CATEGORIES)
            return TypedColumn(left_out_as, _gaps_only(is_gap), remarks=[remark])
        if verdict.type == "text":
            return self._texts(name)
        return self.categories(name)

    def _categories_or_codes(self, name: str) -> TypedColumn:
        """Read a column as categories, with a remark if they could also be read as numbers."""
        typed = self.categories(name)
        profile = self._evidence.numbers.get(name)
        code = profile.code if profile else None
        if code is None:
            return typed
        remark = with_advice(f"codes such as {quoted(code)} stay text", _READ_AS_NUMBERS)
        return replace(typed, remarks=[*typed.remarks, remark])

    def _words_and_gaps(self, name: str) -> tuple[pl.Series, Booleans]:
        """Return the cells that are not gaps, in lower case, and whether each row is a gap."""
        texts = self._series[name].cast(pl.String).str.strip_chars().str.to_lowercase()
        is_gap = texts.is_in(list(self._gaps_among_words(name))).fill_null(True)
        return texts.filter(~is_gap), is_gap.to_numpy()

    def _decimal(self, profile: NumberProfile) -> DecimalMark:
        if self._options.decimal:
            return self._options.decimal
        others = list(self._evidence.numbers.values())
        return choose_decimal(profile, others, self._table.separator)

    def _gaps_among_words(self, name: str) -> frozenset[str]:
        """Return the words that are gaps in a column of words.

        NA and None are categories, unless the file's numbers use the same word for gaps.
        """
        if name in self.forced_categorical and name not in self._evidence.numbers:
            return MISSING_WORDS
        gaps = MISSING_WORDS | self._evidence.number_gaps
        if "-" in gaps and (self._series[name].cast(pl.String) == "+").any():
            return gaps - {"-"}  # Beside a plus, a minus is a category.
        return gaps

    @property
    def _learned_gaps(self) -> set[str]:
        """The words for a gap that this file's numbers use, beyond those that all columns know."""
        return self._evidence.number_gaps - MISSING_NUMBER_WORDS


def _gaps_only(is_gap: Booleans) -> Floats:
    """Return the values of a left-out column, of which only the gaps are ever counted."""
    return np.where(is_gap, np.nan, 0.0)
