"""Finds the rows of a table that add up other rows."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from votary.schema.numbers import parse_number
from votary.schema.spelling import is_number_gap
from votary.support.arrays import Booleans, Floats, Integers
from votary.tables.cells import FEW_ROWS, plain_numbers
from votary.tables.table import Table

_WORD = r"(?:grand |sub-? ?)?totals?|sum|summe|gesamt|totale|totaal"
_STEMS = ["tota", "sum", "gesamt"]  # These are far quicker to look for than the pattern.
_TOTAL = re.compile(rf"(?i)(?:{_WORD})\s*:?")
_LABEL = re.compile(rf"(?i)(?:{_WORD})(?:[ :(].{{0,40}})?|.{{1,40}} (?:sub)?total:?")
_LABEL_COLUMNS = 3  # A label is looked for in this many columns, from the left.
_ROUNDING = 1e-3  # The share by which a stated total may differ from the sum of its parts.
_MIN_TERMS = 3  # A sum of two terms is often chance, as when 1 and 2 lie above 3.
_MIN_UNLABELLED_TERMS = 10
_TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)
_MIN_SUM_SHARE = 0.8  # Of the labelled rows that could be sums, the share that must be.
_MAX_SIZE = 1e100  # Larger numbers are left out, so that no sum overflows.


class TotalLabel(NamedTuple):
    """The cell that calls its row a total."""

    column: str
    text: str


def find_totals(table: Table) -> dict[int, TotalLabel]:
    """Return the label of each row that is a total, by row.

    'Total' may be a category or start a name, so the numbers must bear the label out. Only a
    closing row is taken at its word.
    """
    labels = _find_labels(table)
    if not labels:
        return {}
    labelled_rows = np.array(sorted(labels))
    is_sum = _are_sums(table.frame, labelled_rows)
    total_rows = set(labelled_rows[is_sum].tolist())
    if _ends_with_total(table.frame):
        total_rows.add(len(table) - 1)
    return {row: labels[row] for row in sorted(total_rows)}


def ends_with_sums(frame: pl.DataFrame) -> bool:
    """Return whether the last row adds up the others, whatever its label, as pandas' `sum` does."""
    if frame.height <= _MIN_UNLABELLED_TERMS:
        return False
    last_row = np.array([frame.height - 1])
    columns = [cells for cells in frame if _may_hold_numbers(cells, last_row)]
    # The last few rows rule out nearly every table, without a pass over its columns.
    tails = (_rough_numbers(cells.tail(_MIN_UNLABELLED_TERMS + 1)) for cells in columns)
    candidates = [
        cells
        for cells, tail in zip(columns, tails, strict=True)
        if tail[-1] >= np.nansum(tail[:-1])
    ]
    if 2 * len(candidates) < len(columns):
        return False
    sum_count = sum(_closes_with_sum(_rough_numbers(cells)) for cells in candidates)
    return sum_count > 0 and 2 * sum_count >= len(columns)


def _closes_with_sum(numbers: Floats) -> bool:
    terms = np.nan_to_num(numbers[:-1])
    # Terms of both signs may add up to the last by chance.
    if terms.min() < 0 or np.count_nonzero(terms) < _MIN_UNLABELLED_TERMS:
        return False
    if 2 * terms[-1] >= terms.sum():  # In a series that doubles, each term is about such a sum.
        return False
    return bool(_agree(numbers[-1:], terms.sum()).all())


def _find_labels(table: Table) -> dict[int, TotalLabel]:
    """Return the first cell of each row that reads like the label of a total."""
    labels: dict[int, TotalLabel] = {}
    frame = table.frame
    places = list(range(min(_LABEL_COLUMNS, frame.width)))
    if table.typed and frame.width > _LABEL_COLUMNS:
        places.append(frame.width - 1)  # A frame's index comes last, where its CSV has it first.
    for place in places:
        cells = frame.to_series(place)
        if cells.dtype not in _TEXT_TYPES:
            continue
        for row, cell in _candidate_labels(cells):
            if cell and _LABEL.fullmatch(cell.strip()):
                labels.setdefault(row, TotalLabel(cells.name, cell.strip()))
    return labels


