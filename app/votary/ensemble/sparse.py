"""Features for a linear member that has a weight for every category and every term."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from votary.ensemble.encoders.base import Cache
from votary.ensemble.encoders.lookups import look_up
from votary.ensemble.encoders.text import TfIdf
from votary.ensemble.preprocessing import Preprocessor
from votary.ensemble.sparse_rows import SparseRows
from votary.schema import Values
from votary.support.arrays import Floats, Integers, kernel, require_indices, require_shape


@dataclass(frozen=True, eq=False)
class SparsePreprocessor:
    """The step that makes a linear member's sparse features.

    They are the dense features, then an indicator for each known key, then each text's TF-IDF.
    """

    dense: Preprocessor
    columns: Integers  # (tables, 2) As in `Lookups`.
    keys: Integers  # (keys,) Sorted.
    indicator: float  # What stands for 1, which sets how hard a penalty bears on categories.
    texts: tuple[TfIdf, ...]

    def __len__(self) -> int:
        return len(self.dense) + len(self.keys) + sum(map(len, self.texts))

    def transform(self, values: Values, cache: Cache | None = None) -> Any:
        """Return the features as a SciPy matrix, which scikit-learn can fit on."""
        if cache is None:
            cache = {}
        return self.rows(values, cache).to_scipy()

    def rows(self, values: Values, cache: Cache) -> SparseRows:
        """Return the features in the form that a compiled member scores."""
        dense = self.dense.transform(values, cache)
        key_indices = look_up(values.numbers, self.columns, self.keys)
        weights, places, bounds = _with_indicators(dense, key_indices, self.indicator)
        rows = SparseRows(weights, places, bounds, dense.shape[1] + len(self.keys))
        for tf_idf in self.texts:
            rows = rows.beside(tf_idf.weigh(values, cache).weights)
        return rows

    def check(self, columns: int) -> None:
        """Raise ValueError unless every shape and index fits; kernels check no bounds."""
        self.dense.check(columns)
        for tf_idf in self.texts:
            tf_idf.check(columns)
        require_shape(self.columns, len(self.columns), 2, dtype=np.int64)
        require_indices(self.columns, columns)
        require_shape(self.keys, len(self.keys), dtype=np.int64)


@kernel
def _with_indicators(
    dense: Floats, key_indices: Integers, indicator: float
) -> tuple[Floats, Integers, Integers]:
    """Return the arrays of `SparseRows` for the dense features and the known keys' indicators."""
    rows, width = dense.shape
    weights = np.full(dense.size + key_indices.size, indicator)
    places = np.empty(len(weights), np.int64)
    bounds = np.zeros(rows + 1, np.int64)
    entry = 0
    for row in range(rows):
        for feature in range(width):
            weights[entry] = dense[row, feature]
            places[entry] = feature
            entry += 1
        for key_index in key_indices[row]:
            if key_index >= 0:
                places[entry] = width + key_index
                entry += 1
        bounds[row + 1] = entry
    return weights[:entry], places[:entry], bounds
