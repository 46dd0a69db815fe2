"""The texts of a stored sample, which are kept as hashed terms and never as they were written."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from votary.ensemble.encoders.terms import hash_text
from votary.errors import MemberError, Notice
from votary.schema import Values
from votary.schema.privacy import is_common
from votary.schema.values import HashedText, Text
from votary.store.model import SAMPLE_ROWS, StoredModel
from votary.support.arrays import Integers, require, require_shape

_WORD = re.compile(r"\b[^\W\d_]{2,20}\b")
_MAX_SHARE_OF_EMBEDDING = 0.25  # Only a member with very many classes looks along more directions.
_NO_COMMON_WORD = "other"
_TEXTS_ARE_KEPT = Notice.general(
    "A member that runs as it is fails on any but real texts, so this version holds the texts of "
    f"up to {SAMPLE_ROWS:,} validation rows as they were written.",
    "texts_kept",
)


def with_hashed_texts(model: StoredModel) -> StoredModel:
    """Replace the texts of a model's sample by hashed terms, which compiled members score alike.

    A member that runs as it is needs words, so for such a model each text also keeps those of its
    words that are common in the sample, in alphabetical order.
    """
    if not model.sample.texts:
        return model
    sample = _hashed(model.sample, stand_ins=model.has_foreign_member)
    _add_coordinates(model, sample)
    try:
        if model.has_foreign_member:
            model.ensemble.opinions(sample)
    except MemberError:  # The member parses its texts, and no version of it would ever load.
        return _with_warning(model, _TEXTS_ARE_KEPT)
    return replace(model, sample=sample)


def _add_coordinates(model: StoredModel, hashed: Values) -> None:
    """Give each hashed text what a text model's member sees of it, but never a whole embedding."""
    for view in model.sentence_views:
        most = max(int(_MAX_SHARE_OF_EMBEDDING * len(view.centre)), 1)
        for fingerprint in model.texts_read_by(view, hashed):
            text = hashed.texts[fingerprint]
            assert isinstance(text, HashedText)
            text.coordinates[view.key] = view.coordinates(model.sample.texts, fingerprint)[:most]


def _with_warning(model: StoredModel, warning: Notice) -> StoredModel:
    record = model.record.copy()
    record["warnings"] = list(dict.fromkeys([*record["warnings"], warning]))
    return replace(model, record=record)


def _hashed(sample: Values, *, stand_ins: bool) -> Values:
    texts = sample.trimmed().texts
    common = _common_words(texts.values()) if stand_ins else None
    hashed: dict[float, Text] = {}
    for fingerprint, text in texts.items():
        if isinstance(text, str):
            text = hash_text(text, _stand_in(text, common))
        hashed[fingerprint] = text
    return Values(sample.numbers, hashed)


def texts_to_arrays(texts: Mapping[float, Text]) -> dict[str, Any]:
    """Lay hashed texts end to end, since many small arrays would be slow to load."""
    by_fingerprint = {key: text for key, text in texts.items() if isinstance(text, HashedText)}
    hashed = by_fingerprint.values()
    return {
        "fingerprints": list(by_fingerprint),
        "lengths": [text.length for text in hashed],
        "stand_ins": [text.stand_in for text in hashed],
        "sizes": [len(text.terms) for text in hashed],
        "terms": np.concatenate([np.empty(0, np.int64), *(text.terms for text in hashed)]),
        "counts": np.concatenate([np.empty(0, np.int32), *(text.counts for text in hashed)]),
        "opens": np.concatenate([np.empty(0, np.bool_), *(text.opens for text in hashed)]),
        "coordinates": [
            {key: along.tolist() for key, along in text.coordinates.items()} for text in hashed
        ],
    }


def texts_from_arrays(stored: Mapping[str, Any]) -> dict[float, Text]:
    """Return the texts that `texts_to_arrays` stored."""
    bounds: Integers = np.cumsum([0, *stored["sizes"]])
    for name, dtype in (("terms", np.int64), ("counts", np.int32), ("opens", np.bool_)):
        require_shape(stored[name], bounds[-1], dtype=dtype)
    require(bool(np.all(stored["counts"] >= 0)), "a term has a negative count")
    coordinates = stored.get("coordinates") or [{}] * len(stored["fingerprints"])
    texts: dict[float, Text] = {}
    for index, fingerprint in enumerate(stored["fingerprints"]):
        part = slice(bounds[index], bounds[index + 1])
        texts[fingerprint] = HashedText(
            terms=stored["terms"][part],
            counts=stored["counts"][part],
            opens=stored["opens"][part],
            length=stored["lengths"][index],
            stand_in=stored["stand_ins"][index],
            coordinates={key: np.array(along) for key, along in coordinates[index].items()},
        )
    return texts


def _common_words(texts: Iterable[Text]) -> set[str]:
    words_by_text = [set(_WORD.findall(text)) for text in texts if isinstance(text, str)]
    counts = Counter(word for words in words_by_text for word in words)
    return {word for word, count in counts.items() if is_common(count, len(words_by_text))}


def _stand_in(text: str, common: set[str] | None) -> str:
    if common is None:
        return ""
    words = sorted(word for word in _WORD.findall(text) if word in common)
    return " ".join(words) or _NO_COMMON_WORD
