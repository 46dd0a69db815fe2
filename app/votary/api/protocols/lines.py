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
from votary.tables.formulas import unescape_formulas
from votary.tables.limits import Limits
from votary.tables.table import ColumnNames, made_up_name
from votary.tables.trimming import reject_closing_sums

_SEPARATORS = ",\t;|"
_LINES_AT_ONCE = 500
_SAMPLE_CHARACTERS = 2**20


def read_table(body: Body, schema: Schema) -> Rows:
    """Read a body that is a table, with exactly one row for each that was sent."""
    options = tables.ReadOptions(encoding=body.encoding)
    file = open_text_file(body.content, options, schema, body.settings)
    if file is not None:
        if body.media_type in JSON_LINES_TYPES:
            return _read_json_lines(file, schema, body)
        if not is_json(file):
            return table_rows(reject_closing_sums(_read_csv(file, schema)), schema)
    table = body.table(schema=schema)
    if table.skipped:
        raise InputError("The table has empty rows or repeats its header. Remove those rows.")
    return table_rows(table, schema)


def _lines(file: TableFile) -> Iterator[str]:
    with file.open_text() as text:
        reader = LineReader(text, file.size)
        while lines := reader.take(_LINES_AT_ONCE):
            yield from lines


def _read_json_lines(file: TableFile, schema: Schema, body: Body) -> Rows:
    """Read a row from each line. Blank lines are allowed only at the end."""
    most_lines = 2 * body.settings.max_rows  # This leaves room for blank lines at the end.
    lines = list(islice(_lines(file), most_lines + 1))
    if len(lines) <= most_lines:  # Otherwise, rows that were not read may follow the blank lines.
        while lines and not lines[-1].strip():
            lines.pop()
    body.check_rows(len(lines))
    check_containers("\n".join(lines).encode(), body.settings.max_rows)
    # SageMaker's own algorithms take each row as {"features": [...]}.
    may_be_wrapped = all(column.name != "features" for column in schema.columns)
    rows = []
    for number, line in enumerate(lines, start=1):
        try:
            row = parse_json(line.encode(), body.settings.max_rows)
        except ParseError:
            raise ParseError(f"Line {number} is not one row in JSON: {quoted(line)}.") from None
        if may_be_wrapped and type(row) is dict and row.keys() == {"features"}:
            row = row["features"]
        rows.append(row)
    return read_records(rows, schema, body)


def _read_csv(file: TableFile, schema: Schema) -> tables.Table:
    """Read CSV, with or without a header, as a table of text."""
    lines = _lines(file)
    first_line = next(lines, "")
    separator = _find_separator(first_line[:_SAMPLE_CHARACTERS], schema, file.limits)
    records = _records(chain([first_line], lines), separator, file.limits)
    first_cells = next(records, None)
    if first_cells is None:
        raise InputError("The table is empty.")
    width = len(first_cells)
    file.limits.check_shape(0, width)
    if _is_header(first_cells, schema):
        header = ColumnNames.from_cells(first_cells)
    else:
        header = ColumnNames(_names_by_place(first_cells, schema))
        records = chain([first_cells], records)

    text_types = dict.fromkeys(header.names, pl.String)
    frames = []
    height = 0
    while block := list(islice(records, _LINES_AT_ONCE)):
        height += len(block)
        file.limits.check_shape(height, width)
        frames.append(pl.DataFrame(block, text_types, orient="row"))
    if not frames:
        raise InputError("The table has no rows.")
    frame = _tidy(unescape_formulas(pl.concat(frames, rechunk=True)), schema)
    return tables.Table(frame, header, warnings=file.check_encoding(), typed=False)


def _find_separator(line: str, schema: Schema, limits: Limits) -> str:
    """Return the first separator that parts a line into the model's columns, or else a comma."""
    for separator in _SEPARATORS:
        if separator in line:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            limits.check_shape(0, len(cells))
            if schema.reader.names_for(len(cells)) or _is_header(cells, schema):
                return separator
    return ","


def _records(lines: Iterable[str], separator: str, limits: Limits) -> Iterator[list[str]]:
    """Yield the cells of each row, which must be as many as the first row has."""
    reader = csv.reader(
        (f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True, strict=True
    )
    width = 0  # The first row sets it.
    empty_lines = 0
    try:
        for cells in reader:
            if not width:
                width = max(len(cells), 1)
            if not cells and width > 1:  # An empty line at the end shifts no answer.
                empty_lines += 1
                limits.check_blank_lines(empty_lines)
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
                yield cells[:width] or [""]  # In a table of one column, an empty line is a gap.
    except csv.Error as error:
        raise ParseError(f"Line {reader.line_num} is not valid CSV: {error}.") from None


def _is_header(cells: list[str], schema: Schema) -> bool:
    """Return whether a line names the model's columns, or so many that it was meant to."""
    required = schema.reader.required
    if required and cells[: len(required)] == required:
        return True
    named = [key for key in schema.reader.layout(cells).keys if key is not ABSENT]
    if not named or 2 * len(named) < len(required):
        return False
    if len(named) >= len(required) and not all(name.isdecimal() for name in named):
        return True
    # A column may be named "0", or like a category. Then the line is a row if it reads as one.
    try:
        schema.read_rows([cells]).check_strictly()
    except InputError:
        return True
    return False


def _names_by_place(cells: list[str], schema: Schema) -> list[str]:
    """Name the columns of a table that has no header."""
    names = schema.reader.names_for(len(cells))
    if names:
        return names
    # Training gives these names to the columns of a file that has no header.
    names = [made_up_name(place) for place in range(len(cells))]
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
        if column.type != "text":
            _check_single_lines(cells)
        gap_spellings = ["", *nan_spellings(column)]
        frame = frame.with_columns(cells.replace(gap_spellings, None))
    return frame


def _check_single_lines(cells: pl.Series) -> None:
    joined = cells.filter(cells.str.contains("\n"))
    if len(joined):
        raise InputError(
            f"The cell {quoted(joined[0])} of {quoted(cells.name)} spans lines. Check its quotes."
        )
