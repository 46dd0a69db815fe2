"""Target encoding (Micci-Barreca, 2001): each value's mean target, shrunk towards that of all."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.encoders.lookups import Lookups, make_keys
from votary.support.arrays import Floats, Integers
from votary.training.encoding.base import EncodingRows, FittedEncoder, check_parity

INNER_FOLDS = 10
# In rows' worth of the overall mean. A class tells less about its row than a number does.
SMOOTHING_FOR_CLASSES, SMOOTHING_FOR_VALUES = 10.0, 2.0


def fit_target_means(
    rows: EncodingRows, pairs: Sequence[tuple[int, int]], *, with_counts: bool
) -> FittedEncoder:
    """A pair that names one column twice stands for that column alone."""
    columns, prior, centred = np.array(pairs, np.int64), rows.prior, rows.centred
    smoothing = SMOOTHING_FOR_CLASSES if rows.has_classes else SMOOTHING_FOR_VALUES
    all_keys, entries, in_sample = [], [], []
    cross_fitted: list[NDArray[np.floating]] = []
    for row_keys in make_keys(rows.values.numbers, columns).T:
        keys, codes, counts = np.unique(row_keys, return_inverse=True, return_counts=True)
        means = prior + _shrunk(_totals(codes, centred, rows.weights, len(keys)), smoothing)
        all_keys.append(keys)
        entries.append(np.column_stack([means, counts]) if with_counts else means)
        in_sample.append(entries[-1][codes])
        cross_fitted.append(prior + out_of_fold_means(codes, centred, smoothing, rows.weights))
        if with_counts:  # Of the other rows, as a new row would find them.
            cross_fitted.append(counts[codes, None] - 1.0)
    keys = np.concatenate(all_keys)
    order, unknown = np.argsort(keys), np.append(prior, [0.0] * with_counts)
    meanings = rows.meanings + ["rows"] * with_counts
    encoder = Lookups(
        columns, keys[order], np.vstack([np.vstack(entries)[order], unknown]), meanings
    )
    check_parity(encoder, rows.values, np.hstack(in_sample))
    return FittedEncoder(encoder, rows.rows, np.hstack(cross_fitted))


def out_of_fold_means(
    codes: Integers, centred: Floats, smoothing: float, weights: Floats | None = None
) -> Floats:
    """For each row, the shrunk mean of the rows with its code in the other inner folds."""
    size = int(codes.max()) + 1
    cells = np.arange(len(codes)) % INNER_FOLDS * size + codes
    by_fold = _totals(cells, centred, weights, INNER_FOLDS * size)
    others = by_fold.reshape(INNER_FOLDS, size, -1).sum(axis=0)[codes] - by_fold[cells]
    return _shrunk(others, smoothing)


def _totals(codes: Integers, centred: Floats, weights: Floats | None, size: int) -> Floats:
    """For each code, the weighted sum of each response, and then the sum of the weights."""
    weighted = centred if weights is None else weights[:, None] * centred
    return np.column_stack([np.bincount(codes, column, size) for column in (*weighted.T, weights)])


def _shrunk(totals: Floats, smoothing: float) -> Floats:
    return np.asarray(totals[:, :-1] / (totals[:, -1:] + smoothing))
