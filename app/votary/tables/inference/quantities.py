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
from votary.tables.profiles import LEARNED_MISSING_WORDS, NumberProfile, are_mere_strays

_NOT_UNITS = {"st", "nd", "rd", "th", "am", "pm"}
_IN_SECONDS = "durations, in seconds"
# The term of a loan or a contract, such as 1D, 2W or 3M.
_TERM = re.compile(r"(?i)\s*[0-9.]+ ?(?:m|[dw][a-z]*)\s*")
_RATIO = re.compile(r"\s*[0-9]{1,9}(?::[0-9]{1,9})+\s*")
_MIN_RATIO_SHARE = 0.1  # Of the different cells. Fewer that no clock shows are slips.
_MIN_VALUES = 3  # Two values, such as 2WD and 4WD, say as much as categories.
_MAX_MIXED_UNITS = 4  # With more, the letters are likelier part of a code, as in seat 12A.
_MIN_UNITS_PER_BARE = 4  # A unit runs through a column if four numbers in five have it.


@dataclass(frozen=True)
class UnitProfile:
    """What is in a column of numbers that are followed by words."""

    numbers: NumberProfile  # Of the cells without their units.
    units: Counter[str]  # Each in its commonest spelling.
    bare: int  # The count of numbers that have no unit, zeros aside.

    @classmethod
    def of(cls, texts: pl.Series, sample: list[str]) -> "UnitProfile | None":
        """Return a column's profile, or None if its cells are not numbers with a few units."""
        sampled_units = [split_unit(cell)[1] for cell in sample]
        with_unit = sum(map(bool, sampled_units))
        if with_unit == 0 or with_unit < len(sample) / 5:
            return None
        written_units = texts.str.extract(WITH_UNIT, 2)
        units = _count_units(written_units)
        if not 0 < len(units) <= _MAX_MIXED_UNITS:
            return None
        if any(fold_unit(unit) in _NOT_UNITS for unit in units):
            return None
        if texts.filter(written_units.is_not_null()).n_unique() < 2:  # Such as 3, 4 and 5more.
            return None
        numbers = NumberProfile(without_units(texts))
        if not numbers.mostly_numbers or numbers.code:
            return None
        zeros = int((plain_numbers(texts) == 0).sum())
        return cls(numbers, units, bare=numbers.number_count - units.total() - zeros)

    @property
    def suffix(self) -> str:
        """The unit that runs through the column, or an empty text if none does."""
        if len(self.units) > 1:
            return ""
        [(unit, times)] = self.units.items()
        return unit if times >= _MIN_UNITS_PER_BARE * self.bare else ""

    @property
    def varies(self) -> bool:
        """Whether the numbers have enough different values to be a quantity."""
        texts = self.numbers.texts
        different = texts.filter(texts.str.contains("[0-9]")).n_unique()
        return different >= _MIN_VALUES + len(self.units) - 1

    @property
    def has_durations(self) -> bool:
        """Whether the likes of 1h 5m lie among cells such as 45m."""
        return any(map(parse_duration, self.numbers.strays))

    def warning(self) -> Notice | None:
        """Return a warning if the column mixes units, or if some of its numbers have none."""
        bare_cells = counted(self.bare, "cell")
        if not self.suffix:
            counts = [
                f"{quoted(unit)} in {counted(times, 'cell')}" for unit, times in self.units.items()
            ]
            if self.bare:
                counts.append(f"none in {bare_cells}")
            statement = (
                f"It mixes units ({', '.join(counts)}), so it is not read as numbers. Use one unit."
            )
        elif self.bare:
            statement = f"{listed(self.units)} is assumed for {bare_cells} with no unit."
        else:
            return None
        return Notice(None, self.numbers.texts.name, statement, "mixed_units")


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
        """Return a column's profile, or None if it neither holds nor is declared durations."""
        if not declared and (not _is_mostly_durations(sample) or _is_time_of_day(texts)):
            return None
        cells, codes = distinct(texts.fill_null(""))
        counts = np.bincount(codes).tolist()
        cell_seconds = np.full(len(cells), np.nan)
        notation: DurationNotation = "explicit"
        strays: Counter[str] = Counter()
        gaps = set()
        for index, cell in enumerate(cells):
            duration = parse_duration(cell)
            if duration:
                cell_seconds[index] = duration.seconds
                if duration.notation == "m:ss":
                    notation = "m:ss"
            elif _is_zero(cell):
                cell_seconds[index] = 0
            elif fold_text(cell) in LEARNED_MISSING_WORDS:
                gaps.add(fold_text(cell))
            elif not is_number_gap(cell):
                strays[cell.strip()] += counts[index]
        if not declared and _are_ratios(cells):
            return None
        if _could_be_months([cells[index] for index in np.flatnonzero(cell_seconds > 0)]):
            return None

        seconds = cell_seconds[codes]
        if not declared:
            different = int(np.count_nonzero(~np.isnan(cell_seconds)))
            parsed = int(np.count_nonzero(~np.isnan(seconds)))
            if different < _MIN_VALUES:
                return None
            if not are_mere_strays(strays, parsed=parsed, different=different):
                return None
        return cls(texts.name, seconds, notation, strays, gaps)

    def learn(self, gaps: set[str]) -> TypedColumn:
        """Learn the column. `gaps` holds the words that the file's numbers use for a gap."""
        missing = missing_words(self.strays, gaps | self.gaps)
        column = NumericColumn(
            name=self.name,
            duration=self.notation,
            missing=missing,
            punctuation_gaps=True,
            heeds_signs=True,
        )
        remarks = [_IN_SECONDS]
        if self.notation == "m:ss":
            remarks.append("1:30 is a minute and a half")
        return TypedColumn.ordered(column, self.seconds, remarks, self.strays)