def _candidate_labels(cells: pl.Series) -> Iterable[tuple[int, str | None]]:
    """Return the cells that are worth matching with the pattern, each after its row."""
    if len(cells) <= FEW_ROWS:
        return enumerate(cells.to_list())
    cells = cells.cast(pl.String)
    rows = cells.str.contains_any(_STEMS, ascii_case_insensitive=True).arg_true()
    return zip(rows.to_list(), cells.gather(rows).to_list(), strict=True)


def _are_sums(frame: pl.DataFrame, rows: Integers) -> Booleans:
    """Return which of the labelled rows are sums, by the first column that shows it."""
    for cells in frame:
        if not _may_hold_numbers(cells, rows):
            continue
        is_sum = _sums_in_column(_rough_numbers(cells), rows)
        if is_sum is not None:
            return is_sum
    return np.zeros(len(rows), np.bool_)


def _sums_in_column(numbers: Floats, rows: Integers) -> Booleans | None:
    """Return which of the labelled rows are sums, or None unless nearly all that could be are.

    The labelled rows cut the column into blocks, so there is one more block than there are rows.
    """
    stated = numbers[rows]
    parts = np.nan_to_num(numbers)
    parts[rows] = 0
    block_edges = np.concatenate([[-1], rows, [len(numbers)]])
    block_sizes = np.diff(block_edges) - 1
    running_sums = np.concatenate([[0], parts.cumsum()[rows], [parts.sum()]])
    block_sums = np.diff(running_sums)
    # Zeros prove nothing: in a column of ticks, one tick is often the sum of its neighbours.
    block_of_term = np.searchsorted(rows, np.flatnonzero(parts))
    block_terms = np.bincount(block_of_term, minlength=len(block_sizes))
    is_grand_total = _agree(stated, parts.sum()) & (block_terms.sum() >= _MIN_TERMS)

    blocks_above = slice(None, -1)
    blocks_below = slice(1, None)
    for blocks in blocks_above, blocks_below:
        sizes = block_sizes[blocks]
        terms = block_terms[blocks]
        is_sum = (_agree(stated, block_sums[blocks]) | is_grand_total) & (stated != 0)
        summed_terms = terms[is_sum & (terms > 1)].sum()
        if summed_terms < _MIN_TERMS and not (is_sum & is_grand_total).any():
            continue
        could_be_sum = (sizes > 1) | is_grand_total
        if (is_sum & could_be_sum).sum() >= _MIN_SUM_SHARE * could_be_sum.sum():
            return np.asarray(is_sum | (sizes == 0))  # A total of totals has no block of its own.
    return None


def _agree(stated: Floats, sums: Floats | float) -> Booleans:
    return np.isclose(stated, sums, rtol=_ROUNDING, atol=0)


def _may_hold_numbers(cells: pl.Series, rows: Integers) -> bool:
    """Return whether a column has a number in some of these rows."""
    if cells.dtype != pl.String and not cells.dtype.is_numeric():
        return False
    return any(parse_number(str(cell)) for cell in cells.gather(rows[:20]))


def _rough_numbers(cells: pl.Series) -> Floats:
    """Read a column of numbers, or of text whose spelling of numbers is not yet known."""
    numbers = plain_numbers(cells) if cells.dtype == pl.String else cells.cast(pl.Float64)
    if numbers.null_count() > cells.null_count():
        has_decimal_comma = cells.str.contains(r",[0-9]{1,2}\D*$").any()
        decimal = "," if has_decimal_comma else "."
        signed = cells.str.replace(r"^\s*\(", "-")
        digits = signed.str.replace_all(f"[^-0-9{decimal}]", "")
        numbers = plain_numbers(digits.str.replace(",", ".", literal=True))
    values: Floats = numbers.to_numpy()
    return np.where(np.abs(values) < _MAX_SIZE, values, np.nan)


def _ends_with_total(frame: pl.DataFrame) -> bool:
    """Return whether the last row starts with a word such as 'Total', and is not a record."""
    if frame.height < 2:
        return False
    first_column = frame.to_series()
    if first_column.dtype not in _TEXT_TYPES:
        return False
    if not _TOTAL.fullmatch((first_column[-1] or "").strip()):
        return False
    for column in frame:
        cell = column[-1] if column.dtype in _TEXT_TYPES else None
        is_word = cell and not is_number_gap(cell) and not parse_number(cell)
        if is_word and (column.head(-1) == cell).any():
            return False  # A word that the rows above use too marks a record.
    return True
