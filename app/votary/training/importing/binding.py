"""Tying a model's traced features to the schema's columns and values."""

import math

import numpy as np

from votary.ensemble.column_map import MAPPING, ColumnMap
from votary.ensemble.contracts import ColumnContract
from votary.ensemble.frames import FrameBuilder
from votary.errors import quoted
from votary.schema import Column, Schema
from votary.support.arrays import require
from votary.training.importing.tracing import Step, Trace


def column_map(
    traces: list[Trace],
    frames: FrameBuilder,
    schema: Schema,
    *,
    takes_gaps: bool,
    zeros_are_gaps: bool,
) -> ColumnMap:
    """Return the map from the schema's values to the traced features.

    Raises ValueError if a feature is not a number.
    """
    mappings = np.zeros(len(traces), MAPPING)
    entries: list[tuple[float, float]] = []
    steps: list[Step] = []
    for index, trace in enumerate(traces):
        frame_column = frames.columns[trace.column]
        column = schema.columns[frame_column.place]
        assert isinstance(frame_column, ColumnContract)
        table = _lookup_table(trace, column, frame_column)
        gap = _gap_feature(trace, frame_column)
        other = trace.other
        if not takes_gaps:  # Then the feature of the column's typical value stands in for NaN.
            typical = _typical_feature(trace, column, table)
            gap = _filled(gap, typical)
            other = _filled(other, typical)
            if table is not None:
                table = {value: _filled(feature, typical) for value, feature in table.items()}
        if table is None:
            first = len(steps)
            steps += trace.steps
            last = len(steps)
        else:
            first = len(entries)
            entries += sorted(table.items())
            last = len(entries)
        mappings[index] = (frame_column.place, gap, table is not None, other, first, last)
    entry_array = np.array(entries, float).reshape(-1, 2)
    step_array = np.array(steps, float).reshape(-1, len(Step._fields))
    return ColumnMap(mappings, entry_array, step_array, zeros_are_gaps)


def _lookup_table(
    trace: Trace, column: Column, contract: ColumnContract
) -> dict[float, float] | None:
    """Return the feature for each of the schema's values, or None if arithmetic gives it.

    Values whose feature is `trace.other` are left out.
    """
    if not column.levels:
        only_flags_gaps = trace.table == {}
        require(
            column.type == "numeric" or only_flags_gaps,
            f"the {column.type} column {quoted(column.name)} cannot be compiled",
        )
        if trace.table is None:
            return None
        table = {float(category): feature for category, feature in trace.table.items()}
        if contract.dtype == "float32":  # A request spells such a number in its shortest form.
            table |= {float(str(np.float32(cell))): feature for cell, feature in table.items()}
        return table
    table = {}
    for index, cell in enumerate(contract.cells):
        if trace.table is None:
            require(not isinstance(cell, str), f"the column {quoted(column.name)} is not encoded")
            table[float(index)] = trace.scale(cell)
        elif cell in trace.table:
            table[float(index)] = trace.table[cell]
    return table


def _gap_feature(trace: Trace, contract: ColumnContract) -> float:
    """Return the feature of a gap, which is that of "" for a model that was fitted on blanks."""
    is_blank = contract.gap == "blank" or "" in (contract.categories or ())
    if is_blank and trace.table is not None:
        return trace.table.get("", trace.other)
    return float(trace.gap)


def _typical_feature(trace: Trace, column: Column, table: dict[float, float] | None) -> float:
    if table is None:
        return trace.scale(column.typical)
    return table.get(column.typical, trace.other)


def _filled(feature: float, filler: float) -> float:
    return filler if math.isnan(feature) else feature
