"""Reading tables that are already in memory: Polars and pandas frames, and lists of dicts."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from votary.errors import InputError, Notice
from votary.schema import Schema
from votary.schema.columns.numeric import EXACT_INTEGERS
from votary.schema.spelling import CellError, Vocabulary, as_text, fold_text, tidy
from votary.tables.cells import AMBIGUOUS_POINT
from votary.tables.formats.arrow_types import plain_type
from votary.tables.formats.objects import Cells, NamedCells, open_objects
from votary.tables.limits import Limits
from votary.tables.table import ColumnNames, Table

_PANDAS_SPANS = ("interval", "period")  # Types that are best read as their text.
_PANDAS_CATEGORIES = ("category", "dictionary")
_WIDEST_NUMBER_BYTES = 8  # Polars has no long double.
# The Python types that a column may mix, and the type that it then gets. The first match counts.
_COLUMN_TYPES: list[tuple[set[type], type[pl.DataType]]] = [
    ({str}, pl.String),
    ({bool}, pl.Boolean),
    ({int}, pl.Int64),
    ({int, float}, pl.Float64),
]


def from_polars(frame: pl.DataFrame, limits: Limits, schema: Schema | None) -> Table:
    """Read a Polars frame."""
    limits.check_shape(*frame.shape)
    table = from_columns(frame.columns, frame.get_columns(), limits, schema)
    categorical = [
        name for name, dtype in table.frame.schema.items() if dtype in (pl.Categorical, pl.Enum)
    ]
    return replace(table, declared=dict.fromkeys(categorical, "categorical"))


def from_pandas(frame: Any, limits: Limits, schema: Schema | None) -> Table:
    """Read a pandas frame, column by column, since Polars' own conversion needs pyarrow."""
    limits.check_shape(*frame.shape)
    columns = [frame.iloc[:, place] for place in range(frame.shape[1])]
    cells = [_pandas_cells(column) for column in columns]
    table = from_columns(frame.columns, cells, limits, schema)
    for place, name in enumerate(frame.index.names):
        if name is not None:
            level = frame.index.get_level_values(place).to_series()
            columns.append(level)
            table = with_index(table, name, _pandas_cells(level), schema)
    categorical = [
        column.name for column in columns if str(column.dtype).startswith(_PANDAS_CATEGORIES)
    ]
    return with_categories(table, categorical)


def with_index(table: Table, key: object, cells: Cells, schema: Schema | None) -> Table:
    """Add a named index as the last column, unless that name is taken or is of no use."""
    index = from_columns([key], [cells], Limits())
    if index.faults or index.derived:
        return table
    name = index.frame.columns[0]
    names = table.frame.columns
    if Vocabulary(names).find(name) is not None:
        return table
    if schema and schema.reader.layout([name]).unknown:
        return table
    return replace(
        table,
        frame=pl.DataFrame([*table.frame, *index.frame]),
        header=replace(table.header, names=[*names, name]),
        derived=table.derived | {name},
    )


def with_categories(table: Table, keys: Iterable[object]) -> Table:
    """Record that pandas declares these columns to be categories."""
    names = {tidy(_column_name(key)) for key in keys}
    return replace(table, declared=table.declared | dict.fromkeys(names, "categorical"))


def _pandas_cells(column: Any) -> Cells:
    """Return a pandas column as a Polars series if its type allows, and otherwise as a list."""
    is_numpy = isinstance(column.dtype, np.dtype)
    if is_numpy and column.dtype.kind in "biuf":
        numbers = column.to_numpy()
        if numbers.itemsize > _WIDEST_NUMBER_BYTES:
            return pl.Series(numbers.astype(float))
        native_type = numbers.dtype.newbyteorder("=")
        return pl.Series(numbers.astype(native_type, copy=False))
    if is_numpy and column.dtype.kind == "M":
        return pl.Series(column.to_numpy().astype("datetime64[us]"))
    if column.dtype.kind == "m":
        return pl.Series(column.astype("timedelta64[us]").to_numpy())
    if hasattr(column.dtype, "pyarrow_dtype"):  # Not all of Arrow's types convert to NumPy's.
        return list(column.array.__arrow_array__().to_pylist())
    values = getattr(column.dtype, "categories", column)
    if str(values.dtype).startswith(_PANDAS_SPANS):
        column = column.astype(str).where(column.notna())
    return list(column.astype(object).where(column.notna(), None).tolist())


