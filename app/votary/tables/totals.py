"""Finds the rows of a table that add up other rows."""

import re
from collections.abc import Container, Iterable
from decimal import Decimal
from itertools import chain
from math import prod
from typing import NamedTuple

import numpy as np
import polars as pl

from votary.schema.numbers import parse_number
from votary.schema.spelling import is_number_gap
from votary.support.arrays import Booleans, Floats, Integers
from votary.tables.cells import FEW_ROWS, is_scalar, plain_numbers
from votary.tables.table import Table

_WORD = r"(?:grand |sub-? ?)?totals?|sum|summe|gesamt|totale|totaal"
_STEMS = ["tota", "sum", "gesamt"]  # These are far quicker to look for than the pattern.
_TOTAL = re.compile(rf"(?i)(?:{_WORD})\s*:?")
_LABEL = re.compile(rf"(?i)(?:{_WORD})(?:[ :(].{{0,40}})?|.{{1,40}} (?:sub)?total:?")
_LABEL_COLUMNS = 3  # A label is looked for in this many columns, from the left.
_ROUNDING = 1e-3  # The share by which a stated total may differ from the sum of its parts.
_MIN_TERMS = 3  # A sum of two terms is often chance, as when 1 and 2 lie above 3.
_MIN_UNLABELLED_TERMS = 10
CLOSING_ROWS = _MIN_UNLABELLED_TERMS + 1
# The highest chance that a row's sums are an accident, by how its other cells suit their columns.
_MAX_CHANCE = 1e-5
_MAX_CHANCE_IF_USUAL = 1e-7
_MAX_CHANCE_IF_ODD = 0.02
_FEW_WORDS = 4  # If the rows just above have no more, a new word is as odd as a blank.
_TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)
_MIN_SUM_SHARE = 0.8  # Of the labelled rows that could be sums, the share that must be.
_MAX_SIZE = 1e100  # Larger numbers are left out, so that no sum overflows.


class TotalLabel(NamedTuple):
    """The cell that calls its row a total."""

    column: str
    text: str


class _Terms(NamedTuple):
    """What a column's numbers come to."""

    total: float = 0
    filled: int = 0  # The count of those that are not 0.
    lowest: float = 0
    highest: float = 0

    def with_more(self, numbers: Floats) -> "_Terms":
        """Return the terms with some more numbers."""
        terms = np.nan_to_num(numbers)
        return _Terms(
            self.total + terms.sum(),
            self.filled + int(np.count_nonzero(terms)),
            terms.min(initial=self.lowest),
            terms.max(initial=self.highest),
        )

    def chance_of(self, stated: float) -> float | None:
        """Return roughly how often a record would be so near the total, or None if it is not near.

        That is rarer the more of its digits agree, and the more it dwarfs the largest term.
        """
        # Terms of both signs may add up to the last by chance.
        if self.lowest < 0 or self.filled < _MIN_UNLABELLED_TERMS:
            return None
        miss = abs(stated - self.total)
        if miss > _ROUNDING * self.total:
            return None
        last_digit = 10.0 ** int(Decimal(str(stated)).normalize().as_tuple().exponent)
        return max(miss, last_digit) / self.total * (self.highest / self.total) ** 2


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


def ends_with_sums(frame: pl.DataFrame, earlier: Iterable[pl.DataFrame] = ()) -> bool:
    """Return whether the last row adds up the others, whatever its label, as pandas' `sum` does.

    `earlier` holds any rows above the frame's, and is read only if the last few leave a doubt.
    """
    if frame.height < CLOSING_ROWS:
        return False
    closing = frame.tail(CLOSING_ROWS)
    last_row = np.array([CLOSING_ROWS - 1])
    tails = {
        cells.name: _rough_numbers(cells) for cells in closing if _may_hold_numbers(cells, last_row)
    }
    stated = {name: float(tail[-1]) for name, tail in tails.items() if _may_close_with_sum(tail)}
    if not stated or 2 * len(stated) < len(tails):
        return False

    terms = dict.fromkeys(stated, _Terms())
    for part in chain(earlier, [frame.head(-1)]):
        for name in terms.keys() & part.columns:
            terms[name] = terms[name].with_more(_rough_numbers(part[name]))
    chances = [terms[name].chance_of(stated[name]) for name in stated]
    sum_chances = [chance for chance in chances if chance is not None]
    if 2 * len(sum_chances) < len(tails):
        return False
    return bool(prod(sum_chances) <= _max_chance(closing, tails))


def _may_close_with_sum(tail: Floats) -> bool:
    """Rule out nearly every column by its last few numbers, without a pass over the rest."""
    *terms, last = np.nan_to_num(tail).tolist()
    # In a series that doubles, each term is about the sum of those before it.
    return bool(last > 0 and last * (1 + _ROUNDING) >= sum(terms) and last > 2 * terms[-1])


def _max_chance(closing: pl.DataFrame, numeric: Container[str]) -> float:
    """Return how unlikely a last row's sums must be, by how like a record the rest of it is."""
    max_chance = _MAX_CHANCE
    for cells in closing:
        if cells.name in numeric or not is_scalar(cells):
            continue
        *above, last = (str(cell).strip() if cell is not None else "" for cell in cells)
        if last not in above and (not last or len(set(above)) <= _FEW_WORDS):
            return _MAX_CHANCE_IF_ODD
        if last and last in above:
            max_chance = _MAX_CHANCE_IF_USUAL
    return max_chance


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
    if not cells.dtype.is_numeric():  # A column's type may differ between a file's chunks.
        cells = cells.cast(pl.String)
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
