"""Tables that are already in memory: Polars and pandas frames, and lists of dicts."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from votary.errors import InputError, Notice
from votary.schema import Schema
from votary.schema.spelling import CellError, Vocabulary, as_text, fold_text, tidy
from votary.tables.cells import AMBIGUOUS_POINT
from votary.tables.formats.arrow_types import plain_type
from votary.tables.formats.objects import Cells, NamedCells, open_objects
from votary.tables.limits import Limits
from votary.tables.table import ColumnNames, Table

_SPANS = ("interval", "period")  # pandas types that are best read as their text.


def from_polars(frame: pl.DataFrame, limits: Limits, schema: Schema | None) -> Table:
    limits.check_shape(*frame.shape)
    table = from_columns(frame.columns, frame.get_columns(), limits, schema)
    declared = [
        name for name, dtype in table.frame.schema.items() if dtype in (pl.Categorical, pl.Enum)
    ]
    return replace(table, declared=dict.fromkeys(declared, "categorical"))


def from_pandas(frame: Any, limits: Limits, schema: Schema | None) -> Table:
    """Converts column by column, since Polars' own conversion needs pyarrow."""
    limits.check_shape(*frame.shape)
    columns = [frame.iloc[:, place] for place in range(frame.shape[1])]
    table = from_columns(
        frame.columns, [_from_pandas(column) for column in columns], limits, schema
    )
    for place, name in enumerate(frame.index.names):
        if name is not None:
            columns.append(level := frame.index.get_level_values(place).to_series())
            table = with_index(table, name, _from_pandas(level), schema)
    kinds = ("category", "dictionary")
    return with_categories(table, (c.name for c in columns if str(c.dtype).startswith(kinds)))


def with_index(table: Table, key: object, cells: Cells, schema: Schema | None) -> Table:
    """Add a named index as the last column, unless that name is taken or is of no use."""
    index = from_columns([key], [cells], Limits())
    names = table.frame.columns
    if (
        index.faults
        or index.derived
        or Vocabulary(names).find(name := index.frame.columns[0]) is not None
        or (schema and schema.reader.layout([name]).unknown)
    ):
        return table
    return replace(
        table,
        frame=pl.DataFrame([*table.frame, *index.frame]),
        header=replace(table.header, names=[*names, name]),
        derived=table.derived | {name},
    )


def with_categories(table: Table, keys: Iterable[object]) -> Table:
    """Record that pandas declares these columns to be categories."""
    names = {tidy(_name(key)) for key in keys}
    return replace(table, declared=table.declared | dict.fromkeys(names, "categorical"))


def _from_pandas(column: Any) -> Cells:
    plain = isinstance(column.dtype, np.dtype)
    if plain and column.dtype.kind in "biuf":
        numbers = column.to_numpy()
        usual = numbers.dtype.newbyteorder("=") if numbers.itemsize <= 8 else float
        return pl.Series(numbers.astype(usual, copy=False))
    if plain and column.dtype.kind == "M":
        return pl.Series(column.to_numpy().astype("datetime64[us]"))
    if column.dtype.kind == "m":
        return pl.Series(column.astype("timedelta64[us]").to_numpy())
    if hasattr(column.dtype, "pyarrow_dtype"):  # Not all of Arrow's types convert to NumPy's.
        return list(column.array.__arrow_array__().to_pylist())
    if str(getattr(column.dtype, "categories", column).dtype).startswith(_SPANS):
        column = column.astype(str).where(column.notna())
    return list(column.astype(object).where(column.notna(), None).tolist())


def from_records(
    records: Sequence[object], limits: Limits, schema: Schema | None, keys: Iterable[Any] = ()
) -> Table:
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
    return from_columns(names, [[row.get(name) for row in rows] for name in names], limits, schema)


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


def from_columns(
    keys: Iterable[object], columns: Sequence[Cells], limits: Limits, schema: Schema | None = None
) -> Table:
    plain = (plain_type(cells) if isinstance(cells, pl.Series) else cells for cells in columns)
    named = [NamedCells(_name(key), cells) for key, cells in zip(keys, plain, strict=True)]
    opened = open_objects(named, schema, limits)
    header = ColumnNames.from_cells([_name(column.name) for column in opened])
    by_name = dict(zip(header.names, opened, strict=True))
    faults: list[Notice] = []
    series = [  # Polars would take a generator of over 1,000 for rows.
        plain_type(cells).alias(name)
        if isinstance(cells, pl.Series)
        else _series(name, cells, faults)
        for name, (_, cells, _) in by_name.items()
    ]
    derived = frozenset(name for name, column in by_name.items() if column.depth)
    return Table(pl.DataFrame(series), header, faults=faults, derived=derived)


def _name(key: object) -> str:
    try:
        return as_text(str(key))
    except CellError as error:
        raise InputError(f"The column name {error}") from None


def _series(name: str, cells: Sequence[Any], faults: list[Notice]) -> pl.Series:
    """A typed column if the cells agree on a type, and otherwise their text."""
    kinds = set(map(type, cells)) - {type(None)}
    if any(issubclass(kind, np.number | np.bool_) for kind in kinds):
        cells = [_unboxed(cell) for cell in cells]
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


def _unboxed(cell: object) -> object:
    """NumPy counts a duration as an integer, and its `item` would drop the unit."""
    if isinstance(cell, np.number | np.bool_) and not isinstance(cell, np.timedelta64):
        return cell.item()
    return cell


def _unmistakable(cell: object) -> str:
    """The number 1.234 becomes 1.2340, which no decimal comma nearby can turn into thousands."""
    text = as_text(cell)
    return f"{text}0" if isinstance(cell, float) and re.match(AMBIGUOUS_POINT, text) else text
