"""What a workbook's XML tells before it is loaded: its true size, and where formulas failed."""

import io
import re
import zipfile
from pathlib import Path

from votary.errors import UnsupportedFormatError
from votary.tables.formats.archives import WORKBOOK_PART, open_archive
from votary.tables.limits import SHORT_TEXT, Limits

# The address of a cell that holds something: an empty one closes itself with "/>".
_ADDRESS = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Za-z]+)([0-9]{1,12})["'][^>]*(?<!/)>""")
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si\b")
_SHARED_CELL = re.compile(rb"""\bt=["']s["'][^<>]*>\s*<(?:\w+:)?v>([0-9]{1,12})<""")
_ERROR_CELL = re.compile(rb"""t=["']e["'](?=[^<>]*>)""")


def prepare_xlsx(content: Path | bytes, limits: Limits) -> Path | bytes:
    """Check the limits, and retype errors such as #DIV/0! as text, which fastexcel would blank."""
    with open_archive(io.BytesIO(content) if isinstance(content, bytes) else content) as book:
        if WORKBOOK_PART not in book.namelist():
            raise UnsupportedFormatError("The archive holds another archive. Unpack it first.")
        if not (with_errors := _scan(book, limits)):
            return content
        copy = io.BytesIO()
        with zipfile.ZipFile(copy, "w") as retyped:
            for name in dict.fromkeys(book.namelist()):
                xml = _read(book, name)
                retyped.writestr(
                    name, _ERROR_CELL.sub(b't="str"', xml) if name in with_errors else xml
                )
        return copy.getvalue()


def _scan(book: zipfile.ZipFile, limits: Limits) -> set[str]:
    """Refuse a workbook that is too large. Returns the parts that have error cells."""
    size = sum(part.file_size for part in book.infolist())
    limits.check_size(size)
    long_texts, with_errors = _long_texts(book), set()
    for name in book.namelist():
        rows, letters, tail = 0, b"", b""
        with book.open(name) as part:
            while block := part.read(2**20):
                if addresses := _ADDRESS.findall(joined := tail + block):
                    rows = max(rows, *map(int, {row for _, row in addresses}))
                    columns = {letters, *(column.upper() for column, _ in addresses)}
                    letters = max(columns, key=_column_number)
                if "sheets/" in name and _ERROR_CELL.search(joined):
                    with_errors.add(name)
                if long_texts:
                    size += sum(long_texts.get(int(at), 0) for at in _SHARED_CELL.findall(block))
                tail = block[-1000:]
        limits.check_size(size)
        limits.check_sheet(rows, _column_number(letters))
    return with_errors


def _long_texts(book: zipfile.ZipFile) -> dict[int, int]:
    """Sizes by index. A text is stored once, but copied into every cell that refers to it."""
    if (name := "xl/sharedStrings.xml") not in book.namelist():
        return {}
    sizes = map(len, _SHARED_TEXT.split(_read(book, name))[1:])
    return {index: size for index, size in enumerate(sizes) if size > SHORT_TEXT}


def _read(book: zipfile.ZipFile, name: str) -> bytes:
    """`ZipFile.read` would inflate a part in full before it found the stated size to be false."""
    with book.open(name) as part:
        return part.read(book.getinfo(name).file_size)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[:-6:-1]))
