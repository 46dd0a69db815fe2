"""Recorded rows as a table for any version of their model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from math import nan
from typing import Any

import numpy as np

from votary.schema import NumericColumn, Schema
from votary.schema.rows import ABSENT
from votary.schema.spelling import CellError, Vocabulary
from votary.support.arrays import Floats
from votary.tables import Table
from votary.tables.formats.frames import from_columns
from votary.tables.limits import Limits


def as_table(records: Sequence[tuple[Mapping[str, Any], object]], schema: Schema) -> Table:
    """From each record's row and target. It has weights only if all with a target have one.

    A row that lacks a column which this version needs has a fault, as its request would.
    """
    reader = schema.reader
    layout_of = cache(reader.layout)
    lines, faults = [], []
    for index, (sent, target) in enumerate(records):
        row = reader.nesting.flatten(sent) if reader.nesting else sent
        layout = layout_of(tuple(row))
        if layout.faults:
            faults.append(replace(layout.faults[0], row=index))
        lines.append([*(None if key is ABSENT else row[key] for key in layout.keys), target])
    names = [*(column.name for column in schema.columns), schema.target.name]
    columns: list[Any] = list(zip(*lines, strict=True))
    if schema.weight:
        weights = recorded_weights([row for row, _ in records], schema.weight)
        if not np.isnan(weights[[target is not None for _, target in records]]).any():
            names, columns = [*names, schema.weight], [*columns, np.nan_to_num(weights).tolist()]
    table = from_columns(names, columns, Limits(max_bytes=None), schema)
    return replace(table, faults=table.faults + faults)


def recorded_weights(rows: Sequence[Mapping[str, Any]], name: str) -> Floats:
    """NaN for a row with no sound weight: a request needs none, so none was ever checked."""
    column, find = NumericColumn(name=name), cache(Vocabulary([name]).find)

    def read(row: Mapping[str, Any]) -> float:
        try:
            weight, _ = column.read(next((row[key] for key in row if find(key) is not None), None))
        except CellError:
            return nan
        return weight if weight >= 0 else nan

    return np.array([read(row) for row in rows])
