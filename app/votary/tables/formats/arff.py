"""Reading Weka's ARFF: a header that declares each column, and then a row on each line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

import polars as pl

from votary.errors import ParseError, quoted
from votary.tables.formats.frames import from_columns
from votary.tables.formats.table_file import BYTE_ORDER_MARK, TableFile
from votary.tables.table import DeclaredType, Table

_START = re.compile(r"(?i)(?:\s|%.*+)*+@relation\s")
_QUOTED = r"""'(?:\\.|''|[^'\\])*+'|"(?:\\.|""|[^"\\])*+\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]++)\s*(.+)")
_CELL = {
    ",": re.compile(rf"(?:^|,)\s*+((?:{_QUOTED})(?=\s*+(?:,|$))|[^,]*)"),
    "\t": re.compile(rf"(?:^|\t) *+((?:{_QUOTED})(?= *+(?:\t|$))|[^\t]*)"),
}
_QUOTES = ("'", '"')
_ESCAPE = re.compile(r"\\(.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_MISSING = "?"
_NUMERIC_TYPES = ("numeric", "real", "int")

# ARFF writes a date's format in Java's notation.
_DEFAULT_DATE_FORMAT = "yyyy-MM-dd'T'HH:mm:ss"
_DATE_FIELDS = {
    "yyyy": "%Y",
    "yy": "%y",
    "MM": "%m",
    "dd": "%d",
    "HH": "%H",
    "mm": "%M",
    "ss": "%S",
}
_DATE_FIELD = re.compile("|".join(_DATE_FIELDS))


@dataclass(frozen=True)
class _Attribute:
    """A column, as the header declares it."""

    name: str
    type: Literal["numeric", "nominal", "string", "date"]
    categories: tuple[str, ...] = ()
    date_format: str = ""  # For `strptime`.


def is_arff(file: TableFile) -> bool:
    """Return whether a text starts as ARFF does."""
    return bool(_START.match(file.text_head))


def read_arff(file: TableFile) -> Iterator[Table]:
    """Yield the table in an ARFF file, as one chunk."""
    with file.open_text() as text:
        stripped = (line.lstrip(BYTE_ORDER_MARK).strip() for line in text)
        lines = (line for line in stripped if line and not line.startswith("%"))
        attributes = _read_header(lines)
        rows: list[list[str]] = []
        for line in lines:
            rows.append(_read_row(line, len(attributes)))
            file.limits.check_shape(len(rows), len(attributes))

    columns = []
    for place, attribute in enumerate(attributes):
        columns.append(_read_column(attribute, [row[place] for row in rows]))
    table = from_columns([attribute.name for attribute in attributes], columns, file.limits)
    declared: dict[str, DeclaredType] = {
        name: "categorical"
        for name, attribute in zip(table.frame.columns, attributes, strict=True)
        if attribute.type == "nominal"
    }
    yield replace(table, notes=["Read as ARFF."], declared=declared)


def _read_header(lines: Iterator[str]) -> list[_Attribute]:
    """Take the lines up to @data, and return the columns that they declare."""
    attributes: list[_Attribute] = []
    for line in lines:
        if line.lower().startswith("@data"):
            return attributes
        if line.lower().startswith("@attribute"):
            attributes.append(_read_attribute(line))
    raise _unreadable("It has no @data line")


def _read_attribute(line: str) -> _Attribute:
    declaration = _ATTRIBUTE.fullmatch(line)
    if not declaration:
        raise _unreadable(f"The line {quoted(line)} lacks a name or a type")
    name = _unquote(declaration[1])
    written_type = declaration[2]
    if written_type.startswith("{") and "}" in written_type:
        cells = _split(written_type[1 : written_type.rindex("}")])
        return _Attribute(name, "nominal", categories=tuple(map(_unquote, cells)))
    if written_type.lower().startswith(_NUMERIC_TYPES):
        return _Attribute(name, "numeric")
    if written_type.lower().startswith("string"):
        return _Attribute(name, "string")
    if written_type.lower().startswith("date"):
        java_format = _unquote(written_type[len("date") :].strip()) or _DEFAULT_DATE_FORMAT
        date_format = _DATE_FIELD.sub(lambda field: _DATE_FIELDS[field[0]], java_format)
        return _Attribute(name, "date", date_format=date_format.replace("'", ""))
    raise _unreadable(f"The column {quoted(name)} has the type {quoted(written_type)}")


def _read_row(line: str, width: int) -> list[str]:
    """Return a row's cells, still in their quotes."""
    if line.startswith("{") and line.endswith("}"):
        raise _unreadable(f"The row {quoted(line)} is sparse")
    cells = _split(line)
    if len(cells) < width:
        raise _unreadable(f"The row {quoted(line)} has too few values")
    if any(cells[width:]):
        raise _unreadable(f"The row {quoted(line)} has too many values")
    return cells


def _split(line: str) -> list[str]:
    """Split a line at its commas or, if it has none outside quotes, at its tabs."""
    has_quotes = "'" in line or '"' in line
    for separator, cell_pattern in _CELL.items():
        cells = cell_pattern.findall(line) if has_quotes else line.split(separator)
        if len(cells) > 1:
            break
    return [cell.strip() for cell in cells]


def _unquote(cell: str) -> str:
    quote = cell[:1]
    if quote not in _QUOTES or not cell[1:].endswith(quote):
        return cell
    text = cell[1:-1].replace(quote + quote, quote)
    return _ESCAPE.sub(lambda escape: _ESCAPED.get(escape[1], escape[1]), text)


def _read_column(attribute: _Attribute, cells: list[str]) -> pl.Series:
    """Give a column its declared type, and refuse a cell that does not fit the type."""
    unquoted = [None if cell == _MISSING else _unquote(cell) for cell in cells]
    texts = pl.Series(unquoted, dtype=pl.String)
    if attribute.type == "string":
        return texts
    texts = texts.replace(_MISSING, None)  # Only in a string is a quoted "?" a value.
    if attribute.type == "numeric":
        values = texts.cast(pl.Float64, strict=False)
        expected = "a number"
    elif attribute.type == "date":
        dates = [_read_date(text, attribute.date_format) for text in texts]
        values = pl.Series(dates, dtype=pl.Datetime("us"))
        if "%y" in attribute.date_format:  # The whole column settles the century, as in CSV.
            values = values.dt.to_string("%d %b %y %H:%M:%S")
        expected = "a date in the declared format"
    else:
        values = texts.set(~texts.is_in(attribute.categories).fill_null(True), None)
        expected = "a declared category"
    misfits = texts.filter(texts.is_not_null() & values.is_null())
    if len(misfits):
        raise _unreadable(f"In {quoted(attribute.name)}, {quoted(misfits[0])} is not {expected}")
    return values


def _read_date(text: str | None, date_format: str) -> datetime | None:
    try:
        return datetime.strptime(text or "", date_format)
    except (ValueError, re.error):  # The second is for a format that repeats a field.
        return None


def _unreadable(reason: str) -> ParseError:
    return ParseError(
        f"The ARFF file cannot be read: {reason}. Votary reads dense rows of numbers, dates, "
        "categories and strings; save any other as CSV."
    )
