"""A column of free text, whose values are fingerprints."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from math import nan
from typing import Any, Self

import numpy as np

from votary.schema.columns.base import Column
from votary.schema.spelling import MISSING_WORDS, CellError, as_text, fold_text, tidy
from votary.support.arrays import Floats

MAX_CHARACTERS = 1_000_000
_LONGEST_MISSING_WORD = 10


class Fingerprint(float):
    """A text's hash, negative so as not to be an index. Its reader keeps `text` in `Values`."""

    text: str

    def __new__(cls, text: str) -> Self:
        digest = hashlib.blake2b(text.encode(), digest_size=7).digest()
        self = super().__new__(cls, -(int.from_bytes(digest) >> 3))
        self.text = text
        return self


@dataclass(frozen=True, kw_only=True)
class TextColumn(Column):
    example: str  # A few common words, since a whole training text may be private.

    type = "text"

    def read(self, cell: object) -> tuple[float, None]:
        if len(text := as_text(cell)) > MAX_CHARACTERS:
            raise CellError(
                f"The text has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}."
            )
        text = tidy(text)
        word = fold_text(text[:_LONGEST_MISSING_WORD])
        is_gap = word in MISSING_WORDS or word in self.missing or cell != cell
        return nan if is_gap else Fingerprint(text), None

    def show(self, value: float) -> str:
        return self.example

    def measure(self, values: Floats, texts: Mapping[float, str]) -> Floats:
        """Each text's length."""
        return np.array([len(texts[key]) if key == key else nan for key in values.tolist()], float)

    def say_beyond(self, side: str, measure: float) -> str:
        return f"texts are {side} {measure:,.0f} characters long"

    def json_schema(self) -> dict[str, Any]:
        return super().json_schema() | {"description": "Free text.", "maxLength": MAX_CHARACTERS}
