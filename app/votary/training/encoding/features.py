"""Learning a preprocessor from training rows."""

from collections.abc import Callable, Collection, Iterable
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from votary.ensemble.encoders.base import Encoder
from votary.ensemble.preprocessing import FEATURE, Operation, Preprocessor
from votary.schema import Column, Schema
from votary.support.arrays import Floats
from votary.training.constraints.columns import column_directions
from votary.training.encoding import curves
from votary.training.encoding.outliers import Fence, find_fences

# "raw" does not scale, and also leaves gaps unfilled, for members that route gaps themselves.
Scaling: TypeAlias = Literal[
    "raw", "none", "standard", "clipped", "robust", "quantile", "piecewise"
]

MAX_ONE_HOT = 64  # This many of a column's commonest categories get a feature; the rest get none.
_SourcedCurve: TypeAlias = tuple[int, Floats]
_SMOOTH_SCALINGS = ("clipped", "robust", "piecewise")  # Trees can split wild values off.
_RAMPS_A_NUMBER = 12
_MAX_RAMPS = 300
_CURVES: dict[Scaling, Callable[[Floats], Floats]] = {
    "clipped": curves.clipped,
    "robust": curves.robust,
    "quantile": curves.quantile,
    "piecewise": curves.quantile,
}
_NO_KNOTS = np.empty((0, 2))
_DATE_OPERATIONS = (Operation.VALUE, Operation.MONTH, Operation.DAY_OF_MONTH, Operation.WEEKDAY)
_INDICATORS = (Operation.IS_CATEGORY, Operation.IS_MISSING)
# A constrained column gives only these, as a date's calendar parts rise and fall while it rises.
_ORDER_KEEPING = (Operation.VALUE, Operation.IS_MISSING)


class _Recipe(NamedTuple):
    """How one feature is made from a column, before any filling or scaling."""

    operation: Operation
    category: int = 0


def learn_preprocessor(
    schema: Schema,
    values: Floats,
    scaling: Scaling,
    places: Iterable[int] | None = None,
    encoders: tuple[Encoder, ...] = (),
    held_out: Floats | None = None,
) -> Preprocessor:
    """Learn to fill gaps with medians and flag them, to spread categories and dates, and to scale.

    `values` holds the schema's columns and then the encoders' outputs. Of the columns, only those
    at `places` are used. `held_out` rows only show which values are wild, so that a fold's member
    meets those as the stored member would.
    """
    features = _plain_features(schema, values, places)
    parts = [values] if held_out is None else [values, held_out]
    fences = [_fences(feature, parts, scaling) for feature in features]
    feature_curves = [
        _learn_scale(features[index : index + 1], values, scaling, fences[index])
        for index in range(len(features))
    ]
    # Each curve makes one feature, of the same input and operation as the feature at its index.
    sourced_curves = list(enumerate(feature_curves))
    if scaling == "piecewise":
        sourced_curves += _ramps(features, feature_curves, len(schema.columns))
    sourced_curves = _fenced(sourced_curves, features, fences, column_directions(schema))

    features = features[[source for source, _ in sourced_curves]]
    feature_curves = [curve for _, curve in sourced_curves]
    knot_counts = np.array([len(curve) for curve in feature_curves], np.int64)
    features["last_knot"] = knot_counts.cumsum()
    features["first_knot"] = features["last_knot"] - knot_counts
    return Preprocessor(features, np.concatenate([_NO_KNOTS, *feature_curves]), encoders)


def _fences(feature: Any, parts: list[Floats], scaling: Scaling) -> list[Fence]:
    if scaling not in _SMOOTH_SCALINGS or feature["operation"] != Operation.VALUE:
        return []
    return find_fences(np.concatenate([part[:, feature["column"]] for part in parts]))


def _learn_scale(
    feature: NDArray[Any], values: Floats, scaling: Scaling, fences: list[Fence]
) -> Floats:
    """Set the filler, centre and spread in an array of one feature, and return its curve."""
    if scaling == "raw" or feature["operation"][0] in _INDICATORS:
        return _NO_KNOTS
    present = _unscaled(feature, values[:, feature["column"][0]])
    for fence in fences:
        present = fence.holds(present)
    feature["filler"] = np.median(present) if len(present) else 0.0
    if scaling == "none" or not len(present) or present.min() == present.max():
        return _NO_KNOTS
    if scaling == "standard":
        feature["centre"] = present.mean()
        feature["spread"] = present.std() or 1.0
        return _NO_KNOTS
    return _CURVES[scaling](present)


