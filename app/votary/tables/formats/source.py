"""The bytes of a table: in a file or in memory, gzipped or not, in some encoding."""

import codecs
import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, cast

from votary.errors import InputError, NotFoundError, ParseError, UnsupportedFormatError
from votary.schema import Schema
from votary.tables.limits import Limits
from votary.tables.options import ReadOptions

_BLOCK = 2**20
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x19]")
_BYTE_ORDER_MARKS = {  # UTF-32's begin like UTF-16's, so they come first.
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}


@dataclass(frozen=True)
class Source:
    """What is to be read, and everything that the reader of a format is told about it."""

    content: Path | bytes
    options: ReadOptions
    schema: Schema | None
    limits: Limits
    chunk_rows: int

    @cached_property
    def gzipped(self) -> bool:
        with self._stored() as file:
            return file.read(2) == b"\x1f\x8b"

    @cached_property
    def stored_size(self) -> int:
        with self._stored() as file:
            return file.seek(0, io.SEEK_END)

    @cached_property
    def size(self) -> int:
        """The inflated size, found without holding the bytes, so that a bomb costs no memory."""
        size = 0
        if self.gzipped:
            for block in self._blocks():
                size += len(block)
                self.limits.check_size(size, self.stored_size)
            return size
        self.limits.check_size(self.stored_size, self.stored_size)
        return self.stored_size

    @cached_property
    def head(self) -> bytes:
        with self.open() as file:
            return file.read(_BLOCK)

    @cached_property
    def encoding(self) -> str:
        if self.options.encoding:
            return self.options.encoding
        for mark, encoding in _BYTE_ORDER_MARKS.items():
            if self.head.startswith(mark):
                return encoding
        for encoding, high_bytes in ("utf-16-le", self.head[1::2]), ("utf-16-be", self.head[::2]):
            if 2 * high_bytes.count(0) > len(high_bytes):
                return encoding
        if 20 * len(_CONTROL_BYTE.findall(self.head)) > len(self.head):
            raise UnsupportedFormatError(
                "The format is not CSV, TSV, Parquet, xlsx, JSON or JSON Lines."
            )
        return self._eight_bit_encoding()

    def whole(self) -> Path | bytes:
        """The content, for a library that needs to seek in it."""
        if not self.gzipped:
            return self.content
        with self.open() as file:
            return file.read()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self._stored() as file:
            try:
                yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if self.gzipped else file
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                raise ParseError(f"The gzip data is damaged or cut short: {error}.") from None

    @contextmanager
    def open_text(self) -> Iterator[io.TextIOWrapper]:
        """The text, with every kind of line ending turned into a line feed."""
        encoding = self.encoding
        with self.open() as file, io.TextIOWrapper(file, encoding) as text:
            try:
                yield text
            except UnicodeError:
                raise ParseError(
                    f"The text is not valid {encoding}. Name its encoding with --encoding."
                ) from None

    def _eight_bit_encoding(self) -> str:
        """UTF-8, unless that fails before it has explained a single accented character."""
        decoder = codecs.getincrementaldecoder("utf-8")()
        accented = False
        try:
            for block in self._blocks():
                accented |= not decoder.decode(block).isascii()
            decoder.decode(b"", final=True)
        except UnicodeDecodeError as error:
            if not accented and error.object[: error.start].isascii():
                return "cp1252"
        return "utf-8"

    def _blocks(self) -> Iterator[bytes]:
        with self.open() as file:
            while block := file.read(_BLOCK):
                yield block

    def _stored(self) -> IO[bytes]:
        return (
            io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")
        )


def locate(path: str | Path) -> Path | bytes:
    """A readable file; or the bytes of a pipe, which cannot be read twice."""
    path = Path(os.path.expanduser(path))  # noqa: PTH111 - Path's fails on a name like ~draft.csv.
    try:
        with path.open("rb") as file:
            return path if file.seekable() else file.read()
    except (FileNotFoundError, NotADirectoryError):
        raise NotFoundError(f"There is no file {str(path)!r}.") from None
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror}.") from None
