"""Following each column through a Pipeline's imputers, scalers and encoders.

Each of these steps makes a feature from one column alone. So a feature is that column's value after
some arithmetic, or else a table by category, which the encoder itself is asked to fill in.
"""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from votary.support.arrays import Floats, require

_MAX_CATEGORIES = 5000  # In one column. Asking a one-hot encoder takes their square in memory.
_UNBOUNDED = (-math.inf, math.inf)
# No encoder is likely to know these two, so they show what it does with a new category.
_NEW_WORD = "\0"
_NEW_NUMBER = -1.2345e15


class Step(NamedTuple):
    """The arithmetic of one scaler on one feature."""

    centre: float = 0.0
    spread: float = 1.0
    factor: float = 1.0
    offset: float = 0.0
    low: float = -math.inf
    high: float = math.inf

    def apply(self, value: float) -> float:
        """Scale a value as the scaler does."""
        scaled = (value - self.centre) / self.spread * self.factor + self.offset
        return float(np.clip(scaled, self.low, self.high))

    def undo(self, value: float) -> float:
        """Return the value that is scaled to this one, leaving the clipping aside."""
        return (value - self.offset) / self.factor * self.spread + self.centre


@dataclass(frozen=True)
class Trace:
    """How one feature is made from one column, by the steps that have been followed so far."""

    column: int  # The place among the model's own columns.
    gap: Any = math.nan  # What a missing cell has become.
    steps: tuple[Step, ...] = ()
    table: dict[Any, float] | None = None  # The feature by category, once the column is encoded.
    other: float = math.nan  # The feature of a category that is not in the table.
    categories: tuple[Any, ...] = ()  # All the categories that the encoder knew.
    knows_nan: bool = False  # Whether it also knew NaN.
    is_narrow: bool = False  # Whether some step records that it was fitted on float32.

    def mapped(self, function: Callable[[Any], Any]) -> "Trace":
        """Apply a function to the features of a gap and of every category."""
        table = None
        if self.table is not None:
            table = {category: function(feature) for category, feature in self.table.items()}
        return replace(self, gap=function(self.gap), table=table, other=function(self.other))

    def scale(self, cell: float) -> float:
        """Return the feature of a number."""
        feature = float(cell)
        for step in self.steps:
            feature = step.apply(feature)
        return feature

    def unscale(self, feature: float) -> float:
        """Return the number that gives a feature."""
        cell = feature
        for step in reversed(self.steps):
            cell = step.undo(cell)
        return cell


def trace_features(transformer: Any, traces: Sequence[Trace]) -> list[Trace]:
    """Return the traces of a transformer's outputs, given those of its inputs.

    Raises ValueError, naming the step that cannot be followed.
    """
    if transformer is None or _is_keyword(transformer, "passthrough"):
        return list(traces)
    follow = _FOLLOWERS.get(type(transformer))
    if follow is None:
        raise ValueError(f"its step {type(transformer).__name__} cannot be compiled")
    return follow(transformer, traces)


def columns_taken(transformer: ColumnTransformer) -> list[tuple[Any, list[int]]]:
    """Return each part that is not dropped, with the places of its columns."""
    parts = []
    for _, part, selection in transformer.transformers_:
        places = _selected_places(transformer, selection)
        if places and not _is_keyword(part, "drop"):
            parts.append((part, places))
    return parts


def _selected_places(transformer: ColumnTransformer, selection: Any) -> list[int]:
    """Return the places of the columns that a slice, a mask, names or numbers select."""
    names = list(getattr(transformer, "feature_names_in_", ()))
    if not isinstance(selection, slice):
        keys = np.atleast_1d(selection).tolist()
        selection = [names.index(key) if isinstance(key, str) else key for key in keys]
    elif isinstance(selection.start, str) or isinstance(selection.stop, str):
        start = names.index(selection.start) if selection.start else None
        stop = names.index(selection.stop) + 1 if selection.stop else None  # The end is included.
        selection = slice(start, stop)
    all_places = np.arange(transformer.n_features_in_)
    return list(all_places[selection].tolist())


def _is_keyword(part: Any, keyword: str) -> bool:
    return isinstance(part, str) and part == keyword


