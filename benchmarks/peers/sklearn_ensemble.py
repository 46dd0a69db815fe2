"""A Votary model's own fitted estimators, run by scikit-learn, for the peers to serve.

The peers get every advantage that a careful engineer would give them: preprocessing is plain
NumPy, not a ColumnTransformer, and members with no say in the combiner are left out.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy_features import fields_of, interpolate, with_encodings
from scipy.special import softmax

IS_CATEGORY, IS_MISSING = 1, 2


@dataclass
class SklearnEnsemble:
    columns: dict[str, dict[str, int] | None]  # Each category's index, or None for a number.
    classes: list[Any]
    preprocessors: list[tuple[np.ndarray, np.ndarray, list[dict]]]  # Features, knots and encoders.
    members: list[tuple[Any, int]]  # An estimator, and the index of its preprocessor.
    pooling: str
    weights: np.ndarray | None = None
    biases: np.ndarray | float = 0.0
    floor: float = 1e-6

    def predict_proba(self, rows: Any) -> np.ndarray:
        """`rows` is a matrix of numbers, or anything that gives a column by name."""
        values = rows if isinstance(rows, np.ndarray) else self._values(rows)
        features = [_transform(values, *preprocessor) for preprocessor in self.preprocessors]
        opinions = np.array([model.predict_proba(features[i]) for model, i in self.members])
        if self.pooling == "dempster_shafer":
            warning = np.maximum(1 - opinions, self.floor).prod(axis=0)
            belief = (1 - warning) / warning
            return belief / belief.sum(axis=1, keepdims=True)
        if self.pooling == "mean":
            return np.tensordot(self.weights, opinions, 1)
        logs = np.log(np.maximum(opinions, self.floor))
        return softmax(np.tensordot(self.weights, logs, 1) + self.biases, axis=1)

    def _values(self, rows: Any) -> np.ndarray:
        columns = [
            rows[name] if index is None else [index.get(cell, np.nan) for cell in rows[name]]
            for name, index in self.columns.items()
        ]
        return np.array(columns, dtype=float).T


def _transform(
    values: np.ndarray, features: np.ndarray, knots: np.ndarray, encoders: list[dict]
) -> np.ndarray:
    values = with_encodings(values, encoders)
    cells, operation = values[:, features["column"]], features["operation"]
    result = np.where(np.isnan(cells), features["filler"], cells)
    result = np.where(operation == IS_CATEGORY, cells == features["category"], result)
    result = np.where(operation == IS_MISSING, np.isnan(cells), result)
    result = (result - features["centre"]) / features["spread"]
    for index in np.flatnonzero(features["last_knot"] > features["first_knot"]):
        curve = knots[features["first_knot"][index] : features["last_knot"][index]]
        result[:, index] = interpolate(result[:, index], *curve.T)
    return result


def from_votary(model: Any, combiner_name: str) -> SklearnEnsemble:
    """Only for two classes and no dates or text, which is all that the benchmarks need."""
    from votary.ensemble.combiners import stacking

    ensemble = model._stored.ensemble
    combiner, schema = ensemble.combiner(combiner_name), ensemble.schema
    pipelines = [list(ensemble.pipelines.items())[index] for index in combiner.needs]
    preprocessors = list(dict.fromkeys(pipeline.preprocessor for _, pipeline in pipelines))
    peer = SklearnEnsemble(
        columns={
            column.name: {name: index for index, name in enumerate(column.categories)}
            if column.type == "categorical"
            else None
            for column in schema.columns
        },
        classes=list(schema.target.classes),
        preprocessors=[
            (one.features, one.knots, list(map(fields_of, one.encoders))) for one in preprocessors
        ],
        members=[(model.estimators[n], preprocessors.index(s.preprocessor)) for n, s in pipelines],
        pooling=combiner_name
        if combiner_name in ("dempster_shafer", "log_opinion_pool", "stacking")
        else "mean",
        weights=None if combiner.weights is None else combiner.weights[list(combiner.needs)],
    )
    if combiner_name == "stacking":  # It is linear in log odds, so its answers give its terms.
        opinions = ensemble.validation.opinions[:, combiner.needs].copy()
        inputs = np.diff(np.log(np.maximum(opinions, stacking.FLOOR)))[:, :, 0]
        odds = np.diff(np.log(combiner.pool(opinions)))[:, 0]
        terms = np.linalg.lstsq(np.column_stack([inputs, np.ones(len(odds))]), odds)[0]
        peer.weights, peer.biases, peer.floor = terms[:-1], np.array([0, terms[-1]]), stacking.FLOOR
    return peer
