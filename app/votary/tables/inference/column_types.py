"""Decides the type of each column of a table from all of its cells."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice

import numpy as np
import polars as pl

from votary.errors import InputError, TooLargeError, counted, listed, quoted
from votary.schema import CategoricalColumn, Column, DateColumn, NumericColumn
from votary.schema.columns import OrderedColumn
from votary.schema.columns.text import Fingerprint, TextColumn
from votary.schema.numbers import DecimalMark, parse_number
from votary.schema.spelling import MISSING_NUMBER_WORDS, MISSING_WORDS, as_text, fold_text, tidy
from votary.support.arrays import Floats, Integers
from votary.tables.cells import distinct, is_scalar, simplify
from votary.tables.column_readers import read_cells
from votary.tables.inference.identifiers import judge_words, numeric_identifier
from votary.tables.inference.summary import ColumnType
from votary.tables.options import ReadOptions
from votary.tables.profiles import (
    LEARNED_MISSING_WORDS,
    OTHER_MARK,
    DateProfile,
    NumberProfile,
    choose_day_first,
    choose_decimal,
    inconsistent,
    sample_cells,
)
from votary.tables.table import Table

FEW_CATEGORIES = 64
_MAX_BRANCHES = 10_000
_MAX_STORED_STRAY_WORDS = 100


@dataclass(frozen=True)
class TypedColumn:
    type: ColumnType
    values: Floats  # NaN where a cell is missing.
    column: Column | None = None  # None if there is nothing to learn from.
    note: str = ""
    strays: str = ""  # A sentence on the words found among numbers or dates.
    texts: dict[float, str] = field(default_factory=dict)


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
                f"{listed(both)} cannot be both: choose one of --numeric, --categorical and --text."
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
            return TypedColumn("text", np.zeros(len(self._table)), note="holds lists or objects")
        if name in self.forced_numeric:
            return self.numbers(name)
        if name in self.forced_categorical:
            return self._forced_categories(name)
        if name in self.forced_text:
            return _as_optional(self.texts(name))
        if self.holds_dates(name):
            return _unless_constant(self.dates(name))
        if not self.holds_numbers(name):
            return self._words(name)
        inferred = self.numbers(name)
        first = name == self._table.frame.columns[0]
        has_header = len(self._table.header.unnamed) < len(self._table.header.names)
        if reason := numeric_identifier(
            inferred.values,
            name,
            unnamed=first and has_header and name in self._table.header.unnamed,
            leading=first and len(self._series) > 3,
        ):
            return TypedColumn("identifier", inferred.values, note=f"{reason}; --numeric keeps it")
        return _unless_constant(inferred)

    def holds_numbers(self, name: str) -> bool:
        series = self._series[name]
        if series.dtype.is_integer():  # Integers too long for a float to tell apart are codes.
            return not (series.cast(pl.Float64).abs() >= 1e16).all()
        profile = self._number_profiles.get(name)
        return not profile.code if profile else series.dtype.is_float()

    def holds_dates(self, name: str) -> bool:
        return name in self._date_profiles or self._series[name].dtype.is_temporal()

    def numbers(self, name: str) -> TypedColumn:
        series = self._series[name]
        column = NumericColumn(name=name)
        remarks: list[str] = []
        strays = Counter[str]()
        if series.dtype == pl.String:
            profile = self._number_profiles.get(name) or NumberProfile(series)
            column, remarks = self._spell(column, profile)
            strays = profile.strays
            if strays:
                series = series.set(series.str.strip_chars().is_in(list(strays)), None)
        elif series.dtype.is_float() and (endless := series.is_infinite().fill_null(False)).any():
            strays.update(str(cell) for cell in series.filter(endless))
            series = series.set(endless, None)
        column = replace(column, missing=self._missing_words(strays))
        values = read_cells(series, column).checked_values()
        if np.isnan(values).all() and name in self.forced_numeric:
            raise InputError(
                f"The column {quoted(name)} holds no numbers, so it cannot be --numeric."
            )
        if column.decimal == "." and not np.any(values % 1 > 0):
            column = replace(column, thousands=",")  # Among whole numbers, a comma can only group.
        note, sentence = _describe_strays(name, strays, "numbers")
        return TypedColumn(
            "numeric", values, _fit(column, values), "; ".join(remarks + note), sentence
        )

    def dates(self, name: str) -> TypedColumn:
        series, profile = self._series[name], self._date_profiles.get(name)
        column = DateColumn(name=name, missing=tuple(sorted(LEARNED_MISSING_WORDS)))
        if profile:
            day_first = self._options.day_first
            if day_first is None:
                day_first = choose_day_first(profile, list(self._date_profiles.values()))
            column = replace(column, day_first=day_first, time_only=profile.time_only)
        cells = read_cells(series, column)
        if profile and column.day_first is not None and (not column.day_first) in profile.orders:
            cells.checked_values()  # The option contradicts the file.
        strays = Counter(
            str(cell).strip() for cell in series.gather([f.row or 0 for f in cells.faults])
        )
        column = replace(column, missing=self._missing_words(strays))
        orders = {True: ["day first"], False: ["month first"], None: []}
        remarks = ["time of day"] if column.time_only else orders[column.day_first]
        note, sentence = _describe_strays(name, strays, "dates")
        fitted = _fit(column, cells.values)
        return TypedColumn("date", cells.values, fitted, "; ".join(remarks + note), sentence)

    def categories(self, name: str) -> TypedColumn:
        """Spellings that fold alike are one category, shown in its commonest spelling."""
        cells, codes = distinct(self._series[name])
        gaps = self._gaps_among_words(name)
        words = [tidy(as_text(cell)) for cell in cells]
        folded = [fold_text(word) for word in words]
        spellings: dict[str, Counter[str]] = defaultdict(Counter)
        for word, key, times in zip(words, folded, np.bincount(codes).tolist(), strict=True):
            if key not in gaps:
                spellings[key][word] += times
        categories = sorted(
            min(seen, key=lambda word: (-seen[word], word)) for seen in spellings.values()
        )
        indices = {fold_text(category): index for index, category in enumerate(categories)}
        values = np.array([indices.get(key, np.nan) for key in folded], float)[codes]
        if not categories:
            return TypedColumn("constant", values, note="every cell is missing")

        remarks = [f"{len(categories):,} {'category' if len(categories) == 1 else 'categories'}"]
        if merged := next((seen for seen in spellings.values() if len(seen) > 1), None):
            remarks.append(f"spellings such as {listed(sorted(merged), most=3)} are merged")
        if doubtful := sorted(
            {word for word in words if word.casefold() in gaps - MISSING_WORDS - {"nan"}}
        ):
            remarks.append(
                f"{listed(doubtful)} is missing, as among numbers; --categorical keeps it"
            )
        typical = float(np.bincount(values[~np.isnan(values)].astype(int)).argmax())
        column = CategoricalColumn(
            name=name,
            categories=tuple(categories),
            typical=typical,
            missing=tuple(sorted(gaps - MISSING_WORDS)),
            open_ended=len(categories) > FEW_CATEGORIES,
        )
        return TypedColumn("categorical", values, column, "; ".join(remarks))

    def texts(self, name: str) -> TypedColumn:
        gaps = tuple(sorted(self._gaps_among_words(name) - MISSING_WORDS))
        column = TextColumn(name=name, typical=0, example="", missing=gaps)
        cells = read_cells(self._series[name], column)
        values = cells.checked_values()
        if len(cells.texts) < 2:
            return TypedColumn("constant", values, note="it has fewer than two different texts")
        example = _common_words(islice(cells.texts.values(), 1000))
        column = replace(column, typical=float(Fingerprint(example)), example=example)
        note = f"{len(cells.texts):,} different texts"
        return TypedColumn("text", values, column, note, texts=cells.texts)

    def _forced_categories(self, name: str) -> TypedColumn:
        found = self.categories(name)
        if self._for_trees and found.column and found.column.levels > _MAX_BRANCHES:
            raise TooLargeError(
                f"The column {quoted(name)} has {found.column.levels:,} categories; "
                f"the limit for a tree is {_MAX_BRANCHES:,}."
            )
        return found

    def _words(self, name: str) -> TypedColumn:
        texts = self._series[name].cast(pl.String).str.strip_chars().str.to_lowercase()
        missing = texts.is_in(list(self._gaps_among_words(name))).fill_null(True)
        filled = texts.filter(~missing)
        if len(filled) and (verdict := judge_words(filled)):
            kind, reason = verdict
            if kind == "identifier" or self._for_trees:
                values = np.where(missing.to_numpy(), np.nan, 0.0)
                kind = "text" if kind == "text" else "identifier"
                return TypedColumn(kind, values, note=f"{reason}; --categorical keeps it")
            return _as_optional(self.texts(name) if kind == "text" else self.categories(name))
        inferred = self.categories(name)
        if profile := self._number_profiles.get(name):
            note = (
                f"codes such as {quoted(profile.code)} stay text; --numeric reads them as numbers"
            )
            inferred = replace(inferred, note=f"{inferred.note}; {note}")
        # One word against blanks is a tick box, and tells as much as yes and no.
        return inferred if missing.any() else _unless_constant(inferred)

    def _spell(
        self, column: NumericColumn, profile: NumberProfile
    ) -> tuple[NumericColumn, list[str]]:
        others = list(self._number_profiles.values())
        decimal: DecimalMark = "."
        if not (self._table.is_workbook and profile.could_be_stored):
            decimal = self._options.decimal or choose_decimal(
                profile, others, self._table.separator
            )
        grouped = profile.groups_with(OTHER_MARK[decimal])
        units = profile.units
        fault = None
        if len(units) > 1:
            fault = f"It mixes {listed(units)}, so its numbers cannot be compared. Use one unit."
        elif units == ["%"] and (share := profile.bare_share):
            fault = f"It mixes percentages with shares such as {quoted(share)}. Write them one way."
        if fault:
            raise inconsistent(column.name, fault)
        remarks = [
            *["decimal comma"] * (decimal == "," and bool(profile.texts.str.contains(",").any())),
            *[f"{quoted(OTHER_MARK[decimal])} separates thousands"] * grouped,
            *(f"the sign {unit} is dropped" for unit in units),
        ]
        thousands = OTHER_MARK[decimal] if grouped else None
        return replace(column, decimal=decimal, thousands=thousands, unit="".join(units)), remarks

    def _missing_words(self, strays: Counter[str]) -> tuple[str, ...]:
        words = {fold_text(word) for word, _ in strays.most_common(_MAX_STORED_STRAY_WORDS)}
        return tuple(sorted(words | (self._number_gaps - MISSING_NUMBER_WORDS)))

    def _gaps_among_words(self, name: str) -> frozenset[str]:
        """NA and None are categories, unless the file's numbers use the same word for gaps."""
        if name in self.forced_categorical and name not in self._number_profiles:
            return MISSING_WORDS
        signs = "-" in self._number_gaps and (self._series[name].cast(pl.String) == "+").any()
        return MISSING_WORDS | (self._number_gaps - {"-"} if signs else self._number_gaps)

    @cached_property
    def _number_gaps(self) -> set[str]:
        return set[str]().union(*(profile.gaps for profile in self._number_profiles.values()))

    @cached_property
    def _number_profiles(self) -> dict[str, NumberProfile]:
        profiles = {}
        for name, series in self._series.items():
            if series.dtype == pl.String:
                sample = sample_cells(series, 50)
                likely = sum(parse_number(cell) is not None for cell in sample) >= 0.3 * len(sample)
                if likely and (profile := NumberProfile(series)).mostly_numbers:
                    profiles[name] = profile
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


