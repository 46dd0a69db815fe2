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
    """The dense features, then an indicator for each known key, then each text's TF-IDF."""

    dense: Preprocessor
    columns: Integers  # (tables, 2) As in `Lookups`.
    keys: Integers
    indicator: float  # What stands for 1, which sets how hard a penalty bears on categories.
    texts: tuple[TfIdf, ...]

    def __len__(self) -> int:
        return len(self.dense) + len(self.keys) + sum(map(len, self.texts))

    def transform(self, values: Values, cache: Cache | None = None) -> Any:
        return self.rows(values, {} if cache is None else cache).to_scipy()

    def rows(self, values: Values, cache: Cache) -> SparseRows:
        dense = self.dense.transform(values, cache)
        found = look_up(values.numbers, self.columns, self.keys)
        rows = SparseRows(
            *_with_indicators(dense, found, self.indicator), dense.shape[1] + len(self.keys)
        )
        for tf_idf in self.texts:
            rows = rows.beside(tf_idf.weigh(values, cache).weights)
        return rows

    def check(self, columns: int) -> None:
        self.dense.check(columns)
        for tf_idf in self.texts:
            tf_idf.check(columns)
        require_shape(self.columns, len(self.columns), 2, dtype=np.int64)
        require_indices(self.columns, columns)
        require_shape(self.keys, len(self.keys), dtype=np.int64)


@kernel
def _with_indicators(
    dense: Floats, found: Integers, indicator: float
) -> tuple[Floats, Integers, Integers]:
    rows, width = dense.shape
    weights = np.full(dense.size + found.size, indicator)
    places, bounds, at = np.empty(len(weights), np.int64), np.zeros(rows + 1, np.int64), 0
    for row in range(rows):
        for feature in range(width):
            weights[at], places[at] = dense[row, feature], feature
            at += 1
        for key in found[row]:
            if key >= 0:
                places[at] = width + key
                at += 1
        bounds[row + 1] = at
    return weights[:at], places[:at], bounds
