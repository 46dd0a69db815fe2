"""Parting a table's rows by the values of one column, so that each part can be scored."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from votary.errors import InputError, Notice, quoted
from votary.support.arrays import Integers
from votary.tables import ReadOptions, Table
from votary.tables.cells import simplify
from votary.tables.inference.column_types import ColumnTyper

MAX_GROUPS = 10_000
GAP = ""  # No category is spelled so.


@dataclass(frozen=True)
class Breakdown:
    """The values of a column, and which of them each row has."""

    values: list[str]
    codes: Integers  # Each row's index into `values`.
    warnings: list[Notice]

    def split(self, rows: Integers) -> Iterator[tuple[str, Integers]]:
        """Yield each value that these rows have, with its places among them, in order."""
        codes = self.codes[rows]
        order = np.argsort(codes, kind="stable")
        present, starts = np.unique(codes[order], return_index=True)
        values = [self.values[code] for code in present]
        places = dict(zip(values, np.split(order, starts[1:]), strict=True))
        for value in sorted(values, key=_numbers_first):
            yield value, places[value]


def read_breakdown(table: Table, name: str) -> Breakdown:
    """Read a column as categories, whatever it holds."""
    cells = table.column(name)
    simplify(cells)  # Refuses a column of lists or bytes.
    alone = replace(table, frame=cells.to_frame())
    typed = ColumnTyper(alone, ReadOptions()).categories(cells.name)
    categories = getattr(typed.column, "categories", ())
    if len(categories) > MAX_GROUPS:
        raise InputError(
            f"The column {quoted(cells.name)} has {len(categories):,} different values, and the "
            f"limit for groups is {MAX_GROUPS:,}. Add a column of coarser ones, such as bands."
        )
    codes = np.nan_to_num(typed.values, nan=len(categories)).astype(np.int64)
    return Breakdown([*categories, GAP], codes, list(typed.warnings))


def _numbers_first(value: str) -> tuple[bool, float, str]:
    try:
        number = float(value)
    except ValueError:
        number = np.inf
    return value == GAP, number, value
