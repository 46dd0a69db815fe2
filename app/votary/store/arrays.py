"""Members and preprocessors as arrays and built-in values, which unpickle without our classes."""

from dataclasses import fields
from typing import Any

from votary.ensemble import members
from votary.ensemble.additive import AdditiveScore
from votary.ensemble.column_map import ColumnMap
from votary.ensemble.contracts import ColumnContract
from votary.ensemble.encoders.arithmetic import Arithmetic
from votary.ensemble.encoders.lookups import Lookups
from votary.ensemble.encoders.sentences import SentenceView
from votary.ensemble.encoders.text import TextProjection, TfIdf
from votary.ensemble.frames import FrameBuilder, FrameColumn
from votary.ensemble.members.external import ExternalModel
from votary.ensemble.preprocessing import Preprocessor
from votary.ensemble.sparse import SparsePreprocessor
from votary.ensemble.text_model import TextModel

# The keys, like each kind's field names, are part of the stored format.
KINDS: dict[str, type] = members.KINDS | {
    "preprocessor": Preprocessor,
    "sparse_preprocessor": SparsePreprocessor,
    "column_map": ColumnMap,
    "frame_builder": FrameBuilder,
    "frame_column": FrameColumn,
    "column_contract": ColumnContract,
    "lookups": Lookups,
    "arithmetic": Arithmetic,
    "additive_score": AdditiveScore,
    "tf_idf": TfIdf,
    "text_projection": TextProjection,
    "sentence_view": SentenceView,
}
_NAMES = {kind: name for name, kind in KINDS.items()}
TEXT_MODEL = "text_model"  # The kind of the one part that the manifest describes.


def holds_code(stored: Any) -> bool:
    """Return whether some stored parts include one that runs code when it is built."""
    if isinstance(stored, dict):
        kind = KINDS.get(str(stored.get("kind")), object)
        return issubclass(kind, ExternalModel) or any(map(holds_code, stored.values()))
    return isinstance(stored, tuple | list) and any(map(holds_code, stored))


def to_arrays(part: Any, converted: dict[int, Any]) -> Any:
    """Return a part of a model as a dict of its kind and fields. Other values stay as they are.

    `converted` holds the parts met so far, by their ids, so that a shared part is stored once.
    """
    if isinstance(part, tuple):
        return tuple(to_arrays(item, converted) for item in part)
    if isinstance(part, TextModel):
        return {"kind": TEXT_MODEL}
    if type(part) not in _NAMES:
        return part
    if id(part) not in converted:
        stored = {"kind": _NAMES[type(part)]}
        for field in fields(part):
            stored[field.name] = to_arrays(getattr(part, field.name), converted)
        converted[id(part)] = stored
    return converted[id(part)]


def from_arrays(stored: Any, converted: dict[int, Any], text_model: TextModel | None = None) -> Any:
    """Return the part that `to_arrays` stored.

    `converted` holds the dicts met so far, by their ids, so that a shared part is shared again.
    """
    if isinstance(stored, tuple):
        return tuple(from_arrays(item, converted, text_model) for item in stored)
    if not isinstance(stored, dict):
        return stored
    if stored.keys() == {"features", "knots"}:  # Format 1 gave a preprocessor no kind.
        return Preprocessor(**stored)
    if "kind" not in stored:
        return stored
    if stored["kind"] == TEXT_MODEL:
        return text_model
    if id(stored) not in converted:
        arguments = {
            name: from_arrays(value, converted, text_model) for name, value in stored.items()
        }
        kind = KINDS[arguments.pop("kind")]
        converted[id(stored)] = kind(**arguments)
    return converted[id(stored)]
