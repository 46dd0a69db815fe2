"""Excel workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator

import fastexcel
import polars as pl

from votary.errors import InputError, ParseError, UnsupportedFormatError, listed, quoted
from votary.schema.spelling import Vocabulary
from votary.tables.formats.header_detection import SAMPLE_ROWS, detect_header, text_table
from votary.tables.formats.source import Source
from votary.tables.limits import MAX_BYTES, Limits
from votary.tables.table import Table

# The address of a cell that holds something: an empty one closes itself with "/>".
_ADDRESS = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Za-z]+)([0-9]{1,12})["'][^>]*(?<!/)>""")
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si\b")
_SHARED_CELL = re.compile(rb"""\bt=["']s["'][^<>]*>\s*<(?:\w+:)?v>([0-9]{1,12})<""")
_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, fastexcel.FastExcelError
_SHORT_TEXT = 200  # Bytes. No text this short can outweigh its cell's own XML by much.
_BYTES_PER_CELL = 16  # Less than any filled cell takes in a sheet's XML.


def read_excel(source: Source) -> Iterator[Table]:
    content = source.whole()
    try:
        with zipfile.ZipFile(
            io.BytesIO(content) if isinstance(content, bytes) else content
        ) as book:
            _check_archive(book, source)
        workbook = fastexcel.read_excel(content)
        name, frame = _choose_sheet(workbook, source.options.sheet)
    except _DAMAGE as error:
        reason = str(error).partition("\n")[0]
        raise ParseError(f"The workbook is damaged or cut short: {reason}.") from None
    sample = frame.head(SAMPLE_ROWS).fill_null("").rows()
    detected = detect_header(sample, source.options, source.schema)
    others = [sheet for sheet in workbook.sheet_names if sheet != name]
    advice = f" Choose another with --sheet: {listed(others)}." if others else ""
    detected.notes.insert(0, f"Read the sheet {quoted(name)} of a workbook.{advice}")
    yield text_table(frame.slice(detected.skip), detected, {})


def _check_archive(book: zipfile.ZipFile, source: Source) -> None:
    if "xl/workbook.xml" not in book.namelist():
        raise UnsupportedFormatError("This zip archive is not an xlsx workbook. Unpack it first.")
    size = sum(part.file_size for part in book.infolist())
    source.limits.check_size(size, source.stored_size)
    long_texts = _long_texts(book)
    for name in book.namelist():
        # A sheet is loaded as a full rectangle, so one far-off cell could exhaust memory.
        rows, letters, tail = 0, b"", b""
        with book.open(name) as part:
            while block := part.read(2**20):
                if addresses := _ADDRESS.findall(tail + block):
                    rows = max(rows, *map(int, {row for _, row in addresses}))
                    columns = {letters, *(column.upper() for column, _ in addresses)}
                    letters = max(columns, key=_column_number)
                if long_texts:
                    size += sum(long_texts.get(int(at), 0) for at in _SHARED_CELL.findall(block))
                tail = block[-1000:]
        source.limits.check_size(size, source.stored_size)
        most_cells = (source.limits.max_bytes or MAX_BYTES) // _BYTES_PER_CELL
        Limits(most_cells).check_shape(rows, _column_number(letters))


def _long_texts(book: zipfile.ZipFile) -> dict[int, int]:
    """Sizes by index. A text is stored once, but copied into every cell that refers to it."""
    if (name := "xl/sharedStrings.xml") not in book.namelist():
        return {}
    sizes = map(len, _SHARED_TEXT.split(book.read(name))[1:])
    return {index: size for index, size in enumerate(sizes) if size > _SHORT_TEXT}


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[:-6:-1]))


def _choose_sheet(workbook: fastexcel.ExcelReader, wanted: str | None) -> tuple[str, pl.DataFrame]:
    """The sheet that was asked for, or else the first with more than one column."""
    names = workbook.sheet_names
    if wanted is not None:
        if (index := Vocabulary(names).find(wanted)) is None:
            raise InputError(f"There is no sheet {quoted(wanted)}. The sheets are {listed(names)}.")
        names = [names[index]]
    fallback = None
    for name in names:
        frame = _cells(workbook, name)
        if frame.width > 1:
            return name, frame
        if frame.width and fallback is None:
            fallback = name, frame
    if fallback is None:
        raise InputError("The table is empty.")
    return fallback


def _cells(workbook: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    """A sheet as text. fastexcel rounds the numbers that it spells, so those are read again."""
    texts = pl.DataFrame(workbook.load_sheet(name, header_row=None, dtypes="string"))
    numbers = pl.DataFrame(workbook.load_sheet(name, header_row=None, dtypes="float"))
    return pl.DataFrame(
        text.zip_with(
            (text.cast(pl.Float64, strict=False) == number).fill_null(True), number.cast(pl.String)
        )
        for text, number in zip(texts, numbers, strict=True)
    )
