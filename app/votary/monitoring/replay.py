"""Turning recorded rows into a table that any version of their model can score."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from math import nan
from typing import Any

import numpy as np

from votary.errors import Notice
from votary.records import Record
from votary.schema import NumericColumn, Schema
from votary.schema.rows import ABSENT
from votary.schema.spelling import CellError, Names, as_text, fold_text
from votary.support.arrays import Booleans, Floats
from votary.tables import MatchedTable, Table, match
from votary.tables.formats.frames import from_columns
from votary.tables.limits import Limits


def as_table(records: Sequence[tuple[Mapping[str, Any], object]], schema: Schema) -> Table:
    """Make a table of some pairs of a recorded row and its target, which may be None.

    The table has weights only if every row with a target has a weight. A row that lacks a column
    which this version needs has a fault, as its request would.
    """
    rows = [row for row, _ in records]
    targets = [target for _, target in records]
    cells_by_row, faults = _line_up(rows, schema)
    names = [column.name for column in schema.columns] + [schema.target.name]
    columns: list[Any] = [*zip(*cells_by_row, strict=True), targets]
    if schema.weight:
        weights = recorded_weights(rows, schema.weight)
        has_target = [target is not None for target in targets]
        if not np.isnan(weights[has_target]).any():
            names.append(schema.weight)
            columns.append(np.nan_to_num(weights).tolist())
    if schema.group and Names(names).find(schema.group) is None:
        names.append(schema.group)
        columns.append([group or None for group in recorded_texts(rows, schema.group, schema)])
    table = from_columns(names, columns, Limits(max_bytes=None), schema)
    return replace(table, faults=table.faults + faults)


def outcomes_table(records: Sequence[Record], schema: Schema) -> Table:
    """Make a table of some records' outcomes, and of their rows as those outcomes left them."""
    return as_table([(corrected_row(record, schema), record.target) for record in records], schema)


def corrected_row(record: Record, schema: Schema) -> Mapping[str, Any]:
    """Return a record's row, with the exposure that its outcome gave in place of the request's."""
    if not record.corrections:
        return record.row
    by_name = {fold_text(name): cell for name, cell in record.corrections.items()}
    row = schema.reader.nesting.flatten(record.row)
    return {key: by_name.get(fold_text(key), cell) for key, cell in row.items()}


def exposure_factors(records: Sequence[Record], schema: Schema) -> Floats:
    """Return each record's corrected exposure over its request's, or 1 if it has no correction."""
    factors = np.ones(len(records))
    places = [place for place, record in enumerate(records) if record.corrections]
    if not places or schema.exposure_place is None:
        return factors
    exposure_only = Schema((schema.columns[schema.exposure_place],), schema.target)
    flatten = schema.reader.nesting.flatten
    sent, _ = read_rows([flatten(records[place].row) for place in places], exposure_only)
    corrected, _ = read_rows(
        [corrected_row(records[place], schema) for place in places], exposure_only
    )
    # Another version may have answered a row whose exposure this one cannot read.
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = corrected.values.numbers[:, 0] / sent.values.numbers[:, 0]
    factors[places] = np.where(np.isfinite(ratios) & (ratios > 0), ratios, 1)
    return factors


def read_rows(rows: Sequence[Mapping[str, Any]], schema: Schema) -> tuple[MatchedTable, Booleans]:
    """Read recorded rows as a version would, and mark those that have no fault."""
    matched = match(as_table([(row, None) for row in rows], schema), schema)
    sound = np.ones(len(rows), np.bool_)
    sound[[fault.row or 0 for fault in matched.faults]] = False
    return matched, sound


def recorded_weights(rows: Sequence[Mapping[str, Any]], name: str) -> Floats:
    """Read each row's weight from the column `name`, or NaN if the row has no sound weight.

    A request needs no weight, so none was checked when the row was recorded.
    """
    column = NumericColumn(name=name)

    def read_weight(cell: Any) -> float:
        try:
            weight, _ = column.read(None if cell is ABSENT else cell)
        except CellError:
            return nan
        return weight if weight >= 0 else nan

    return np.array([read_weight(cell) for cell in _cells(rows, name)])


def recorded_texts(
    rows: Sequence[Mapping[str, Any]], name: str, schema: Schema
) -> list[str | None]:
    """Return each row's text in a column: "" for a gap, and None if the row lacks the column."""
    nesting = schema.expecting([name]).reader.nesting
    if nesting:
        rows = [nesting.flatten(row) for row in rows]
    return [_as_text(cell) for cell in _cells(rows, name)]


def _as_text(cell: Any) -> str | None:
    if cell is ABSENT:
        return None
    try:
        return as_text(cell)
    except CellError:  # A column that is no feature may hold anything, such as a list.
        return ""


def _cells(rows: Sequence[Mapping[str, Any]], name: str) -> Iterator[Any]:
    """Yield each row's cell in a column that need not be a feature, or ABSENT."""
    find = cache(Names([name]).find)
    for row in rows:
        cells = (cell for key, cell in row.items() if find(key) is not None)
        yield next(cells, ABSENT)


def _line_up(
    rows: Sequence[Mapping[str, Any]], schema: Schema
) -> tuple[list[list[Any]], list[Notice]]:
    """Return each row's cells in the schema's order, and a fault for each row that does not fit."""
    reader = schema.reader
    layout_of = cache(reader.layout)
    cells_by_row = []
    faults = []
    for index, row in enumerate(rows):
        if reader.nesting:
            row = reader.nesting.flatten(row)
        layout = layout_of(tuple(row))
        if layout.faults:
            faults.append(replace(layout.faults[0], row=index))
        cells_by_row.append([None if key is ABSENT else row[key] for key in layout.keys])
    return cells_by_row, faults
