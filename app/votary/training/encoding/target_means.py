"""Target encoding (Micci-Barreca, 2001): each value's mean target, shrunk to the overall mean."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.encoders.lookups import Lookups, make_keys
from votary.support.arrays import Floats, Integers
from votary.training.encoding.base import EncodingRows, FittedEncoder, check_parity

INNER_FOLDS = 10
# The overall mean counts as this many rows. A class tells less about its row than a number does.
SMOOTHING_FOR_CLASSES = 10.0
SMOOTHING_FOR_VALUES = 2.0


def fit_target_means(
    rows: EncodingRows, pairs: Sequence[tuple[int, int]], *, with_counts: bool
) -> FittedEncoder:
    """Fit an encoder of the mean responses for each pair of columns' values.

    A pair that names one column twice stands for that column alone. `with_counts` adds a feature
    for the number of training rows that have the value.
    """
    columns = np.array(pairs, np.int64)
    prior = rows.prior
    centred = rows.centred
    smoothing = SMOOTHING_FOR_CLASSES if rows.has_classes else SMOOTHING_FOR_VALUES
    keys_by_pair = []
    entries_by_pair = []
    in_sample = []
    cross_fitted: list[NDArray[np.floating]] = []
    for row_keys in make_keys(rows.values.numbers, columns).T:
        keys, codes, counts = np.unique(row_keys, return_inverse=True, return_counts=True)
        totals = _totals(codes, centred, rows.weights, len(keys))
        entries = prior + _shrunk_means(totals, smoothing)
        means = out_of_fold_means(codes, centred, smoothing, rows.units, rows.weights)
        cross_fitted.append(prior + means)
        if with_counts:
            entries = np.column_stack([entries, counts])
            # A training row counts only the rows of other units, as a new row would.
            others = counts[codes] - _counts_in_unit(codes, rows.units)
            cross_fitted.append(others[:, None].astype(np.float64))
        keys_by_pair.append(keys)
        entries_by_pair.append(entries)
        in_sample.append(entries[codes])

    unknown_entry = np.append(prior, 0.0) if with_counts else prior
    meanings = [*rows.meanings, "rows"] if with_counts else list(rows.meanings)
    all_keys = np.concatenate(keys_by_pair)
    order = np.argsort(all_keys)
    sorted_entries = np.vstack(entries_by_pair)[order]
    table = np.vstack([sorted_entries, unknown_entry])
    encoder = Lookups(columns, all_keys[order], table, meanings)
    check_parity(encoder, rows.values, np.hstack(in_sample))
    return FittedEncoder(encoder, rows.rows, np.hstack(cross_fitted))


def out_of_fold_means(
    codes: Integers,
    centred: Floats,
    smoothing: float,
    units: Integers,
    weights: Floats | None = None,
) -> Floats:
    """Return, for each row, the shrunk mean of the rows with its code in the other inner folds."""
    code_count = int(codes.max()) + 1
    inner_folds = units % INNER_FOLDS
    groups = inner_folds * code_count + codes  # A group is the rows of one code in one inner fold.
    group_totals = _totals(groups, centred, weights, INNER_FOLDS * code_count)
    code_totals = group_totals.reshape(INNER_FOLDS, code_count, -1).sum(axis=0)
    return _shrunk_means(code_totals[codes] - group_totals[groups], smoothing)


def _counts_in_unit(codes: Integers, units: Integers) -> Integers:
    """Count, for each row, the rows of its unit that have its code."""
    pairs = units * (codes.max() + 1) + codes
    _, places, counts = np.unique(pairs, return_inverse=True, return_counts=True)
    return np.asarray(counts[places])


def _totals(codes: Integers, centred: Floats, weights: Floats | None, code_count: int) -> Floats:
    """Return, for each code, the weighted sum of each response and then the sum of the weights."""
    weighted = centred if weights is None else weights[:, None] * centred
    sums = [np.bincount(codes, response, code_count) for response in weighted.T]
    total_weights = np.bincount(codes, weights, code_count)
    return np.column_stack([*sums, total_weights])


def _shrunk_means(totals: Floats, smoothing: float) -> Floats:
    sums = totals[:, :-1]
    total_weights = totals[:, -1:]
    return np.asarray(sums / (total_weights + smoothing))
