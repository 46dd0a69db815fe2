"""Following each column through a Pipeline's imputers, scalers and encoders.

Each of these makes a feature from one column alone. So a feature is that column's value after some
arithmetic, or else a table by its categories, which the encoder itself is asked to fill in.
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

_MAX_CATEGORIES = 5000  # Of one column. Asking a one-hot encoder takes their square in memory.


class Step(NamedTuple):
    centre: float = 0.0
    spread: float = 1.0
    factor: float = 1.0
    offset: float = 0.0
    low: float = -math.inf
    high: float = math.inf

    def apply(self, value: float) -> float:
        scaled = (value - self.centre) / self.spread * self.factor + self.offset
        return float(np.clip(scaled, self.low, self.high))

    def undo(self, value: float) -> float:
        return (value - self.offset) / self.factor * self.spread + self.centre


@dataclass(frozen=True)
class Trace:
    """What one feature is, so far."""

    column: int  # Among the model's own.
    gap: Any = math.nan  # What a missing cell has become.
    steps: tuple[Step, ...] = ()
    table: dict[Any, float] | None = None  # By category, if the column has been encoded.
    other: float = math.nan  # For a category that is not in the table.
    categories: tuple[Any, ...] = ()  # All that the encoder knew.

    def mapped(self, function: Callable[[Any], Any]) -> "Trace":
        table = self.table and {key: function(value) for key, value in self.table.items()}
        return replace(self, gap=function(self.gap), table=table, other=function(self.other))


def trace_features(transformer: Any, traces: Sequence[Trace]) -> list[Trace]:
    """Raises ValueError, naming the step that cannot be followed."""
    if transformer is None or (isinstance(transformer, str) and transformer == "passthrough"):
        return list(traces)
    follow = _FOLLOWERS.get(type(transformer))
    if follow is None:
        raise ValueError(f"its step {type(transformer).__name__} cannot be compiled")
    return follow(transformer, traces)


def columns_taken(transformer: ColumnTransformer) -> list[tuple[Any, list[int]]]:
    """Each part that is not dropped, with the positions of its columns."""
    names, parts = list(getattr(transformer, "feature_names_in_", ())), []
    for _, part, chosen in transformer.transformers_:
        if isinstance(chosen, slice) and str in (type(chosen.start), type(chosen.stop)):
            stop = chosen.stop and names.index(chosen.stop) + 1
            chosen = slice(chosen.start and names.index(chosen.start), stop)
        if not isinstance(chosen, slice):
            keys = np.atleast_1d(chosen).tolist()
            chosen = [names.index(key) if isinstance(key, str) else key for key in keys]
        places = np.arange(transformer.n_features_in_)[chosen].tolist()
        if places and not (isinstance(part, str) and part == "drop"):
            parts.append((part, places))
    return parts


def _pipeline(pipeline: Pipeline, traces: Sequence[Trace]) -> list[Trace]:
    for _, step in pipeline.steps:
        traces = trace_features(step, traces)
    return list(traces)


def _by_column(transformer: ColumnTransformer, traces: Sequence[Trace]) -> list[Trace]:
    require(not transformer.transformer_weights, "its transformer_weights cannot be compiled")
    return [
        trace
        for part, places in columns_taken(transformer)
        for trace in trace_features(part, [traces[place] for place in places])
    ]


def _function(transformer: Any, traces: Sequence[Trace]) -> list[Trace]:
    name = getattr(transformer.func, "__name__", "a function")
    require(transformer.func is None, f"its step FunctionTransformer({name}) cannot be compiled")
    return list(traces)


def _impute(imputer: SimpleImputer, traces: Sequence[Trace]) -> list[Trace]:
    require(_is_gap(imputer.missing_values), "its SimpleImputer's missing_values is not NaN")
    filled = [
        trace.mapped(partial(_filled, filler))
        for trace, filler in zip(traces, imputer.statistics_.tolist(), strict=True)
        if not _is_gap(filler)  # It drops a column that it only ever saw empty.
    ]
    flagged = (
        [traces[place] for place in imputer.indicator_.features_] if imputer.add_indicator else []
    )
    # Any number that has not been encoded is present.
    as_tables = (t if t.table is not None else replace(t, table={}, other=0.0) for t in flagged)
    return filled + [trace.mapped(lambda value: float(_is_gap(value))) for trace in as_tables]


def _scale(scaler: Any, traces: Sequence[Trace]) -> list[Trace]:
    count = len(traces)
    if isinstance(scaler, preprocessing.MinMaxScaler):
        ends = scaler.feature_range if scaler.clip else (-math.inf, math.inf)
        steps = [
            Step(0.0, 1.0, *pair, *ends) for pair in zip(scaler.scale_, scaler.min_, strict=True)
        ]
    else:
        centres = (
            scaler.mean_
            if getattr(scaler, "with_mean", False)
            else getattr(scaler, "center_", None)
        )
        centres = np.zeros(count) if centres is None else centres
        spreads = np.ones(count) if scaler.scale_ is None else scaler.scale_
        ends = (-1.0, 1.0) if getattr(scaler, "clip", False) else (-math.inf, math.inf)
        steps = [Step(*pair, 1.0, 0.0, *ends) for pair in zip(centres, spreads, strict=True)]
    return [
        replace(trace.mapped(step.apply), steps=(*trace.steps, step))
        for trace, step in zip(traces, steps, strict=True)
    ]


def _encode(encoder: Any, traces: Sequence[Trace]) -> list[Trace]:
    name, result, start = type(encoder).__name__, [], 0
    for place, (trace, width) in enumerate(zip(traces, _widths(encoder), strict=True)):
        require(
            trace.table is None and not trace.steps, f"its {name} follows a scaler or an encoder"
        )
        known = [cell for cell in encoder.categories_[place].tolist() if not _is_gap(cell)]
        require(0 < len(known) <= _MAX_CATEGORIES, f"its {name} has {len(known):,} categories")
        # In a column of objects, None may be what the encoder knew a gap as.
        none = [None] * any(cell is None for cell in encoder.categories_[place])
        own, start = slice(start, start + width), start + width
        outputs = _ask(encoder, place, known)[:, own]
        unknown = "\0" if isinstance(known[0], str) else -1.2345e15
        gap, other = (
            _ask_or_guess(encoder, place, cell, own, outputs)
            for cell in (None if none else trace.gap, unknown)
        )
        for index, column in enumerate(outputs.T):
            table = {known[at]: column[at] for at in np.flatnonzero(column != other[index])}
            result.append(Trace(trace.column, gap[index], (), table, other[index], (*known, *none)))
    return result


def _widths(encoder: Any) -> list[int]:
    """How many features each column gives."""
    if not isinstance(encoder, preprocessing.OneHotEncoder):
        is_multiclass = getattr(encoder, "target_type_", None) == "multiclass"
        return [len(encoder.classes_) if is_multiclass else 1] * len(encoder.categories_)
    none = [None] * len(encoder.categories_)
    dropped = none if encoder.drop_idx_ is None else encoder.drop_idx_
    pooled = getattr(encoder, "infrequent_categories_", none)
    return [
        len(categories) - (drop is not None) - (0 if rare is None else len(rare) - 1)
        for categories, drop, rare in zip(encoder.categories_, dropped, pooled, strict=True)
    ]


def _ask(encoder: Any, place: int, cells: list[Any]) -> Floats:
    rows = np.tile(np.array([own[0] for own in encoder.categories_], object), (len(cells), 1))
    rows[:, place] = cells
    if all(own.dtype.kind in "biuf" for own in encoder.categories_):
        rows = rows.astype(np.float64)
    with warnings.catch_warnings(action="ignore"):
        outputs = encoder.transform(rows)
    return np.asarray(outputs.toarray() if sparse.issparse(outputs) else outputs, np.float64)


def _ask_or_guess(encoder: Any, place: int, cell: Any, own: slice, outputs: Floats) -> Floats:
    """Where the encoder would refuse a cell, it gets no indicator, or else the middle code."""
    try:
        return np.asarray(_ask(encoder, place, [cell])[0, own])
    except (ValueError, TypeError):
        is_one_hot = isinstance(encoder, preprocessing.OneHotEncoder)
        return np.zeros(outputs.shape[1]) if is_one_hot else np.asarray(np.median(outputs, axis=0))


def _filled(filler: Any, cell: Any) -> Any:
    return filler if _is_gap(cell) else cell


def _is_gap(cell: object) -> bool:
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


_FOLLOWERS: dict[type, Callable[[Any, Sequence[Trace]], list[Trace]]] = {
    Pipeline: _pipeline,
    ColumnTransformer: _by_column,
    preprocessing.FunctionTransformer: _function,
    SimpleImputer: _impute,
    preprocessing.StandardScaler: _scale,
    preprocessing.RobustScaler: _scale,
    preprocessing.MinMaxScaler: _scale,
    preprocessing.MaxAbsScaler: _scale,
    preprocessing.OneHotEncoder: _encode,
    preprocessing.OrdinalEncoder: _encode,
    preprocessing.TargetEncoder: _encode,
}
