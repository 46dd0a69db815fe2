"""From the file's inputs to values, as the reader makes them from clean cells."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from math import inf, nan

import numpy as np

from votary.errors import quoted
from votary.onnx_export.alphabet import Alphabet
from votary.onnx_export.arithmetic import fail_where, if_any, index_in
from votary.onnx_export.builder import Builder, Tensor, concatenate
from votary.onnx_export.respellings import (
    find_respelled,
    gap_words,
    refuse_unreadable,
    respellings,
    usual_spellings,
)
from votary.onnx_export.spelling import Letters, fail_if_joining, read_letters
from votary.schema import CategoricalColumn, Column, NumericColumn, TextColumn
from votary.schema.spelling import CellError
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
    values = [
        builder.exporters[type(column)](column, given)
        for column, given in zip(columns, cells, strict=True)
    ]
    categories = {
        place: column
        for place, column in enumerate(columns)
        if isinstance(column, CategoricalColumn)
    }
    plain = [
        place
        for place, column in categories.items()
        if column.name not in worded and not column.verbatim
    ]
    if plain:
        found = find_respelled(
            [categories[place] for place in plain],
            [cells[place] for place in plain],
            [values[place] for place in plain],
        )
        for place, respelled in zip(plain, found, strict=True):
            values[place] = respelled
    letters = {}
    for place, column in categories.items():
        if column.name in worded:
            values[place], letters[column.name] = _read_unseen(column, cells[place], values[place])
        values[place] = refuse_unreadable(column, cells[place], values[place])
        if not (column.open_ended or column.verbatim):
            values[place] = (values[place] < 0).where(nan, values[place])
    numbers = concatenate([part.new_axis(1) for part in values])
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
    """Read the usual spellings. Any other cell is new, until `read_rows` has looked closer."""
    return _look_up(column, cells, list(usual_spellings(column)))


def text(column: TextColumn, cells: Tensor) -> Tensor:
    """Tell only whether there is a text. A step that reads free text is refused."""
    return _look_up(column, cells, [])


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
    places = index_in(cells, {word: place for place, word in enumerate(known)}, len(known))
    return places.pick([*known.values(), NEW_TEXT])


def _read_unseen(
    column: CategoricalColumn, cells: Tensor, values: Tensor
) -> tuple[Tensor, Letters]:
    """Read the letters of unseen cells, and give those that respell a known word its value."""
    known = {} if column.verbatim else respellings(column)
    alphabet = Alphabet.of(
        chain(column.categories, *known.values()), verbatim=column.verbatim, worded=True
    )
    is_unseen = values < 0

    def read() -> list[Tensor]:
        letters = read_letters(cells, is_unseen, alphabet, column.name)
        found = (values + fail_if_joining(cells, is_unseen, column.name)).only(is_unseen)
        for form, table in known.items():
            found = letters.look_up(form, table, found)
        return [found, letters.places, letters.rows, letters.opens]

    found, *parts = if_any(is_unseen, read)
    letters = Letters(alphabet, *parts)
    return values.apply("ScatterND", letters.rows.only(letters.opens).new_axis(1), found), letters
