"""Recorded rows as a table for any version of their model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from votary.schema import Schema
from votary.schema.rows import ABSENT
from votary.tables import Table
from votary.tables.formats.frames import from_columns
from votary.tables.limits import Limits


def as_table(
    rows: Sequence[Mapping[str, Any]], schema: Schema, targets: Sequence[object] | None = None
) -> Table:
    """A row that lacks a column which this version needs has a fault, as its request would."""
    reader = schema.reader
    layout_of = cache(reader.layout)
    lines, faults = [], []
    for index, sent in enumerate(rows):
        row = reader.nesting.flatten(sent) if reader.nesting else sent
        layout = layout_of(tuple(row))
        if layout.faults:
            faults.append(replace(layout.faults[0], row=index))
        lines.append([None if key is ABSENT else row[key] for key in layout.keys])
    names = [column.name for column in schema.columns]
    columns: list[Any] = list(zip(*lines, strict=True))
    if targets is not None:
        names, columns = [*names, schema.target.name], [*columns, targets]
    table = from_columns(names, columns, Limits(max_bytes=None), schema)
    return replace(table, faults=table.faults + faults)
