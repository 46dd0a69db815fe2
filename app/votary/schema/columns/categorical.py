"""A column of categories, whose values are their indices."""

from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property, partial
from math import inf, isinf, nan
from typing import Any

import numpy as np

from votary.errors import listed, quoted
from votary.schema.columns.base import Column
from votary.schema.columns.text import Fingerprint
from votary.schema.notices import LazyWarning
from votary.schema.spelling import MISSING_WORDS, Vocabulary, as_text, finite, fold_text, tidy
from votary.support.arrays import Floats

BOOLEANS = ("false", "true")
_BITS = Vocabulary(("0", "1"))
_MAX_NAME = 1000  # Characters of a new category that a model reads.


@dataclass(frozen=True, kw_only=True)
class CategoricalColumn(Column):
    categories: tuple[str, ...]  # Sorted.
    # Among many categories a new one is routine, and is more like a rare one than like a gap.
    # Its value is its fingerprint, since the words in it may be known.
    open_ended: bool = False

    type = "categorical"

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.categories)

    def read(self, cell: object) -> tuple[float, LazyWarning | None]:
        text = as_text(cell)
        index = self.vocabulary.find_value(text)
        if index is not None:
            return float(index), None
        if isinstance(cell, float | np.floating) and not (isinf(cell) and text in self.missing):
            finite(float(cell))
        if (word := fold_text(text)) in MISSING_WORDS or word in self.missing:
            return nan, None
        is_boolean = self.open_ended and self.categories == BOOLEANS
        if is_boolean and (bit := _BITS.find_value(text)) is not None:
            return float(bit), None
        if self.open_ended:
            code = "new_category" if self.optional else "unseen_category"
            return Fingerprint(tidy(text[:_MAX_NAME])), LazyWarning(code, partial(self._rare, text))
        return nan, LazyWarning("unseen_category", partial(self._unseen, text))

    def show(self, value: float) -> str:
        return self.categories[int(value)]

    @property
    def levels(self) -> int:
        return len(self.categories)

    def shortcuts(self) -> tuple[float, float, dict[str, float]]:
        return inf, -inf, {word: float(index) for index, word in enumerate(self.categories)}

    def measure(self, values: Floats, texts: Mapping[float, str]) -> Floats:
        return np.where(values < 0, nan, values)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"categories": list(self.categories)}

    def json_schema(self) -> dict[str, Any]:
        """Not an enum: an unseen category only warns."""
        return super().json_schema() | {"examples": list(self.categories[:30])}

    def _rare(self, text: str) -> str:
        return f"{quoted(text)} was not seen in training and counts as a rare category."

    def _unseen(self, text: str) -> str:
        known = {fold_text(category): category for category in self.categories}
        nearest = get_close_matches(fold_text(text[:100]), known, n=1)
        advice = (
            f"Did you mean {quoted(known[nearest[0]])}?"
            if nearest
            else f"The categories are {listed(self.categories, most=8)}."
        )
        return f"{quoted(text)} was not seen in training and counts as missing. {advice}"
