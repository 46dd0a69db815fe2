"""Tying a model's columns to the schema's: as a frame for the model, and as a compiled map."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from votary.ensemble.column_map import MAPPING, ColumnMap
from votary.ensemble.frames import FrameBuilder
from votary.errors import InputError, quoted
from votary.schema import CategoricalColumn, Column, Schema, Values
from votary.schema.spelling import as_text, fold_text
from votary.support.arrays import Floats, require
from votary.training.importing.inputs import Inputs
from votary.training.importing.tracing import Trace

_PANDAS_GAPS = {"na", "nan", "none"}  # Votary may keep these as categories; pandas never did.


def frame_builders(inputs: Inputs, schema: Schema, values: Values) -> Iterator[FrameBuilder]:
    """The likeliest first. A model does not say whether it took categories, or dates, as text."""
    places = [-1 if name is None else schema.index(name) for name in inputs.columns]
    cells = [
        _cells(schema.columns[place], known) if place >= 0 else []
        for place, known in zip(places, inputs.categories, strict=True)
    ]
    dtypes = [_dtype(schema.columns[place], values.numbers[:, place]) for place in places]
    for place in inputs.source.categories:
        dtypes[place] = "category"
    orders = [
        known or sorted({cell for cell in own if cell == cell}, key=str)
        for known, own in zip(inputs.categories, cells, strict=True)
    ]
    plain = FrameBuilder(inputs.source.columns, places, dtypes, cells, orders)
    yield plain
    if "datetime" in dtypes:
        yield replace(plain, dtypes=["iso" if one == "datetime" else one for one in dtypes])
    if any(cells):
        yield replace(
            plain,
            dtypes=["category" if own else one for one, own in zip(dtypes, cells, strict=True)],
        )
    if inputs.source.columns is None:  # A user's own class may go by names without saying so.
        yield replace(plain, names=[str(name) for name in inputs.columns])


def column_map(
    traces: list[Trace],
    frames: FrameBuilder,
    schema: Schema,
    *,
    takes_gaps: bool,
    zeros_are_gaps: bool,
) -> ColumnMap:
    """Raises ValueError if a feature is not a number."""
    mappings, entries, steps = np.zeros(len(traces), MAPPING), list[Any](), list[Any]()
    for index, trace in enumerate(traces):
        place = frames.places[trace.column]
        column = schema.columns[place]
        table = _table(trace, column, frames.cells[trace.column])
        gap, other = float(trace.gap), trace.other
        if not takes_gaps:
            usual = (
                _scaled(trace, column.typical)
                if table is None
                else table.get(column.typical, other)
            )
            gap, other = (usual if math.isnan(value) else value for value in (gap, other))
            table = table and {key: usual if v != v else v for key, v in table.items()}
        rows, added = (steps, trace.steps) if table is None else (entries, sorted(table.items()))
        mappings[index] = place, gap, table is not None, other, len(rows), len(rows) + len(added)
        rows += added
    arrays = np.array(entries, float).reshape(-1, 2), np.array(steps, float).reshape(-1, 6)
    return ColumnMap(mappings, *arrays, zeros_are_gaps)


def _table(trace: Trace, column: Column, cells: list[Any]) -> dict[float, float] | None:
    """By the schema's values, without those that give `trace.other`."""
    if not column.levels:
        is_number = column.type == "numeric" or trace.table == {}
        require(is_number, f"the {column.type} column {quoted(column.name)} cannot be compiled")
        return trace.table and {float(key): value for key, value in trace.table.items()}
    table = {}
    for index, cell in enumerate(cells):
        if cell != cell:
            table[float(index)] = float(trace.gap)
        elif trace.table is None:
            require(not isinstance(cell, str), f"the column {quoted(column.name)} is not encoded")
            table[float(index)] = _scaled(trace, cell)
        elif cell in trace.table:
            table[float(index)] = trace.table[cell]
    return table


def _scaled(trace: Trace, value: float) -> float:
    return reduce(lambda result, step: step.apply(result), trace.steps, float(value))


def _cells(column: Column, known: list[Any]) -> list[Any]:
    if not isinstance(column, CategoricalColumn):
        if any(isinstance(cell, str) for cell in known):
            raise InputError(f"A model needs {quoted(column.name)} to be read as categories.")
        return []
    words = [fold_text(category) for category in column.categories]
    cells: list[Any] = list(column.categories)
    if not any(isinstance(cell, str) for cell in known) and set(words) <= {"true", "false"}:
        cells = [word == "true" for word in words]
    cells = [
        math.nan if word in _PANDAS_GAPS else cell for word, cell in zip(words, cells, strict=True)
    ]
    for cell in known:
        if (index := column.vocabulary.find_value(as_text(cell))) is not None:
            cells[index] = cell
    return cells


def _dtype(column: Column, numbers: Floats) -> str:
    if column.type == "numeric":
        return "float" if np.any(numbers % 1 > 0) else "int"
    return "datetime" if column.type == "date" else "object"
