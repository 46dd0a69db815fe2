"""Learning a text's vocabulary, its main topics, and a linear score for the target."""

import numpy as np
from scipy.sparse import csr_array
from sklearn.linear_model import Ridge
from sklearn.utils.extmath import randomized_svd

from votary.ensemble.encoders.terms import terms_of
from votary.ensemble.encoders.text import TextProjection, TfIdf
from votary.support.arrays import Floats, Integers
from votary.training.encoding.base import PARITY_ROWS, EncodingRows, FittedEncoder, check_parity

MAX_TERMS = 40_000
TOPICS = 16
INNER_FOLDS = 5
_MAX_WEIGHTS = 1_000_000  # Terms x classes, which a sparse member stores.
_MAX_CHARACTERS = 3_000_000  # To learn from. Other rows are only encoded.
_PENALTY = 3.0


def fit_text(rows: EncodingRows, column: int, outputs: int) -> FittedEncoder:
    texts = [rows.values.texts.get(key, "") for key in rows.values.numbers[:, column].tolist()]
    lengths = np.array([len(text) for text in texts])
    rows = rows.head(max(int(np.searchsorted(lengths.cumsum(), _MAX_CHARACTERS)), INNER_FOLDS))
    terms = [terms_of(text) for text in texts[: len(rows)]]
    tf_idf = _learn_vocabulary(column, terms, min(MAX_TERMS, _MAX_WEIGHTS // outputs))
    places, weights = zip(*map(tf_idf.weigh_terms, terms), strict=True)
    ends = np.cumsum([0, *map(len, places)], dtype=np.int32)
    indices = np.concatenate(places, dtype=np.int32)
    matrix = csr_array((np.concatenate(weights), indices, ends), (len(rows), len(tf_idf)))

    topics = randomized_svd(matrix.astype(np.float32), TOPICS, n_iter=2, random_state=0)[2].T
    centred = rows.responses - rows.responses.mean(axis=0)
    projection = np.hstack([_ridge(matrix, centred), topics])
    meanings = [f"score for {meaning}" for meaning in rows.meanings]
    meanings += [f"topic {index + 1}" for index in range(topics.shape[1])]
    encoder = TextProjection(tf_idf, np.ascontiguousarray(projection, np.float32), meanings)
    encoded = np.column_stack([matrix @ projection, lengths[: len(rows)]])
    check_parity(encoder, rows.values, encoded[:PARITY_ROWS])

    for fold in range(min(INNER_FOLDS, len(rows))):
        others = np.arange(len(rows)) % INNER_FOLDS != fold
        scores = matrix[~others] @ _ridge(matrix[others], centred[others])
        encoded[~others, : centred.shape[1]] = scores
    return FittedEncoder(encoder, rows.rows, encoded)


def _learn_vocabulary(column: int, terms: list[Integers], most: int) -> TfIdf:
    """The commonest terms among those of at least two rows."""
    once_each = [own[np.diff(own, prepend=0) != 0] for own in terms]
    # Hash 0 is no term's, and keeps the vocabulary from being empty.
    hashes, counts = np.unique(np.concatenate([[0, 0], *once_each]), return_counts=True)
    kept = np.sort(np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts > 1))])
    return TfIdf(column, hashes[kept], 1 + np.log((1 + len(terms)) / (1 + counts[kept])))


def _ridge(matrix: csr_array, centred: Floats) -> Floats:
    """Coefficients as (terms, responses)."""
    if not matrix.shape[0]:
        return np.zeros((matrix.shape[1], centred.shape[1]))
    ridge = Ridge(_PENALTY, fit_intercept=False, solver="lsqr", tol=1e-2).fit(matrix, centred)
    return np.atleast_2d(ridge.coef_).T
