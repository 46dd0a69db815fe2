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


@dataclass(frozen=True, eq=False)
class TfIdf:
    column: int
    vocabulary: Integers  # (terms,) Sorted hashes.
    idf: Floats  # (terms,)

    def __len__(self) -> int:
        return len(self.vocabulary)

    def weigh(self, values: Values, cache: Cache) -> list[TermWeights]:
        """For each row. A text that recurs is read once."""
        if self not in cache:
            keys = [key if key == key else None for key in values.numbers[:, self.column].tolist()]
            texts = {key: "" if key is None else values.texts[key] for key in keys}
            weighed = {key: self.weigh_terms(terms_of(text)) for key, text in texts.items()}
            cache[self] = [weighed[key] for key in keys]
        rows: list[TermWeights] = cache[self]
        return rows

    def weigh_terms(self, terms: Integers) -> TermWeights:
        return TermWeights(*_weigh(terms, self.vocabulary, self.idf))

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
        keys = values.numbers[:, self.tf_idf.column].tolist()
        for row, (places, weights) in enumerate(self.tf_idf.weigh(values, cache)):
            _project(places, weights, self.projection, result[row])
            result[row, -1] = len(values.texts.get(keys[row], ""))
        return result

    def labels(self, names: Sequence[str]) -> list[str]:
        return [f"{what} of {names[self.tf_idf.column]}" for what in (*self.meanings, "length")]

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
