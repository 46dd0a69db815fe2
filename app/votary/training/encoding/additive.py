"""Fitting an additive model of all columns at once, by ridge regression.

A target mean credits a category with whatever else its rows have in common. Fitted together, a
seed's effect is freed of the fields that it happened to be sown in.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg

from votary.ensemble.additive import AdditiveScore
from votary.ensemble.preprocessing import FEATURE, Preprocessor
from votary.ensemble.sparse import SparsePreprocessor
from votary.support.arrays import Floats
from votary.training.encoding.base import EncodingRows, FittedEncoder, check_parity
from votary.training.folds import FAST_FOLDS, FOLDS

MAX_COLUMNS = 500  # The work grows with the square of the features.
# A class tells less about its row than a number does.
_PENALTY_FOR_CLASSES = 30.0
_PENALTY_FOR_VALUES = 2.0
_INTERCEPT_PENALTY = 1e-6
_MAX_WORK = 5_000_000_000  # Rows x dense features x dense features.
_TOLERANCE = 1e-3
_MAX_STEPS = 30
_NO_FEATURES = Preprocessor(np.empty(0, FEATURE), np.empty((0, 2)))


def fit_additive_score(
    rows: EncodingRows, preprocessor: SparsePreprocessor, *, is_fast: bool
) -> FittedEncoder:
    """Fit an encoder of the first response, which is linear in the preprocessor's features."""
    width = len(preprocessor.dense)
    rows = rows.head(_MAX_WORK // (width + 1) ** 2)
    dense = np.column_stack([np.ones(len(rows)), preprocessor.dense.transform(rows.values)])
    sparse = replace(preprocessor, dense=_NO_FEATURES).transform(rows.values)
    centred = rows.centred[:, 0]
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    penalty = _PENALTY_FOR_CLASSES if rows.has_classes else _PENALTY_FOR_VALUES
    ridge = _Ridge(dense, sparse, centred, penalty)

    # Each inner fold's rows are multiplied together once, and serve every fit that has them.
    inner_folds = rows.units % (FAST_FOLDS if is_fast else FOLDS)
    parts = [inner_folds == fold for fold in np.unique(inner_folds)]
    grams = [_gram(dense[part], weights[part]) for part in parts]
    whole_gram = np.sum(grams, axis=0)

    cross_fitted = np.empty(len(rows))
    for part, gram in zip(parts, grams, strict=True):
        coefficients = ridge.solve(weights * ~part, whole_gram - gram)
        cross_fitted[part] = ridge.scores(coefficients)[part]

    coefficients = ridge.solve(weights, whole_gram)
    prior = rows.prior[0]
    intercept = float(prior + coefficients[0])
    encoder = AdditiveScore(
        preprocessor, coefficients[1:, None].copy(), intercept, rows.meanings[0]
    )
    check_parity(encoder, rows.values, prior + ridge.scores(coefficients)[:, None])
    return FittedEncoder(encoder, rows.rows, prior + cross_fitted[:, None])


class _Ridge:
    """Ridge regression on a few dense features, of which the first is 1, and many sparse ones.

    A column's ramps are nearly collinear, which slows scikit-learn's iterative solvers.
    So the conjugate gradients here are preconditioned by the dense features' exact solution.
    """

    def __init__(self, dense: Floats, sparse: csr_array, targets: Floats, penalty: float):
        self._dense = dense
        self._sparse = sparse
        self._transposed = sparse.T
        self._squares = sparse.power(2).T
        self._targets = targets
        self._width = dense.shape[1]
        self._penalties = np.full(self._width + sparse.shape[1], penalty)
        self._penalties[0] = _INTERCEPT_PENALTY

    def scores(self, coefficients: Floats) -> Floats:
        """Return each row's score."""
        of_dense, of_sparse = np.split(coefficients, [self._width])
        return np.asarray(self._dense @ of_dense + self._sparse @ of_sparse)

    def solve(self, weights: Floats, gram: Floats) -> Floats:
        """Return the coefficients for some row weights, given the dense features' Gram matrix."""
        width = self._width
        factor = cho_factor(gram + np.diag(self._penalties[:width]))
        totals = self._squares @ weights + self._penalties[width:]

        def multiply(coefficients: Floats) -> Floats:
            return self._sums(weights * self.scores(coefficients)) + self._penalties * coefficients

        def precondition(vector: Floats) -> Floats:
            of_dense = cho_solve(factor, vector[:width], check_finite=False)
            return np.concatenate([of_dense, vector[width:] / totals])

        shape = (len(self._penalties), len(self._penalties))
        coefficients, _ = cg(
            LinearOperator(shape, multiply, dtype=np.float64),
            self._sums(weights * self._targets),
            M=LinearOperator(shape, precondition, dtype=np.float64),
            rtol=_TOLERANCE,
            maxiter=_MAX_STEPS,
        )
        return np.asarray(coefficients)

    def _sums(self, by_row: Floats) -> Floats:
        """Return each feature's sum over the rows, weighted by a number for each row."""
        return np.concatenate([by_row @ self._dense, self._transposed @ by_row])


def _gram(features: Floats, weights: Floats) -> Floats:
    scaled = features * np.sqrt(weights)[:, None]
    return np.asarray(scaled.T @ scaled)
