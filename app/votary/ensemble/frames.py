"""Rows as an imported model saw them in training: a pandas frame, or a plain array."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from votary.ensemble.encoders.base import Cache
from votary.schema import Values
from votary.support.arrays import Floats, require, require_indices


@dataclass(frozen=True, eq=False)
class FrameBuilder:
    """The lists have an item for each of the model's own columns."""

    names: list[str] | None  # None if it was fitted on an array.
    places: list[int]  # In the schema; -1 for a column that the model drops.
    dtypes: list[str]  # Keys of `_CONVERSIONS`.
    cells: list[list[Any]]  # Each of the schema's categories, as the model spells it.
    orders: list[list[Any]]  # For the dtype "category": the model's categories, in its order.

    def __len__(self) -> int:
        return len(self.places)

    def transform(self, values: Values, cache: Cache | None = None) -> Any:
        columns = [self._column(index, values) for index in range(len(self))]
        if self.names is None and "category" not in self.dtypes:
            return np.column_stack(columns)
        import pandas as pd  # The model needs it, but Votary does not.

        for index, dtype in enumerate(self.dtypes):
            if dtype == "category":
                order = pd.Index(self.orders[index])
                columns[index] = pd.Categorical.from_codes(order.get_indexer(columns[index]), order)
        return pd.DataFrame(dict(zip(self.names or range(len(self)), columns, strict=True)))

    def check(self, columns: int) -> None:
        require_indices(np.array(self.places) + 1, columns + 1)
        require(set(self.dtypes) <= {"object", "category", *_CONVERSIONS}, "an unknown dtype")

    def _column(self, index: int, values: Values) -> Any:
        if (place := self.places[index]) < 0:
            return np.full(len(values), np.nan)
        numbers, dtype, known = values.numbers[:, place], self.dtypes[index], self.cells[index]
        if dtype in _CONVERSIONS:
            return _CONVERSIONS[dtype](numbers)
        if dtype == "category" and not known:  # Of numbers.
            return numbers
        cells = [
            key if key != key else values.texts[key] if key < 0 else known[int(key)]
            for key in numbers.tolist()
        ]
        is_uniform = len(set(map(type, cells))) == 1 and not isinstance(cells[0], str)
        return np.array(cells, None if is_uniform else object)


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
    "int": _as_integers,
    "datetime": _as_datetimes,
    "iso": _as_iso_text,
}
