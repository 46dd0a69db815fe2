"""Compiling an imported model, and checking the result against the model itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import get_tags

from votary.ensemble.column_map import ColumnMap
from votary.ensemble.frames import FrameBuilder
from votary.ensemble.members import Member
from votary.ensemble.members.trees import Trees
from votary.schema import Schema, Values
from votary.schema.columns.text import Fingerprint
from votary.support.arrays import Floats, require
from votary.training.exporters import (
    PARITY_TOLERANCE,
    export,
    find_obstacle,
    largest_difference,
    lightgbm,
    xgboost,
)
from votary.training.exporters.tree_builder import without_routes
from votary.training.importing.binding import column_map
from votary.training.importing.inputs import Inputs
from votary.training.importing.models import lightgbm_text, steps_of, xgboost_learner
from votary.training.importing.tracing import Trace

_FLOAT32_TOLERANCE = 1e-4  # XGBoost adds its trees up in float32.
_AWKWARD_ROWS = 20  # For each column, and each sort of awkward cell.
_MAX_THRESHOLDS = 500
_HUGE_THRESHOLD = 1e30  # A larger threshold only parts gaps from numbers.
_ROWS_PER_THRESHOLD = 3  # One just below the threshold, one on it, and one just above.


@dataclass(frozen=True)
class CompiledModel:
    """The compiled form of an imported model."""

    member: Member
    column_map: ColumnMap
    refused_columns: list[str]  # The original refuses a gap or a new category in these columns.


@dataclass(frozen=True)
class _LastStep:
    """A model's compiled estimator, with how the estimator treats its features."""

    member: Member
    tolerance: float = PARITY_TOLERANCE
    takes_gaps: bool = True
    zeros_are_gaps: bool = False


def compile_model(
    inputs: Inputs, frames: FrameBuilder, schema: Schema, values: Values
) -> CompiledModel:
    """Compile a model, and check that it answers as the original on `values` and on awkward rows.

    Raises ValueError, saying what cannot be compiled.
    """
    if isinstance(inputs.traces, str):
        raise ValueError(inputs.traces)
    last_step = _compile_last_step(inputs.model.estimator, frames, values)
    member = last_step.member
    mapping = column_map(
        inputs.traces,
        frames,
        schema,
        takes_gaps=last_step.takes_gaps,
        zeros_are_gaps=last_step.zeros_are_gaps,
    )

    def ask_original(rows: Values) -> Floats:
        return inputs.model.call(frames.transform(rows))

    answers = ask_original(values)
    member.check(len(mapping), answers.shape[1])
    tolerance = last_step.tolerance * max(1.0, np.abs(answers).max())

    def compare(rows: Values, expected: Floats, description: str) -> None:
        difference = largest_difference(member, mapping.transform(rows), expected)
        require(
            difference <= tolerance,
            f"its compiled form differs by {difference:.2g} on {description}",
        )

    compare(values, answers, "the validation rows")
    refused_columns = []
    for name, rows in _awkward_rows(schema, frames, values):
        try:
            answers = ask_original(rows)
        except Exception:  # The original refuses these rows, so there is nothing to compare with.
            if name not in refused_columns:
                refused_columns.append(name)
        else:
            compare(rows, answers, f"gaps or new values in {name!r}")
    if isinstance(member, Trees):
        rows = _rows_at_thresholds(member, inputs.traces, mapping, values)
        if len(rows):
            compare(rows, ask_original(rows), "values at its thresholds")
    return CompiledModel(member, mapping, refused_columns)


def _compile_last_step(pipeline: Any, frames: FrameBuilder, values: Values) -> _LastStep:
    *transformers, estimator = steps_of(pipeline)
    text = lightgbm_text(estimator)
    if text is not None:
        return _LastStep(lightgbm.read_model(text))

    learner = xgboost_learner(estimator)
    if learner is not None:
        require(np.isnan(estimator.missing), f"its missing={estimator.missing} cannot be compiled")
        member = xgboost.read_model(learner)
        # XGBoost reads the zeros of a sparse matrix as gaps.
        is_sparse = _gives_sparse_rows(transformers, frames.transform(values[:1]))
        return _LastStep(member, _FLOAT32_TOLERANCE, zeros_are_gaps=is_sparse)

    obstacle = find_obstacle(estimator)
    require(obstacle is None, f"its {obstacle} cannot be compiled")
    if get_tags(estimator).input_tags.allow_nan:
        return _LastStep(export(estimator))
    return _LastStep(without_routes(export(estimator)), takes_gaps=False)


def _gives_sparse_rows(transformers: list[Any], rows: Any) -> bool:
    for transformer in transformers:
        if hasattr(transformer, "transform"):  # A step may also be None or "passthrough".
            rows = transformer.transform(rows)
    return bool(sparse.issparse(rows))


def _awkward_rows(
    schema: Schema, frames: FrameBuilder, values: Values
) -> Iterator[tuple[str, Values]]:
    """Yield a column's name, with rows that have gaps or new values in that column."""
    new_category = Fingerprint("a category that is new")
    used_places = {column.place for column in frames.columns if not column.is_dropped}
    for place in sorted(used_places):
        column = schema.columns[place]
        fillings: list[Any]
        if column.levels:
            # Every category is tried, since the table may lack some that the model knows.
            fillings = [np.nan, new_category, np.arange(column.levels)]
        else:
            largest = np.fmax.reduce(np.abs(values.numbers[:, place]), initial=0)
            fillings = [np.nan, largest * 2 + 1]
        for filling in fillings:
            rows = _copy_rows(values, max(_AWKWARD_ROWS, np.size(filling)))
            rows.numbers[:, place] = np.resize(filling, len(rows))
            texts = rows.texts | {float(new_category): new_category.text}
            yield column.name, Values(rows.numbers, texts)


def _rows_at_thresholds(
    member: Trees, traces: list[Trace], mapping: ColumnMap, values: Values
) -> Values:
    """Return rows that each have one number on a split's threshold, or just beside it."""
    splits = member.nodes[np.isfinite(member.nodes["threshold"])]
    is_arithmetic = mapping.mappings["is_table"][splits["feature"]] == 0
    splits = splits[is_arithmetic]
    stride = len(splits) // _MAX_THRESHOLDS + 1
    splits = splits[np.abs(splits["threshold"]) < _HUGE_THRESHOLD][::stride]

    rows = _copy_rows(values, _ROWS_PER_THRESHOLD * len(splits))
    for index, (threshold, feature, _) in enumerate(splits.tolist()):
        cell = traces[feature].unscale(threshold)
        nearby = np.nextafter(cell, [-np.inf, cell, np.inf])
        place = mapping.mappings["column"][feature]
        start = _ROWS_PER_THRESHOLD * index
        rows.numbers[start : start + _ROWS_PER_THRESHOLD, place] = nearby
    return rows


def _copy_rows(values: Values, count: int) -> Values:
    """Return a copy of the first rows, starting over if there are too few."""
    return values[np.arange(count) % len(values)]
