"""Compiling an imported model, and checking the result against the model itself."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from votary.ensemble.column_map import ColumnMap
from votary.ensemble.frames import FrameBuilder
from votary.ensemble.members import Member
from votary.ensemble.members.calibrated import Calibrated
from votary.ensemble.members.trees import Trees
from votary.schema import Schema, Values
from votary.schema.columns.text import Fingerprint
from votary.support.arrays import Floats, require
from votary.training.exporters import PARITY_TOLERANCE, largest_difference
from votary.training.importing.binding import column_map
from votary.training.importing.estimators import compile_estimator
from votary.training.importing.inputs import Inputs
from votary.training.importing.tracing import Trace

_FLOAT32_TOLERANCE = 1e-4  # XGBoost adds its trees up in float32.
_ROUNDING_SHARE = 0.05  # Of the tolerance, the share that goes by the answers' size, not range.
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


def compile_model(
    inputs: Inputs, frames: FrameBuilder, schema: Schema, values: Values, expected: Floats
) -> CompiledModel:
    """Compile a model, and check that it gives the expected answers, and its own on awkward rows.

    Raises ValueError, saying what cannot be compiled.
    """
    compiled = compile_estimator(inputs, frames, values)
    member = compiled.member
    mapping = column_map(
        compiled.traces,
        frames,
        schema,
        takes_gaps=compiled.takes_gaps,
        zeros_are_gaps=compiled.zeros_are_gaps,
    )
    member.check(len(mapping), expected.shape[1])
    relative_tolerance = _FLOAT32_TOLERANCE if compiled.is_float32 else PARITY_TOLERANCE

    def ask_original(rows: Values) -> Floats:
        answers: Floats = frames.parts(rows).gather(inputs.model.call)
        return answers

    def compare(rows: Values, answers: Floats, description: str) -> None:
        difference = largest_difference(member, mapping.transform(rows), answers)
        tolerance = relative_tolerance * _scale(np.concatenate([expected, answers]))
        require(
            difference <= tolerance,
            f"its compiled form differs by {difference:.2g} on {description}",
        )

    compare(values, expected, "the table's rows")
    refused_columns = []
    for name, rows in _awkward_rows(schema, frames, values):
        try:
            answers = ask_original(rows)
        except Exception:  # The original refuses these rows, so there is nothing to compare with.
            if name not in refused_columns:
                refused_columns.append(name)
        else:
            compare(rows, answers, f"gaps or new values in {name!r}")
    trees = member.members[0] if isinstance(member, Calibrated) else member
    if isinstance(trees, Trees):
        rows = _rows_at_thresholds(trees, compiled.traces, mapping, values)
        if len(rows):
            compare(rows, ask_original(rows), "values at its thresholds")
    return CompiledModel(member, mapping, refused_columns)


def _scale(answers: Floats) -> float:
    """Return the size against which a difference between answers is judged."""
    if answers.shape[1] > 1:
        return 1.0
    return float(np.ptp(answers) + _ROUNDING_SHARE * np.abs(answers).max())


def _awkward_rows(
    schema: Schema, frames: FrameBuilder, values: Values
) -> Iterator[tuple[str, Values]]:
    """Yield a column's name, with rows that have gaps or new values in that column."""
    new_category = Fingerprint("a category that is new")
    used_places = {column.place for column in frames.columns if not column.is_dropped}
    for place in sorted(used_places):
        column = schema.columns[place]
        if column.levels:
            # Every category is tried, since the table may lack some that the model knows.
            fillings = [np.array([np.nan]), np.array([new_category]), np.arange(column.levels)]
        else:
            beyond = np.fmax.reduce(np.abs(values.numbers[:, place]), initial=0) * 2 + 1
            fillings = [np.array([np.nan]), np.array([beyond, 0, -beyond])]
        for filling in fillings:
            rows = _copy_rows(values, max(_AWKWARD_ROWS, len(filling)))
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
