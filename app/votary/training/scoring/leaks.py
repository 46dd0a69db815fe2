"""Finding a column that gives the target away."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.tree import DecisionTreeRegressor

from votary.errors import quoted
from votary.schema import Schema
from votary.support.arrays import Floats

_SAMPLE_ROWS = 4000
_MIN_ROWS = 40
_LEAK_R2 = 0.95  # The share of the target's variance that one column explains, out of sample.


def leak_warnings(schema: Schema, values: Floats, targets: NDArray[Any]) -> Iterator[str]:
    if len(targets) < _MIN_ROWS or len(schema.columns) == 1:
        return
    rows = np.random.default_rng(0).permutation(len(targets))[:_SAMPLE_ROWS]
    classes = schema.target.classes
    # Ranks, so that neither a long tail nor the target's units can hide a copy of it.
    truth = np.eye(len(classes))[targets[rows]] if classes else rankdata(targets[rows])[:, None]
    fitted, scored = slice(len(rows) // 4, None), slice(len(rows) // 4)
    # A column that settles whether a row is in the majority class leaks too, if not wholly.
    majority = [label for label in range(len(classes)) if truth[:, label].mean() > 0.5]
    for index, column in enumerate(schema.columns):
        guess = _by_category if column.levels else _by_threshold
        cells = values[rows, index]
        guesses = guess(cells[fitted], truth[fitted], cells[scored])
        known = ~np.isnan(guesses[:, 0])
        if known.mean() < 0.5:
            continue
        errors = np.mean((guesses[known] - truth[scored][known]) ** 2, axis=0)
        allowed = (1 - _LEAK_R2) * truth[scored][known].var(axis=0)
        if errors.sum() < allowed.sum() or any(errors[c] < allowed[c] for c in majority):
            yield (
                f"Column {quoted(column.name)} gives the target away almost by itself, which "
                "suggests a leak. If it is not known at prediction time, train with --ignore."
            )


def _by_threshold(seen: Floats, truth: Floats, new: Floats) -> Floats:
    low = np.nan_to_num(np.fmin.reduce(seen))  # Trees see only float32's digits and range.
    tree = DecisionTreeRegressor(min_samples_leaf=2, random_state=0)
    guesses = tree.fit((seen[:, None] - low) / 2, truth).predict((new[:, None] - low) / 2)
    return np.asarray(guesses.reshape(len(new), -1))


def _by_category(seen: Floats, truth: Floats, new: Floats) -> Floats:
    """Each category's mean, or NaN for one that was not seen. Gaps are a category."""
    codes = np.unique(np.concatenate([seen, new]), return_inverse=True)[1]
    sums = np.zeros((codes.max() + 1, truth.shape[1]))
    np.add.at(sums, codes[: len(seen)], truth)
    counts = np.bincount(codes[: len(seen)], minlength=len(sums))
    return np.asarray((sums / np.where(counts, counts, np.nan)[:, None])[codes[len(seen) :]])
