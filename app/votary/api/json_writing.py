"""Writing an answer's JSON."""

from collections.abc import Iterator
from io import BytesIO
from typing import Any

import numpy as np
import orjson

_PIECE_ENTRIES = 1000


def to_json(document: Any, rows: int = 0) -> bytes:
    """Return the JSON of a document that is about so many rows.

    A document about many rows is written in pieces, between which other threads get the GIL.
    """
    if rows <= _PIECE_ENTRIES:
        return orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)
    buffer = BytesIO()  # Joining the pieces would hold them in memory twice.
    buffer.writelines(_pieces(document))
    return buffer.getvalue()


def _pieces(value: Any) -> Iterator[bytes]:
    if isinstance(value, dict) and value:
        yield from _object_pieces(value)
    elif isinstance(value, list | np.ndarray) and len(value) > _PIECE_ENTRIES:
        yield from _long_array_pieces(value)
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        yield from _array_of_objects_pieces(value)
    else:
        yield to_json(value)


def _object_pieces(document: dict[str, Any]) -> Iterator[bytes]:
    yield b"{"
    for index, (key, value) in enumerate(document.items()):
        if index:
            yield b","
        yield to_json(key) + b":"
        yield from _pieces(value)
    yield b"}"


def _long_array_pieces(array: Any) -> Iterator[bytes]:
    yield b"["
    for start in range(0, len(array), _PIECE_ENTRIES):
        if start:
            yield b","
        in_brackets = to_json(array[start : start + _PIECE_ENTRIES])
        yield in_brackets[1:-1]
    yield b"]"


def _array_of_objects_pieces(objects: list[Any]) -> Iterator[bytes]:
    """Yield the pieces of a short array, whose objects may hold long arrays."""
    yield b"["
    for index, value in enumerate(objects):
        if index:
            yield b","
        yield from _pieces(value)
    yield b"]"
