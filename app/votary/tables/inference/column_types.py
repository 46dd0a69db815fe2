"""Decides the type of each column of a table from all of its cells."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from votary.errors import InputError, TooLargeError, counted, listed, quoted
from votary.schema import CategoricalColumn, Column, DateColumn, NumericColumn
from votary.schema.numbers import Mark, parse_number
from votary.schema.spelling import GAPS, NUMBER_GAPS, as_text, fold, tidy
from votary.support.arrays import FLOAT32_MAX, Floats, Integers
from votary.tables.cells import distinct, is_scalar, read_cells, simplify
from votary.tables.inference.identifiers import numeric_identifier, unlearnable_text
from votary.tables.inference.summary import ColumnType
from votary.tables.limits import MAX_CATEGORIES
from votary.tables.options import ReadOptions
from votary.tables.profiles import (
    LEARNED_GAPS,
    OTHER_MARK,
    DateText,
    NumberText,
    choose_day_first,
    choose_decimal,
    sample_cells,
)
from votary.tables.table import Table

_MOST_STRAYS_KEPT = 100


@dataclass(frozen=True)
class Inferred:
    type: ColumnType
    values: Floats  # NaN where a cell is missing.
    column: Column | None = None  # None if there is nothing to learn from.
    note: str = ""
    strays: str = ""  # A sentence on the words found among numbers or dates.


class Inference:
    """Types a table's columns. They share evidence, since a file spells things one way."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self._table = table
        self._options = options
        self._series = {
            series.name: simplify(series) for series in table.frame if is_scalar(series)
        }
        self.forced_numeric = {table.column(name).name for name in options.numeric}
        self.forced_categorical = {table.column(name).name for name in options.categorical}
        if both := self.forced_numeric & self.forced_categorical:
            raise InputError(f"{listed(sorted(both))} cannot be both --numeric and --categorical.")

    def for_rows(self, rows: Integers) -> "Inference":
        """The same table, less the other rows."""
        return Inference(replace(self._table, frame=self._table.frame[rows]), self._options)

    def glance(self, name: str) -> tuple[ColumnType, Floats]:
        """The type and values of an ignored column, whose faults are no reason to stop."""
        try:
            inferred = self.infer(name)
        except InputError:
            return "text", np.where(self._series[name].is_null().to_numpy(), np.nan, 0.0)
        return inferred.type, inferred.values

    def infer(self, name: str) -> Inferred:
        """Type a column that a model might learn from."""
        if name not in self._series or any(fault.column == name for fault in self._table.faults):
            return Inferred("text", np.zeros(len(self._table)), note="holds lists or objects")
        if name in self.forced_numeric:
            return self.numbers(name)
        if name in self.forced_categorical:
            return self.categories(name, most=10 * MAX_CATEGORIES)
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
            return Inferred("identifier", inferred.values, note=f"{reason}; --numeric keeps it")
        return _unless_constant(inferred)

    def holds_numbers(self, name: str) -> bool:
        series = self._series[name]
        if series.dtype.is_integer():  # Integers too long for a float to tell apart are codes.
            return not (series.cast(pl.Float64).abs() >= 1e16).all()
        census = self._number_texts.get(name)
        return not census.code if census else series.dtype.is_float()

    def holds_dates(self, name: str) -> bool:
        return name in self._date_texts or self._series[name].dtype.is_temporal()

    def numbers(self, name: str) -> Inferred:
        series = self._series[name]
        column = NumericColumn(name=name, low=-FLOAT32_MAX, high=FLOAT32_MAX, typical=0)
        remarks: list[str] = []
        strays = Counter[str]()
        if series.dtype == pl.String:
            census = self._number_texts.get(name) or NumberText(series)
            column, remarks = self._spell(column, census)
            strays = census.strays
            series = (
                series.set(series.str.strip_chars().is_in(list(strays)), None) if strays else series
            )
        elif series.dtype.is_float() and (endless := series.is_infinite().fill_null(False)).any():
            strays.update(str(cell) for cell in series.filter(endless))
            series = series.set(endless, None)
        column = replace(column, missing=self._missing_words(strays))
        values = read_cells(series, column).sound_values(name)
        if np.isnan(values).all() and name in self.forced_numeric:
            raise InputError(
                f"The column {quoted(name)} holds no numbers, so it cannot be --numeric."
            )
        if column.decimal == "." and not np.any(
            values != np.trunc(values), where=~np.isnan(values)
        ):
            column = replace(column, thousands=",")  # Among whole numbers, a comma can only group.
        note, sentence = _describe_strays(name, strays, "numbers")
        return Inferred(
            "numeric", values, _fit(column, values), "; ".join(remarks + note), sentence
        )

    def dates(self, name: str) -> Inferred:
        series, census = self._series[name], self._date_texts.get(name)
        column = DateColumn(
            name=name, low=-np.inf, high=np.inf, typical=0, missing=tuple(sorted(LEARNED_GAPS))
        )
        if census:
            day_first = self._options.day_first
            if day_first is None:
                day_first = choose_day_first(census, list(self._date_texts.values()))
            column = replace(column, day_first=day_first, time_only=census.time_only)
        cells = read_cells(series, column)
        if census and (column.day_first is False) in census.orders and column.day_first is not None:
            cells.sound_values(name)  # The option contradicts the file.
        strays = Counter(str(cell).strip() for cell in series.gather(list(cells.faults)))
        column = replace(column, missing=self._missing_words(strays))
        orders = {True: ["day first"], False: ["month first"], None: []}
        remarks = ["time of day"] if column.time_only else orders[column.day_first]
        note, sentence = _describe_strays(name, strays, "dates")
        fitted = _fit(column, cells.values)
        return Inferred("date", cells.values, fitted, "; ".join(remarks + note), sentence)

    def categories(self, name: str, most: int | None = None) -> Inferred:
        """Spellings that fold alike are one category, shown in its commonest spelling."""
        cells, codes = distinct(self._series[name])
        gaps = self._gaps_among_words(name)
        words = [tidy(as_text(cell)) for cell in cells]
        folded = [fold(word) for word in words]
        spellings: dict[str, Counter[str]] = defaultdict(Counter)
        for word, key, times in zip(words, folded, np.bincount(codes).tolist(), strict=True):
            if key not in gaps:
                spellings[key][word] += times
        if most is not None and len(spellings) > most:
            raise TooLargeError(
                f"The column {quoted(name)} has {len(spellings):,} categories; "
                f"the limit is {most:,}."
            )
        categories = sorted(
            min(seen, key=lambda word: (-seen[word], word)) for seen in spellings.values()
        )
        indices = {fold(category): index for index, category in enumerate(categories)}
        values = np.array([indices.get(key, np.nan) for key in folded], float)[codes]
        if not categories:
            return Inferred("constant", values, note="every cell is missing")

        remarks = [f"{len(categories):,} {'category' if len(categories) == 1 else 'categories'}"]
        if merged := next((seen for seen in spellings.values() if len(seen) > 1), None):
            remarks.append(f"spellings such as {listed(sorted(merged), most=3)} are merged")
        if doubtful := sorted({word for word in words if word.casefold() in gaps - GAPS - {"nan"}}):
            remarks.append(
                f"{listed(doubtful)} is missing, as among numbers; --categorical keeps it"
            )
        typical = float(np.bincount(values[~np.isnan(values)].astype(int)).argmax())
        column = CategoricalColumn(
            name=name,
            categories=tuple(categories),
            typical=typical,
            missing=tuple(sorted(gaps - GAPS)),
        )
        return Inferred("categorical", values, column, "; ".join(remarks))

    def _words(self, name: str) -> Inferred:
        texts = self._series[name].cast(pl.String).str.strip_chars().str.to_lowercase()
        missing = texts.is_in(list(self._gaps_among_words(name))).fill_null(True)
        filled = texts.filter(~missing)
        if len(filled) and (
            verdict := unlearnable_text(filled.unique(maintain_order=True), len(filled))
        ):
            kind, reason = verdict
            values = np.where(missing.to_numpy(), np.nan, 0.0)
            return Inferred(kind, values, note=f"{reason}; --categorical keeps it")
        inferred = self.categories(name)
        if census := self._number_texts.get(name):
            note = f"codes such as {quoted(census.code)} stay text; --numeric reads them as numbers"
            inferred = replace(inferred, note=f"{inferred.note}; {note}")
        # One word against blanks is a tick box, and tells as much as yes and no.
        return inferred if missing.any() else _unless_constant(inferred)

    def _spell(self, column: NumericColumn, census: NumberText) -> tuple[NumericColumn, list[str]]:
        others = list(self._number_texts.values())
        decimal: Mark = "."
        if not (self._table.is_workbook and census.could_be_stored):
            decimal = self._options.decimal or choose_decimal(census, others, self._table.separator)
        grouped = census.groups_with(OTHER_MARK[decimal])
        units = census.units
        if len(units) > 1:
            raise InputError(
                f"The column {quoted(column.name)} mixes {listed(units)}, so its numbers cannot be "
                "compared. Convert them to one unit, or --ignore the column."
            )
        if units == ["%"] and (share := census.bare_share):
            raise InputError(
                f"The column {quoted(column.name)} mixes percentages with shares such as "
                f"{quoted(share)}. Write them one way, or --ignore the column."
            )
        remarks = [
            *["decimal comma"] * (decimal == "," and bool(census.texts.str.contains(",").any())),
            *[f"{quoted(OTHER_MARK[decimal])} separates thousands"] * grouped,
            *(f"the sign {unit} is dropped" for unit in units),
        ]
        thousands = OTHER_MARK[decimal] if grouped else None
        return replace(column, decimal=decimal, thousands=thousands, unit="".join(units)), remarks

    def _missing_words(self, strays: Counter[str]) -> tuple[str, ...]:
        words = {fold(word) for word, _ in strays.most_common(_MOST_STRAYS_KEPT)}
        return tuple(sorted(words | (self._number_gaps - NUMBER_GAPS)))

    def _gaps_among_words(self, name: str) -> frozenset[str]:
        """NA and None are categories, unless the file's numbers use the same word for gaps."""
        if name in self.forced_categorical and name not in self._number_texts:
            return GAPS
        signs = "-" in self._number_gaps and (self._series[name].cast(pl.String) == "+").any()
        return GAPS | (self._number_gaps - {"-"} if signs else self._number_gaps)

    @cached_property
    def _number_gaps(self) -> set[str]:
        return set[str]().union(*(census.gaps for census in self._number_texts.values()))

    @cached_property
    def _number_texts(self) -> dict[str, NumberText]:
        censuses = {}
        for name, series in self._series.items():
            if series.dtype == pl.String:
                sample = sample_cells(series, 50)
                likely = sum(parse_number(cell) is not None for cell in sample) >= 0.3 * len(sample)
                if likely and (census := NumberText(series)).mostly_numbers:
                    censuses[name] = census
        return censuses

    @cached_property
    def _date_texts(self) -> dict[str, DateText]:
        censuses = {}
        for name, series in self._series.items():
            if series.dtype.is_integer():  # Such as 20241231.
                series = series.cast(pl.String) if series.is_between(19e6, 21e6).all() else series
            if series.dtype == pl.String and (census := DateText.survey(series)):
                censuses[name] = census
        return censuses


def _fit(column: NumericColumn | DateColumn, values: Floats) -> Column | None:
    known = values[~np.isnan(values)]
    if not len(known):
        return None
    typical = float(np.median(known))
    if isinstance(column, DateColumn):  # A median can fall at noon between two dates.
        typical = float(np.quantile(known, 0.5, method="lower"))
    return replace(column, low=float(known.min()), high=float(known.max()), typical=typical)


def _unless_constant(inferred: Inferred) -> Inferred:
    known = inferred.values[~np.isnan(inferred.values)]
    if inferred.column is None:
        return Inferred("constant", inferred.values, note="every cell is missing")
    if known.min() == known.max():
        note = f"always {quoted(inferred.column.show(float(known[0])))}"
        return Inferred("constant", inferred.values, note=note, strays=inferred.strays)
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
