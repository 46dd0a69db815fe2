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
TOPICS = 16
TOPICS_FOR_MANY_CLASSES = 64  # Only a few classes have scores of their own.
INNER_FOLDS = 5
_MAX_COEFFICIENTS = 1_000_000  # Terms x classes, which a sparse member stores.
_MAX_CHARACTERS = 3_000_000  # The most text to learn from. Further rows are only encoded.
_PENALTY = 3.0
_SAMPLED_CATEGORIES = 1000
_TWO_WORDS = re.compile(r"\w[\W_]+[^\W\d_]{2}|[^\W\d_]{2}[\W_]+\w")
_MIN_PHRASE_SHARE = 0.25  # Categories are read as text if more of their names have several words.


def has_words(column: Column) -> bool:
    """Return whether a column holds free text, or many categories with names like job titles."""
    if not (isinstance(column, CategoricalColumn) and column.open_ended):
        return isinstance(column, TextColumn)
    stride = len(column.categories) // _SAMPLED_CATEGORIES + 1
    names = column.categories[::stride]
    phrases = [name for name in names if _TWO_WORDS.search(name)]
    return len(phrases) > _MIN_PHRASE_SHARE * len(names)


@dataclass(frozen=True)
class Corpus:
    """A column's vocabulary, and the rows that the vocabulary was learned from."""

    tf_idf: TfIdf
    rows: EncodingRows
    term_weights: csr_array  # (rows, terms)
    lengths: Integers  # (rows,) In characters.


def read_corpus(schema: Schema, rows: EncodingRows, column: int) -> Corpus:
    """Learn the vocabulary of one column, from as many rows as the budget of characters allows."""
    categories = list(getattr(schema.columns[column], "categories", ()))
    texts = texts_of(rows.values, column, categories)
    lengths = np.array([len(text) for text in texts])
    affordable_rows = int(np.searchsorted(lengths.cumsum(), _MAX_CHARACTERS))
    rows = rows.head(max(affordable_rows, INNER_FOLDS))
    texts = texts[: len(rows)]

    terms_by_text = [terms_of(text) for text in dict.fromkeys(texts)]
    max_terms = min(MAX_TERMS, _MAX_COEFFICIENTS // schema.target.outputs)
    hashes, rarities = _learn_vocabulary(terms_by_text, max_terms)
    tf_idf = TfIdf(column, categories, hashes, rarities)
    term_weights = tf_idf.weigh_texts(texts).weights.to_scipy()
    return Corpus(tf_idf, rows, term_weights, lengths[: len(rows)])


def fit_projection(corpus: Corpus, outputs: int) -> FittedEncoder:
    """Fit an encoder that gives a text's score for each response, its topics, and its length."""
    rows = corpus.rows
    centred = rows.centred
    coefficients = _ridge(corpus.term_weights, centred, rows.weights)
    topic_count = TOPICS if outputs <= MAX_ENCODED_CLASSES else TOPICS_FOR_MANY_CLASSES
    single_precision = corpus.term_weights.astype(np.float32)
    _, _, topics = randomized_svd(single_precision, topic_count, n_iter=2, random_state=0)
    projection = np.hstack([coefficients, topics.T])
    meanings = [f"predicted {meaning}" for meaning in rows.meanings]
    meanings += [f"topic {index + 1}" for index in range(len(topics))]
    encoder = TextProjection(corpus.tf_idf, np.ascontiguousarray(projection, np.float32), meanings)

    encoded = np.column_stack([corpus.term_weights @ projection, corpus.lengths])
    check_parity(encoder, rows.values, encoded)
    # Only the scores depend on the target, so only the scores are cross-fitted.
    encoded[:, : centred.shape[1]] = out_of_fold_scores(corpus, centred)
    return FittedEncoder(encoder, rows.rows, encoded)


def out_of_fold_scores(corpus: Corpus, centred: Floats) -> Floats:
    """Return each text's scores from a ridge regression on the other inner folds."""
    scores = np.empty(centred.shape)
    inner_folds = corpus.rows.units % INNER_FOLDS
    for fold in np.unique(inner_folds):
        is_fitted = inner_folds != fold
        row_weights = weights_at(corpus.rows.weights, np.flatnonzero(is_fitted))
        coefficients = _ridge(corpus.term_weights[is_fitted], centred[is_fitted], row_weights)
        scores[~is_fitted] = corpus.term_weights[~is_fitted] @ coefficients
    return scores


def _learn_vocabulary(terms_by_text: list[Integers], max_terms: int) -> tuple[Integers, Floats]:
    """Return the commonest terms that are in at least two texts, and their inverse frequencies."""
    # A text's terms are sorted, so a repeated term differs by 0 from the term before.
    distinct_terms = [terms[np.diff(terms, prepend=0) != 0] for terms in terms_by_text]
    # No term has the hash 0, which is counted twice to keep the vocabulary from being empty.
    hashes, text_counts = np.unique(np.concatenate([[0, 0], *distinct_terms]), return_counts=True)
    term_count = min(max_terms, np.count_nonzero(text_counts > 1))
    commonest = np.argsort(-text_counts, kind="stable")[:term_count]
    kept = np.sort(commonest)
    rarities = 1 + np.log((1 + len(terms_by_text)) / (1 + text_counts[kept]))
    return hashes[kept], rarities


def _ridge(term_weights: csr_array, centred: Floats, row_weights: Floats | None) -> Floats:
    """Return the coefficients of a ridge regression, as (terms, responses)."""
    row_count, term_count = term_weights.shape
    if not row_count:
        return np.zeros((term_count, centred.shape[1]))
    ridge = Ridge(_PENALTY, fit_intercept=False, solver="lsqr", tol=1e-2)
    ridge.fit(term_weights, centred, row_weights)
    return np.atleast_2d(ridge.coef_).T
