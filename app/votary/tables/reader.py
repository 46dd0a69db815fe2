"""The way in: any supported source becomes a Table, whole or in chunks."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path

import polars as pl

from votary.errors import InputError, Notice, UnsupportedFormatError, counted, quoted
from votary.schema import Schema
from votary.tables.formats.archives import ZIP
from votary.tables.formats.arff import is_arff, read_arff
from votary.tables.formats.delimited import read_delimited
from votary.tables.formats.excel import read_excel
from votary.tables.formats.frames import from_pandas, from_polars, from_records
from votary.tables.formats.json_files import is_json, read_json
from votary.tables.formats.parquet import read_parquet
from votary.tables.formats.source import Source, locate, stored_size
from votary.tables.formats.xls import XLS
from votary.tables.limits import MAX_BYTES, Limits
from votary.tables.options import DEFAULT_OPTIONS, ReadOptions
from votary.tables.table import Table
from votary.tables.trimming import (
    drop_closing_blanks,
    drop_empty_columns,
    drop_totals_and_footnotes,
)

# Formats are told by content, as names mislead.
_BINARY_FORMATS = {b"PAR1\x15": read_parquet, ZIP: read_excel, XLS: read_excel}
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x19]")
_CHUNK_ROWS = 110_000  # Few enough that a table past a limit is refused soon.
_UNSUPPORTED = {
    b"BZh91AY": "compressed with bzip2. Unpack it, or use gzip",
    b"\xfd7zXZ": "compressed with xz. Unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard. Unpack it, or use gzip",
    b"%PDF-": "a PDF document. Export the table as CSV",
}


def read_table(
    source: object,
    options: ReadOptions = DEFAULT_OPTIONS,
    *,
    schema: Schema | None = None,
    target: str | None = None,
    max_bytes: int = MAX_BYTES,
    max_rows: int | None = None,
) -> Table:
    """Read a path, a file's bytes, a pandas or Polars frame, or a list of dicts.

    Give the `schema` of the model that the rows are for: its names help to find the header.
    Without one, give the `target`: it helps to find a workbook's sheet.
    """
    limits = Limits(max_bytes, max_rows)
    if isinstance(source, str | PathLike | bytes):
        content = source if isinstance(source, bytes) else locate(fspath(source))
        limits = replace(limits, stored=stored_size(content))
        table = _join(
            _chunks(Source(content, options, schema, limits, _CHUNK_ROWS, target)), limits
        )
    else:
        table = _from_memory(source, limits, schema)
        limits.check_shape(*table.frame.shape)
    if not len(table):
        raise InputError("The table has no rows.")
    if schema is None:
        table = drop_empty_columns(drop_totals_and_footnotes(table))
    repeats = [
        f"The name {quoted(old)} is used twice; the later column is now {quoted(new)}."
        for new, old in table.header.repeats.items()
    ]
    return replace(table, notes=table.notes + repeats, options=options)


def read_chunks(
    path: str | Path, options: ReadOptions = DEFAULT_OPTIONS, *, schema: Schema, rows: int = 50_000
) -> Iterator[Table]:
    """Stream a file as tables of at most `rows` rows. Workbooks and plain JSON load whole."""
    content = locate(path)
    limits = Limits(max_bytes=None, stored=stored_size(content))
    for table in _chunks(Source(content, options, schema, limits, rows)):
        for start in range(0, len(table), rows):
            end = min(start + rows, len(table))
            faults = [
                replace(fault, row=fault.row - start)
                for fault in table.faults
                if fault.row is not None and start <= fault.row < end
            ]
            progress = table.progress * end / len(table)
            frame = table.frame[start:end]
            yield replace(table, frame=frame, faults=faults, options=options, progress=progress)


def _chunks(source: Source) -> Iterator[Table]:
    if source.size == 0:
        raise InputError("The table is empty.")
    for magic, advice in _UNSUPPORTED.items():
        if source.head.startswith(magic):
            raise UnsupportedFormatError(f"The file is {advice}.")
    readers = (read for magic, read in _BINARY_FORMATS.items() if source.head.startswith(magic))
    tables = next(readers, _read_text)(source)
    if source.schema:
        tables = drop_closing_blanks(tables, source.limits, source.chunk_rows)
    unpacked = [f"Read {quoted(source.member)} from a zip archive."] if source.member else []
    empty = True
    for table in filter(len, tables):
        empty = False
        yield replace(table, notes=unpacked + table.notes)
    if empty:
        raise InputError("The table has no rows.")


def _read_text(source: Source) -> Iterator[Table]:
    if 20 * len(_CONTROL_CHARACTER.findall(source.start)) > len(source.start):
        raise UnsupportedFormatError(
            "The format is not CSV, TSV, Parquet, Excel, JSON, JSON Lines or ARFF."
        )
    assumed = source.encoding_warnings
    read = read_json if is_json(source) else read_arff if is_arff(source) else read_delimited
    for table in read(source):
        notes = [*table.notes, *(warning.message for warning in assumed)]
        yield replace(table, notes=notes, warnings=table.warnings + assumed)


def _join(chunks: Iterable[Table], limits: Limits) -> Table:
    frames, faults = [], []
    warnings: list[Notice] = []
    derived: frozenset[str] = frozenset()
    height = skipped = 0
    for table in chunks:
        frames.append(table.frame)
        faults += [replace(fault, row=(fault.row or 0) + height) for fault in table.faults]
        warnings += [notice for notice in table.warnings if notice not in warnings]
        derived |= table.derived
        height, skipped = height + len(table), skipped + table.skipped
        limits.check_shape(height, table.frame.width)
    notes = table.notes + [
        f"Skipped {counted(skipped, 'row')}: empty, or the header again."
    ] * bool(skipped)
    frame = pl.concat(frames, how="diagonal_relaxed")
    return replace(
        table, frame=frame, notes=notes, faults=faults, warnings=warnings, derived=derived
    )


def _from_memory(source: object, limits: Limits, schema: Schema | None) -> Table:
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if isinstance(source, pl.DataFrame):
        return from_polars(source, limits, schema)
    if isinstance(source, list | tuple):
        return from_records(source, limits, schema)
    if hasattr(source, "iloc") and hasattr(source, "columns"):  # pandas, without importing it.
        return from_pandas(source, limits, schema)
    raise InputError(
        f"A table is a path, a pandas or Polars frame or a list of dicts, "
        f"not {type(source).__name__}."
    )