def _follow_pipeline(pipeline: Pipeline, traces: Sequence[Trace]) -> list[Trace]:
    for _, step in pipeline.steps:
        traces = trace_features(step, traces)
    return list(traces)


def _follow_columns(transformer: ColumnTransformer, traces: Sequence[Trace]) -> list[Trace]:
    require(not transformer.transformer_weights, "its transformer_weights cannot be compiled")
    outputs = []
    for part, places in columns_taken(transformer):
        outputs += trace_features(part, [traces[place] for place in places])
    return outputs


def _follow_function(transformer: Any, traces: Sequence[Trace]) -> list[Trace]:
    """Follow a FunctionTransformer with no function, which is what "passthrough" is fitted as."""
    name = getattr(transformer.func, "__name__", "a function")
    require(transformer.func is None, f"its step FunctionTransformer({name}) cannot be compiled")
    return list(traces)


def _follow_imputer(imputer: SimpleImputer, traces: Sequence[Trace]) -> list[Trace]:
    require(_is_gap(imputer.missing_values), "its SimpleImputer's missing_values is not NaN")
    traces = _noting_width(traces, imputer._fit_dtype)
    outputs = []
    for trace, filler in zip(traces, imputer.statistics_.tolist(), strict=True):
        if not _is_gap(filler):  # An imputer drops a column that it only ever saw empty.
            outputs.append(trace.mapped(partial(_filled, filler)))
    if imputer.add_indicator:
        outputs += [_gap_indicator(traces[place]) for place in imputer.indicator_.features_]
    return outputs


def _noting_width(traces: Sequence[Trace], fitted_dtype: Any) -> Sequence[Trace]:
    if fitted_dtype != np.float32:
        return traces
    return [replace(trace, is_narrow=True) for trace in traces]


def _gap_indicator(trace: Trace) -> Trace:
    """Return the trace of a feature that is 1 where another feature is a gap."""
    if trace.table is None:  # Every number that has not been encoded is present.
        trace = replace(trace, table={}, other=0.0)
    return trace.mapped(lambda feature: float(_is_gap(feature)))


def _follow_scaler(scaler: Any, traces: Sequence[Trace]) -> list[Trace]:
    if isinstance(scaler, preprocessing.MinMaxScaler):
        traces = _noting_width(traces, scaler.data_min_.dtype)
        steps = _min_max_steps(scaler)
    else:
        steps = _centring_steps(scaler, len(traces))
    return [
        replace(trace.mapped(step.apply), steps=(*trace.steps, step))
        for trace, step in zip(traces, steps, strict=True)
    ]


def _min_max_steps(scaler: Any) -> list[Step]:
    low, high = scaler.feature_range if scaler.clip else _UNBOUNDED
    return [
        Step(factor=factor, offset=offset, low=low, high=high)
        for factor, offset in zip(scaler.scale_, scaler.min_, strict=True)
    ]


def _centring_steps(scaler: Any, feature_count: int) -> list[Step]:
    """Return the steps of a StandardScaler, a RobustScaler or a MaxAbsScaler."""
    if getattr(scaler, "with_mean", False):
        centres = scaler.mean_
    elif getattr(scaler, "center_", None) is not None:
        centres = scaler.center_
    else:
        centres = np.zeros(feature_count)
    spreads = np.ones(feature_count) if scaler.scale_ is None else scaler.scale_
    low, high = (-1.0, 1.0) if getattr(scaler, "clip", False) else _UNBOUNDED
    return [
        Step(centre=centre, spread=spread, low=low, high=high)
        for centre, spread in zip(centres, spreads, strict=True)
    ]


def _follow_encoder(encoder: Any, traces: Sequence[Trace]) -> list[Trace]:
    outputs: list[Trace] = []
    for place, (trace, width) in enumerate(zip(traces, _widths(encoder), strict=True)):
        features = slice(len(outputs), len(outputs) + width)
        outputs += _encode_column(encoder, place, trace, features)
    return outputs