def _fit(column: OrderedColumn, values: Floats) -> Column | None:
    known = values[~np.isnan(values)]
    return column.fitted(known) if len(known) else None


def _as_optional(found: TypedColumn) -> TypedColumn:
    return replace(found, column=found.column and replace(found.column, optional=True))


def _common_words(texts: Iterable[str]) -> str:
    counts = Counter(word for text in texts for word in dict.fromkeys(text.split()[:100]))
    common = (word for word, times in counts.most_common(100) if times > 2 and word.isalpha())
    return " ".join(islice((word for word in common if 3 < len(word) < 20), 5)) or "some text"


def _unless_constant(inferred: TypedColumn) -> TypedColumn:
    known = inferred.values[~np.isnan(inferred.values)]
    if inferred.column is None:
        return TypedColumn("constant", inferred.values, note="every cell is missing")
    if known.min() == known.max():
        note = f"always {quoted(inferred.column.show(float(known[0])))}"
        return TypedColumn("constant", inferred.values, note=note, strays=inferred.strays)
    return inferred


def _describe_strays(name: str, strays: Counter[str], kind: str) -> tuple[list[str], str]:
    if not strays:
        return [], ""
    words = listed((word for word, _ in strays.most_common(6)), most=5)
    cells = counted(strays.total(), "cell")
    return [f"{cells} of stray text read as missing: {words}"], (
        f"The column {quoted(name)} holds {kind}, but for {cells} read as missing: {words}. "
        "If it holds categories, give --categorical."
    )
