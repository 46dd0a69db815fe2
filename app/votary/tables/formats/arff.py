"""Weka's ARFF, which SciPy reads."""

import csv
import html
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from votary.errors import ParseError, quoted
from votary.tables.formats.frames import from_columns
from votary.tables.formats.source import Source
from votary.tables.table import DeclaredType, Table

_ARFF = re.compile(r"(?i)(?:\s|%.*+)*+@relation\s")
_DATA = re.compile(r"(?im)^\s*?@data.*\n?")
_ATTRIBUTE = re.compile(r"(?im)^[ \t]*@attribute\s(.*)")
_QUOTED_OR_REMARK = re.compile(r"""'[^'\n]*'|"[^"\n]*"|%.*""")
_STRING_TYPE = re.compile(r"(?im)(?<=\s)string(?=[ \t\r]*$)")
_CELL = re.compile(r"""(?:^|,)\s*('(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+"|[^,]*)""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_REFERENCE = re.compile(r"&#[0-9]{3,7};")
_FAULTS = OSError, ValueError, LookupError, NotImplementedError, StopIteration, csv.Error


def is_arff(source: Source) -> bool:
    return bool(_ARFF.match(source.start))


def read_arff(source: Source) -> Iterator[Table]:
    from scipy.io.arff import loadarff  # Slow to import, and seldom needed.

    with source.open_text() as file:
        # SciPy holds categories as ASCII.
        text = file.read().lstrip("\ufeff").encode("ascii", "xmlcharrefreplace").decode()
    header, *rest = _DATA.split(text, maxsplit=1)
    attributes, data = _ATTRIBUTE.findall(header), "".join(rest)
    rows = data.count("\n")
    source.limits.check_shape(rows - data.count("\n%") - 1, len(attributes))
    # SciPy pads every cell of a column to the length of its longest category.
    source.limits.check_size(rows * sum(max(map(len, a.split(","))) for a in attributes))
    data, strings = _without_strings(data, attributes)
    header = _ATTRIBUTE.sub(lambda line: _STRING_TYPE.sub("numeric", line[0]), header)
    for line in _QUOTED_OR_REMARK.sub("", data).splitlines():  # It drops any surplus values.
        if line.rstrip(", \t").count(",") >= len(attributes):
            raise ParseError(f"The ARFF file has a row with too many values: {quoted(line)}.")
    # It also takes its quoting from the first row, where Weka quotes only what needs it.
    quote = "'" if header.count("'") >= header.count('"') else '"'
    first = (", " if "," in data else "\t").join([f"{quote}?{quote}"] * len(attributes))
    header = re.sub(r"(?m)^[ \t]+", "", header)
    try:
        records, meta = loadarff(io.StringIO(f"{header}@data\n{first}\n{data}"))
    except _FAULTS as error:
        reason = "A row has too few values" if isinstance(error, IndexError) else str(error)
        raise ParseError(
            f"The ARFF file cannot be read: {reason[:200].rstrip('.')}. Votary reads dense rows of "
            "numbers, dates, categories and strings; save any other as CSV."
        ) from None
    columns = [_series(records[name][1:]) for name in meta.names()]
    for place, cells in strings.items():
        columns[place] = pl.Series(list(map(_unquoted, cells)), dtype=pl.String)
    table = from_columns(map(_as_written, meta.names()), columns, source.limits)
    declared: dict[str, DeclaredType] = {
        column.name: "categorical"
        for place, column in enumerate(table.frame)
        if column.dtype == pl.String and place not in strings
    }
    yield replace(table, notes=["Read as ARFF."], declared=declared)


def _without_strings(data: str, attributes: list[str]) -> tuple[str, dict[int, list[str]]]:
    """SciPy reads no strings, so it gets gaps for them. They are returned by column."""
    strings: dict[int, list[str]] = {
        place: [] for place, attribute in enumerate(attributes) if _STRING_TYPE.search(attribute)
    }
    if not strings:
        return data, strings
    lines = []
    for line in map(str.strip, data.split("\n")):
        if line and not line.startswith("%"):
            cells = _CELL.findall(line)
            for place in strings.keys() & range(len(cells)):
                strings[place].append(cells[place].strip())
                cells[place] = "?"
            lines.append(",".join(cells))
    return "\n".join(lines), strings


def _unquoted(cell: str) -> str | None:
    if cell[:1] in ("'", '"'):
        text = re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), cell[1:-1])
        return _from_ascii(text)
    return None if cell == "?" else _from_ascii(cell)


def _as_written(word: str) -> str:
    return _from_ascii(word.strip("'\""))


def _from_ascii(text: str) -> str:
    return _REFERENCE.sub(lambda found: html.unescape(found[0]), text)


def _series(cells: NDArray[Any]) -> pl.Series:
    if cells.dtype.kind == "S":
        words, codes = np.unique(cells, return_inverse=True)
        written = pl.Series([_as_written(word.decode()) for word in words], dtype=pl.String)
        return written.replace("?", None).gather(codes)
    return pl.Series(cells.astype("datetime64[us]" if cells.dtype.kind == "M" else float))
