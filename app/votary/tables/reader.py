"""The way in: any supported source becomes a Table, whole or in chunks."""

import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path

import polars as pl

from votary.errors import InputError, Notice, UnsupportedFormatError, counted, quoted
from votary.options import DEFAULT_READING, ReadOptions
from votary.schema import Schema
from votary.tables.formats.archives import ZIP_SIGNATURE
from votary.tables.formats.arff import is_arff, read_arff
from votary.tables.formats.confinement import FormatReader, read_in_child
from votary.tables.formats.delimited import read_delimited
from votary.tables.formats.excel import XLS_SIGNATURE, read_excel
from votary.tables.formats.frames import from_pandas, from_polars, from_records
from votary.tables.formats.json_files import is_json, read_json
from votary.tables.formats.parquet import PARQUET_SIGNATURE, read_parquet
from votary.tables.formats.table_file import TableFile, locate, stored_size
from votary.tables.limits import MAX_BYTES, Limits
from votary.tables.table import Table
from votary.tables.totals import CLOSING_ROWS
from votary.tables.trimming import (
    drop_closing_blanks,
    drop_empty_columns,
    drop_totals_and_footnotes,
    reject_closing_sums,
)

# Formats are told by content, as names mislead.
_BINARY_FORMATS: dict[bytes, FormatReader] = {
    PARQUET_SIGNATURE: read_parquet,
    ZIP_SIGNATURE: read_excel,
    XLS_SIGNATURE: read_excel,
}
_UNSUPPORTED = {
    b"BZh91AY": "compressed with bzip2. Unpack it, or use gzip",
    b"\xfd7zXZ": "compressed with xz. Unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard. Unpack it, or use gzip",
    b"%PDF-": "a PDF document. Export the table as CSV",
}
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x19]")
_MAX_CONTROL_SHARE = 0.05  # With more control characters, a file is not text.
_CHUNK_ROWS = 110_000  # Few enough that a table past a limit is refused soon.
_HEAVY_TEXT_BYTES = 2**20


