"""Finds the rows of a sheet or a text file that add up other rows."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from votary.schema.numbers import parse_number
from votary.schema.spelling import is_number_gap
from votary.support.arrays import Booleans, Floats, Integers
from votary.tables.cells import FEW_ROWS, plain_numbers
from votary.tables.table import Table

_WORD = r"(?:grand |sub-? ?)?totals?|sum|summe|gesamt|totale|totaal"
_STEMS = ["tota", "sum", "gesamt"]  # Far quicker to look for.
_TOTAL = re.compile(rf"(?i)(?:{_WORD})\s*:?")
_LABEL = re.compile(rf"(?i)(?:{_WORD})(?:[ :(].{{0,40}})?|.{{1,40}} (?:sub)?total:?")
_LABEL_COLUMNS = 3
_ROUNDING = 1e-3


def find_totals(table: Table) -> dict[int, tuple[str, str]]:
    """By row, the column and the label of each total.

    'Total' may be a category or start a name, so the numbers must bear it out. Only a closing
    row is taken at its word.
    """
    totals: dict[int, tuple[str, str]] = {}
    for place in range(0 if table.typed else min(_LABEL_COLUMNS, table.frame.width)):
        labels = table.frame.to_series(place)
        for row, cell in _suspects(labels):
            if cell and _LABEL.fullmatch(label := cell.strip()):
                totals.setdefault(row, (labels.name, label))
    if not totals:
        return {}
    rows = np.array(sorted(totals))
    proven = set(rows[_add_up(table.frame, rows)].tolist())
    if _closes_table(table.frame):
        proven.add(len(table) - 1)
    return {row: totals[row] for row in sorted(proven)}


def _suspects(labels: pl.Series) -> Iterable[tuple[int, str | None]]:
    if len(labels) <= FEW_ROWS:
        return enumerate(labels.to_list())
    rows = labels.str.contains_any(_STEMS, ascii_case_insensitive=True).arg_true()
    return zip(rows.to_list(), labels.gather(rows).to_list(), strict=True)


def _add_up(frame: pl.DataFrame, rows: Integers) -> Booleans:
    """Which of the rows are sums, in a column where nearly all that could be are."""
    edges = np.concatenate([[-1], rows, [frame.height]])
    sizes = np.diff(edges) - 1
    for cells in frame:
        if (numbers := _numbers(cells, rows)) is None:
            continue
        stated, parts = numbers[rows], np.nan_to_num(numbers)
        parts[rows] = 0
        blocks = np.diff(np.concatenate([[0], parts.cumsum()[rows], [parts.sum()]]))
        # Zeros prove nothing: in a column of ticks, one tick is often the sum of its neighbours.
        terms = np.bincount(np.searchsorted(rows, np.flatnonzero(parts)), minlength=len(sizes))
        of_all = np.isclose(stated, parts.sum(), _ROUNDING, 0) & (terms.sum() > 2)
        for side in slice(None, -1), slice(1, None):  # A total lies below its parts, or above.
            sums = (np.isclose(stated, blocks[side], _ROUNDING, 0) | of_all) & (stated != 0)
            telling = (sizes[side] > 1) | of_all
            # One and two make three too often for that alone to prove anything.
            enough = terms[side][sums & (terms[side] > 1)].sum() > 2 or (sums & of_all).any()
            if enough and (sums & telling).sum() >= 0.8 * telling.sum():
                return np.asarray(sums | (sizes[side] == 0))  # Totals of totals have no parts.
    return np.zeros(len(rows), np.bool_)


def _numbers(cells: pl.Series, rows: Integers) -> Floats | None:
    """Roughly read, as the column has no type yet; None if the rows have no number in it."""
    stated = [number for cell in cells.gather(rows[:20]) if (number := parse_number(cell or ""))]
    if not stated:
        return None
    numbers = plain_numbers(cells)
    if numbers.null_count() > cells.null_count():
        mark = "," if cells.str.contains(r",[0-9]{1,2}\D*$").any() else "."
        digits = cells.str.replace(r"^\s*\(", "-").str.replace_all(f"[^-0-9{mark}]", "")
        numbers = plain_numbers(digits.str.replace(",", ".", literal=True))
    values: Floats = numbers.to_numpy()
    return np.where(np.abs(values) < 1e100, values, np.nan)


def _closes_table(frame: pl.DataFrame) -> bool:
    """A word that the rows above use too marks a record, even one that starts with 'total'."""
    if frame.height < 2 or not _TOTAL.fullmatch((frame[-1, 0] or "").strip()):
        return False
    return not any(
        (column.head(-1) == cell).any()
        for column, cell in zip(frame, frame.row(-1), strict=True)
        if cell and not is_number_gap(cell) and not parse_number(cell)
    )
