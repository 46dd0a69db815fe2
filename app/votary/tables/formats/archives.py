"""Opening zip archives, which are xlsx workbooks or hold a table's file."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from votary.errors import ParseError, UnsupportedFormatError, listed

ZIP_SIGNATURE = b"PK\x03\x04"
WORKBOOK_PART = "xl/workbook.xml"

# Folders, what a system adds, and the papers that come with published data.
_NOT_A_TABLE = re.compile(
    r"(?i)/$|(^|/)(\.|__MACOSX/|(read_?me|licen[cs]e|index)(\.txt)?$)|\.(md|pdf|html?|docx?|names)$"
)
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError)
_ENCRYPTED_FLAG = 1


@contextmanager
def open_archive(file: IO[bytes] | Path) -> Iterator[zipfile.ZipFile]:
    """Open an archive. Damage that shows at any time while it is open raises a ParseError."""
    try:
        with zipfile.ZipFile(file) as archive:
            for part in archive.infolist():
                _check_part(part)
            yield archive
    except _DAMAGE as error:
        raise ParseError(f"The workbook or zip archive is damaged or cut short: {error}.") from None


def _check_part(part: zipfile.ZipInfo) -> None:
    if part.flag_bits & _ENCRYPTED_FLAG:
        raise UnsupportedFormatError("The zip archive has a password. Unpack it first.")
    # zipfile inflates the other methods without a bound.
    if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise UnsupportedFormatError(
            "The zip archive is not compressed with Deflate. Unpack it first."
        )
    if part.header_offset < 0:
        raise zipfile.BadZipFile("a file lies before its start")


def find_table(archive: zipfile.ZipFile) -> str | None:
    """Return the name of the archive's one table, or None if the archive is itself a workbook."""
    if WORKBOOK_PART in archive.namelist():
        return None
    names = [name for name in archive.namelist() if not _NOT_A_TABLE.search(name)]
    if len(names) != 1:
        raise UnsupportedFormatError(
            "This zip archive is neither an xlsx workbook nor one table. Unpack it first. "
            f"It holds {listed(names or archive.namelist(), most=8)}."
        )
    return names[0]
