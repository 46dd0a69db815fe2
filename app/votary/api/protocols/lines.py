"""Bodies with a row on each line, as SageMaker sends them: CSV and JSON Lines.

SageMaker joins answers to rows by their position. So, unlike the reader of files that people
saved, this one skips nothing: no title, no blank row, no repeated header.
"""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import polars as pl

from votary import tables
from votary.api.bodies import JSON_LINES_TYPES, Body
from votary.api.json_reading import check_containers, parse_json
from votary.api.protocols.adapter import nan_spellings
from votary.api.protocols.dataframes import read_records
from votary.api.table_files import open_text_file, table_rows
from votary.errors import InputError, ParseError, counted, quoted
from votary.schema import Rows, Schema
from votary.schema.rows import ABSENT
from votary.tables.formats.json_files import is_json
from votary.tables.formats.lines import LineReader
from votary.tables.formats.table_file import TableFile
from votary.tables.limits import Limits
from votary.tables.table import ColumnNames, made_up_name

_SEPARATORS = ",\t;|"
_LINES_AT_ONCE = 500
_SAMPLE_CHARACTERS = 2**20


def read_table(body: Body, schema: Schema) -> Rows:
    options = tables.ReadOptions(encoding=body.encoding)
    if source := open_text_file(body.content, options, schema, body.settings):
        if body.media_type in JSON_LINES_TYPES:
            return _read_json_lines(source, schema, body)
        if not is_json(source):
            return table_rows(_read_csv(source, schema), schema)
    table = body.table(schema=schema)
    if table.skipped:
        raise InputError("The table has empty rows or repeats its header. Remove those rows.")
    return table_rows(table, schema)


def _lines(source: TableFile) -> Iterator[str]:
    with source.open_text() as text:
        reader = LineReader(text, source.size)
        while lines := reader.take(_LINES_AT_ONCE):
            yield from lines


def _read_json_lines(source: TableFile, schema: Schema, body: Body) -> Rows:
    lines = list(islice(_lines(source), 2 * body.settings.max_rows + 1))
    if len(lines) <= 2 * body.settings.max_rows:  # Or rows may follow that were not read.
        while lines and not lines[-1].strip():
            lines.pop()
    body.check_rows(len(lines))
    check_containers("\n".join(lines).encode(), body.settings.max_rows)
    # SageMaker's own algorithms take each row as {"features": [...]}.
    wrapper = None if any(column.name == "features" for column in schema.columns) else {"features"}
    rows = []
    for number, line in enumerate(lines, start=1):
        try:
            row = parse_json(line.encode(), body.settings.max_rows)
        except ParseError:
            raise ParseError(f"Line {number} is not one row in JSON: {quoted(line)}.") from None
        rows.append(row["features"] if type(row) is dict and row.keys() == wrapper else row)
    return read_records(rows, schema, body)


def _read_csv(source: TableFile, schema: Schema) -> tables.Table:
    lines = _lines(source)
    first_line = next(lines, "")
    separator = _find_separator(first_line[:_SAMPLE_CHARACTERS], schema, source.limits)
    records = _records(chain([first_line], lines), separator, source.limits)
    if (cells := next(records, None)) is None:
        raise InputError("The table is empty.")
    source.limits.check_shape(0, len(cells))
    if _is_header(cells, schema):
        header = ColumnNames.from_cells(cells)
    else:
        header, records = ColumnNames(_names_by_place(cells, schema)), chain([cells], records)

    frames, height = [], 0
    while block := list(islice(records, _LINES_AT_ONCE)):
        source.limits.check_shape(height := height + len(block), len(cells))
        frames.append(pl.DataFrame(block, dict.fromkeys(header.names, pl.String), orient="row"))
    if not frames:
        raise InputError("The table has no rows.")
    frame = _tidy(pl.concat(frames, rechunk=True), schema)
    return tables.Table(frame, header, warnings=source.encoding_warnings, typed=False)


def _find_separator(line: str, schema: Schema, limits: Limits) -> str:
    for separator in _SEPARATORS:
        if separator in line:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            limits.check_shape(0, len(cells))
            if schema.reader.names_for(len(cells)) or _is_header(cells, schema):
                return separator
    return ","


def _records(lines: Iterable[str], separator: str, limits: Limits) -> Iterator[list[str]]:
    """The cells of each row, which must be as many as the first has."""
    reader = csv.reader(
        (f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True, strict=True
    )
    width = empty_lines = 0
    try:
        for cells in reader:
            width = width or len(cells) or 1
            if not cells and width > 1:  # Harmless at the end, where it shifts no answer.
                limits.check_blank_lines(empty_lines := empty_lines + 1)
            elif empty_lines:
                raise InputError(
                    f"There is an empty line above line {reader.line_num}. Remove it, or write a "
                    f"row of missing values as {quoted(separator * (width - 1))}."
                )
            elif cells and (len(cells) < width or any(cells[width:])):
                raise InputError(
                    f"Line {reader.line_num} has {counted(len(cells), 'cell')} where {width} are "
                    "expected. Check its separators and quotes."
                )
            else:
                yield cells[:width] or [""]
    except csv.Error as error:
        raise ParseError(f"Line {reader.line_num} is not valid CSV: {error}.") from None


def _is_header(cells: list[str], schema: Schema) -> bool:
    """Whether a line names the model's columns, or so many that it was meant to."""
    required = schema.reader.required
    if required and cells[: len(required)] == required:
        return True
    named = [key for key in schema.reader.layout(cells).keys if key is not ABSENT]
    if not named or 2 * len(named) < len(required):
        return False
    if len(named) >= len(required) and not all(name.isdecimal() for name in named):
        return True
    try:  # A column may be named "0", or as one of the categories.
        schema.read_rows([cells]).check_strictly()
    except InputError:
        return True
    return False


def _names_by_place(cells: list[str], schema: Schema) -> list[str]:
    if names := schema.reader.names_for(len(cells)):
        return names
    names = [made_up_name(place) for place in range(len(cells))]  # As training without a header.
    if schema.reader.layout(names).faults:
        raise InputError(
            "Line 1 does not name the model's columns, so it is a row. "
            + schema.reader.describe_width(len(cells))
        )
    return names


def _tidy(frame: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """Make gaps of blanks and of NumPy's `nan`, and refuse rows that stray quotes have joined."""
    keys: list[Any] = schema.reader.layout(frame.columns).keys
    for column, key in zip(schema.columns, keys, strict=True):
        if key is ABSENT:
            continue
        cells = frame[key]
        if column.type != "text" and len(joined := cells.filter(cells.str.contains("\n"))):
            raise InputError(
                f"The cell {quoted(joined[0])} of {quoted(key)} spans lines. Check its quotes."
            )
        frame = frame.with_columns(cells.replace(["", *nan_spellings(column)], None))
    return frame
