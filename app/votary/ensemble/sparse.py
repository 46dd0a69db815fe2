"""Features for a linear member that has a weight for every category and every term."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from votary.ensemble.encoders.base import Cache
from votary.ensemble.encoders.lookups import find_keys, make_keys
from votary.ensemble.encoders.text import TfIdf
from votary.ensemble.preprocessing import Preprocessor
from votary.schema import Values
from votary.support.arrays import Integers, require_indices, require_shape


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
        cache = {} if cache is None else cache
        dense, dense_places = self.dense.transform(values, cache), np.arange(len(self.dense))
        found = find_keys(make_keys(values.numbers, self.columns), self.keys)
        starts = np.cumsum([len(self.dense) + len(self.keys), *map(len, self.texts)]).tolist()
        texts = [tf_idf.weigh(values, cache) for tf_idf in self.texts]
        ones, places, weights, ends = np.full(len(self.columns), self.indicator), [], [], [0]
        for numbers, keys, *terms in zip(dense, found, *texts, strict=True):
            known = keys[keys >= 0]
            places += [dense_places, len(self.dense) + known]
            places += [start + one.places for start, one in zip(starts, terms, strict=False)]
            weights += [numbers, ones[: len(known)], *(one.weights for one in terms)]
            ends.append(ends[-1] + sum(map(len, weights[-2 - len(terms) :])))
        indices = np.concatenate(places, dtype=np.int32), np.array(ends, np.int32)
        return csr_array((np.concatenate(weights), *indices), (len(values), len(self)))

    def check(self, columns: int) -> None:
        self.dense.check(columns)
        for tf_idf in self.texts:
            tf_idf.check(columns)
        require_shape(self.columns, len(self.columns), 2, dtype=np.int64)
        require_indices(self.columns, columns)
        require_shape(self.keys, len(self.keys), dtype=np.int64)
