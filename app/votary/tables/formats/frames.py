"""Tables that are already in memory: Polars and pandas frames, and lists of dicts."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from votary.errors import InputError, Notice
from votary.schema.spelling import CellError, as_text, fold_text
from votary.tables.cells import AMBIGUOUS_POINT
from votary.tables.limits import Limits
from votary.tables.table import ColumnNames, Table

_SPANS = ("interval", "period")  # pandas types that are best read as their text.


def from_polars(frame: pl.DataFrame) -> Table:
    header = ColumnNames.from_cells(frame.columns)
    return Table(frame.rename(dict(zip(frame.columns, header.names, strict=True))), header)


def from_pandas(frame: Any) -> Table:
    """Converts column by column, since Polars' own conversion needs pyarrow."""
    columns: list[Any] = []
    for column in (frame.iloc[:, place] for place in range(frame.shape[1])):
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            columns.append(pl.Series(column.to_numpy()))
        elif isinstance(column.dtype, np.dtype) and column.dtype.kind == "M":
            columns.append(pl.Series(column.to_numpy().astype("datetime64[us]")))
        elif column.dtype.kind == "m":
            columns.append(pl.Series(column.dt.total_seconds().to_numpy()))
        else:
            if str(getattr(column.dtype, "categories", column).dtype).startswith(_SPANS):
                column = column.astype(str).where(column.notna())
            columns.append(column.astype(object).where(column.notna(), None).tolist())
    return from_columns(frame.columns, columns)


def from_records(records: Sequence[object], limits: Limits, keys: Iterable[Any] = ()) -> Table:
    """A key that a record lacks is a missing value. `keys` are columns known to exist."""
    names = dict.fromkeys(keys)
    rows: list[Mapping[Any, Any]] = []
    for index, record in enumerate(records):
        if not isinstance(record, dict | Mapping):
            message = "A row must be an object keyed by column name."
            raise InputError.from_notices([Notice(index, None, message, "bad_row")])
        if not record.keys() <= names.keys():
            names |= dict.fromkeys(record)
            limits.check_shape(len(records), len(names))
        rows.append(record)
    spellings = _first_spellings(names, rows)
    if any(key != first for key, first in spellings.items()):
        names = dict.fromkeys(spellings.values())
        rows = [{spellings[key]: cell for key, cell in row.items()} for row in rows]
    return from_columns(names, [[row.get(name) for row in rows] for name in names])


def _first_spellings(keys: Collection[Any], rows: Sequence[Mapping[Any, Any]]) -> dict[Any, Any]:
    """Keys such as 'Price' and 'price' are one column, unless some record has both."""
    alike: dict[str, list[Any]] = {}
    for key in keys:
        alike.setdefault(fold_text(str(key)), []).append(key)
    spellings = {key: key for key in keys}
    for group in alike.values():
        if len(group) > 1 and all(sum(key in row for key in group) < 2 for row in rows):
            spellings |= dict.fromkeys(group, group[0])
    return spellings


def from_columns(keys: Iterable[object], columns: Sequence[pl.Series | Sequence[object]]) -> Table:
    header = ColumnNames.from_cells([_name(key) for key in keys])
    faults: list[Notice] = []
    frame = pl.DataFrame(
        cells.alias(name) if isinstance(cells, pl.Series) else _series(name, cells, faults)
        for name, cells in zip(header.names, columns, strict=True)
    )
    return Table(frame, header, faults=faults)


def _name(key: object) -> str:
    try:
        return as_text(str(key))
    except CellError as error:
        raise InputError(f"The column name {error}") from None


def _series(name: str, cells: Sequence[Any], faults: list[Notice]) -> pl.Series:
    """A typed column if the cells agree on a type, and otherwise their text."""
    kinds = set(map(type, cells)) - {type(None)}
    if any(issubclass(kind, np.number | np.bool_) for kind in kinds):
        cells = [cell.item() if isinstance(cell, np.number | np.bool_) else cell for cell in cells]
        kinds = set(map(type, cells)) - {type(None)}
    for allowed, dtype in (
        ({str}, pl.String),
        ({bool}, pl.Boolean),
        ({int}, pl.Int64),
        ({int, float}, pl.Float64),
    ):
        if kinds <= allowed:
            try:
                return pl.Series(name, cells, dtype)
            except (OverflowError, TypeError, UnicodeError):
                break
    texts: list[str | None] = []
    for row, cell in enumerate(cells):
        try:
            gap = cell is None or (isinstance(cell, float) and cell != cell)
            texts.append(None if gap else _unmistakable(cell))
        except CellError as error:
            faults.append(error.at(row, name))
            texts.append(None)
    return pl.Series(name, texts, pl.String)


def _unmistakable(cell: object) -> str:
    """The number 1.234 becomes 1.2340, which no decimal comma nearby can turn into thousands."""
    text = as_text(cell)
    return f"{text}0" if isinstance(cell, float) and re.match(AMBIGUOUS_POINT, text) else text
