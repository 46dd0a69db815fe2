"""Decides the type of each column of a table from all of its cells."""

from collections import Counter
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from votary.errors import InputError, Remedy, TooLargeError, listed, quoted
from votary.schema.columns.base import MANY_CATEGORIES
from votary.schema.numbers import DecimalMark, parse_number
from votary.schema.spelling import MISSING_NUMBER_WORDS, MISSING_WORDS, is_punctuation
from votary.support.arrays import Floats, Integers
from votary.tables.cells import is_scalar, simplify
from votary.tables.inference.dates import learn_dates
from votary.tables.inference.identifiers import judge_words, numeric_identifier
from votary.tables.inference.numbers import (
    as_tick_box,
    learn_stored_numbers,
    learn_written_numbers,
    respelling_warning,
)
from votary.tables.inference.quantities import DurationProfile, UnitProfile, as_durations
from votary.tables.inference.summary import ColumnType, with_advice
from votary.tables.inference.typed_column import TypedColumn
from votary.tables.inference.words import KEEP_AS_CATEGORIES, learn_categories, learn_texts
from votary.tables.options import ReadOptions
from votary.tables.profiles import (
    DateProfile,
    NumberProfile,
    choose_day_first,
    choose_decimal,
    sample_cells,
)
from votary.tables.table import Table

_MAX_BRANCHES = 10_000
_KEEP_AS_NUMBERS = Remedy("numeric", advice="({} keeps it)")
_READ_AS_NUMBERS = Remedy("numeric", advice="({} reads them as numbers)")


