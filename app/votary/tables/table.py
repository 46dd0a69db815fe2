"""A table as it was read, before any column has a type."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from votary.errors import InputError, Notice, listed, quoted
from votary.schema.spelling import find_column, fold_text, tidy
from votary.support.arrays import Booleans
from votary.tables.options import DEFAULT_OPTIONS, ReadOptions

DeclaredType: TypeAlias = Literal["categorical", "duration"]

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
        written = [tidy(cell) for cell in cells]
        written = [f"{cell}_" if _POLARS_PATTERN.fullmatch(cell) else cell for cell in written]
        taken = set(written)
        names: dict[str, None] = {}
        unnamed, repeats = set(), {}
        for position, cell in enumerate(written):
            name = cell
            if not cell or cell in names:
                stem = cell or made_up_name(position)
                name = stem
                suffixes = count(2)
                while name in taken:
                    name = f"{stem}_{next(suffixes)}"
                taken.add(name)
                if cell:
                    repeats[name] = cell
                else:
                    unnamed.add(name)
            names[name] = None
        return cls(list(names), frozenset(unnamed), repeats)


def made_up_name(position: int) -> str:
    return f"column_{position + 1}"


@dataclass(frozen=True, eq=False)
class Table:
    frame: pl.DataFrame  # Cells as written, if the format holds only text.
    header: ColumnNames
    notes: list[str | Notice] = field(default_factory=list)  # Sentences on how it was read.
    faults: list[Notice] = field(default_factory=list)  # Broken rows, and cells that hold lists.
    warnings: list[Notice] = field(default_factory=list)  # Guesses that a prediction should show.
    skipped: int = 0  # Rows that were empty, or that repeated the header.
    options: ReadOptions = DEFAULT_OPTIONS
    typed: bool = True  # Whether the format tells the text "1" from the number 1.
    separator: str | None = None
    progress: float = 1.0  # The share of the file read so far, if this is one chunk of it.
    declared: dict[str, DeclaredType] = field(default_factory=dict)  # Types that the source states.
    derived: frozenset[str] = frozenset()  # Columns made of a frame's index, or of objects' keys.

    def __len__(self) -> int:
        return self.frame.height

    @property
    def is_workbook(self) -> bool:
        return not self.typed and self.separator is None

    def column(self, name: str) -> pl.Series:
        """A column, however the user spells its name."""
        if (inner := self._inner_names(name)) and name not in self.frame.columns:
            raise InputError(
                f"The column {quoted(name)} holds objects, not single values. "
                f"Choose one of {listed(inner)}."
            )
        return self.frame.to_series(find_column(name, self.frame.columns))

    def names_under(self, name: str) -> list[str]:
        """The column that a user means, or all those that an object of that name became."""
        return self._inner_names(name) or [self.column(name).name]

    def filter(self, kept: Booleans) -> "Table":
        """Some of the rows, with their faults."""
        places = np.cumsum(kept) - 1
        faults = [replace(f, row=int(places[f.row or 0])) for f in self.faults if kept[f.row or 0]]
        return replace(self, frame=self.frame.filter(kept), faults=faults)

    def _inner_names(self, name: str) -> list[str]:
        derived = (other for other in self.frame.columns if other in self.derived)
        return [other for other in derived if fold_text(other).startswith(f"{fold_text(name)}.")]
