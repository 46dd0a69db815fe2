"""From the file's inputs to values, as the reader makes them from clean cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, isnan, nan

import numpy as np

from votary.errors import quoted
from votary.onnx_export.arithmetic import fail_where, index_in
from votary.onnx_export.builder import Builder, Tensor, concatenate
from votary.schema import CategoricalColumn, Column, NumericColumn, TextColumn
from votary.schema.spelling import MISSING_WORDS, CellError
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

    @property
    def builder(self) -> Builder:
        return self.numbers.builder


def cell_type(column: Column) -> np.dtype[np.generic]:
    """Return the type of a column's input: float64 for numbers, and otherwise strings."""
    return np.dtype(np.float64 if isinstance(column, NumericColumn) else object)


def read_rows(builder: Builder, columns: Sequence[Column], names: Sequence[str]) -> Rows:
    """Add the nodes that read an input of each name, and refuse what the reader would."""
    cells = tuple(map(Tensor, [builder] * len(names), names, map(cell_type, columns)))
    values = [
        builder.exporters[type(column)](column, given).new_axis(1)
        for column, given in zip(columns, cells, strict=True)
    ]
    numbers = concatenate(values)
    positions = (abs(numbers) > FLOAT32_MAX).astype(np.int64) * np.arange(1, len(columns) + 1)
    fault = "A number is infinite or beyond 3.4e38. The index is its input's, counting from 1."
    return Rows(tuple(columns), cells, numbers + fail_where(positions, fault))


def numeric(column: NumericColumn, cells: Tensor) -> Tensor:
    name = quoted(column.name)
    for infinity in (inf, -inf):
        if is_readable(column, infinity):  # Training took it for a gap.
            cells = cells.equals(infinity).where(nan, cells)
    if column.is_exposure:
        cells = cells + fail_where(~(cells > 0), f"Column {name} must be a number above 0.")
    if not is_readable(column, 0.5):
        fault = f"Column {name} holds percentages, so 45% is 45. A number below 1 could be either."
        cells = cells + fail_where((cells > 0) & (cells < 1), fault)
    return cells


def categorical(column: CategoricalColumn, cells: Tensor) -> Tensor:
    # An imported model takes 0 and 1 for its booleans.
    bits = ("0", "1") if column.open_ended else ()
    return _look_up(column, cells, [*column.categories, *bits])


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


def _drops_unseen(column: CategoricalColumn) -> bool:
    return not (column.open_ended or column.verbatim)
