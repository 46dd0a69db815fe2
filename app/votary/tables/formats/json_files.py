"""Reading JSON and JSON Lines."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import orjson

from votary.errors import InputError, Notice, ParseError, quoted
from votary.support.long_integers import quote_long_integers
from votary.tables.formats.frames import from_columns, from_records
from votary.tables.formats.lines import LineReader
from votary.tables.formats.table_file import BYTE_ORDER_MARK, TableFile
from votary.tables.table import Table

# A CSV header may well begin "[id]" or "{name}", so look a little further.
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*([\[{]|\]\s*$))')
_JSON_LINES = re.compile(r"\s*\{.*\}[ \t]*[\r\n]\s*\{")
_TEXT_OR_NAN = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")|\bNaN\b')


def is_json(file: TableFile) -> bool:
    """Return whether a text starts as JSON or JSON Lines does, and refuse JSON under a remark."""
    first_line, _, rest = file.text_head.partition("\n")
    if first_line.startswith(("```", "//")) and _JSON.match(rest):
        raise ParseError(f"Line 1 is not JSON: {quoted(first_line.strip())}. Remove it.")
    return bool(_JSON.match(file.text_head))


def read_json(file: TableFile) -> Iterator[Table]:
    """Yield the rows of JSON Lines in chunks, or the table in a JSON document as one chunk."""
    if _JSON_LINES.match(file.text_head):
        yield from _read_lines(file)
        return
    with file.open_text() as text:
        content = text.read().lstrip(BYTE_ORDER_MARK)
    try:
        document = _parse(content)
    except orjson.JSONDecodeError as error:
        raise ParseError(f"The JSON cannot be parsed: {error}.") from None
    yield replace(_from_document(document, file), notes=["Read as JSON."])


def _parse(text: str) -> Any:
    text = quote_long_integers(text)
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:  # Python's json module writes a missing number as NaN.
        with_nulls = _TEXT_OR_NAN.sub(lambda match: match[1] or "null", text)
        return orjson.loads(with_nulls)


def _read_lines(file: TableFile) -> Iterator[Table]:
    keys: dict[str, None] = {}  # Writers leave out nulls, so a chunk may never mention a column.
    blank_lines = 0
    with file.open_text() as text:
        reader = LineReader(text, file.size)
        while lines := reader.take(file.chunk_rows):
            records, faults = _parse_lines(lines, first_number=reader.number - len(lines) + 1)
            for record in records:
                if not record.keys() <= keys.keys():
                    keys |= dict.fromkeys(record)
            blank_lines += len(lines) - len(records)
            file.limits.check_blank_lines(blank_lines)
            file.limits.check_shape(len(records), len(keys))
            table = from_records(records, file.limits, file.schema, keys)
            notes: list[str | Notice] = ["Read as JSON Lines."]
            yield replace(
                table, notes=notes, faults=faults + table.faults, progress=reader.progress
            )


def _parse_lines(lines: list[str], first_number: int) -> tuple[list[dict[str, Any]], list[Notice]]:
    """Return a record for each line that is not blank. A broken line's is empty, with a fault."""
    records: list[dict[str, Any]] = []
    faults = []
    for number, line in enumerate(lines, start=first_number):
        if not line.strip():
            continue
        try:
            record = _parse(line)
        except orjson.JSONDecodeError:
            record = None
        if not isinstance(record, dict):
            statement = f"Line {number} is not a JSON object."
            faults.append(Notice(len(records), None, statement, "bad_row", names_line=True))
            record = {}
        records.append(record)
    return records, faults


def _from_document(document: Any, file: TableFile) -> Table:
    """Find the table in the shapes that pandas, Polars and web services write."""
    match document:
        case [list() as names, *rows]:
            _check_arrays(names, rows, file)
            if not all(isinstance(name, str) for name in names):
                raise InputError("The JSON has no column names. Write each row as an object.")
            return _from_arrays(names, rows, file)
        case {"columns": list() as names, "data": list() as rows}:
            _check_arrays(names, rows, file)
            return _from_arrays(names, rows, file)
        case list():
            return from_records(document, file.limits, file.schema)
    return _from_object(document, file)


def _check_arrays(names: list[Any], rows: list[Any], file: TableFile) -> None:
    file.limits.check_shape(len(rows), len(names))
    for index, row in enumerate(rows):
        if not isinstance(row, list) or len(row) != len(names):
            fault = Notice(index, None, f"Expected an array of {len(names)} values.", "bad_row")
            raise InputError.from_notices([fault])


def _from_arrays(names: list[Any], rows: list[Any], file: TableFile) -> Table:
    columns = [[row[place] for row in rows] for place in range(len(names))]
    return from_columns(names, columns, file.limits, file.schema)


def _from_object(document: dict[str, Any], file: TableFile) -> Table:
    """Read an object that holds a list of records, or columns, or rows, or is itself one row."""
    parts = list(document.values())
    record_lists = [part for part in parts if _is_list_of_records(part)]
    if len(record_lists) == 1:
        return from_records(record_lists[0], file.limits, file.schema)
    if parts and all(isinstance(part, list) for part in parts):
        if len({len(part) for part in parts}) > 1:
            raise InputError("The JSON's columns are not all of one length.")
        file.limits.check_shape(len(parts[0]), len(parts))
        return from_columns(document, parts, file.limits, file.schema)
    if parts and all(isinstance(part, dict) for part in parts):
        if all(key.isdecimal() for key in document):  # Keyed by row, not by column.
            return from_records(parts, file.limits, file.schema)
        row_labels = dict.fromkeys(label for part in parts for label in part)
        file.limits.check_shape(len(row_labels), len(parts))
        columns = [[part.get(label) for label in row_labels] for part in parts]
        return from_columns(document, columns, file.limits, file.schema)
    return from_records([document], file.limits, file.schema)


def _is_list_of_records(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)
