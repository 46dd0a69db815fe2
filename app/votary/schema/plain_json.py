"""A short cut from a request's JSON to values, for rows in which every cell stands for itself.

The short cut gives up on anything else. So whatever is unusual, and every warning and error, has
one definition, in `RowReader`.
"""

import struct
from collections.abc import Sequence
from functools import reduce
from itertools import starmap
from math import nan
from operator import or_
from types import GenericAlias, NoneType
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec.structs import astuple

from votary.schema.columns import Column
from votary.schema.rows import Rows
from votary.schema.values import Values

_Id = str | Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
_join = bytearray().join


class PlainJsonReader:
    """Parses and checks `{"instances": [...]}` in one pass, against types made from the columns."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.names = tuple(column.name for column in columns)  # Of the cells of an array.
        instances_type = GenericAlias(list, _row_type(columns))
        body_fields = [("instances", instances_type), ("ids", list[_Id] | None, None)]
        self._decode = msgspec.json.Decoder(_struct("Body", body_fields)).decode
        self._pack = struct.Struct(f"{len(columns)}d").pack
        # For each column, the values of null and of the known texts.
        self._lookups: list[dict[Any, float]] = [
            {None: nan, **column.shortcuts().known} for column in columns
        ]
        self._has_texts = any(len(lookup) > 1 for lookup in self._lookups)

    def read(self, content: bytes) -> Rows | None:
        """Read a request's body, or return None if anything in the body is unusual."""
        try:
            body = self._decode(content)
        except ValueError:
            return None
        rows = [row if type(row) is tuple else astuple(row) for row in body.instances]
        if not rows:
            return None
        numbers = np.ndarray((len(rows), len(self._lookups)), np.float64, self._packed(rows))
        return Rows(Values(numbers, {}), [], plain_json=content, ids=body.ids)

    def _packed(self, rows: list[tuple[Any, ...]]) -> bytearray:
        """Return the bytes of the rows' values."""
        if not self._has_texts:
            try:
                return _join(starmap(self._pack, rows))
            except struct.error:  # A cell is a gap.
                pass
        # `lookup.get(cell, cell)` leaves a number as it is.
        return _join([self._pack(*map(dict.get, self._lookups, row, row)) for row in rows])


class _UnparsedBody(msgspec.Struct, gc=False):
    instances: list[msgspec.Raw]


_decode_unparsed = msgspec.json.Decoder(_UnparsedBody).decode


def row_texts(content: bytes) -> list[str]:
    """Return the JSON of each row as it was sent, from a body that the short cut has read."""
    return [bytes(row).decode() for row in _decode_unparsed(content).instances]


def _row_type(columns: Sequence[Column]) -> Any:
    """Return the type of a plain row: an object keyed by column name, or an array."""
    cell_types = {}
    json_keys = {}
    for place, column in enumerate(columns):
        field = f"cell_{place}"  # A column's name need not be a Python identifier.
        cell_types[field] = _cell_type(column)
        json_keys[field] = column.name
    as_array = GenericAlias(tuple, tuple(cell_types.values()))
    try:
        as_object = _struct("Row", list(cell_types.items()), rename=json_keys)
    except ValueError:  # msgspec takes no key that JSON must escape.
        return as_array
    return as_object | as_array


def _cell_type(column: Column) -> Any:
    """Return the type of a plain cell: null, a number that draws no warning, or a known text."""
    low, high, known = column.shortcuts()
    alternatives: list[Any] = [NoneType if column.takes_gaps else msgspec.UnsetType]
    if low <= high:
        alternatives.append(Annotated[float, msgspec.Meta(ge=float(low), le=float(high))])
    if known:
        alternatives.append(Literal[tuple(known)])
    return reduce(or_, alternatives)


def _struct(name: str, fields: list[Any], **options: Any) -> Any:
    return msgspec.defstruct(name, fields, forbid_unknown_fields=True, gc=False, **options)
