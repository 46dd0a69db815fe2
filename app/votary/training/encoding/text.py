"""Learning a text's vocabulary, its main topics, and a linear score for the target."""

import re
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from sklearn.linear_model import Ridge
from sklearn.utils.extmath import randomized_svd

from votary.ensemble.encoders.terms import terms_of
from votary.ensemble.encoders.text import TextProjection, TfIdf, texts_of
from votary.schema import CategoricalColumn, Column, Schema, TextColumn
from votary.support.arrays import Floats, Integers
from votary.training.encoding.base import (
    MAX_ENCODED_CLASSES,
    EncodingRows,
    FittedEncoder,
    check_parity,
)
from votary.training.weights import weights_at

MAX_TERMS = 40_000
TOPICS, TOPICS_FOR_MANY_CLASSES = 16, 64  # Only a few classes have scores of their own.
INNER_FOLDS = 5
_MAX_WEIGHTS = 1_000_000  # Terms x classes, which a sparse member stores.
_MAX_CHARACTERS = 3_000_000  # To learn from. Other rows are only encoded.
_PENALTY = 3.0
_TWO_WORDS = re.compile(r"\w[\W_]+[^\W\d_]{2}|[^\W\d_]{2}[\W_]+\w")


def has_words(column: Column) -> bool:
    """Free text, or many categories whose names share words, such as job titles."""
    if not (isinstance(column, CategoricalColumn) and column.open_ended):
        return isinstance(column, TextColumn)
    names = column.categories[:: len(column.categories) // 1000 + 1]
    return sum(bool(_TWO_WORDS.search(name)) for name in names) > len(names) / 4


@dataclass(frozen=True)
class Corpus:
    """A column's vocabulary, and the rows that it was learned from."""

    tf_idf: TfIdf
    rows: EncodingRows
    weights: csr_array  # (rows, terms)
    lengths: Integers


def read_corpus(schema: Schema, rows: EncodingRows, column: int) -> Corpus:
    categories = list(getattr(schema.columns[column], "categories", ()))
    texts = texts_of(rows.values, column, categories)
    lengths = np.array([len(text) for text in texts])
    rows = rows.head(max(int(np.searchsorted(lengths.cumsum(), _MAX_CHARACTERS)), INNER_FOLDS))
    texts = texts[: len(rows)]
    terms = list(map(terms_of, dict.fromkeys(texts)))
    most = min(MAX_TERMS, _MAX_WEIGHTS // schema.target.outputs)
    tf_idf = TfIdf(column, categories, *_learn_vocabulary(terms, most))
    return Corpus(tf_idf, rows, tf_idf.weigh_texts(texts).weights.to_scipy(), lengths[: len(rows)])


def fit_projection(corpus: Corpus, outputs: int) -> FittedEncoder:
    rows, weights = corpus.rows, corpus.weights
    count = TOPICS if outputs <= MAX_ENCODED_CLASSES else TOPICS_FOR_MANY_CLASSES
    topics = randomized_svd(weights.astype(np.float32), count, n_iter=2, random_state=0)[2].T
    centred = rows.centred
    projection = np.hstack([_ridge(weights, centred, rows.weights), topics])
    meanings = [f"predicted {meaning}" for meaning in rows.meanings]
    meanings += [f"topic {index + 1}" for index in range(topics.shape[1])]
    encoder = TextProjection(corpus.tf_idf, np.ascontiguousarray(projection, np.float32), meanings)
    encoded = np.column_stack([weights @ projection, corpus.lengths])
    check_parity(encoder, rows.values, encoded)
    encoded[:, : centred.shape[1]] = out_of_fold_scores(corpus, centred)
    return FittedEncoder(encoder, rows.rows, encoded)


def out_of_fold_scores(corpus: Corpus, centred: Floats) -> Floats:
    scores, matrix = np.empty(centred.shape), corpus.weights
    for fold in range(min(INNER_FOLDS, len(scores))):
        others = np.arange(len(scores)) % INNER_FOLDS != fold
        row_weights = weights_at(corpus.rows.weights, np.flatnonzero(others))
        scores[~others] = matrix[~others] @ _ridge(matrix[others], centred[others], row_weights)
    return scores


def _learn_vocabulary(terms: list[Integers], most: int) -> tuple[Integers, Floats]:
    """The commonest terms among those of at least two texts, and the weight of each."""
    once_each = [own[np.diff(own, prepend=0) != 0] for own in terms]
    # Hash 0 is no term's, and keeps the vocabulary from being empty.
    hashes, counts = np.unique(np.concatenate([[0, 0], *once_each]), return_counts=True)
    kept = np.sort(np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts > 1))])
    return hashes[kept], 1 + np.log((1 + len(terms)) / (1 + counts[kept]))


def _ridge(matrix: csr_array, centred: Floats, row_weights: Floats | None) -> Floats:
    """Coefficients as (terms, responses)."""
    if not matrix.shape[0]:
        return np.zeros((matrix.shape[1], centred.shape[1]))
    ridge = Ridge(_PENALTY, fit_intercept=False, solver="lsqr", tol=1e-2)
    return np.atleast_2d(ridge.fit(matrix, centred, row_weights).coef_).T