def read_table(
    source: object,
    options: ReadOptions = DEFAULT_READING,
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
    if isinstance(source, str | PathLike | bytes):
        content = source if isinstance(source, bytes) else locate(fspath(source))
        limits = Limits(max_bytes, max_rows, stored_size(content))
        file = TableFile(content, options, schema, limits, _CHUNK_ROWS, target)
        with closing(_read_file(file)) as chunks:
            table = _join(chunks, limits)
    else:
        limits = Limits(max_bytes, max_rows)
        table = _from_memory(source, limits, schema)
        limits.check_shape(*table.frame.shape)
    if not len(table):
        raise InputError("The table has no rows.")
    if schema is None:
        table = drop_empty_columns(drop_totals_and_footnotes(table))
    elif not isinstance(source, list | tuple):  # A program's rows each stand alone, as in JSON.
        table = reject_closing_sums(table)
    renamings = [
        f"The name {quoted(old)} is used twice; the later column is now {quoted(new)}."
        for new, old in table.header.repeats.items()
    ]
    return replace(table, notes=[*table.notes, *renamings], options=options)


def read_chunks(
    path: str | Path, options: ReadOptions = DEFAULT_READING, *, schema: Schema, rows: int = 50_000
) -> Iterator[Table]:
    """Stream a file as tables of at most `rows` rows. Workbooks, ARFF and plain JSON load whole."""
    content = locate(path)
    limits = Limits(max_bytes=None, stored_bytes=stored_size(content))
    for table in _read_to_score(TableFile(content, options, schema, limits, rows)):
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


def is_binary(file: TableFile) -> bool:
    """Return whether a file is Parquet or a workbook."""
    return file.head.startswith(tuple(_BINARY_FORMATS))


def _read_to_score(file: TableFile) -> Iterator[Table]:
    """Yield a file's chunks, of which the last has a fault if its last row adds up the file."""
    chunks = _read_file(file)
    last = next(chunks)
    above = last.frame.clear()  # The last chunk may be too short to judge without these rows.
    height = 0
    for following in chunks:
        yield last
        above = pl.concat([above, last.frame], how="diagonal_relaxed").tail(CLOSING_ROWS)
        height += len(last)
        last = following
    yield reject_closing_sums(last, above, _first_rows(file, height - len(above)))


def _first_rows(file: TableFile, count: int) -> Iterator[pl.DataFrame]:
    """Read a file's first rows again. That is seldom needed, so it costs less than running sums."""
    with closing(_read_file(file)) as chunks:
        while count > 0:
            frame = next(chunks).frame.head(count)
            count -= len(frame)
            yield frame


def _read_file(file: TableFile) -> Generator[Table, None, None]:
    """Yield the chunks of a file that hold rows, and refuse a file that has none."""
    if file.size == 0:
        raise InputError("The table is empty.")
    chunks = _read_any_format(file)
    if file.schema:
        chunks = drop_closing_blanks(chunks, file.limits, file.chunk_rows)
    archive_notes = []
    if file.name_in_archive:
        archive_notes.append(f"Read {quoted(file.name_in_archive)} from a zip archive.")
    has_rows = False
    for chunk in chunks:
        if len(chunk):
            has_rows = True
            yield replace(chunk, notes=[*archive_notes, *chunk.notes])
    if not has_rows:
        raise InputError("The table has no rows.")


def _read_any_format(file: TableFile) -> Iterator[Table]:
    for signature, advice in _UNSUPPORTED.items():
        if file.head.startswith(signature):
            raise UnsupportedFormatError(f"The file is {advice}.")
    for signature, read in _BINARY_FORMATS.items():
        if file.head.startswith(signature):
            return read_in_child(read, file)
    return _read_text(file)


def _read_text(file: TableFile) -> Iterator[Table]:
    read = _text_reader(file)
    is_heavy_request = file.limits.max_rows is not None and file.size > _HEAVY_TEXT_BYTES
    # JSON and ARFF become Python objects many times their size, and hold the GIL meanwhile. CSV
    # is parsed in bounded blocks, and to send its cells back would take as long as to parse them.
    needs_child = is_heavy_request and read is not read_delimited
    chunks = read_in_child(read, file) if needs_child else read(file)
    warnings = file.check_encoding()
    for chunk in chunks:
        yield replace(chunk, notes=[*chunk.notes, *warnings], warnings=chunk.warnings + warnings)


def _text_reader(file: TableFile) -> FormatReader:
    control_characters = _CONTROL_CHARACTER.findall(file.text_head)
    if len(control_characters) > _MAX_CONTROL_SHARE * len(file.text_head):
        raise UnsupportedFormatError(
            "The format is not CSV, TSV, Parquet, Excel, JSON, JSON Lines or ARFF."
        )
    if is_json(file):
        return read_json
    if is_arff(file):
        return read_arff
    return read_delimited


def _join(chunks: Iterable[Table], limits: Limits) -> Table:
    """Join a file's chunks, of which there is at least one. The last gives the header and notes."""
    frames = []
    faults: list[Notice] = []
    warnings: list[Notice] = []
    derived: frozenset[str] = frozenset()
    height = 0
    skipped = 0
    for chunk in chunks:
        frames.append(chunk.frame)
        faults += [replace(fault, row=(fault.row or 0) + height) for fault in chunk.faults]
        warnings += [warning for warning in chunk.warnings if warning not in warnings]
        derived |= chunk.derived
        height += len(chunk)
        skipped += chunk.skipped
        limits.check_shape(height, chunk.frame.width)
    notes = list(chunk.notes)
    if skipped:
        notes.append(f"Skipped {counted(skipped, 'row')}: empty, or the header again.")
    frame = pl.concat(frames, how="diagonal_relaxed")
    return replace(
        chunk, frame=frame, notes=notes, faults=faults, warnings=warnings, derived=derived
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