def most_ramps(numbers: int) -> int:
    """Return how many features the scaling `piecewise` may add to so many numbers."""
    return min(_MAX_RAMPS, _RAMPS_A_NUMBER * numbers)


def _ramps(
    features: NDArray[Any], feature_curves: list[Floats], column_count: int
) -> list[_SourcedCurve]:
    """Return curves for the stretches of each of the user's numbers, as far as there is room."""
    has_bends = np.array([len(curve) > 2 for curve in feature_curves], np.bool_)
    numbers = np.flatnonzero(has_bends & (features["column"] < column_count)).tolist()
    most = most_ramps(len(numbers)) // max(len(numbers), 1)
    return [
        (index, ramp) for index in numbers for ramp in curves.ramps(feature_curves[index], most)
    ]


def _fenced(
    sourced_curves: list[_SourcedCurve],
    features: NDArray[Any],
    fences: list[list[Fence]],
    constrained: Collection[int],
) -> list[_SourcedCurve]:
    """Give wild values the level of a gap on every curve, and a flag, as a gap has.

    The curves of a constrained column must never turn back, so they stay level instead.
    """
    fenced = []
    flags = {}
    for source, curve in sourced_curves:
        feature = features[source]
        if len(curve) and feature["column"] not in constrained:
            for fence in fences[source]:
                curve = fence.extend(curve, np.interp(feature["filler"], *curve.T))
                flags[source, fence] = source, fence.flag()
        fenced.append((source, curve))
    return [*fenced, *flags.values()]


def _plain_features(schema: Schema, values: Floats, places: Iterable[int] | None) -> NDArray[Any]:
    """Return a record for each feature, with no filler and no scaling yet."""
    column_count = len(schema.columns)
    constrained = column_directions(schema)
    if places is None:
        places = range(column_count)
    records = []
    for place in places:
        recipes = _recipes(schema.columns[place], values[:, place])
        if place in constrained:
            recipes = [recipe for recipe in recipes if recipe.operation in _ORDER_KEEPING]
        records += [_plain_record(place, recipe) for recipe in recipes]
    encoder_places = range(column_count, values.shape[1])
    records += [_plain_record(place, _Recipe(Operation.VALUE)) for place in encoder_places]
    return np.array(records, dtype=FEATURE)


def _plain_record(place: int, recipe: _Recipe) -> tuple[float, ...]:
    """Return a `FEATURE` whose filler is NaN, centre 0 and spread 1, and which has no knots."""
    return (place, recipe.operation, recipe.category, np.nan, 0.0, 1.0, 0, 0)


def _recipes(column: Column, cells: Floats) -> list[_Recipe]:
    is_gap = np.isnan(cells)
    recipes = _RECIPES_BY_TYPE[column.type](cells[~is_gap])
    if is_gap.any():
        recipes.append(_Recipe(Operation.IS_MISSING))
    return recipes


def _category_recipes(present: Floats) -> list[_Recipe]:
    known = present[present >= 0]  # An import's table may have categories that are new to it.
    counts = np.bincount(known.astype(np.int64), minlength=1)
    feature_count = min(max(np.count_nonzero(counts), 1), MAX_ONE_HOT)
    commonest = np.argsort(-counts, kind="stable")[:feature_count]
    return [_Recipe(Operation.IS_CATEGORY, category) for category in sorted(commonest)]


def _date_recipes(present: Floats) -> list[_Recipe]:
    recipes = [_Recipe(operation) for operation in _DATE_OPERATIONS]
    has_times = np.any(present % 1)
    if has_times:
        recipes.append(_Recipe(Operation.HOUR))
    return recipes


_RECIPES_BY_TYPE: dict[str, Callable[[Floats], list[_Recipe]]] = {
    "numeric": lambda _: [_Recipe(Operation.VALUE)],
    "categorical": _category_recipes,
    "date": _date_recipes,
    "text": lambda _: [],  # All the features of a text come from an encoder.
}


def _unscaled(feature: NDArray[Any], cells: Floats) -> Floats:
    """Return one feature's values, on the rows where its column has no gap."""
    of_first_column = feature.copy()
    of_first_column["column"] = 0
    present = cells[~np.isnan(cells)].reshape(-1, 1)
    return Preprocessor(of_first_column, _NO_KNOTS).scale(present).ravel()
