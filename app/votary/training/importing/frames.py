"""Finding the form in which a model takes its rows, since it does not say."""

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
from votary.training.importing.inputs import Inputs
from votary.training.importing.models import ImportedModel

# Votary may keep these as categories; pandas' reader does not.
_PANDAS_GAPS = {"na", "nan", "none"}
_TOLERANCE = 1e-6


def find_frames(inputs: Inputs, schema: Schema, values: Values, original: Any) -> FrameBuilder:
    """The likeliest form that works.

    `original` holds the same rows as the user's own pandas frame, if they gave one. The form must
    then give the answers that it does.
    """
    source, errors = inputs.model, []
    expected = None if original is None else _try(source, original)
    for frames in _forms(inputs, schema, values, original):
        found = _try(source, frames.transform(values))
        if isinstance(found, Exception):
            errors.append(found)
        elif not isinstance(expected, np.ndarray) or np.allclose(
            found, expected, _TOLERANCE, _TOLERANCE
        ):
            return _with_blank_texts(source, frames, values)
    if isinstance(expected, np.ndarray):
        rebuilt = next(_forms(inputs, schema, values, original)).columns
        changed = [c.name for c in rebuilt if c.place >= 0 and _differs(c, values, original)]
        raise InputError(
            f"Member {source.name!r} answers differently once Votary has read the rows. Tidy the "
            f"spaces, types or codes of {listed(changed) if changed else 'its columns'}, and fit "
            "it again."
        )
    reason = quoted(str(errors[0]).partition("\n")[0], 300)
    raise InputError(
        f"Member {source.name!r} fails on the validation rows with {type(errors[0]).__name__}: "
        f"{reason}.",
        remedy=Remedy("categorical", advice="If it takes codes as text, give {}."),
    ) from errors[0]


def _try(source: ImportedModel, rows: Any) -> Any:
    try:
        return source.call(rows)
    except Exception as error:  # It is the user's code, and can fail in any way.
        return error


def _differs(column: FrameColumn, values: Values, original: Any) -> bool:
    theirs = original.get(column.name)
    return (
        theirs is not None and theirs.dropna().tolist() != column.series(values).dropna().tolist()
    )


def _forms(inputs: Inputs, schema: Schema, values: Values, original: Any) -> Iterator[FrameBuilder]:
    def columns(*, verbatim: bool) -> tuple[FrameColumn, ...]:
        return tuple(
            _column(inputs, index, schema, values, original, verbatim)
            for index in range(len(inputs.columns))
        )

    plain = columns(verbatim=original is not None)
    variants = [
        plain,
        columns(verbatim=True),
        tuple(replace(c, dtype="iso", zone=None) if c.dtype == "datetime" else c for c in plain),
        tuple(replace(c, gap=None) if c.dtype == "object" else c for c in plain),
        tuple(replace(c, gap="") if c.dtype == "object" else c for c in plain),
        tuple(replace(c, order=c.order or _sorted_words(c.cells)) for c in plain),
    ]
    for variant in variants:
        if inputs.model.columns is None and not any(column.order for column in variant):
            yield FrameBuilder(variant, "array")
            if len(variant) == 1:
                yield FrameBuilder(variant, "vector")
        yield FrameBuilder(variant, "frame")  # A user's own class may go by names without saying.


def _column(
    inputs: Inputs, index: int, schema: Schema, values: Values, original: Any, verbatim: bool
) -> FrameColumn:
    own, known = inputs.columns[index], inputs.categories[index]
    name = str(own) if inputs.model.columns is None else inputs.model.columns[index]
    if own is None:
        return FrameColumn(name)
    column = schema.columns[place := schema.index(own)]
    # An array has lost the frame's types, but for the precision of its numbers.
    dtype = original.dtypes.iloc[index] if original is not None else None
    order = [c for c in known if c is not None] if index in inputs.coded else None
    if order is None and hasattr(dtype, "categories") and not inputs.is_traced:
        order = dtype.categories.tolist()  # type: ignore[union-attr]
    kinds = {
        "numeric": "float" if np.any(values.numbers[:, place] % 1 > 0) else "int",
        "date": "datetime",
    }
    return FrameColumn(
        name,
        place,
        "float32" if str(dtype) == "float32" else kinds.get(column.type, "object"),
        _cells(column, [*known, *(order or ())], verbatim),
        None if None in known else math.nan,
        order,
        str(zone) if column.type == "date" and (zone := getattr(dtype, "tz", None)) else None,
    )


def _cells(column: Column, known: list[Any], verbatim: bool) -> list[Any]:
    if not isinstance(column, CategoricalColumn):
        if any(isinstance(cell, str) for cell in known):
            raise InputError(f"A model needs {quoted(column.name)} to be read as categories.")
        return []
    cells: list[Any] = [False, True] if column.categories == BOOLEANS else list(column.categories)
    if not verbatim:
        cells = [math.nan if fold_text(str(cell)) in _PANDAS_GAPS else cell for cell in cells]
    for cell in known:
        if cell is not None and (index := column.vocabulary.find_value(as_text(cell))) is not None:
            cells[index] = cell
    return cells


def _sorted_words(cells: list[Any]) -> list[str] | None:
    return sorted(cell for cell in cells if isinstance(cell, str)) or None


def _with_blank_texts(source: ImportedModel, frames: FrameBuilder, values: Values) -> FrameBuilder:
    """A vectoriser refuses NaN, but takes an empty text."""
    for index, column in enumerate(frames.columns):
        if column.dtype == "object" and column.order is None:
            row = Values(values.numbers[:1].copy(), values.texts)
            row.numbers[0, column.place] = np.nan
            columns = (
                *frames.columns[:index],
                replace(column, gap=""),
                *frames.columns[index + 1 :],
            )
            forms = frames, replace(frames, columns=columns)
            works = (
                form for form in forms if isinstance(_try(source, form.transform(row)), np.ndarray)
            )
            frames = next(works, frames)
    return frames
