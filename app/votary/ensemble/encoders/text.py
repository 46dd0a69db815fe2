"""Texts as TF-IDF weights, and as a few projections of those."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.encoders.base import Cache, Encoder
from votary.ensemble.encoders.terms import terms_of
from votary.schema import Values
from votary.support.arrays import Floats, Integers, kernel, require, require_shape


class TermWeights(NamedTuple):
    """One text's known terms, by their places in the vocabulary."""

    places: Integers
    weights: Floats
    length: int  # In characters.


def texts_of(values: Values, column: int, categories: Sequence[str]) -> list[str]:
    """A gap is an empty text."""
    return [
        values.texts[key] if key < 0 else categories[int(key)] if key >= 0 else ""
        for key in values.numbers[:, column].tolist()
    ]


@dataclass(frozen=True, eq=False)
class TfIdf:
    column: int
    categories: list[str]  # If the column holds categories, their names are its texts.
    vocabulary: Integers  # (terms,) Sorted hashes.
    idf: Floats  # (terms,)

    def __len__(self) -> int:
        return len(self.vocabulary)

    def weigh(self, values: Values, cache: Cache) -> list[TermWeights]:
        """For each row. A text that recurs is read once."""
        if self not in cache:
            texts = texts_of(values, self.column, self.categories)
            weighed = {text: self.weigh_text(text, terms_of(text)) for text in set(texts)}
            cache[self] = [weighed[text] for text in texts]
        rows: list[TermWeights] = cache[self]
        return rows

    def weigh_text(self, text: str, terms: Integers) -> TermWeights:
        return TermWeights(*_weigh(terms, self.vocabulary, self.idf), len(text))

    def check(self, columns: int) -> None:
        require(0 <= self.column < columns, "there is no such column of text")
        require_shape(self.vocabulary, len(self), dtype=np.int64)
        require_shape(self.idf, len(self))


@dataclass(frozen=True, eq=False)
class TextProjection(Encoder):
    """Linear functions of a text's weights, and then its length."""

    tf_idf: TfIdf
    projection: NDArray[np.float32]  # (terms, width)
    meanings: list[str]  # (width,)

    def encode(self, values: Values, cache: Cache) -> Floats:
        result = np.zeros((len(values), len(self.meanings) + 1))
        for row, (places, weights, length) in enumerate(self.tf_idf.weigh(values, cache)):
            _project(places, weights, self.projection, result[row])
            result[row, -1] = length
        return result

    def labels(self, names: Sequence[str]) -> list[str]:
        name = names[self.tf_idf.column]
        return [*(f"{meaning} by {name}" for meaning in self.meanings), f"length of {name}"]

    def check(self, columns: int) -> None:
        self.tf_idf.check(columns)
        require_shape(self.projection, len(self.tf_idf), len(self.meanings), dtype=np.float32)


@kernel
def _weigh(terms: Integers, vocabulary: Integers, idf: Floats) -> tuple[Integers, Floats]:
    """(1 + ln count) * idf, scaled to length 1 over the words, and again over the characters."""
    size = min(len(terms), len(vocabulary))
    places, weights = np.empty(size, dtype=np.int64), np.empty(size)
    squares, found, start = np.zeros(2), 0, 0
    for end in range(1, len(terms) + 1):
        if end < len(terms) and terms[end] == terms[start]:
            continue
        place = np.searchsorted(vocabulary, terms[start])
        if place < len(vocabulary) and vocabulary[place] == terms[start]:
            places[found], weights[found] = place, (1 + math.log(end - start)) * idf[place]
            squares[terms[start] & 1] += weights[found] ** 2
            found += 1
        start = end
    for index in range(found):
        weights[index] /= math.sqrt(squares[vocabulary[places[index]] & 1])
    return places[:found].copy(), weights[:found].copy()


@kernel
def _project(
    places: Integers, weights: Floats, projection: NDArray[np.float32], out: Floats
) -> None:
    for index in range(len(places)):
        for output in range(projection.shape[1]):
            out[output] += weights[index] * projection[places[index], output]
