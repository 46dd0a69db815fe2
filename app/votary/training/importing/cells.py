"""A table's columns as their owner holds them in pandas, apart from how Votary reads them."""

import io
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from pandas._libs.parsers import STR_NA_VALUES

from votary.errors import InputError, quoted
from votary.options import ReadOptions
from votary.schema.spelling import as_text
from votary.tables import Table
from votary.tables.cells import is_scalar, simplify
from votary.tables.inference.column_types import ColumnTyper
from votary.tables.table import ColumnNames

PANDAS_GAPS = frozenset(STR_NA_VALUES) - {""}  # The words that `pandas.read_csv` takes for gaps.
TEXT_DTYPE = str(pd.Series(["a"]).dtype)  # It is "str" from pandas 3, and "object" before.


class TableCells:
    """The columns of a user's own frame, or of a file as pandas would type them."""

    def __init__(
        self,
        table: Table,
        source: Any,
        options: ReadOptions,
        categories: Mapping[str, list[Any]],
    ) -> None:
        self.table = table
        self.is_typed = table.typed
        self.options = options
        self._own_columns = _own_columns(source, table)
        self._given = {table.column(name).name: given for name, given in categories.items()}
        self._series: dict[str, Any] = {}

    @cached_property
    def typer(self) -> ColumnTyper:
        """Votary's own reader, for numbers and dates that pandas leaves as text."""
        return ColumnTyper(self.table, self.options)

    def series(self, name: str) -> Any:
        """Return a column as pandas holds it."""
        if name not in self._series:
            self._series[name] = self._read(name)
        return self._series[name]

    def texts(self, name: str) -> Any:
        """Return a column's cells as they are written, with None for a gap."""
        cells = simplify(self.table.frame[name])
        if cells.dtype == pl.String:
            return pd.Series(cells.replace("", None).to_list(), dtype=object)
        return pd.Series([None if cell is None else as_text(cell) for cell in cells], dtype=object)

    def holds_words(self, name: str) -> bool:
        """Return whether a column's cells are text that does not spell numbers."""
        is_text = pd.api.types.infer_dtype(self.series(name)) == "string"
        return is_text and not self.typer.holds_numbers(name)

    def states_type(self, name: str) -> bool:
        """Return whether the source says which type a column has in pandas."""
        cells = self.table.frame[name]
        could_be_nullable = cells.dtype.is_integer() and cells.has_nulls()
        return name in self._own_columns or (self.table.typed and not could_be_nullable)

    def given_categories(self, name: str) -> list[Any] | None:
        """Return the categories, in order, that the user gave by an option or a frame's type."""
        if name in self._given:
            return _typed_like(self._given[name], self.series(name))
        dtype = self.series(name).dtype
        return list(dtype.categories.tolist()) if dtype == "category" else None

    def is_forced(self, name: str, *options: str) -> bool:
        """Return whether one of these options of reading names a column."""
        named = [column for option in options for column in getattr(self.options, option)]
        return any(self.table.column(column).name == name for column in named)

    def _read(self, name: str) -> Any:
        cells = self.table.frame[name]
        if not is_scalar(cells):
            raise InputError(f"The column {quoted(name)} holds {cells.dtype}, not single values.")
        if name in self._own_columns:
            return self._own_columns[name].reset_index(drop=True)
        if self.table.typed:
            return _from_polars(cells)
        written = io.StringIO(pl.DataFrame({"cell": cells, "other": 0}).write_csv())
        return pd.read_csv(written, float_precision="round_trip", low_memory=False)["cell"]


def cell_text(cell: object) -> str:
    """Return a category as a request or a file spells it."""
    return str(cell) if isinstance(cell, pd.Interval) else as_text(cell)


def _own_columns(source: Any, table: Table) -> dict[str, Any]:
    """Return a pandas frame's columns by the table's names, in the table's rows."""
    if not isinstance(source, pd.DataFrame):
        return {}
    if table.origins is not None:
        source = source.iloc[table.origins]
    names = ColumnNames.from_cells([str(key) for key in source.columns]).names
    return {name: source.iloc[:, place] for place, name in enumerate(names)}


def _from_polars(cells: pl.Series) -> Any:
    """Convert a column without pyarrow, which Polars' own conversion needs."""
    if cells.dtype.is_decimal():
        cells = cells.cast(pl.Float64)
    if cells.dtype == pl.Date:
        cells = cells.cast(pl.Datetime("us"))
    if not (cells.dtype.is_numeric() or cells.dtype in (pl.Datetime, pl.Duration)):
        return pd.Series([np.nan if cell is None else cell for cell in cells])
    series = pd.Series(cells.to_numpy())
    zone = getattr(cells.dtype, "time_zone", None)
    return series.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else series


def _typed_like(categories: list[Any], column: Any) -> list[Any]:
    """Make numbers of categories that a command line gave as text, if the column holds numbers."""
    if column.dtype.kind not in "iuf":
        return categories
    numbers = pd.to_numeric(pd.Series(categories), errors="coerce")
    return categories if numbers.hasnans else list(numbers.tolist())
