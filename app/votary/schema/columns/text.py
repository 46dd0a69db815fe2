"""A column of free text, whose values are fingerprints."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from math import isnan, nan
from typing import Any, Self

import numpy as np

from votary.schema.columns.base import Column
from votary.schema.spelling import MISSING_WORDS, CellError, as_text, fold_text, tidy
from votary.schema.values import Text
from votary.support.arrays import Floats

MAX_CHARACTERS = 1_000_000
PLACEHOLDER = "Your own text goes here."  # It stands for any text, as training's may be private.
_LONGEST_MISSING_WORD = 10


class Fingerprint(float):
    """A text's hash, as the value of a cell. Whoever reads the cell keeps `text` in `Values`.

    The hash is negative, so that it is never taken for a category's index.
    """

    text: str

    def __new__(cls, text: str) -> Self:
        digest = hashlib.blake2b(text.encode(), digest_size=7).digest()
        bits = int.from_bytes(digest) >> 3  # Of the 56 bits, a float holds 53 exactly.
        self = super().__new__(cls, -bits)
        self.text = text
        return self


@dataclass(frozen=True, kw_only=True)
class TextColumn(Column):
    """A column of free text."""

    example: str = ""  # Older versions stored a few common words here, which are not shown.
    # Whether a text is kept as it was sent, for an imported model. The only gaps are then a blank
    # and the exact words in `missing`.
    verbatim: bool = False

    type = "text"

    def read(self, cell: object) -> tuple[float, None]:
        text = as_text(cell)
        if len(text) > MAX_CHARACTERS:
            raise CellError(
                f"The text has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}."
            )
        if self.verbatim:
            is_gap = not text or text in self.missing
        else:
            text = tidy(text)
            word = fold_text(text[:_LONGEST_MISSING_WORD])
            is_gap = word in MISSING_WORDS or word in self.missing
        if is_gap:
            return nan, None
        if cell != cell:  # NaN of any type, which is how pandas holds a gap among texts.
            return nan, None
        return Fingerprint(text), None

    def show(self, value: float) -> str:
        return PLACEHOLDER

    def measure(self, values: Floats, texts: Mapping[float, Text]) -> Floats:
        """Return each text's length."""
        lengths = [nan if isnan(value) else len(texts[value]) for value in values.tolist()]
        return np.array(lengths, float)

    def say_beyond(self, side: str, measure: float) -> str:
        return f"texts are {side} {measure:,.0f} characters long"

    def json_schema(self) -> dict[str, Any]:
        return super().json_schema() | {"description": "Free text.", "maxLength": MAX_CHARACTERS}
