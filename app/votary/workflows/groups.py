"""The groups that one column's values part a table's rows into."""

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
class Groups:
    values: list[str]
    codes: Integers  # Each row's index into `values`.
    warnings: list[Notice]

    def split(self, rows: Integers) -> Iterator[tuple[str, Integers]]:
        """Each value that these rows have, with its places among them. Numbers come in order."""
        codes = self.codes[rows]
        order = np.argsort(codes, kind="stable")
        present, starts = np.unique(codes[order], return_index=True)
        groups = zip(
            (self.values[code] for code in present), np.split(order, starts[1:]), strict=True
        )
        yield from sorted(groups, key=lambda group: _place(group[0]))


def read_named_groups(table: Table, name: str) -> Groups:
    """The column is read as categories, whatever it holds."""
    cells = table.column(name)
    simplify(cells)  # Refuses a column of lists or bytes.
    alone = replace(table, frame=cells.to_frame())
    found = ColumnTyper(alone, ReadOptions()).categories(cells.name)
    values = [*getattr(found.column, "categories", ()), GAP]
    if len(values) - 1 > MAX_GROUPS:
        raise InputError(
            f"The column {quoted(cells.name)} has {len(values) - 1:,} different values, and the "
            f"limit for groups is {MAX_GROUPS:,}. Add a column of coarser ones, such as bands."
        )
    codes = np.nan_to_num(found.values, nan=len(values) - 1).astype(np.int64)
    return Groups(values, codes, list(found.warnings))


def _place(value: str) -> tuple[bool, float, str]:
    try:
        number = float(value)
    except ValueError:
        number = np.inf
    return value == GAP, number, value
