"""Writing an answer's JSON."""

from collections.abc import Iterator
from io import BytesIO
from typing import Any

import numpy as np
import orjson

_PIECE_ENTRIES = 1000


def to_json(document: Any, rows: int = 0) -> bytes:
    """An answer about many rows is written in pieces, between which other threads get the GIL."""
    if rows <= _PIECE_ENTRIES:
        return orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)
    text = BytesIO()  # Joining the pieces would hold them twice.
    text.writelines(_pieces(document))
    return text.getvalue()


def _pieces(value: Any) -> Iterator[bytes]:
    if isinstance(value, dict) and value:
        for place, (key, part) in enumerate(value.items()):
            yield b"%s%s:" % (b"," if place else b"{", to_json(key))
            yield from _pieces(part)
        yield b"}"
    elif isinstance(value, list | np.ndarray) and len(value) > _PIECE_ENTRIES:
        for start in range(0, len(value), _PIECE_ENTRIES):
            yield b"," if start else b"["
            yield to_json(value[start : start + _PIECE_ENTRIES])[1:-1]
        yield b"]"
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for place, part in enumerate(value):
            yield b"," if place else b"["
            yield from _pieces(part)
        yield b"]"
    else:
        yield to_json(value)