def from_records(
    records: Sequence[object], limits: Limits, schema: Schema | None, keys: Iterable[Any] = ()
) -> Table:
    """Read mappings, where an absent key is a missing value. `keys` are columns known to exist."""
    names = dict.fromkeys(keys)
    rows: list[Mapping[Any, Any]] = []
    for index, record in enumerate(records):
        if not isinstance(record, dict | Mapping):  # A dict is much quicker to recognise.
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
    columns = [[row.get(name) for row in rows] for name in names]
    return from_columns(names, columns, limits, schema)


def _first_spellings(keys: Collection[Any], rows: Sequence[Mapping[Any, Any]]) -> dict[Any, Any]:
    """Map each key to its column. 'Price' and 'price' are one, unless some record has both."""
    groups: dict[str, list[Any]] = {}
    for key in keys:
        groups.setdefault(fold_text(str(key)), []).append(key)
    spellings = {key: key for key in keys}
    for group in groups.values():
        if len(group) > 1 and not any(_has_several(row, group) for row in rows):
            spellings |= dict.fromkeys(group, group[0])
    return spellings


def _has_several(row: Mapping[Any, Any], keys: list[Any]) -> bool:
    return sum(key in row for key in keys) > 1


def from_columns(
    keys: Iterable[object], columns: Sequence[Cells], limits: Limits, schema: Schema | None = None
) -> Table:
    """Read columns, each a Polars series or a sequence of Python values."""
    named = []
    for key, cells in zip(keys, columns, strict=True):
        plain_cells = plain_type(cells) if isinstance(cells, pl.Series) else cells
        named.append(NamedCells(_column_name(key), plain_cells))
    opened = open_objects(named, schema, limits)
    header = ColumnNames.from_cells([_column_name(column.name) for column in opened])

    series = []
    faults: list[Notice] = []
    derived = set()
    for name, column in zip(header.names, opened, strict=True):
        if isinstance(column.cells, pl.Series):
            series.append(plain_type(column.cells).alias(name))
        else:
            series.append(_to_series(name, column.cells, faults))
        if column.depth:
            derived.add(name)
    return Table(pl.DataFrame(series), header, faults=faults, derived=frozenset(derived))


def _column_name(key: object) -> str:
    try:
        return as_text(str(key))
    except CellError as error:
        raise InputError(f"The column name {error}") from None


def _to_series(name: str, cells: Sequence[Any], faults: list[Notice]) -> pl.Series:
    """Return a typed column if the cells agree on a type, and otherwise their text."""
    types = _types_in(cells)
    if any(issubclass(cell_type, np.number | np.bool_) for cell_type in types):
        cells = [_unboxed(cell) for cell in cells]
        types = _types_in(cells)
    if types == {int, float} and _has_long_integer(cells):
        return _to_text_series(name, cells, faults)
    for allowed_types, dtype in _COLUMN_TYPES:
        if types <= allowed_types:
            try:
                return pl.Series(name, cells, dtype)
            except (OverflowError, TypeError, UnicodeError):
                break
    return _to_text_series(name, cells, faults)


def _has_long_integer(cells: Sequence[Any]) -> bool:
    """Return whether a float would round some integer, such as an id beside a NaN."""
    return any(type(cell) is int and abs(cell) > EXACT_INTEGERS for cell in cells)


def _types_in(cells: Sequence[Any]) -> set[type]:
    return set(map(type, cells)) - {type(None)}


def _to_text_series(name: str, cells: Sequence[Any], faults: list[Notice]) -> pl.Series:
    """Return the cells as text. One that has no text becomes a gap, and is added to `faults`."""
    texts: list[str | None] = []
    for row, cell in enumerate(cells):
        is_gap = cell is None or (isinstance(cell, float) and math.isnan(cell))
        try:
            texts.append(None if is_gap else _unmistakable_text(cell))
        except CellError as error:
            faults.append(error.at(row, name))
            texts.append(None)
    return pl.Series(name, texts, pl.String)


def _unboxed(cell: object) -> object:
    """Return a NumPy number as Python's."""
    # NumPy counts a duration as an integer, and `item` would drop its unit.
    if isinstance(cell, np.number | np.bool_) and not isinstance(cell, np.timedelta64):
        return cell.item()
    return cell


def _unmistakable_text(cell: object) -> str:
    """Write 1.234 as 1.2340, which no decimal comma nearby can turn into thousands."""
    text = as_text(cell)
    if isinstance(cell, float) and re.match(AMBIGUOUS_POINT, text):
        return f"{text}0"
    return text
