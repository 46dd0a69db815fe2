"""Finds the columns of text that hold numbers with a unit, or durations."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from votary.errors import Notice, counted, listed, quoted
from votary.schema import NumericColumn
from votary.schema.dates import parse_time
from votary.schema.numbers import parse_number
from votary.schema.quantities import (
    WITH_UNIT,
    DurationNotation,
    fold_unit,
    parse_duration,
    split_unit,
)
from votary.schema.spelling import fold_text, is_number_gap
from votary.support.arrays import Floats
from votary.tables.cells import distinct, plain_numbers, without_units
from votary.tables.inference.typed_column import TypedColumn, missing_words
from votary.tables.profiles import LEARNED_MISSING_WORDS, NumberProfile, outweigh

_NOT_UNITS = {"st", "nd", "rd", "th", "am", "pm"}
_IN_SECONDS = "durations, in seconds"
_TERM = re.compile(r"(?i)\s*[0-9.]+ ?(?:m|[dw][a-z]*)\s*")
_MIN_VALUES = 3  # Two, such as 2WD and 4WD, say as much as categories.
_MAX_MIXED_UNITS = 4  # With more, the letters are likelier part of a code, as in seat 12A.


@dataclass(frozen=True)
class UnitProfile:
    """What is in a column of numbers that are followed by words."""

    numbers: NumberProfile  # Of the cells without their units.
    units: Counter[str]  # Each in its commonest spelling.
    bare: int  # Numbers that have none, zeros aside.

    @classmethod
    def of(cls, texts: pl.Series, sample: list[str]) -> "UnitProfile | None":
        if 5 * sum(bool(split_unit(cell)[1]) for cell in sample) < max(len(sample), 1):
            return None
        written = texts.str.extract(WITH_UNIT, 2)
        spellings: dict[str, str] = {}
        units = Counter[str]()
        counts = written.drop_nulls().alias("unit").value_counts()
        for unit, times in counts.sort("count", "unit", descending=True).iter_rows():
            units[spellings.setdefault(fold_unit(unit), unit)] += times
        if not 0 < len(units) <= _MAX_MIXED_UNITS or _NOT_UNITS & spellings.keys():
            return None
        if texts.filter(written.is_not_null()).n_unique() < 2:  # Such as 3, 4 and 5more.
            return None
        numbers = NumberProfile(without_units(texts))
        if not numbers.mostly_numbers or numbers.code:
            return None
        zeros = int((plain_numbers(texts) == 0).sum())
        return cls(numbers, units, numbers.numbers - units.total() - zeros)

    @property
    def suffix(self) -> str:
        """The unit that runs through the column, if one does."""
        [(unit, times)] = self.units.most_common(1)
        return unit if len(self.units) == 1 and times >= 4 * self.bare else ""

    @property
    def varies(self) -> bool:
        texts = self.numbers.texts
        different = texts.filter(texts.str.contains("[0-9]")).n_unique()
        return different >= _MIN_VALUES + len(self.units) - 1

    @property
    def has_durations(self) -> bool:
        """Whether the likes of 1h 5m lie among cells such as 45m."""
        return any(map(parse_duration, self.numbers.strays))

    def warning(self) -> Notice | None:
        if not self.suffix:
            parts = [f"{quoted(unit)} in {counted(n, 'cell')}" for unit, n in self.units.items()]
            parts += [f"none in {counted(self.bare, 'cell')}"] * bool(self.bare)
            doubt = (
                f"It mixes units ({', '.join(parts)}), so it is not read as numbers. Use one unit."
            )
        elif self.bare:
            doubt = (
                f"{listed(self.units)} is assumed for {counted(self.bare, 'cell')} with no unit."
            )
        else:
            return None
        return Notice(None, self.numbers.texts.name, doubt, "mixed_units")


@dataclass(frozen=True)
class DurationProfile:
    """What is in a column of durations."""

    name: str
    seconds: Floats
    notation: DurationNotation
    strays: Counter[str]
    gaps: set[str]

    @classmethod
    def of(cls, texts: pl.Series, sample: list[str], *, declared: bool) -> "DurationProfile | None":
        likely = 2 * sum(parse_duration(cell) is not None for cell in sample) >= max(len(sample), 1)
        if not (declared or (likely and not _is_time_of_day(texts))):
            return None
        cells, codes = distinct(texts.fill_null(""))
        seconds, notations = np.full(len(cells), np.nan), set()
        strays, gaps = Counter[str](), set()
        for index, (cell, times) in enumerate(zip(cells, np.bincount(codes).tolist(), strict=True)):
            if duration := parse_duration(cell):
                seconds[index] = duration.seconds
                notations.add(duration.notation)
            elif (number := parse_number(cell)) and number.value(".") == 0:
                seconds[index] = 0
            elif is_number_gap(cell) or fold_text(cell) in LEARNED_MISSING_WORDS:
                gaps.add(fold_text(cell))
            else:
                strays[cell.strip()] += times
        if _could_be_months([cells[index] for index in np.flatnonzero(seconds > 0)]):
            return None
        different = np.count_nonzero(~np.isnan(seconds))
        known = np.count_nonzero(~np.isnan(seconds := seconds[codes]))
        if not (
            declared or (different >= _MIN_VALUES and outweigh(int(known), int(different), strays))
        ):
            return None
        notation: DurationNotation = "m:ss" if "m:ss" in notations else "explicit"
        return cls(texts.name, seconds, notation, strays, gaps & LEARNED_MISSING_WORDS)

    def learn(self, gaps: set[str]) -> TypedColumn:
        missing = missing_words(self.strays, gaps | self.gaps)
        column = NumericColumn(
            name=self.name, duration=self.notation, missing=missing, punctuation_gaps=True
        )
        remarks = [_IN_SECONDS, *["1:30 is a minute and a half"] * (self.notation == "m:ss")]
        return TypedColumn.ordered(column, self.seconds, remarks, self.strays)


def as_durations(found: TypedColumn) -> TypedColumn:
    """A column whose type says that its numbers are seconds."""
    if not isinstance(found.column, NumericColumn):
        return found
    return replace(found, column=replace(found.column, duration="explicit"), remarks=[_IN_SECONDS])


def _could_be_months(cells: list[str]) -> bool:
    """Beside only the likes of 1D and 2W, 3M is no number of minutes."""
    return all(map(_TERM.fullmatch, cells)) and any(c.strip()[-1] in "mM" for c in cells)


def _is_time_of_day(texts: pl.Series) -> bool:
    """Whether a clock could show each cell that reads as a duration."""
    clock = r"^\s*(?:[01]?[0-9]|2[0-3]):[0-9]{2}(?::[0-9.]+)?\s*$"
    others = texts.filter(~texts.str.contains(clock)).unique()
    return not any(parse_duration(cell) and parse_time(cell) is None for cell in others)
