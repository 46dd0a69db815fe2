"""Turning a column of objects into a column for each key, such as `user.age`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import polars as pl

from votary.schema import Schema
from votary.schema.spelling import fold_text
from votary.tables.limits import Limits

Cells: TypeAlias = pl.Series | Sequence[Any]

_MAX_KEYS = 200  # With more, the keys are data themselves, such as the words of a text.
_MAX_DEPTH = 8


class NamedCells(NamedTuple):
    """A column that is not yet part of a frame."""

    name: str
    cells: Cells
    depth: int = 0  # How many objects the column lay in.


def open_objects(
    columns: list[NamedCells], schema: Schema | None, limits: Limits
) -> list[NamedCells]:
    """Replace each column of objects with the columns of their keys.

    For a model, only the objects that hold its columns are opened. A key's column gives way to a
    flat column of the same name.
    """
    flat_names = {fold_text(column.name) for column in columns}
    opened: list[NamedCells] = []
    for column in columns:
        for inner in _open(column, schema):
            gives_way = inner.name != column.name and fold_text(inner.name) in flat_names
            if not gives_way:
                opened.append(inner)
            if inner.depth:
                limits.check_shape(len(inner.cells), len(opened))
    return opened


def _open(column: NamedCells, schema: Schema | None) -> Iterator[NamedCells]:
    """Yield the columns within a column, at any depth, or else the column itself."""
    name, cells, depth = column
    keys = _keys_to_open(column, schema)
    if not keys:
        yield column
        return
    for key in keys:
        yield from _open(NamedCells(f"{name}.{key}", _field(cells, key), depth + 1), schema)
    if not isinstance(cells, pl.Series):  # A list may mix objects with plain values.
        plain_cells = [None if isinstance(cell, Mapping) else cell for cell in cells]
        if any(cell is not None for cell in plain_cells):
            yield NamedCells(name, plain_cells, depth + 1)


def _keys_to_open(column: NamedCells, schema: Schema | None) -> list[Any]:
    """Return the objects' keys and any others that the model has, or none to leave them closed."""
    model_keys = schema.reader.nesting.keys_in(column.name) if schema else []
    if column.depth >= _MAX_DEPTH or (schema and not model_keys):
        return []
    keys = _keys(column.cells)
    if keys is None or len(keys) > _MAX_KEYS + len(model_keys):
        return []
    given = {fold_text(str(key)) for key in keys}
    absent_keys = [key for key in model_keys if fold_text(key) not in given]
    return keys + absent_keys


def _keys(cells: Cells) -> list[Any] | None:
    """Return the keys in a column of objects or of gaps, or None for any other column."""
    if isinstance(cells, pl.Series):
        if cells.dtype == pl.Struct:
            return list(cells.struct.fields)
        return [] if cells.null_count() == len(cells) else None
    types = set(map(type, cells)) - {type(None)}
    if types and not any(issubclass(cell_type, Mapping) for cell_type in types):
        return None
    objects = (cell for cell in cells if isinstance(cell, Mapping))
    return list(dict.fromkeys(key for mapping in objects for key in mapping))


def _field(cells: Cells, key: Any) -> Cells:
    """Return each object's value for a key, with a gap where it has none."""
    if not isinstance(cells, pl.Series):
        return [cell.get(key) if isinstance(cell, Mapping) else None for cell in cells]
    fields = cells.struct.unnest() if cells.dtype == pl.Struct else pl.DataFrame()
    gaps = pl.Series(dtype=pl.String).clear(len(cells))
    return fields.get_column(key, default=gaps)
