"""Compiling an imported model, and checking that against the model itself."""

from collections.abc import Callable, Iterator
from functools import reduce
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
from votary.training.exporters import PARITY_TOLERANCE, export, find_obstacle, lightgbm, xgboost
from votary.training.exporters.tree_builder import without_routes
from votary.training.importing.binding import column_map
from votary.training.importing.inputs import Inputs
from votary.training.importing.models import lightgbm_text, steps_of, xgboost_learner
from votary.training.importing.tracing import Trace

_FLOAT32_TOLERANCE = 1e-4  # XGBoost adds its trees up in float32.
_AWKWARD_ROWS = 20  # Of each sort, for each column.
_THRESHOLDS = 500


def compile_model(
    inputs: Inputs,
    frames: FrameBuilder,
    schema: Schema,
    values: Values,
    original: Callable[[Values], Floats],
) -> tuple[Member, ColumnMap, list[str]]:
    """Also gives the columns in which the original refuses a gap or a new category.

    Raises ValueError, saying what cannot be compiled.
    """
    if isinstance(traces := inputs.traces, str):
        raise ValueError(traces)
    *transformers, estimator = steps_of(inputs.model.estimator)
    tolerance, takes_gaps, zeros_are_gaps = PARITY_TOLERANCE, True, False
    if (text := lightgbm_text(estimator)) is not None:
        member: Member = lightgbm.read_model(text)
    elif (learner := xgboost_learner(estimator)) is not None:
        require(np.isnan(estimator.missing), f"its missing={estimator.missing} cannot be compiled")
        member, tolerance = xgboost.read_model(learner), _FLOAT32_TOLERANCE
        steps = (step for step in transformers if hasattr(step, "transform"))
        rows = reduce(lambda rows, step: step.transform(rows), steps, frames.transform(values[:1]))
        zeros_are_gaps = sparse.issparse(rows)
    else:
        member, takes_gaps = _export(estimator), get_tags(estimator).input_tags.allow_nan
    member = member if takes_gaps else without_routes(member)
    features = column_map(
        traces, frames, schema, takes_gaps=takes_gaps, zeros_are_gaps=zeros_are_gaps
    )

    expected = original(values)
    member.check(len(features), expected.shape[1])
    tolerance *= max(1.0, np.abs(expected).max())

    def compare(rows: Values, expected: Floats, which: str) -> None:
        given = features.transform(rows)
        gap = np.abs(member.predict(given) - expected)[~member.ambiguous_rows(given)].max(initial=0)
        require(gap <= tolerance, f"its compiled form differs by {gap:.2g} on {which}")

    compare(values, expected, "the validation rows")
    refusing = []
    for name, rows in _awkward_rows(schema, frames, values):
        try:
            expected = original(rows)
        except Exception:  # Then there is nothing to compare with.
            refusing.append(name)
            continue
        compare(rows, expected, f"gaps or new values in {name!r}")
    if isinstance(member, Trees) and len(rows := _on_thresholds(member, traces, features, values)):
        compare(rows, original(rows), "values at its thresholds")
    return member, features, list(dict.fromkeys(refusing))


def _export(estimator: Any) -> Member:
    require(not (obstacle := find_obstacle(estimator)), f"its {obstacle} cannot be compiled")
    return export(estimator)


def _awkward_rows(
    schema: Schema, frames: FrameBuilder, values: Values
) -> Iterator[tuple[str, Values]]:
    new = Fingerprint("a category that is new")
    for place in sorted({column.place for column in frames.columns} - {-1}):
        column, own = schema.columns[place], values.numbers[:, place]
        beyond = np.fmax.reduce(np.abs(own), initial=0) * 2 + 1
        # Every category is tried, since the table may lack some that the model knows.
        cells: list[Any] = (
            [np.nan, new, np.arange(column.levels)] if column.levels else [np.nan, beyond]
        )
        for cell in cells:
            rows = values[np.arange(max(_AWKWARD_ROWS, np.size(cell))) % len(values)]
            rows.numbers[:, place] = np.resize(cell, len(rows))
            yield column.name, Values(rows.numbers, rows.texts | {float(new): new.text})


def _on_thresholds(
    member: Trees, traces: list[Trace], features: ColumnMap, values: Values
) -> Values:
    """Rows with one number at a split's threshold, or next to it."""
    splits = member.nodes[np.isfinite(member.nodes["threshold"])]
    splits = splits[features.mappings["is_table"][splits["feature"]] == 0]
    splits = splits[np.abs(splits["threshold"]) < 1e30][:: len(splits) // _THRESHOLDS + 1]
    rows = values[np.arange(3 * len(splits)) % len(values)]
    for index, (threshold, feature, _) in enumerate(splits.tolist()):
        cell = reduce(lambda level, step: step.undo(level), traces[feature].steps[::-1], threshold)
        nearby = np.nextafter(cell, [-np.inf, cell, np.inf])
        rows.numbers[3 * index : 3 * index + 3, features.mappings["column"][feature]] = nearby
    return rows
