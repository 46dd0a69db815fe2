"""Finding, by trial, the form in which an imported model takes its rows.

In this module, `user_frame` holds the validation rows as the user's own pandas frame, or is None
if the user gave a file.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from votary.ensemble.frames import FrameBuilder, FrameColumn
from votary.errors import InputError, Remedy, listed, quoted
from votary.schema import CategoricalColumn, Column, Schema, Values
from votary.schema.columns.categorical import BOOLEANS
from votary.schema.spelling import as_text, fold_text
from votary.support.arrays import Floats
from votary.training.importing.inputs import Inputs
from votary.training.importing.models import ImportedModel

# Votary may keep these words as categories, but pandas' reader takes them for gaps.
_PANDAS_GAPS = {"na", "nan", "none"}
_TOLERANCE = 1e-6


def find_frames(inputs: Inputs, schema: Schema, values: Values, user_frame: Any) -> FrameBuilder:
    """Return the likeliest form of rows that the model accepts.

    If the model accepts `user_frame`, the form must also give the same answers as that frame.
    """
    model = inputs.model
    expected = None if user_frame is None else _answers_or_none(model, user_frame)
    errors = []
    for frames in _forms(inputs, schema, values, user_frame):
        rows = frames.transform(values)
        try:
            answers = model.call(rows)
        except Exception as error:  # The user's code can fail in any way.
            errors.append(error)
            continue
        if expected is None or np.allclose(answers, expected, _TOLERANCE, _TOLERANCE):
            return _with_blank_texts(model, frames, values)

    if expected is not None:
        likeliest = next(_forms(inputs, schema, values, user_frame))
        changed = _changed_columns(likeliest, values, user_frame)
        raise InputError(
            f"Member {model.name!r} answers differently once Votary has read the rows. Tidy the "
            f"spaces, types or codes of {listed(changed) if changed else 'its columns'}, and fit "
            "it again."
        )
    first_error = errors[0]
    first_line, _, _ = str(first_error).partition("\n")
    raise InputError(
        f"Member {model.name!r} fails on the validation rows with {type(first_error).__name__}: "
        f"{quoted(first_line, 300)}.",
        remedy=Remedy("categorical", advice="If it takes codes as text, give {}."),
    ) from first_error


def _answers_or_none(model: ImportedModel, rows: Any) -> Floats | None:
    try:
        return model.call(rows)
    except Exception:  # The user's code can fail in any way.
        return None


def _changed_columns(frames: FrameBuilder, values: Values, user_frame: Any) -> list[str]:
    """Return the columns whose cells, as Votary rebuilds them, differ from the user's."""
    changed = []
    for column in frames.columns:
        if column.is_dropped or column.name not in user_frame:
            continue
        given_cells = user_frame[column.name].dropna().tolist()
        rebuilt_cells = column.series(values).dropna().tolist()
        if given_cells != rebuilt_cells:
            changed.append(column.name)
    return changed


def _forms(
    inputs: Inputs, schema: Schema, values: Values, user_frame: Any
) -> Iterator[FrameBuilder]:
    """Yield every form that is worth a trial, the likeliest first."""

    def make_columns(*, keep_gap_words: bool) -> tuple[FrameColumn, ...]:
        return tuple(
            _frame_column(inputs, index, schema, values, user_frame, keep_gap_words)
            for index in range(len(inputs.columns))
        )

    plain = make_columns(keep_gap_words=user_frame is not None)
    variants = [
        plain,
        make_columns(keep_gap_words=True),
        tuple(_with_dates_as_text(column) for column in plain),
        tuple(_with_gap(column, None) for column in plain),
        tuple(_with_gap(column, "") for column in plain),
        tuple(_as_pandas_category(column) for column in plain),
    ]
    for columns in variants:
        has_pandas_categories = any(column.order for column in columns)
        if inputs.model.columns is None and not has_pandas_categories:
            yield FrameBuilder(columns, "array")
            if len(columns) == 1:
                yield FrameBuilder(columns, "vector")
        yield FrameBuilder(columns, "frame")  # A user's own class may go by names without saying.


def _with_dates_as_text(column: FrameColumn) -> FrameColumn:
    return replace(column, dtype="iso", zone=None) if column.dtype == "datetime" else column


def _with_gap(column: FrameColumn, gap: str | None) -> FrameColumn:
    return replace(column, gap=gap) if column.dtype == "object" else column


def _as_pandas_category(column: FrameColumn) -> FrameColumn:
    if column.order:
        return column
    words = sorted(cell for cell in column.cells if isinstance(cell, str))
    return replace(column, order=words or None)


def _frame_column(
    inputs: Inputs,
    index: int,
    schema: Schema,
    values: Values,
    user_frame: Any,
    keep_gap_words: bool,
) -> FrameColumn:
    """Return the likeliest form of one of the model's columns."""
    table_name = inputs.columns[index]
    name = str(table_name) if inputs.model.columns is None else inputs.model.columns[index]
    if table_name is None:
        return FrameColumn(name)
    place = schema.index(table_name)
    column = schema.columns[place]
    user_dtype: Any = None if user_frame is None else user_frame.dtypes.iloc[index]
    known = inputs.categories[index]

    order = None
    if index in inputs.coded:
        order = [category for category in known if category is not None]
    elif hasattr(user_dtype, "categories") and not inputs.is_traced:
        order = user_dtype.categories.tolist()
    zone = getattr(user_dtype, "tz", None) if column.type == "date" else None
    return FrameColumn(
        name=name,
        place=place,
        dtype=_dtype(column, values.numbers[:, place], user_dtype),
        cells=_cells(column, known + (order or []), keep_gap_words),
        gap=None if None in known else math.nan,
        order=order,
        zone=str(zone) if zone else None,
    )


def _dtype(column: Column, numbers: Floats, user_dtype: Any) -> str:
    if str(user_dtype) == "float32":  # Even an array keeps the precision of the user's numbers.
        return "float32"
    if column.type == "numeric":
        has_fractions = np.any(numbers % 1 > 0)
        return "float" if has_fractions else "int"
    return "datetime" if column.type == "date" else "object"


def _cells(column: Column, known: list[Any], keep_gap_words: bool) -> list[Any]:
    """Return the column's categories, in the model's own spelling and type where known."""
    if not isinstance(column, CategoricalColumn):
        if any(isinstance(category, str) for category in known):
            raise InputError(f"A model needs {quoted(column.name)} to be read as categories.")
        return []
    cells: list[Any] = [False, True] if column.categories == BOOLEANS else list(column.categories)
    if not keep_gap_words:
        cells = [math.nan if fold_text(str(cell)) in _PANDAS_GAPS else cell for cell in cells]
    for category in known:
        if category is None:
            continue
        index = column.vocabulary.find_value(as_text(category))
        if index is not None:
            cells[index] = category
    return cells


def _with_blank_texts(model: ImportedModel, frames: FrameBuilder, values: Values) -> FrameBuilder:
    """Give a gap as "" in each column where the model needs that, as a vectoriser does."""
    for index, column in enumerate(frames.columns):
        if column.dtype != "object" or column.order is not None:
            continue
        row_with_gap = Values(values.numbers[:1].copy(), values.texts)
        row_with_gap.numbers[0, column.place] = np.nan
        if _answers_or_none(model, frames.transform(row_with_gap)) is not None:
            continue
        columns = list(frames.columns)
        columns[index] = replace(column, gap="")
        with_blank = replace(frames, columns=tuple(columns))
        if _answers_or_none(model, with_blank.transform(row_with_gap)) is not None:
            frames = with_blank
    return frames
