"""The words in the names of categories, such as job titles.

What a known name gives is worked out beforehand. A new name is read in the graph, as
`votary.ensemble.encoders.terms` reads it, in a branch that runs only if some row has one.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.encoders import terms
from votary.ensemble.encoders.text import TextProjection, TfIdf
from votary.onnx_export.arithmetic import add_at, if_any, index_in, rolled
from votary.onnx_export.builder import Tensor, concatenate
from votary.onnx_export.columns import Rows
from votary.onnx_export.spelling import EMPTY_HASH, PRIME, Spelled


class _NewNames(NamedTuple):
    """The TF-IDF weights of the new names as a sparse matrix's entries, and their lengths."""

    rows: Tensor  # (entries,)
    places: Tensor  # (entries,) In the vocabulary.
    weights: Tensor  # (entries,)
    letter_rows: Tensor  # (letters,)
    lengths: Tensor  # (letters,) What each adds to its name's length.


@dataclass(frozen=True, eq=False)
class WeighedNames:
    """The TF-IDF weights of one column's names, which a matrix can multiply."""

    tf_idf: TfIdf
    known: Tensor  # (rows,) A category's index. A gap or a new name has the next one.
    new: _NewNames

    def __matmul__(self, matrix: NDArray[Any]) -> Tensor:
        table = self.tf_idf.weigh_texts([*self.tf_idf.categories, ""]).weights.dot(matrix)
        products = self.new.places.pick(matrix).astype(np.float64) * self.new.weights.new_axis(1)
        return add_at(self.known.pick(table), self.new.rows, products)

    @property
    def lengths(self) -> Tensor:
        table = np.array([*map(len, self.tf_idf.categories), 0], np.float64)
        return add_at(self.known.pick(table), self.new.letter_rows, self.new.lengths)


def text_projection(encoder: TextProjection, rows: Rows) -> Tensor:
    names: WeighedNames = rows.builder.add(encoder.tf_idf, rows)
    return concatenate([names @ encoder.projection, names.lengths.new_axis(1)])


def tf_idf(step: TfIdf, rows: Rows) -> WeighedNames:
    values = rows.numbers.take(step.column)
    known = (values >= 0).where(values, len(step.categories)).astype(np.int64)
    is_new = values < 0

    def read() -> _NewNames:
        letters = rows.letters[rows.columns[step.column].name].of_rows(is_new)
        weighed = _weigh(step, letters.spelled("normal"), known.astype(np.float64) * 0)
        return _NewNames(*weighed, letters.rows, letters.lengths)

    return WeighedNames(step, known, _NewNames(*if_any(is_new, read)))


def _weigh(step: TfIdf, spelled: Spelled, zeros: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the row, the place and the weight of each known term. Each row has a zero."""
    builder = spelled.codes.builder
    found = [*_words(spelled), *_runs(spelled)]
    places = index_in(concatenate([hashes for hashes, _ in found], axis=0), step.vocabulary, -1)
    owners = concatenate([owners for _, owners in found], axis=0)
    size = max(len(step), 1)
    keys, first, inverse, counts = (builder.new_tensor(np.int64) for _ in range(4))
    all_keys = (owners * size + places).only(places >= 0)
    builder.node("Unique", [all_keys], [keys, first, inverse, counts])
    owners = keys // size
    places = keys % size
    weights = places.pick(step.idf) * (1 + counts.astype(np.float64).log())
    # A text's words are scaled to length 1, and so are its runs.
    groups = owners * 2 + places.pick(step.vocabulary & 1)
    squares = add_at(concatenate([zeros] * 2, axis=0), groups, weights * weights)
    return owners, places, weights / groups.pick(squares).sqrt()


def _words(spelled: Spelled) -> list[tuple[Tensor, Tensor]]:
    """Return the hashes of the words with their texts, and then those of the pairs of words."""
    is_gap = spelled.codes.pick([terms.separates_words(code) for code in spelled.code_points])
    is_alone = spelled.codes.pick([terms.is_a_word(code) for code in spelled.code_points])
    is_edge = is_gap | is_alone
    starts = is_alone | rolled(is_edge, -1)
    ends = ~is_gap & (is_alone | rolled(is_edge, 1))
    words = spelled.hashes(starts).only(ends)
    owners = spelled.owners.only(ends)
    pairs = (words.part(0, -1, axis=0) * PRIME * PRIME) ^ words.part(1, axis=0)
    pair_owners = owners.part(1, axis=0)
    is_pair = pair_owners.equals(owners.part(0, -1, axis=0))
    return [(words * 2, owners), (pairs.only(is_pair) * 2, pair_owners.only(is_pair))]


def _runs(spelled: Spelled) -> list[tuple[Tensor, Tensor]]:
    """Return the hashes of each length's runs of characters, with their texts.

    No run has a space inside, and two spaces part the texts, so none reaches into the next text.
    """
    codes = spelled.codes.pick(spelled.code_points)
    hashes = (codes ^ EMPTY_HASH) * PRIME
    is_open = codes >= 0
    runs = []
    for length in range(2, terms.LONGEST_RUN + 1):
        codes = rolled(codes, 1)
        hashes = (hashes ^ codes) * PRIME
        if length >= terms.SHORTEST_RUN:
            runs.append(((hashes * 2 + 1).only(is_open), spelled.owners.only(is_open)))
        if length < terms.LONGEST_RUN:
            is_open = is_open & ~codes.equals(ord(" "))
    return runs
