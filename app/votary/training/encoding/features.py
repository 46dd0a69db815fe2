"""Learning a preprocessor from training rows."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from votary.ensemble.encoders.base import Encoder
from votary.ensemble.preprocessing import FEATURE, Operation, Preprocessor
from votary.schema import Column, Schema
from votary.support.arrays import Floats
from votary.training.constraints.columns import column_directions

# "raw" does not scale, and also leaves gaps unfilled, for members that route gaps themselves.
Scaling: TypeAlias = Literal["raw", "none", "standard", "clipped", "robust", "quantile"]

MAX_ONE_HOT = 64  # This many of a column's commonest categories get a feature; the rest get none.
_KNOTS = 33
_BULK_QUANTILES = (0.02, 0.98)
_SOFT_LIMIT = 3.0  # In standard deviations.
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
) -> Preprocessor:
    """Learn to fill gaps with medians and flag them, to spread categories and dates, and to scale.

    `values` holds the schema's columns and then the encoders' outputs. Of the columns, only those
    at `places` are used.
    """
    features = _plain_features(schema, values, places)
    curves = [_NO_KNOTS]
    knot_count = 0
    for index, feature in enumerate(features):
        if scaling == "raw" or feature["operation"] in _INDICATORS:
            continue
        present = _unscaled(features[index : index + 1], values[:, feature["column"]])
        feature["filler"] = np.median(present) if len(present) else 0.0
        if scaling == "none" or not len(present) or present.min() == present.max():
            continue
        if scaling == "standard":
            feature["centre"] = present.mean()
            feature["spread"] = present.std() or 1.0
        else:
            knots = _CURVES[scaling](present)
            curves.append(knots)
            feature["first_knot"] = knot_count
            knot_count += len(knots)
            feature["last_knot"] = knot_count
    return Preprocessor(features, np.concatenate(curves), encoders)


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
    counts = np.bincount(present.astype(np.int64), minlength=1)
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


def _clipped_knots(values: Floats) -> Floats:
    """Return knots that standardise a column within the range of its training rows."""
    ends = np.array([values.min(), values.max()])
    scores = (ends - values.mean()) / (values.std() or 1.0)
    return np.column_stack([ends, scores])


def _quantile_knots(values: Floats) -> Floats:
    """Return knots that make a column roughly normal, which tames skew and outliers."""
    ordered = np.sort(values)
    positions = np.linspace(0, len(ordered) - 1, _KNOTS).round().astype(int)
    points = np.unique(ordered[positions])
    rows_below = np.searchsorted(ordered, points)
    rows_up_to = np.searchsorted(ordered, points, side="right")
    middle_ranks = (rows_below + rows_up_to) / 2
    return np.column_stack([points, ndtri(middle_ranks / len(ordered))])


def _robust_knots(values: Floats) -> Floats:
    """Return knots that standardise the bulk of a column and squeeze its tails smoothly."""
    low, high = np.quantile(values, _BULK_QUANTILES)
    bulk = np.clip(values, low, high)
    if bulk.min() == bulk.max():
        bulk = values
    points = np.unique(np.quantile(values, np.linspace(0, 1, _KNOTS), method="nearest"))
    scores = (points - bulk.mean()) / (bulk.std() or 1.0)
    squeezed = scores / np.hypot(1, scores / _SOFT_LIMIT)
    return np.column_stack([points, squeezed])


_CURVES: dict[Scaling, Callable[[Floats], Floats]] = {
    "clipped": _clipped_knots,
    "robust": _robust_knots,
    "quantile": _quantile_knots,
}