def _encode_column(encoder: Any, place: int, trace: Trace, features: slice) -> list[Trace]:
    """Return the traces of the features that an encoder makes of its input at `place`."""
    name = type(encoder).__name__
    require(trace.table is None and not trace.steps, f"its {name} follows a scaler or an encoder")
    boxed_cells = encoder.categories_[place].tolist()
    fitted_cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in boxed_cells]
    known = [cell for cell in fitted_cells if not _is_gap(cell)]
    require(0 < len(known) <= _MAX_CATEGORIES, f"its {name} has {len(known):,} categories")

    # In a column of objects, the encoder may have known a gap as None.
    knows_none = any(cell is None for cell in fitted_cells)
    categories = (*known, None) if knows_none else tuple(known)
    knows_nan = any(cell != cell for cell in fitted_cells)
    gap_cell = None if knows_none else trace.gap
    new_cell = _NEW_WORD if isinstance(known[0], str) else _NEW_NUMBER
    of_known = _ask(encoder, place, known)[:, features]
    of_gap = _ask_or_guess(encoder, place, gap_cell, features, of_known)
    of_new = _ask_or_guess(encoder, place, new_cell, features, of_known)

    outputs = []
    for by_category, gap, other in zip(of_known.T, of_gap, of_new, strict=True):
        table = {known[at]: by_category[at] for at in np.flatnonzero(by_category != other)}
        outputs.append(Trace(trace.column, gap, (), table, other, categories, knows_nan))
    return outputs


def _widths(encoder: Any) -> list[int]:
    """Return the number of features that an encoder makes of each of its inputs."""
    if not isinstance(encoder, preprocessing.OneHotEncoder):
        is_multiclass = getattr(encoder, "target_type_", None) == "multiclass"
        width = len(encoder.classes_) if is_multiclass else 1
        return [width] * len(encoder.categories_)
    rare_categories = getattr(encoder, "infrequent_categories_", None)
    widths = []
    for place, categories in enumerate(encoder.categories_):
        width = len(categories)
        if encoder.drop_idx_ is not None and encoder.drop_idx_[place] is not None:
            width -= 1
        if rare_categories is not None and rare_categories[place] is not None:
            width -= len(rare_categories[place]) - 1  # The rare categories share one feature.
        widths.append(width)
    return widths


def _ask(encoder: Any, place: int, cells: list[Any]) -> Floats:
    """Return all of an encoder's features for rows that have each of these cells at `place`."""
    any_row = np.array([categories[0] for categories in encoder.categories_], object)
    rows = np.tile(any_row, (len(cells), 1))
    rows[:, place] = cells
    takes_only_numbers = all(categories.dtype.kind in "biuf" for categories in encoder.categories_)
    if takes_only_numbers:
        rows = rows.astype(np.float64)
    with warnings.catch_warnings(action="ignore"):
        outputs = encoder.transform(rows)
    if sparse.issparse(outputs):
        outputs = outputs.toarray()
    return np.asarray(outputs, np.float64)


def _ask_or_guess(encoder: Any, place: int, cell: Any, features: slice, of_known: Floats) -> Floats:
    """Return a cell's features. A cell that is refused gets no indicator, or the middle code."""
    try:
        return np.asarray(_ask(encoder, place, [cell])[0, features])
    except (ValueError, TypeError):
        if isinstance(encoder, preprocessing.OneHotEncoder):
            return np.zeros(of_known.shape[1])
        return np.asarray(np.median(of_known, axis=0))


def _filled(filler: Any, cell: Any) -> Any:
    return filler if _is_gap(cell) else cell


def _is_gap(cell: object) -> bool:
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


_FOLLOWERS: dict[type, Callable[[Any, Sequence[Trace]], list[Trace]]] = {
    Pipeline: _follow_pipeline,
    ColumnTransformer: _follow_columns,
    preprocessing.FunctionTransformer: _follow_function,
    SimpleImputer: _follow_imputer,
    preprocessing.StandardScaler: _follow_scaler,
    preprocessing.RobustScaler: _follow_scaler,
    preprocessing.MinMaxScaler: _follow_scaler,
    preprocessing.MaxAbsScaler: _follow_scaler,
    preprocessing.OneHotEncoder: _follow_encoder,
    preprocessing.OrdinalEncoder: _follow_encoder,
    preprocessing.TargetEncoder: _follow_encoder,
}
