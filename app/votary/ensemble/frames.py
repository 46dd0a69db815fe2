"""Rows as an imported model saw them in training: a pandas frame, or a plain array."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from votary.ensemble.encoders.base import Cache
from votary.schema import Values
from votary.support.arrays import Floats, require, require_indices


@dataclass(frozen=True, eq=False)
class FrameColumn:
    name: str
    place: int = -1  # In the schema; -1 for a column that the model drops.
    dtype: str = "float"  # "object", or a key of `_CONVERSIONS`.
    cells: list[Any] = field(default_factory=list)  # The schema's categories, in the model's types.
    gap: Any = math.nan  # What stands for a missing object.
    order: list[Any] | None = None  # The categories of a pandas `category`.
    zone: str | None = None

    def array(self, values: Values) -> Any:
        if self.place < 0:
            return np.full(len(values), np.nan)
        numbers = values.numbers[:, self.place]
        if self.dtype in _CONVERSIONS:
            return _CONVERSIONS[self.dtype](numbers)
        cells = [
            self.gap if key != key else values.texts[key] if key < 0 else self.cells[int(key)]
            for key in numbers.tolist()
        ]
        is_uniform = len(set(map(type, cells))) == 1 and not isinstance(cells[0], str)
        # Gaps alone would pass for floats, which an encoder of words refuses.
        return np.array(cells, None if is_uniform and not np.isnan(numbers).all() else object)

    def series(self, values: Values) -> Any:
        import pandas as pd  # Imported late, as most servers never need pandas.

        array = self.array(values)
        if self.order is not None:
            order = pd.Index(self.order)
            return pd.Series(pd.Categorical.from_codes(order.get_indexer(array), order))
        series = pd.Series(array, dtype=object if self.gap is None else None)
        return series.dt.tz_localize("UTC").dt.tz_convert(self.zone) if self.zone else series


@dataclass(frozen=True, eq=False)
class FrameBuilder:
    columns: tuple[FrameColumn, ...]
    form: Literal["frame", "array", "vector"]  # A vector is a lone column, as a vectoriser takes.

    def __len__(self) -> int:
        return len(self.columns)

    def transform(self, values: Values, cache: Cache | None = None) -> Any:
        if self.form != "frame":
            arrays = [column.array(values) for column in self.columns]
            return arrays[0] if self.form == "vector" else np.column_stack(arrays)
        import pandas as pd

        return pd.DataFrame({column.name: column.series(values) for column in self.columns})

    def check(self, columns: int) -> None:
        require_indices(np.array([column.place + 1 for column in self.columns]), columns + 1)
        require(all(c.dtype in ("object", *_CONVERSIONS) for c in self.columns), "an unknown dtype")


def _as_datetimes(days: Floats) -> Any:
    return (days * 86_400_000).round().astype("timedelta64[ms]") + np.datetime64(0, "ns")


def _as_iso_text(days: Floats) -> Any:
    texts = np.datetime_as_string(_as_datetimes(days), "auto").astype(object)
    return np.where(np.isnan(days), np.nan, texts)


def _as_integers(numbers: Floats) -> Any:
    """pandas makes floats of integers that have a gap."""
    whole = np.all((numbers % 1 == 0) & (np.abs(numbers) < 2**53))
    return numbers.astype(np.int64) if whole else numbers


_CONVERSIONS: dict[str, Callable[[Floats], Any]] = {
    "float": np.copy,
    "float32": lambda numbers: numbers.astype(np.float32),
    "int": _as_integers,
    "datetime": _as_datetimes,
    "iso": _as_iso_text,
}
