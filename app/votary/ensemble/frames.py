"""Rows as an imported model saw them in training: a pandas frame, or a plain array."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from votary.ensemble.contracts import ColumnContract
from votary.ensemble.encoders.base import Cache
from votary.ensemble.own_process import Frames
from votary.schema import Values
from votary.schema.values import readable
from votary.support.arrays import Floats, require, require_indices

# A vector or a Series is a lone column, as a vectoriser takes.
Form: TypeAlias = Literal["frame", "array", "vector", "series"]

_MILLISECONDS_PER_DAY = 86_400_000
_EXACT_INTEGERS = 2**53  # A float holds every integer below this.


@dataclass(frozen=True, eq=False)
class FrameColumn:
    """A column as stored format 2 holds it, whose type follows from the cells of each batch."""

    name: str
    place: int = -1  # The place in the schema, or -1 for a column that the model drops.
    dtype: str = "float"  # "object", or a key of `_CONVERSIONS`.
    cells: list[Any] = field(default_factory=list)  # The schema's categories, in the model's types.
    gap: Any = math.nan  # What stands for a missing object.
    order: list[Any] | None = None  # The categories of a pandas `category`.
    zone: str | None = None  # The time zone of a column of dates.

    @property
    def is_dropped(self) -> bool:
        """Whether the model only wants the column to be there, and never reads it."""
        return self.place < 0

    def misfits(self, values: Values) -> None:
        """Mark no cell, as the type gives way to the cells."""

    def check(self) -> None:
        """Raise ValueError unless the stored type is a known one."""
        require(self.dtype in ("object", *_CONVERSIONS), "an unknown dtype")

    def array(self, values: Values) -> Any:
        """Return the column as a NumPy array."""
        if self.is_dropped:
            return np.full(len(values), np.nan)
        numbers = values.numbers[:, self.place]
        if self.dtype in _CONVERSIONS:
            return _CONVERSIONS[self.dtype](numbers)
        cells = self._objects(numbers, values)
        has_one_type = len(set(map(type, cells))) == 1
        # Gaps alone would pass for floats, which an encoder of words refuses.
        if not has_one_type or isinstance(cells[0], str) or np.isnan(numbers).all():
            return np.array(cells, object)
        return np.array(cells)

    def series(self, values: Values) -> Any:
        """Return the column as a pandas Series."""
        import pandas as pd  # Imported late, as most servers never need pandas.

        array = self.array(values)
        if self.order is not None:
            categories = pd.Index(self.order)
            codes = categories.get_indexer(array)
            return pd.Series(pd.Categorical.from_codes(codes, categories))
        series = pd.Series(array, dtype=object if self.gap is None else None)
        if self.zone:
            return series.dt.tz_localize("UTC").dt.tz_convert(self.zone)
        return series

    def _objects(self, numbers: Floats, values: Values) -> list[Any]:
        """Return the gap, the text or the category that each number stands for."""
        cells = []
        for number in numbers.tolist():
            if math.isnan(number):
                cells.append(self.gap)
            elif number < 0:  # A negative number is the fingerprint of a text.
                cells.append(readable(values.texts[number]))
            else:
                cells.append(self.cells[int(number)])
        return cells


@dataclass(frozen=True, eq=False)
class FrameBuilder:
    """The preprocessor of a model that runs as it is, which rebuilds the rows that it expects."""

    columns: tuple[ColumnContract | FrameColumn, ...]
    form: Form

    def __len__(self) -> int:
        return len(self.columns)

    def transform(self, values: Values, cache: Cache | None = None) -> Any:
        """Return some rows in the model's form."""
        if self.form in ("frame", "series"):
            cells = {column.name: column.series(values) for column in self.columns}
        else:
            cells = {column.name: column.array(values) for column in self.columns}
        return in_form(cells, self.form)

    def parts(self, values: Values) -> Frames:
        """Return some rows in the model's form, in as many parts as their types need.

        A gap turns a column of integers into floats. Such a row goes in a part with others like
        it, so that it cannot change the type of its neighbours' cells.
        """
        marks = [column.misfits(values) for column in self.columns]
        misfits = [mark for mark in marks if mark is not None]
        if not misfits:
            return Frames([(np.arange(len(values)), self.transform(values))])
        _, patterns = np.unique(np.column_stack(misfits), axis=0, return_inverse=True)
        groups = [np.flatnonzero(patterns == pattern) for pattern in np.unique(patterns)]
        return Frames([(rows, self.transform(values[rows])) for rows in groups])

    def check(self, columns: int) -> None:
        """Raise ValueError unless the stored fields suit a schema of this many columns."""
        places = np.array([column.place for column in self.columns])
        require_indices(places + 1, columns + 1)  # The shift allows for -1.
        for column in self.columns:
            column.check()


def in_form(columns: Mapping[str, Any], form: Form) -> Any:
    """Put columns together as a model takes them."""
    cells = list(columns.values())
    if form == "series":
        return cells[0]
    if form == "vector":
        return np.asarray(cells[0])
    if form == "array":
        return np.column_stack(cells)
    import pandas as pd

    return pd.DataFrame(columns)


def _as_datetimes(days: Floats) -> Any:
    since_epoch = (days * _MILLISECONDS_PER_DAY).round().astype("timedelta64[ms]")
    return since_epoch + np.datetime64(0, "ns")


def _as_iso_text(days: Floats) -> Any:
    texts = np.datetime_as_string(_as_datetimes(days), "auto").astype(object)
    return np.where(np.isnan(days), np.nan, texts)


def _as_integers(numbers: Floats) -> Any:
    """Return integers if every number is whole. With a gap they stay floats, as in pandas."""
    is_whole = (numbers % 1 == 0) & (np.abs(numbers) < _EXACT_INTEGERS)
    return numbers.astype(np.int64) if is_whole.all() else numbers


_CONVERSIONS: dict[str, Callable[[Floats], Any]] = {
    "float": np.copy,
    "float32": lambda numbers: numbers.astype(np.float32),
    "int": _as_integers,
    "datetime": _as_datetimes,
    "iso": _as_iso_text,
}
