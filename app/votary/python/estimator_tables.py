"""scikit-learn's X and y as the one table that training reads."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from votary.python.model import is_gap


def names_in(features: Any) -> list[str]:
    """A frame's columns, or an array's positions."""
    return [str(name) for name in getattr(features, "columns", range(features.shape[1]))]


def as_table(features: Any, names: list[str]) -> Any:
    """A pandas or Polars frame with these names. The caller's own is never changed."""
    if isinstance(features, pl.DataFrame):
        return features.rename(dict(zip(features.columns, names, strict=True)))
    if hasattr(features, "columns"):
        return features.set_axis(names, axis="columns")
    return pl.DataFrame(map(_series, names, features.T))


def with_column(table: Any, name: str, cells: NDArray[Any]) -> Any:
    if isinstance(table, pl.DataFrame):
        return table.with_columns(_series(name, cells))
    table = table.copy(deep=False)
    table[name] = cells
    return table


def _series(name: str, cells: NDArray[Any]) -> pl.Series:
    if cells.dtype != object:
        return pl.Series(name, np.ascontiguousarray(cells))
    plain = (cell.item() if isinstance(cell, np.generic) else cell for cell in cells)
    return pl.Series(name, [None if is_gap(cell) else cell for cell in plain], strict=False)
