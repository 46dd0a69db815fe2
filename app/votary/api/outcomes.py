"""Reading the body of `POST /feedback`. Importing this imports Polars."""

import numpy as np

from votary import tables
from votary.api.bodies import Body
from votary.errors import InputError, Notice, listed, quoted
from votary.schema import Label, Schema, Target, TextColumn
from votary.service.ids import as_id, read_ids


def read_outcomes(body: Body, target: Target, id_column: str | None) -> list[tuple[str, Label]]:
    """Each id with its class, as the model spells it, or its value."""
    if body.is_table:
        return _read_table(body, target, id_column or "id")
    if id_column:
        raise InputError("`id` names a column of a table. In JSON the ids go in 'ids'.")
    document = body.json()
    if type(document) is not dict or document.keys() != {"ids", "targets"}:
        keys = f"; it has the keys {listed(document, 5)}" if type(document) is dict else ""
        raise InputError(f'The body must be like {{"ids": [...], "targets": [...]}}{keys}.')
    cells = document["targets"]
    if type(cells) is not list or not cells:
        raise InputError("'targets' must be a list of one outcome or more.")
    body.check_rows(len(cells))
    ids = read_ids(document["ids"], len(cells), "target")
    table = tables.read_table([{target.name: cell} for cell in cells], schema=_schema(target, "id"))
    labels = _read_labels(table, target)
    if gaps := [row for row in range(len(cells)) if row not in labels]:
        message = f"{quoted(cells[gaps[0]])} is no outcome. Leave out an id that has none yet."
        raise InputError.from_notices([Notice(gaps[0], target.name, message, "bad_cell")])
    return [(ids[row], label) for row, label in labels.items()]


def _read_table(body: Body, target: Target, id_column: str) -> list[tuple[str, Label]]:
    """A row with a blank target has no outcome yet, and is passed over."""
    table = body.table(tables.ReadOptions(header=True), _schema(target, id_column))
    ids = table.column(id_column).to_list()
    return [(as_id(ids[row], row), label) for row, label in _read_labels(table, target).items()]


def _read_labels(table: tables.Table, target: Target) -> dict[int, Label]:
    name = table.column(target.name).name
    if faults := [fault for fault in table.faults if fault.column in (None, name)]:
        raise InputError.from_notices(faults)
    values, rows = tables.match_targets(table, target) or (np.empty(0), np.empty(0, np.int64))
    labels = [target.classes[index] for index in values] if target.classes else values.tolist()
    return dict(zip(rows.tolist(), labels, strict=True))


def _schema(target: Target, id_column: str) -> Schema:
    """Given one, the reader trims no row or column as a saved file's clutter."""
    return Schema((TextColumn(name=id_column, typical=0, example=""),), target)
