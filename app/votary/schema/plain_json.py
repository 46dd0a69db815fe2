"""A short cut from a request's JSON to values, for rows in which every cell stands for itself.

It gives up on anything else. So whatever is unusual, and every warning and error, has one
definition, in `RowReader`.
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


class PlainJsonReader:
    """Parses and checks `{"instances": [...]}` in one pass, against types made from the columns."""

    def __init__(self, columns: Sequence[Column]) -> None:
        instances = GenericAlias(list, _row_type(columns))
        body = _struct("Body", [("instances", instances), ("ids", list[_Id] | None, None)])
        self._decode = msgspec.json.Decoder(body).decode
        self._pack = struct.Struct(f"{len(columns)}d").pack
        shortcuts = (column.shortcuts() for column in columns)
        self._known: list[dict[Any, float]] = [{None: nan, **known} for _, _, known in shortcuts]

    def read(self, content: bytes) -> Rows | None:
        try:
            body = self._decode(content)
        except ValueError:
            return None
        rows = [row if type(row) is tuple else astuple(row) for row in body.instances]
        try:
            packed = bytearray().join(starmap(self._pack, rows))
        except struct.error:  # Categories and gaps are looked up. A number is its own default.
            looked_up = [map(dict.get, self._known, row, row) for row in rows]
            packed = bytearray().join(starmap(self._pack, looked_up))
        numbers = np.ndarray((len(rows), len(self._known)), np.float64, packed)
        return Rows(Values(numbers, {}), [], ids=body.ids) if rows else None


def _row_type(columns: Sequence[Column]) -> Any:
    cells = {f"cell_{place}": _cell_type(column) for place, column in enumerate(columns)}
    names = {key: column.name for key, column in zip(cells, columns, strict=True)}
    as_array = GenericAlias(tuple, tuple(cells.values()))
    try:
        return _struct("Row", list(cells.items()), rename=names) | as_array
    except ValueError:  # msgspec takes no key that JSON must escape.
        return as_array


def _cell_type(column: Column) -> Any:
    low, high, known = column.shortcuts()
    kinds: list[Any] = [NoneType]
    if low <= high:
        kinds.append(Annotated[float, msgspec.Meta(ge=float(low), le=float(high))])
    if known:
        kinds.append(Literal[tuple(known)])
    return reduce(or_, kinds)


def _struct(name: str, fields: list[Any], **options: Any) -> Any:
    return msgspec.defstruct(name, fields, forbid_unknown_fields=True, gc=False, **options)
