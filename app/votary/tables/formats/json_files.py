"""JSON and JSON Lines."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import orjson

from votary.errors import InputError, Notice, ParseError
from votary.tables.formats.frames import from_columns, from_records
from votary.tables.formats.lines import LineReader
from votary.tables.formats.table_file import TableFile
from votary.tables.table import Table

# A CSV header may well begin "[id]" or "{name}", so look a little further.
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*([\[{]|\]\s*$))')
_JSON_LINES = re.compile(r"\s*\{.*\}[ \t]*[\r\n]\s*\{")
_TEXT_OR_NAN = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")|\bNaN\b')


def is_json(file: TableFile) -> bool:
    return bool(_JSON.match(file.text_head))


def read_json(file: TableFile) -> Iterator[Table]:
    if _JSON_LINES.match(file.text_head):
        yield from _read_lines(file)
    else:
        with file.open_text() as text:
            content = text.read().lstrip("\ufeff")
        try:
            document = _parse(content)
        except orjson.JSONDecodeError as error:
            raise ParseError(f"The JSON cannot be parsed: {error}.") from None
        yield replace(_from_document(document, file), notes=["Read as JSON."])


def _parse(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:  # Python's json module writes a missing number as NaN.
        return orjson.loads(_TEXT_OR_NAN.sub(lambda found: found[1] or "null", text))


def _read_lines(file: TableFile) -> Iterator[Table]:
    keys: dict[str, None] = {}  # Writers leave out nulls, so a chunk may never mention a column.
    with file.open_text() as text:
        lines, blank_lines = LineReader(text, file.size), 0
        while block := lines.take(file.chunk_rows):
            records: list[dict[str, Any]] = []
            broken = []
            for number, line in enumerate(block, start=lines.number - len(block) + 1):
                if not line.strip():
                    continue
                try:
                    record = _parse(line)
                except orjson.JSONDecodeError:
                    record = None
                if not isinstance(record, dict):
                    fault = f"Line {number} is not a JSON object."
                    broken.append(Notice(len(records), None, fault, "bad_row"))
                    record = {}
                records.append(record)
                if not record.keys() <= keys.keys():
                    keys |= dict.fromkeys(record)
            blank_lines += len(block) - len(records)
            file.limits.check_blank_lines(blank_lines)
            file.limits.check_shape(len(records), len(keys))
            table = from_records(records, file.limits, file.schema, keys)
            faults = broken + table.faults
            yield replace(
                table, notes=["Read as JSON Lines."], faults=faults, progress=lines.progress
            )


def _from_document(document: Any, file: TableFile) -> Table:
    """Find the table in the shapes that pandas, Polars and web services write."""
    limits, schema = file.limits, file.schema
    match document:
        case [list() as names, *rows] | {"columns": list() as names, "data": list() as rows}:
            limits.check_shape(len(rows), len(names))
            for index, row in enumerate(rows):
                if not isinstance(row, list) or len(row) != len(names):
                    fault = Notice(
                        index, None, f"Expected an array of {len(names)} values.", "bad_row"
                    )
                    raise InputError.from_notices([fault])
            if not isinstance(document, dict) and not all(isinstance(n, str) for n in names):
                raise InputError("The JSON has no column names. Write each row as an object.")
            return from_columns(
                names, [[row[at] for row in rows] for at in range(len(names))], limits, schema
            )
        case list():
            return from_records(document, limits, schema)
    parts = list(document.values())
    tables = [
        part for part in parts if isinstance(part, list) and part and isinstance(part[0], dict)
    ]
    if len(tables) == 1:
        return from_records(tables[0], limits, schema)
    if parts and all(isinstance(part, list) for part in parts):
        if len({len(part) for part in parts}) > 1:
            raise InputError("The JSON's columns are not all of one length.")
        limits.check_shape(len(parts[0]), len(parts))
        return from_columns(document, parts, limits, schema)
    if parts and all(isinstance(part, dict) for part in parts):
        if all(key.isdecimal() for key in document):  # Keyed by row, not by column.
            return from_records(parts, limits, schema)
        labels = dict.fromkeys(key for part in parts for key in part)
        limits.check_shape(len(labels), len(parts))
        return from_columns(
            document, [[part.get(key) for key in labels] for part in parts], limits, schema
        )
    return from_records([document], limits, schema)
