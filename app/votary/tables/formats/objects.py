"""Turns a column of objects into a column for each key, such as `user.age`."""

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
    name: str
    cells: Cells
    depth: int = 0  # How many objects it lay in.


def open_objects(
    columns: list[NamedCells], schema: Schema | None, limits: Limits
) -> list[NamedCells]:
    """For a model, only the objects that hold its columns are opened. A flat column comes first."""
    flat = {fold_text(column.name) for column in columns}
    opened: list[NamedCells] = []
    for column in columns:
        for inner in _open(column, schema):
            if not inner.depth or inner.name == column.name or fold_text(inner.name) not in flat:
                opened.append(inner)
            if inner.depth:
                limits.check_shape(len(inner.cells), len(opened))
    return opened


def _open(column: NamedCells, schema: Schema | None) -> Iterator[NamedCells]:
    name, cells, depth = column
    known = schema.reader.nesting.keys_in(name) if schema else []
    keys = _keys(cells) if depth < _MAX_DEPTH and (known or not schema) else None
    if keys is None or len(keys) > _MAX_KEYS + len(known) or not (keys or known):
        yield column
        return
    given = {fold_text(str(key)) for key in keys}
    for key in [*keys, *(key for key in known if fold_text(key) not in given)]:
        yield from _open(NamedCells(f"{name}.{key}", _field(cells, key), depth + 1), schema)
    if not isinstance(cells, pl.Series):
        others = [None if isinstance(cell, Mapping) else cell for cell in cells]
        if any(cell is not None for cell in others):
            yield NamedCells(name, others, depth + 1)


def _keys(cells: Cells) -> list[Any] | None:
    """None unless the column holds objects, or nothing at all."""
    if isinstance(cells, pl.Series):
        if cells.dtype == pl.Struct:
            return list(cells.struct.fields)
        return [] if cells.null_count() == len(cells) else None
    kinds = set(map(type, cells)) - {type(None)}
    if kinds and not any(issubclass(kind, Mapping) for kind in kinds):
        return None
    return list({key: None for cell in cells if isinstance(cell, Mapping) for key in cell})


def _field(cells: Cells, key: Any) -> Cells:
    if not isinstance(cells, pl.Series):
        return [cell.get(key) if isinstance(cell, Mapping) else None for cell in cells]
    fields = cells.struct.unnest() if cells.dtype == pl.Struct else pl.DataFrame()
    return fields.get_column(key, default=pl.Series(dtype=pl.String).clear(len(cells)))
