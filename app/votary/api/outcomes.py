"""Reading the body of `POST /feedback`. Importing this module imports Polars."""

from typing import TypeAlias

from votary import tables
from votary.api.bodies import Body
from votary.errors import InputError, Notice, listed, quoted
from votary.schema import Label, Schema, Target, TextColumn
from votary.service.ids import as_id, read_ids

Outcome: TypeAlias = tuple[str, Label]  # An id, with its value or its class as the model spells it.

_DEFAULT_ID_COLUMN = "id"


def read_outcomes(body: Body, target: Target, id_column: str | None) -> list[Outcome]:
    """Read the outcomes in a table or in a JSON object."""
    if body.is_table:
        return _from_table(body, target, id_column or _DEFAULT_ID_COLUMN)
    if id_column:
        raise InputError("`id` names a column of a table. In JSON the ids go in 'ids'.")
    return _from_json(body, target)


def _from_table(body: Body, target: Target, id_column: str) -> list[Outcome]:
    """Read a table. A row with a blank target has no outcome yet, and is passed over."""
    table = body.table(tables.ReadOptions(header=True), _schema(target, id_column))
    ids = table.column(id_column).to_list()
    labels = _labels_by_row(table, target)
    return [(as_id(ids[row], row), label) for row, label in labels.items()]


def _from_json(body: Body, target: Target) -> list[Outcome]:
    document = body.json()
    _check_keys(document)
    cells = document["targets"]
    if type(cells) is not list or not cells:
        raise InputError("'targets' must be a list of one outcome or more.")
    body.check_rows(len(cells))
    ids = read_ids(document["ids"], len(cells), "target")

    rows = [{target.name: cell} for cell in cells]
    table = tables.read_table(rows, schema=_schema(target, _DEFAULT_ID_COLUMN))
    labels = _labels_by_row(table, target)
    for row, cell in enumerate(cells):
        if row not in labels:
            message = f"{quoted(cell)} is no outcome. Leave out an id that has none yet."
            raise InputError.from_notices([Notice(row, target.name, message, "bad_cell")])
    return [(ids[row], label) for row, label in labels.items()]


def _check_keys(document: object) -> None:
    rule = 'The body must be like {"ids": [...], "targets": [...]}'
    if type(document) is not dict:
        raise InputError(f"{rule}.")
    if document.keys() != {"ids", "targets"}:
        raise InputError(f"{rule}; it has the keys {listed(document, 5)}.")


def _labels_by_row(table: tables.Table, target: Target) -> dict[int, Label]:
    """Return the class or the value of each row whose target is not blank."""
    name = table.column(target.name).name
    faults = [fault for fault in table.faults if fault.column in (None, name)]
    if faults:
        raise InputError.from_notices(faults)
    matched = tables.match_targets(table, target)
    if matched is None:
        return {}
    values, rows = matched
    labels = [target.classes[index] for index in values] if target.classes else values.tolist()
    return dict(zip(rows.tolist(), labels, strict=True))


def _schema(target: Target, id_column: str) -> Schema:
    """Return a schema for outcomes. With a schema, the reader trims no row or column as clutter."""
    ids = TextColumn(name=id_column, typical=0, example="")
    return Schema((ids,), target)
