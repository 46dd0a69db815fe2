"""Finding a column that gives the target away."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeRegressor

from votary.arrays import Floats
from votary.errors import quoted
from votary.schema import Schema

_ROWS = 4000
_FEWEST_ROWS = 40
_SUSPICIOUS = 0.97  # The share of the target's variance that one column explains, out of sample.


def leak_warnings(schema: Schema, values: Floats, targets: NDArray[Any]) -> Iterator[str]:
    if len(targets) < _FEWEST_ROWS or len(schema.columns) == 1:
        return
    rows = np.random.default_rng(0).permutation(len(targets))[:_ROWS]
    classes = schema.target.classes
    truth = np.eye(len(classes))[targets[rows]] if classes else targets[rows, None]
    fitted, scored = slice(len(rows) // 4, None), slice(len(rows) // 4)
    variances = truth[scored].var(axis=0)
    # A column that settles whether a row is in the majority class leaks too, if not wholly.
    majority = [label for label in range(len(classes)) if truth[:, label].mean() > 0.5]
    for index, column in enumerate(schema.columns):
        cells = values[rows, index, None]
        cells = cells - np.nan_to_num(np.fmin.reduce(cells))  # Trees see only float32's digits.
        tree = DecisionTreeRegressor(min_samples_leaf=2, random_state=0)
        guesses = tree.fit(cells[fitted] / 2, truth[fitted]).predict(cells[scored] / 2)
        errors = np.mean((guesses.reshape(-1, truth.shape[1]) - truth[scored]) ** 2, axis=0)
        allowed = (1 - _SUSPICIOUS) * variances
        if errors.sum() < allowed.sum() or any(errors[c] < allowed[c] for c in majority):
            yield (
                f"Column {quoted(column.name)} gives the target away almost by itself, which "
                "suggests a leak. If it is not known at prediction time, train with --ignore."
            )
