"""Members and preprocessors as arrays and built-in values, which unpickle without our classes."""

from dataclasses import fields
from typing import Any

from votary.ensemble import members
from votary.ensemble.column_map import ColumnMap
from votary.ensemble.encoders.arithmetic import Arithmetic
from votary.ensemble.encoders.lookups import Lookups
from votary.ensemble.encoders.text import TextProjection, TfIdf
from votary.ensemble.frames import FrameBuilder, FrameColumn
from votary.ensemble.preprocessing import Preprocessor
from votary.ensemble.sparse import SparsePreprocessor

# The keys, like each kind's field names, are part of the stored format.
KINDS: dict[str, type] = members.KINDS | {
    "preprocessor": Preprocessor,
    "sparse_preprocessor": SparsePreprocessor,
    "column_map": ColumnMap,
    "frame_builder": FrameBuilder,
    "frame_column": FrameColumn,
    "lookups": Lookups,
    "arithmetic": Arithmetic,
    "tf_idf": TfIdf,
    "text_projection": TextProjection,
}
_NAMES = {kind: name for name, kind in KINDS.items()}


def to_arrays(part: Any, done: dict[int, Any]) -> Any:
    """`done` holds the parts met so far, so that one that is shared is stored once."""
    if isinstance(part, tuple):
        return tuple(to_arrays(item, done) for item in part)
    if type(part) in _NAMES and id(part) not in done:
        arrays = {field.name: to_arrays(getattr(part, field.name), done) for field in fields(part)}
        done[id(part)] = {"kind": _NAMES[type(part)]} | arrays
    return done.get(id(part), part)


def from_arrays(stored: Any, done: dict[int, Any]) -> Any:
    if isinstance(stored, dict) and stored.keys() == {"features", "knots"}:  # As in format 1.
        return Preprocessor(**stored)
    if isinstance(stored, tuple):
        return tuple(from_arrays(item, done) for item in stored)
    if isinstance(stored, dict) and "kind" in stored and id(stored) not in done:
        arrays = {name: from_arrays(value, done) for name, value in stored.items()}
        done[id(stored)] = KINDS[arrays.pop("kind")](**arrays)
    return done.get(id(stored), stored)
