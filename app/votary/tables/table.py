"""A table as it was read, before any column has a type."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from votary.errors import InputError, Notice, listed, quoted
from votary.options import DEFAULT_READING, ReadOptions
from votary.schema.spelling import find_column, fold_text, tidy
from votary.support.arrays import Booleans, Integers

DeclaredType: TypeAlias = Literal["categorical", "duration"]

MADE_UP_PREFIX = "column_"

# Polars takes such a name for a pattern that selects other columns.
_POLARS_PATTERN = re.compile(r"\*|\^.*\$")


@dataclass(frozen=True)
class ColumnNames:
    """A distinct name for each column, and which of the names had to be made up."""

    names: list[str]
    unnamed: frozenset[str] = frozenset()
    repeats: dict[str, str] = field(default_factory=dict)  # From the new name to the one repeated.

    @classmethod
    def from_cells(cls, cells: Sequence[str]) -> "ColumnNames":
        """Name the columns under a header, whose cells may be blank or repeated."""
        written = [_safe_name(cell) for cell in cells]
        taken = set(written)
        names: dict[str, None] = {}  # A set that keeps its order.
        unnamed = set()
        repeats = {}
        for position, cell in enumerate(written):
            if not cell:
                name = _unused_name(made_up_name(position), taken)
                unnamed.add(name)
            elif cell in names:
                name = _unused_name(cell, taken)
                repeats[name] = cell
            else:
                name = cell
            taken.add(name)
            names[name] = None
        return cls(list(names), frozenset(unnamed), repeats)


def made_up_name(position: int) -> str:
    """Return the name of a column that has no heading."""
    return f"{MADE_UP_PREFIX}{position + 1}"


def _safe_name(cell: str) -> str:
    name = tidy(cell)
    return f"{name}_" if _POLARS_PATTERN.fullmatch(name) else name


def _unused_name(stem: str, taken: set[str]) -> str:
    name = stem
    suffix = 2
    while name in taken:
        name = f"{stem}_{suffix}"
        suffix += 1
    return name


@dataclass(frozen=True, eq=False)
class Table:
    """The cells of a table or of one chunk of it, and what was learned in reading them."""

    frame: pl.DataFrame  # Cells as written, if the format holds only text.
    header: ColumnNames
    notes: list[str | Notice] = field(default_factory=list)  # Sentences on how it was read.
    faults: list[Notice] = field(default_factory=list)  # Broken rows, and cells that hold lists.
    warnings: list[Notice] = field(default_factory=list)  # Guesses that a prediction should show.
    skipped: int = 0  # Rows that were empty, or that repeated the header.
    options: ReadOptions = DEFAULT_READING
    typed: bool = True  # Whether the format tells the text "1" from the number 1.
    separator: str | None = None
    progress: float = 1.0  # The share of the file read so far, if this is one chunk of it.
    declared: dict[str, DeclaredType] = field(default_factory=dict)  # Types that the source states.
    derived: frozenset[str] = frozenset()  # Columns made of a frame's index, or of objects' keys.
    origins: Integers | None = None  # If `filter` dropped rows, where each of the others was.

    def __len__(self) -> int:
        return self.frame.height

    @property
    def is_workbook(self) -> bool:
        return not self.typed and self.separator is None

    def column(self, name: str) -> pl.Series:
        """Return a column, however the user spells its name."""
        inner_names = self._inner_names(name)
        if inner_names and name not in self.frame.columns:
            raise InputError(
                f"The column {quoted(name)} holds objects, not single values. "
                f"Choose one of {listed(inner_names)}."
            )
        return self.frame.to_series(find_column(name, self.frame.columns))

    def names_under(self, name: str) -> list[str]:
        """Return the column that a user means, or all that an object of that name became."""
        return self._inner_names(name) or [self.column(name).name]

    def filter(self, kept: Booleans) -> "Table":
        """Return some of the rows, with their faults."""
        new_rows = np.cumsum(kept) - 1
        faults = []
        for fault in self.faults:
            row = fault.row or 0
            if kept[row]:
                faults.append(replace(fault, row=int(new_rows[row])))
        origins = np.flatnonzero(kept) if self.origins is None else self.origins[kept]
        return replace(self, frame=self.frame.filter(kept), faults=faults, origins=origins)

    def _inner_names(self, name: str) -> list[str]:
        """Return the columns that were made of the keys of the objects in a column."""
        derived = [column for column in self.frame.columns if column in self.derived]
        return [column for column in derived if _is_key_of(column, name)]


def _is_key_of(column: str, name: str) -> bool:
    return fold_text(column).startswith(f"{fold_text(name)}.")