class ColumnTyper:
    """Types a table's columns. They share evidence, since a file spells things one way."""

    def __init__(self, table: Table, options: ReadOptions, *, for_trees: bool = False) -> None:
        self._for_trees = for_trees  # They have no use for text, nor for very many categories.
        self._table = table
        self._options = options
        self._series = {
            series.name: simplify(series) for series in table.frame if is_scalar(series)
        }
        self.forced_numeric = {table.column(name).name for name in options.numeric}
        self.forced_categorical = {table.column(name).name for name in options.categorical}
        self.forced_text = {table.column(name).name for name in options.text}
        forced = Counter([*self.forced_numeric, *self.forced_categorical, *self.forced_text])
        if both := sorted(name for name, kinds in forced.items() if kinds > 1):
            raise InputError(
                f"{listed(both)} cannot be both: choose one of numeric, categorical and text."
            )

    def for_rows(self, rows: Integers) -> "ColumnTyper":
        """The same table, less the other rows."""
        table = replace(self._table, frame=self._table.frame[rows])
        return ColumnTyper(table, self._options, for_trees=self._for_trees)

    def infer_ignored(self, name: str) -> tuple[ColumnType, Floats]:
        """The type and values of an ignored column, whose faults are no reason to stop."""
        try:
            inferred = self.infer(name)
        except InputError:
            return "text", np.where(self._series[name].is_null().to_numpy(), np.nan, 0.0)
        return inferred.type, inferred.values

    def infer(self, name: str) -> TypedColumn:
        """Type a column that a model might learn from."""
        if name not in self._series or any(fault.column == name for fault in self._table.faults):
            return TypedColumn(
                "text", np.zeros(len(self._table)), remarks=["holds lists or objects"]
            )
        if name in self.forced_numeric:
            found = self.numbers(name)
        elif name in self.forced_categorical:
            found = self._forced_categories(name)
        elif name in self.forced_text:
            found = learn_texts(self._series[name], self._gaps_among_words(name))
        elif self.is_declared_categorical(name):
            found = self._declared_categories(name)
        else:
            found = self._from_cells(name)
        return found

    def is_declared_categorical(self, name: str) -> bool:
        return self._table.declared.get(name) == "categorical" and name not in self.forced_numeric

    def holds_numbers(self, name: str) -> bool:
        series = self._series[name]
        if series.dtype.is_integer():  # Integers too long for a float to tell apart are codes.
            return not (series.cast(pl.Float64).abs() >= 1e16).all()
        profile = self._number_profiles.get(name)
        return not profile.code if profile else series.dtype.is_float() or self.has_units(name)

    def has_units(self, name: str) -> bool:
        units = self._unit_profiles.get(name)
        return name in self._duration_profiles or bool(units and units.suffix and units.varies)

    def holds_dates(self, name: str) -> bool:
        written = name in self._date_profiles and name not in self._duration_profiles
        return written or self._series[name].dtype.is_temporal()

    def numbers(self, name: str) -> TypedColumn:
        series, gaps = self._series[name], self._learned_gaps
        if durations := self._duration_profiles.get(name):
            found = durations.learn(gaps)
        elif (units := self._unit_profiles.get(name)) and units.suffix:
            decimal = self._decimal(units.numbers)
            found = learn_written_numbers(series, units.numbers, decimal, gaps, units.suffix)
            found = found.with_warning(units.warning())
        elif series.dtype == pl.String:
            profile = self._number_profiles.get(name) or NumberProfile(series)
            stored = self._table.is_workbook and profile.could_be_stored
            found = learn_written_numbers(
                series, profile, "." if stored else self._decimal(profile), gaps
            )
        else:
            found = learn_stored_numbers(series, gaps)
        if found.column is None and name in self.forced_numeric:
            raise InputError(
                f"The column {quoted(name)} holds no numbers, so it cannot be numeric.",
                remedy=Remedy("numeric", advice="Leave it out of {}."),
            )
        return as_durations(found) if self._table.frame[name].dtype == pl.Duration else found

    def dates(self, name: str) -> TypedColumn:
        profile, day_first = self._date_profiles.get(name), self._options.day_first
        if profile and day_first is None:
            day_first = choose_day_first(profile, list(self._date_profiles.values()))
        return learn_dates(self._series[name], profile, day_first, self._learned_gaps)

    def categories(self, name: str) -> TypedColumn:
        as_written = name in self.forced_categorical or self.is_declared_categorical(name)
        return learn_categories(
            self._series[name], self._gaps_among_words(name), merge=not as_written
        )

    def groups(self, name: str) -> Floats:
        """Always merged: a group that is split in two would leak across folds."""
        return learn_categories(self._series[name], self._gaps_among_words(name), merge=True).values

    def _from_cells(self, name: str) -> TypedColumn:
        if self.holds_dates(name):
            return self.dates(name).unless_constant()
        if not self.holds_numbers(name):
            units = self._unit_profiles.get(name)
            return self._words(name).with_warning(
                units.warning() if units and units.varies else None
            )
        series, found = self._series[name], self.numbers(name)
        if reason := self._why_identifier(name, found.values):
            return TypedColumn(
                "identifier", found.values, remarks=[with_advice(reason, _KEEP_AS_NUMBERS)]
            )
        if tick_box := as_tick_box(found, series):
            return tick_box
        return found.unless_constant().with_warning(respelling_warning(series))

    def _why_identifier(self, name: str, values: Floats) -> str | None:
        header, derived = self._table.header, self._table.derived
        first = name == self._table.frame.columns[0]
        has_header = len(header.unnamed) < len(header.names)
        return numeric_identifier(
            values,
            name,
            unnamed=first and has_header and name in header.unnamed,
            leading=name in derived or (first and len(self._series.keys() - derived) > 3),
        )

    def _forced_categories(self, name: str) -> TypedColumn:
        found = self.categories(name)
        if self._for_trees and found.column and found.column.levels > _MAX_BRANCHES:
            raise TooLargeError(
                f"The column {quoted(name)} has {found.column.levels:,} categories; "
                f"the limit for a tree is {_MAX_BRANCHES:,}."
            )
        return found

    def _declared_categories(self, name: str) -> TypedColumn:
        """Believed, unless the cells are prose or never recur."""
        cells = self._series[name].drop_nulls()
        different = cells.n_unique()
        if different in (1, len(cells)) or (self._for_trees and different > MANY_CATEGORIES):
            return self._words(name)
        if self.holds_numbers(name) and not self.has_units(name):
            return self.categories(name)
        verdict = None if self.holds_dates(name) else judge_words(self._filled(name)[0])
        if verdict and verdict[0] == "text":
            return self._words(name)
        return self.categories(name)

    def _words(self, name: str) -> TypedColumn:
        filled, values = self._filled(name)
        if verdict := judge_words(filled):
            kind, reason = verdict
            if kind == "identifier" or self._for_trees:
                kind = "text" if kind == "text" else "identifier"
                return TypedColumn(kind, values, remarks=[with_advice(reason, KEEP_AS_CATEGORIES)])
            if kind == "text":
                return learn_texts(self._series[name], self._gaps_among_words(name))
            return self.categories(name)
        inferred = self.categories(name)
        if (profile := self._number_profiles.get(name)) and profile.code:
            remark = with_advice(
                f"codes such as {quoted(profile.code)} stay text", _READ_AS_NUMBERS
            )
            inferred = replace(inferred, remarks=[*inferred.remarks, remark])
        # One word against blanks is a tick box, and tells as much as yes and no.
        return inferred if len(filled) < len(values) else inferred.unless_constant()

    def _filled(self, name: str) -> tuple[pl.Series, Floats]:
        """The cells that are not gaps, in lower case; and values that are NaN for the others."""
        texts = self._series[name].cast(pl.String).str.strip_chars().str.to_lowercase()
        missing = texts.is_in(list(self._gaps_among_words(name))).fill_null(True)
        return texts.filter(~missing), np.where(missing.to_numpy(), np.nan, 0.0)

    def _decimal(self, profile: NumberProfile) -> DecimalMark:
        others = list(self._number_profiles.values())
        return self._options.decimal or choose_decimal(profile, others, self._table.separator)

    def _gaps_among_words(self, name: str) -> frozenset[str]:
        """NA and None are categories, unless the file's numbers use the same word for gaps."""
        if name in self.forced_categorical and name not in self._number_profiles:
            return MISSING_WORDS
        signs = "-" in self._number_gaps and (self._series[name].cast(pl.String) == "+").any()
        return MISSING_WORDS | (self._number_gaps - {"-"} if signs else self._number_gaps)

    @cached_property
    def _number_gaps(self) -> set[str]:
        return set[str]().union(*(profile.gaps for profile in self._number_profiles.values()))

    @property
    def _learned_gaps(self) -> set[str]:
        return self._number_gaps - MISSING_NUMBER_WORDS

    @cached_property
    def _samples(self) -> dict[str, list[str]]:
        """A few cells of each column of text, to rule out most kinds cheaply."""
        return {
            name: [cell for cell in sample_cells(series, 50) if not is_punctuation(cell)]
            for name, series in self._series.items()
            if series.dtype == pl.String
        }

    @cached_property
    def _number_profiles(self) -> dict[str, NumberProfile]:
        profiles = {}
        for name, sample in self._samples.items():
            likely = sum(parse_number(cell) is not None for cell in sample) >= 0.3 * len(sample)
            if likely and (profile := NumberProfile(self._series[name])).mostly_numbers:
                profiles[name] = profile
        return profiles

    @cached_property
    def _unit_profiles(self) -> dict[str, UnitProfile]:
        return {
            name: profile
            for name, sample in self._samples.items()
            if name not in self._number_profiles
            and (profile := UnitProfile.of(self._series[name], sample))
        }

    @cached_property
    def _duration_profiles(self) -> dict[str, DurationProfile]:
        profiles = {}
        for name, sample in self._samples.items():
            units, declared = self._unit_profiles.get(name), self._table.declared.get(name)
            # One unit is kept as it is: 5 m may be metres.
            if name in self._number_profiles or (
                units and units.suffix and not units.has_durations
            ):
                continue
            if found := DurationProfile.of(
                self._series[name], sample, declared=declared == "duration"
            ):
                profiles[name] = found
        return profiles

    @cached_property
    def _date_profiles(self) -> dict[str, DateProfile]:
        profiles = {}
        for name, series in self._series.items():
            if series.dtype.is_integer():  # Such as 20241231.
                series = series.cast(pl.String) if series.is_between(19e6, 21e6).all() else series
            if series.dtype == pl.String and (profile := DateProfile.of(series)):
                profiles[name] = profile
        return profiles
