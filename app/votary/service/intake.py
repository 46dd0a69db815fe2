"""Taking a request's ids, and its rows as they were sent, before its parsed body is let go."""

from typing import Any

import orjson

from votary.errors import InputError
from votary.schema import Rows, Schema
from votary.schema.spelling import CellError, as_text, fold_text
from votary.service.ids import ids_in, read_ids


def take_ids(rows: Rows, column: str, schema: Schema) -> None:
    """Find the rows' ids in a column, which then draws no warning as an unknown one."""
    if rows.ids is not None:
        raise InputError("The ids are given both as 'ids' and with `id`. Give one of the two.")
    rows.ids = list(ids_in((_keyed(row, schema) for row in rows.sent()), column))
    read_ids(rows.ids, len(rows.values), "row")
    rows.warnings = [
        warning
        for warning in rows.warnings
        if warning.code != "unknown_column" or fold_text(warning.column or "") != fold_text(column)
    ]


def spell_rows(rows: Rows, schema: Schema, most_characters: int) -> list[str] | None:
    """Each row as a JSON object, or None if together they are too long."""
    texts = []
    for sent in rows.sent():
        row = _keyed(sent, schema)
        try:
            text = orjson.dumps(row, _spell_cell).decode()
        except TypeError:  # A cell that no model reads, such as one nested hundreds deep.
            text = orjson.dumps({key: _writable(cell) for key, cell in row.items()}).decode()
        if (most_characters := most_characters - len(text)) < 0:
            return None
        texts.append(text)
    return texts


def _keyed(row: Any, schema: Schema) -> dict[str, Any]:
    if type(row) is dict:
        return row
    return dict(zip(schema.reader.names_for(len(row)) or (), row, strict=True))


def _spell_cell(cell: object) -> str:
    try:
        return as_text(cell)
    except CellError:
        return str(cell)


def _writable(cell: object) -> object:
    try:
        return orjson.Fragment(orjson.dumps([cell], _spell_cell)[1:-1])
    except TypeError:
        return str(cell) if type(cell) is int else None