def as_durations(typed: TypedColumn) -> TypedColumn:
    """Mark a column of numbers as seconds, because its source gave it a duration's type."""
    if not isinstance(typed.column, NumericColumn):
        return typed
    column = replace(typed.column, duration="explicit")
    return replace(typed, column=column, remarks=[_IN_SECONDS])


def _count_units(written_units: pl.Series) -> Counter[str]:
    """Count the cells of each unit, under the unit's commonest spelling."""
    counts = written_units.drop_nulls().alias("unit").value_counts()
    commonest_spellings: dict[str, str] = {}  # By folded unit.
    units: Counter[str] = Counter()
    for unit, times in counts.sort("count", "unit", descending=True).iter_rows():
        spelling = commonest_spellings.setdefault(fold_unit(unit), unit)
        units[spelling] += times
    return units


def _is_mostly_durations(sample: list[str]) -> bool:
    durations = sum(parse_duration(cell) is not None for cell in sample)
    return durations > 0 and durations >= len(sample) / 2


def _is_zero(cell: str) -> bool:
    """Return whether a cell is a bare zero, which needs no unit."""
    number = parse_number(cell)
    return number is not None and number.value(".") == 0


def _are_ratios(cells: list[str]) -> bool:
    """Return whether cells such as 80:20 are shares of one whole, or lie among the likes of 3:1."""
    pairs = [cell for cell in cells if _RATIO.fullmatch(cell)]
    if 2 * len(pairs) < len(cells):
        return False
    wholes = {sum(map(int, cell.split(":"))) for cell in pairs}
    unlike_clocks = sum(parse_duration(cell) is None for cell in pairs)
    return len(wholes) == 1 or unlike_clocks >= _MIN_RATIO_SHARE * len(pairs)


def _could_be_months(cells: list[str]) -> bool:
    """Return whether a cell such as 3M lies among only the likes of 1D and 2W."""
    if not all(map(_TERM.fullmatch, cells)):
        return False
    return any(cell.strip().endswith(("m", "M")) for cell in cells)


def _is_time_of_day(texts: pl.Series) -> bool:
    """Return whether a clock could show each cell that reads as a duration."""
    clock = r"^\s*(?:[01]?[0-9]|2[0-3]):[0-9]{2}(?::[0-9.]+)?\s*$"
    others = texts.filter(~texts.str.contains(clock)).unique()
    return not any(parse_duration(cell) and parse_time(cell) is None for cell in others)
