"""Tying a model's traced features to the schema's columns and values."""

import math
from functools import reduce
from typing import Any

import numpy as np

from votary.ensemble.column_map import MAPPING, ColumnMap
from votary.ensemble.frames import FrameBuilder
from votary.errors import quoted
from votary.schema import Column, Schema
from votary.support.arrays import require
from votary.training.importing.tracing import Trace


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
        place, cells = frames.columns[trace.column].place, frames.columns[trace.column].cells
        column = schema.columns[place]
        table = _table(trace, column, cells)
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
