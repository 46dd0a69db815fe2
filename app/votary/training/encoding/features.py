"""Learning a preprocessor from training rows."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from votary.ensemble.encoders.base import Encoder
from votary.ensemble.preprocessing import FEATURE, Operation, Preprocessor
from votary.schema import Column, Schema
from votary.support.arrays import Floats
from votary.training.constraints.columns import column_directions

# "raw" leaves gaps unfilled too, for members that route them.
Scaling: TypeAlias = Literal["raw", "none", "standard", "clipped", "robust", "quantile"]

MAX_ONE_HOT = 64  # A column's commonest categories get a feature each; the rest share none.
_KNOTS = 33
_SOFT_LIMIT = 3.0  # In standard deviations.
_DATE_PARTS = (Operation.MONTH, Operation.DAY_OF_MONTH, Operation.WEEKDAY)
_NO_KNOTS = np.empty((0, 2))


def learn_preprocessor(
    schema: Schema,
    values: Floats,
    scaling: Scaling,
    places: Iterable[int] | None = None,
    encoders: tuple[Encoder, ...] = (),
) -> Preprocessor:
    """Fill gaps with medians and flag them, spread categories and dates out, and scale.

    `values` holds the columns, of which those at `places` are used, then the encoders' outputs.
    """
    columns, constrained = schema.columns, column_directions(schema)
    wanted = [
        (place, *operation)
        for place in (range(len(columns)) if places is None else places)
        for operation in _operations(columns[place], values[:, place])
        # A date's calendar parts rise and fall as it rises.
        if place not in constrained or operation[0] in (Operation.VALUE, Operation.IS_MISSING)
    ]
    wanted += [(place, Operation.VALUE, 0) for place in range(len(columns), values.shape[1])]
    features = np.array([(*one, np.nan, 0.0, 1.0, 0, 0) for one in wanted], dtype=FEATURE)
    knots = [_NO_KNOTS]
    for index, feature in enumerate(features):
        if scaling == "raw" or feature["operation"] in (
            Operation.IS_CATEGORY,
            Operation.IS_MISSING,
        ):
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
    return Preprocessor(features, np.concatenate(knots), encoders)


def _operations(column: Column, values: Floats) -> Iterator[tuple[Operation, int]]:
    missing = np.isnan(values)
    yield from _OPERATIONS[column.type](values[~missing])
    if missing.any():
        yield Operation.IS_MISSING, 0


def _one_hot(known: Floats) -> list[tuple[Operation, int]]:
    counts = np.bincount(known.astype(np.int64), minlength=1)
    commonest = np.argsort(-counts, kind="stable")[
        : min(max(np.count_nonzero(counts), 1), MAX_ONE_HOT)
    ]
    return [(Operation.IS_CATEGORY, category) for category in sorted(commonest)]


def _date_parts(known: Floats) -> list[tuple[Operation, int]]:
    hour = [Operation.HOUR] * bool(np.any(known % 1))
    return [(part, 0) for part in (Operation.VALUE, *_DATE_PARTS, *hour)]


_OPERATIONS: dict[str, Callable[[Floats], list[tuple[Operation, int]]]] = {
    "numeric": lambda _: [(Operation.VALUE, 0)],
    "categorical": _one_hot,
    "date": _date_parts,
    "text": lambda _: [],  # All its features come from an encoder.
}


def _unscaled(feature: NDArray[Any], column: Floats) -> Floats:
    """One feature's values, on the rows where its column has no gap."""
    alone = feature.copy()
    alone["column"] = 0
    return Preprocessor(alone, _NO_KNOTS).scale(column[~np.isnan(column)].reshape(-1, 1)).ravel()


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
