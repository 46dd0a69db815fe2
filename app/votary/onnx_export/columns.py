"""From the file's inputs to values, as the reader makes them from clean cells."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from math import inf, isnan, nan

import numpy as np

from votary.errors import quoted
from votary.onnx_export.alphabet import Alphabet
from votary.onnx_export.arithmetic import fail_where, if_any, index_in
from votary.onnx_export.builder import Builder, Tensor, concatenate
from votary.onnx_export.spelling import Letters, read_letters
from votary.schema import CategoricalColumn, Column, NumericColumn, TextColumn
from votary.schema.spelling import MISSING_WORDS, CellError, fold_text, tidy, without_stop
from votary.support.arrays import FLOAT32_MAX

# This stands for every fingerprint. It is negative as they are, and no table holds any of them.
NEW_TEXT = -(2.0**52)
UNSEEN = "zq unseen 7"  # A text that no column is likely to know.


@dataclass(frozen=True, eq=False)
class Rows:
    """The columns, with their cells as they were sent, and their values."""

    columns: tuple[Column, ...]
    cells: tuple[Tensor, ...]  # (rows,) for each column.
    numbers: Tensor  # (rows, columns)
    # By the name of each column whose words are read, the letters of its unseen cells.
    letters: Mapping[str, Letters] = field(default_factory=dict)

    @property
    def builder(self) -> Builder:
        return self.numbers.builder


def cell_type(column: Column) -> np.dtype[np.generic]:
    """Return the type of a column's input: float64 for numbers, and otherwise strings."""
    return np.dtype(np.float64 if isinstance(column, NumericColumn) else object)


def read_rows(
    builder: Builder, columns: Sequence[Column], names: Sequence[str], worded: Collection[str] = ()
) -> Rows:
    """Add the nodes that read an input of each name, and refuse what the reader would.

    `worded` names the columns whose words some member reads.
    """
    cells = tuple(map(Tensor, [builder] * len(names), names, map(cell_type, columns)))
    parts = []
    letters = {}
    for column, given in zip(columns, cells, strict=True):
        values = builder.exporters[type(column)](column, given)
        if isinstance(column, CategoricalColumn) and column.name in worded:
            values, letters[column.name] = _read_unseen(column, given, values)
        parts.append(values.new_axis(1))
    numbers = concatenate(parts)
    positions = (abs(numbers) > FLOAT32_MAX).astype(np.int64) * np.arange(1, len(columns) + 1)
    fault = "A number is infinite or beyond 3.4e38. The index is its input's, counting from 1."
    return Rows(tuple(columns), cells, numbers + fail_where(positions, fault), letters)


def numeric(column: NumericColumn, cells: Tensor) -> Tensor:
    name = quoted(column.name)
    for infinity in (inf, -inf):
        if is_readable(column, infinity):  # Training took it for a gap.
            cells = cells.equals(infinity).where(nan, cells)
    if column.is_exposure:
        cells = cells + fail_where(~(cells > 0), f"Column {name} must be a number above 0.")
    limit = column.share_limit
    # No sign can be sent, so where training had such small percentages, they must pass.
    if limit and (column.low >= limit or column.high <= -limit):
        fault = f"Column {name} holds percentages, so 45% is 45. Below {limit:g} it may be a share."
        cells = cells + fail_where((abs(cells) > 0) & (abs(cells) < limit), fault)
    return cells


def categorical(column: CategoricalColumn, cells: Tensor) -> Tensor:
    # An imported model takes 0 and 1 for its booleans.
    bits = ("0", "1") if column.open_ended else ()
    respelled = chain.from_iterable(map(_usual_spellings, column.categories))
    return _look_up(column, cells, [*column.categories, *bits, *respelled])


def text(column: TextColumn, cells: Tensor) -> Tensor:
    """Tell only whether there is a text. A step that reads free text is refused."""
    return _look_up(column, cells, [])


def gap_words(column: Column) -> list[str]:
    """Return the words that the file takes for a gap among a column's categories."""
    words = {*MISSING_WORDS, *column.missing}
    words |= {word.upper() for word in words}
    return sorted(word for word in words if isnan(column.read(word)[0]))


def is_readable(column: Column, cell: object) -> bool:
    """Return whether the reader takes a cell."""
    try:
        column.read(cell)
    except CellError:
        return False
    return True


def _look_up(column: Column, cells: Tensor, words: Sequence[str]) -> Tensor:
    """Give each of some words, and each gap, the value that the reader gives it."""
    values = {word: column.read(word)[0] for word in [*words, *gap_words(column)]}
    known = {word: value for word, value in values.items() if not value < 0}
    other = nan if isinstance(column, CategoricalColumn) and _drops_unseen(column) else NEW_TEXT
    places = index_in(cells, {word: place for place, word in enumerate(known)}, len(known))
    return places.pick([*known.values(), other])


def _usual_spellings(category: str) -> list[str]:
    """Return what programs make of a category: True for true, or 7 and 7.0 for 007."""
    if category.isascii() and category.isdigit():
        number = category.lstrip("0") or "0"
        return [number, f"{number}.0"]
    return [category.lower(), category.upper(), category.capitalize()]


def _read_unseen(
    column: CategoricalColumn, cells: Tensor, values: Tensor
) -> tuple[Tensor, Letters]:
    """Read the letters of unseen cells, and give those that respell a known word its value."""
    by_fold, as_written = ({}, {}) if column.verbatim else _respellings(column)
    alphabet = Alphabet.of([*column.categories, *by_fold], verbatim=column.verbatim)
    is_unseen = values < 0

    def read() -> list[Tensor]:
        letters = read_letters(cells, is_unseen, alphabet, column.name)
        found = values.only(is_unseen)
        found = letters.look_up("folded", by_fold, found)
        found = letters.look_up("tidy", as_written, found)
        return [found, letters.places, letters.rows, letters.opens]

    found, *parts = if_any(is_unseen, read)
    letters = Letters(alphabet, *parts)
    return values.apply("ScatterND", letters.rows.only(letters.opens).new_axis(1), found), letters


def _respellings(column: CategoricalColumn) -> tuple[dict[str, float], dict[str, float]]:
    """Return the values of known words by their folded form, or as written if several share it."""
    words = [*column.vocabulary.exact, *gap_words(column)]
    words += [*map(without_stop, words), *(f"{word}." for word in words)]
    spellings: dict[str, dict[str, float]] = {}
    for word in map(tidy, words):
        value = column.read(word)[0]
        if not value < 0:
            spellings.setdefault(fold_text(word), {})[word] = value
    by_fold = {}
    as_written: dict[str, float] = {}
    for folded, values in spellings.items():
        if len(set(values.values())) > 1:
            as_written |= values
        else:
            by_fold[folded] = next(iter(values.values()))
    return by_fold, as_written


def _drops_unseen(column: CategoricalColumn) -> bool:
    return not (column.open_ended or column.verbatim)
