"""A column of categories, whose values are their indices."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property, partial
from itertools import compress
from math import inf, isinf, nan
from typing import Any, Self

import numpy as np

from votary.errors import listed, quoted
from votary.schema.columns.base import Column, Shortcuts
from votary.schema.columns.text import Fingerprint, TextColumn
from votary.schema.notices import LazyWarning
from votary.schema.privacy import FEW_CATEGORIES, rows_to_be_named
from votary.schema.spelling import MISSING_WORDS, Vocabulary, as_text, finite, fold_text, tidy
from votary.schema.values import Text
from votary.support.arrays import Floats, Integers

BOOLEANS = ("false", "true")
_NO_NAMES = {*BOOLEANS, "no", "yes", "0", "1"}
_BITS = Vocabulary(("0", "1"))
_ANY_TEXT = TextColumn(name="", typical=0, verbatim=True)
MAX_NAME = 1000  # Characters of a new category that a model reads.
_MAX_COMPARED = 100  # Characters of an unseen category that are compared with the known ones.
_MAX_EXAMPLES = 30


@dataclass(frozen=True, kw_only=True)
class CategoricalColumn(Column):
    """A column whose cells are among a fixed list of words."""

    categories: tuple[str, ...]  # Sorted.
    # Among many categories a new one is routine, and is more like a rare one than like a gap.
    # A new category's value is its fingerprint, since the words in its name may be known.
    open_ended: bool = False
    common: tuple[str, ...] | None = None  # Those that may be shown; None if they were not counted.
    # Whether words count as they were sent, for an imported model. The only gaps are then a blank
    # and the exact words in `missing`.
    verbatim: bool = False
    holds_codes: bool = False  # Whether such words keep their digits too, so that 401.0 is not 401.

    type = "categorical"

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The categories, for looking up a cell."""
        return Vocabulary(self.categories)

    @cached_property
    def shown(self) -> tuple[str, ...]:
        """The categories that pages and messages may name."""
        if self.common is None and self.levels <= FEW_CATEGORIES:
            return self.categories
        common = set(self.common or ())
        return tuple(category for category in self.categories if category in common)

    @property
    def hides_rare(self) -> bool:
        return self.levels > FEW_CATEGORIES or len(self.shown) < self.levels

    @property
    def masked(self) -> Self:
        shown = set(self.shown)
        names = (
            category if category in shown else f"(rare {number})"
            for number, category in enumerate(self.categories, start=1)
        )
        return replace(self, categories=tuple(names))

    def knowing_common(self, values: Floats) -> Self:
        if self.common is not None:
            return self
        counts = np.bincount(values[values >= 0].astype(int), minlength=self.levels)
        return self.hiding_rare(counts, len(values))

    def hiding_rare(self, counts: Integers, rows: int) -> Self:
        """Return the column, knowing from each category's count which of them may be shown."""
        if set(map(fold_text, self.categories)) <= _NO_NAMES:
            return replace(self, common=self.categories)
        is_named = counts >= rows_to_be_named(counts, rows)
        return replace(self, common=tuple(compress(self.categories, is_named)))

    def example_cell(self) -> str | None:
        typical = self.show(self.typical)
        return typical if typical in self.shown else None

    def as_sent(self, value: float) -> str | None:
        return self.show(value) if value >= 0 else None  # A new category's name is not kept.

    def read(self, cell: object) -> tuple[float, LazyWarning | None]:
        if self.verbatim:
            return self._read_verbatim(cell)
        text = as_text(cell)
        index = self.vocabulary.find_value(text)
        if index is not None:
            return float(index), None
        if isinstance(cell, float | np.floating):
            is_learned_gap = isinf(cell) and text in self.missing
            if not is_learned_gap:
                finite(float(cell))
        word = fold_text(text)
        if word in MISSING_WORDS or word in self.missing:
            return nan, None
        if not self.open_ended:
            return nan, LazyWarning("unseen_category", partial(self._describe_unseen, text))
        if self.categories == BOOLEANS:  # An imported model takes 0 and 1 for its booleans.
            bit = _BITS.find_value(text)
            if bit is not None:
                return float(bit), None
        code = "new_category" if self.optional else "unseen_category"
        warning = LazyWarning(code, partial(self._describe_rare, text))
        return Fingerprint(tidy(text[:MAX_NAME])), warning

    def show(self, value: float) -> str:
        return self.categories[int(value)]

    @property
    def levels(self) -> int:
        return len(self.categories)

    def shortcuts(self) -> Shortcuts:
        indices = {category: float(index) for index, category in enumerate(self.categories)}
        return Shortcuts(inf, -inf, indices)

    def measure(self, values: Floats, texts: Mapping[float, Text]) -> Floats:
        """Return each category's index. A new category has none: its fingerprint is negative."""
        return np.where(values < 0, nan, values)

    def describe(self) -> dict[str, Any]:
        description = super().describe() | {"categories": list(self.shown)}
        if len(self.shown) < self.levels:
            description["rare_categories"] = self.levels - len(self.shown)
        return description

    def json_schema(self) -> dict[str, Any]:
        """List the categories as examples, not as an enum, since an unseen one only warns."""
        return super().json_schema() | {"examples": list(self.shown[:_MAX_EXAMPLES])}

    def _read_verbatim(self, cell: object) -> tuple[float, LazyWarning | None]:
        index = self.vocabulary.find_verbatim(cell, codes=self.holds_codes)
        if index is not None:
            return float(index), None
        if isinstance(cell, float | np.floating):
            finite(float(cell))
        text = as_text(cell)
        if not text or text in self.missing:
            return nan, None
        value, _ = _ANY_TEXT.read(text)
        return value, LazyWarning("unseen_category", partial(self._describe_new, text))

    def _describe_new(self, text: str) -> str:
        index = self.vocabulary.find_value(text)
        may_suggest = index is not None and self.categories[index] in self.shown
        advice = f" Did you mean {quoted(self.show(index or 0))}?" if may_suggest else ""
        return f"{quoted(text)} was not seen in training and counts as a new category.{advice}"

    def _describe_rare(self, text: str) -> str:
        return f"{quoted(text)} was not seen in training and counts as a rare category."

    def _describe_unseen(self, text: str) -> str:
        statement = f"{quoted(text)} was not seen in training and counts as missing."
        known = {fold_text(category): category for category in self.shown}
        nearest = get_close_matches(fold_text(text[:_MAX_COMPARED]), known, n=1)
        if nearest:
            return f"{statement} Did you mean {quoted(known[nearest[0]])}?"
        if not known:
            return statement
        noun = "common categories" if self.hides_rare else "categories"
        return f"{statement} The {noun} are {listed(self.shown, most=8)}."
