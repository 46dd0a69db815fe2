"""An additive model's score as a feature. Trees can only approximate a sum of many effects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from votary.ensemble.encoders.base import Cache, Encoder
from votary.ensemble.sparse import SparsePreprocessor
from votary.schema import Values
from votary.support.arrays import Floats, require_shape


@dataclass(frozen=True, eq=False)
class AdditiveScore(Encoder):
    """An encoder whose one output is a curve of each number plus an effect of each category."""

    preprocessor: SparsePreprocessor
    weights: Floats  # (features, 1)
    intercept: float
    meaning: str

    def encode(self, values: Values, cache: Cache) -> Floats:
        features = self.preprocessor.rows(values, cache)
        return np.asarray(features.dot(self.weights) + self.intercept)

    def labels(self, names: Sequence[str]) -> list[str]:
        return [f"{self.meaning} by all columns"]

    def check(self, columns: int) -> None:
        self.preprocessor.check(columns)
        require_shape(self.weights, len(self.preprocessor), 1)
