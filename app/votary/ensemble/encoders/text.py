"""Texts as TF-IDF weights, and as a few projections of those."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.encoders.base import Cache, Encoder
from votary.ensemble.encoders.terms import directory_of, weigh_terms
from votary.ensemble.sparse_rows import SparseRows
from votary.schema import Values
from votary.schema.values import Text
from votary.support.arrays import Floats, Integers, require, require_shape


class WeighedTexts(NamedTuple):
    """The TF-IDF weights and the lengths of some texts."""

    weights: SparseRows  # (rows, terms)
    lengths: list[int]  # In characters.


def texts_of(values: Values, column: int, categories: Sequence[str]) -> list[Text]:
    """Return the text of each of a column's cells. A gap is an empty text."""
    texts: list[Text] = []
    for cell in values.numbers[:, column].tolist():
        if cell < 0:  # A text's fingerprint.
            texts.append(values.texts[cell])
        elif cell >= 0:  # A category's index.
            texts.append(categories[int(cell)])
        else:
            texts.append("")
    return texts


@dataclass(frozen=True, eq=False)
class TfIdf:
    """The vocabulary of one column of text, with each term's inverse document frequency."""

    column: int
    categories: list[str]  # If the column holds categories, their names are its texts.
    vocabulary: Integers  # (terms,) Sorted hashes.
    idf: Floats  # (terms,)

    def __len__(self) -> int:
        return len(self.vocabulary)

    @cached_property
    def _directory(self) -> Integers:
        return directory_of(self.vocabulary)

    def weigh(self, values: Values, cache: Cache) -> WeighedTexts:
        """Return the weights of the column's texts, which are computed once for a cache."""
        if self not in cache:
            cache[self] = self.weigh_texts(texts_of(values, self.column, self.categories))
        weighed: WeighedTexts = cache[self]
        return weighed

    def weigh_texts(self, texts: Sequence[Text]) -> WeighedTexts:
        """Return the TF-IDF weights and the lengths of any texts."""
        weights, places, bounds = weigh_terms(texts, self.vocabulary, self._directory, self.idf)
        rows = SparseRows(weights, places, bounds, len(self.vocabulary))
        return WeighedTexts(rows, list(map(len, texts)))

    def check(self, columns: int) -> None:
        """Raise ValueError unless every shape and index fits; kernels check no bounds."""
        require(0 <= self.column < columns, "there is no such column of text")
        require_shape(self.vocabulary, len(self), dtype=np.int64)
        require_shape(self.idf, len(self))


@dataclass(frozen=True, eq=False)
class TextProjection(Encoder):
    """An encoder that gives linear functions of a text's weights, and then the text's length."""

    tf_idf: TfIdf
    projection: NDArray[np.float32]  # (terms, width)
    meanings: list[str]  # (width,)

    def encode(self, values: Values, cache: Cache) -> Floats:
        weights, lengths = self.tf_idf.weigh(values, cache)
        result = np.empty((len(lengths), len(self.meanings) + 1))
        result[:, :-1] = weights.dot(self.projection)
        result[:, -1] = lengths
        return result

    def labels(self, names: Sequence[str]) -> list[str]:
        name = names[self.tf_idf.column]
        projections = [f"{meaning} by {name}" for meaning in self.meanings]
        return [*projections, f"length of {name}"]

    def check(self, columns: int) -> None:
        self.tf_idf.check(columns)
        require_shape(self.projection, len(self.tf_idf), len(self.meanings), dtype=np.float32)
