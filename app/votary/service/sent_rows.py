"""Taking what is needed from rows as they were sent, before the parsed body is let go."""

from typing import Any

import orjson

from votary.errors import InputError, Notice, TooLargeError, listed
from votary.schema import Rows, Schema
from votary.schema.plain_json import row_texts
from votary.schema.spelling import CellError, Vocabulary, as_text, fold_text
from votary.service.ids import read_ids

_MIN_ROWS_FOR_HEADER = 50


def take_ids(rows: Rows, column: str, schema: Schema) -> None:
    """Set the rows' ids from a column, which then draws no warning as an unknown column."""
    if rows.ids is not None:
        raise InputError("The ids are given both as 'ids' and with `id`. Give one of the two.")
    rows.ids = [
        _id_cell(_as_object(row, schema), column, index) for index, row in enumerate(rows.sent())
    ]
    read_ids(rows.ids, len(rows.values), "row")
    rows.warnings = [warning for warning in rows.warnings if not _calls_unknown(warning, column)]


def spell_rows(rows: Rows, schema: Schema, max_characters: int) -> None:
    """Set the rows' JSON. Many rows share one header, since names may outweigh cells many times."""
    has_header = len(rows.values.numbers) >= _MIN_ROWS_FOR_HEADER
    if rows.plain_json and not has_header:
        rows.spelled = row_texts(rows.plain_json)
        for text in rows.spelled:
            if text[0] == "[":
                rows.header = schema.plain_json.names
        return
    texts = []
    characters = 0
    for sent in rows.sent():
        row = _as_object(sent, schema)
        if has_header and not rows.header:
            rows.header = tuple(row)
        if has_header and tuple(row) == rows.header:
            text = _spell_row(list(row.values()))
        else:
            text = _spell_row(row)
        characters += len(text)
        if characters > max_characters:
            raise TooLargeError(
                f"The rows are too large to record: they hold over {max_characters:,} characters. "
                "Split the request."
            )
        texts.append(text)
    rows.spelled = texts


def _as_object(row: Any, schema: Schema) -> dict[str, Any]:
    """Return a row keyed by column, even if it was sent as an array."""
    if type(row) is dict:
        return row
    names = schema.reader.names_for(len(row)) or ()
    return dict(zip(names, row, strict=True))


def _id_cell(row: dict[str, Any], column: str, index: int) -> object:
    """Return a row's cell in the column of ids, however the row spells that column's name."""
    if column in row:
        return row[column]
    names = list(row)
    position = Vocabulary(names).find(column)
    if position is None:
        message = f"The column of ids is absent. The row has {listed(names, 10)}."
        raise InputError.from_notices([Notice(index, column, message, "absent_column")])
    return row[names[position]]


def _calls_unknown(warning: Notice, column: str) -> bool:
    return warning.code == "unknown_column" and fold_text(warning.column or "") == fold_text(column)


def _spell_row(row: dict[str, Any] | list[Any]) -> str:
    try:
        return orjson.dumps(row, default=_spell_cell).decode()
    except TypeError:  # The row has a cell that no model reads, such as one nested hundreds deep.
        if isinstance(row, list):
            return orjson.dumps([_writable_cell(cell) for cell in row]).decode()
        writable = {name: _writable_cell(cell) for name, cell in row.items()}
        return orjson.dumps(writable).decode()


def _spell_cell(cell: object) -> str:
    """Return the text of a cell whose type JSON lacks."""
    try:
        return as_text(cell)
    except CellError:
        return str(cell)


def _writable_cell(cell: object) -> object:
    """Return a cell's JSON, or else a huge integer's digits, or else None."""
    try:
        # The list makes the cell as deeply nested as it is in its row.
        in_brackets = orjson.dumps([cell], default=_spell_cell)
    except TypeError:
        return str(cell) if type(cell) is int else None
    return orjson.Fragment(in_brackets[1:-1])
