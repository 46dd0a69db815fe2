"""Learning a preprocessor from training rows."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from votary.ensemble.preprocessing import FEATURE, Operation, Preprocessor
from votary.schema import Column, DateColumn, Schema
from votary.support.arrays import Floats

Scaling: TypeAlias = Literal["none", "standard", "clipped", "robust", "quantile"]

MAX_ONE_HOT = 64  # A column's commonest categories get a feature each; the rest share none.
_KNOTS = 33
_SOFT_LIMIT = 3.0  # In standard deviations.
_SAMPLE_ROWS = 200_000  # For a median or a spread.
_DATE_PARTS = (Operation.MONTH, Operation.DAY_OF_MONTH, Operation.WEEKDAY, Operation.HOUR)
_NO_KNOTS = np.empty((0, 2))


def learn_preprocessor(schema: Schema, values: Floats, scaling: Scaling) -> Preprocessor:
    """Fill gaps with medians and flag them, spread categories and dates out, and scale."""
    if len(values) > _SAMPLE_ROWS:
        values = values[np.random.default_rng(0).choice(len(values), _SAMPLE_ROWS, replace=False)]
    features = np.array(
        [
            (index, operation, category, np.nan, 0.0, 1.0, 0, 0)
            for index, column in enumerate(schema.columns)
            for operation, category in _operations(column, values[:, index])
        ],
        dtype=FEATURE,
    )
    knots = [_NO_KNOTS]
    for index, feature in enumerate(features):
        if feature["operation"] in (Operation.IS_CATEGORY, Operation.IS_MISSING):
            continue
        present = _unscaled(features[index : index + 1], values[:, feature["column"]])
        feature["filler"] = np.median(present) if len(present) else 0.0
        if scaling == "none" or not len(present) or present.min() == present.max():
            continue
        if scaling == "standard":
            feature["centre"], feature["spread"] = present.mean(), present.std() or 1.0
        else:
            feature["first_knot"] = sum(map(len, knots))
            knots.append(_CURVES[scaling](present))
            feature["last_knot"] = feature["first_knot"] + len(knots[-1])
    return Preprocessor(features, np.concatenate(knots))


def _operations(column: Column, values: Floats) -> Iterator[tuple[Operation, int]]:
    missing = np.isnan(values)
    if column.levels:
        counts = np.bincount(values[~missing].astype(np.int64), minlength=1)
        commonest = np.argsort(-counts, kind="stable")[:MAX_ONE_HOT]
        for category in sorted(commonest[: max(np.count_nonzero(counts), 1)]):
            yield Operation.IS_CATEGORY, category
    else:
        yield Operation.VALUE, 0
    if isinstance(column, DateColumn):
        has_times = np.any(values[~missing] % 1)
        yield from ((part, 0) for part in _DATE_PARTS if has_times or part != Operation.HOUR)
    if missing.any():
        yield Operation.IS_MISSING, 0


def _unscaled(feature: NDArray[Any], column: Floats) -> Floats:
    """One feature's values, on the rows where its column has no gap."""
    alone = feature.copy()
    alone["column"] = 0
    return (
        Preprocessor(alone, _NO_KNOTS).transform(column[~np.isnan(column)].reshape(-1, 1)).ravel()
    )


def _standard_scores(values: Floats) -> Floats:
    """Knots that standardise a column within the range of its training rows."""
    ends = np.array([values.min(), values.max()])
    return np.column_stack([ends, (ends - values.mean()) / (values.std() or 1.0)])


def _normal_scores(values: Floats) -> Floats:
    """Knots that make a column roughly normal, which tames skew and outliers."""
    ordered = np.sort(values)
    points = np.unique(ordered[np.linspace(0, len(ordered) - 1, _KNOTS).round().astype(int)])
    ranks = (np.searchsorted(ordered, points) + np.searchsorted(ordered, points, side="right")) / 2
    return np.column_stack([points, ndtri(ranks / len(ordered))])


def _soft_scores(values: Floats) -> Floats:
    """Knots that standardise the bulk of a column and squeeze its tails smoothly."""
    bulk = np.clip(values, *np.quantile(values, [0.02, 0.98]))
    if bulk.min() == bulk.max():
        bulk = values
    points = np.unique(np.quantile(values, np.linspace(0, 1, _KNOTS), method="nearest"))
    scores = (points - bulk.mean()) / (bulk.std() or 1.0)
    return np.column_stack([points, scores / np.hypot(1, scores / _SOFT_LIMIT)])


_CURVES: dict[Scaling, Callable[[Floats], Floats]] = {
    "clipped": _standard_scores,
    "robust": _soft_scores,
    "quantile": _normal_scores,
}
