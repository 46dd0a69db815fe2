"""The bytes of a table: in a file or in memory, packed or not, in some encoding."""

import gzip
import io
import math
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import IO, cast

from charset_normalizer import CharsetMatch, from_bytes

from votary.errors import InputError, NotFoundError, Notice, ParseError, Remedy
from votary.schema import Schema
from votary.tables.formats.archives import ZIP, open_archive, table_in
from votary.tables.limits import Limits
from votary.tables.options import ReadOptions

_BLOCK = 2**20
# Left to choose among all encodings, a detector misreads most short Western texts.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
# Four bytes at a time, so that no character of any of them is cut.
_FIRST_ACCENT = re.compile(rb"(?s)(?:[\0-\x7f]{4})*+((?:.{4})*?(?:[\0-\x7f]{4}|.{0,3}\Z))")
_NAME_IT = Remedy("encoding", advice="Name its encoding with {}.")
_ASSUMED = "The text is not UTF-8, so Windows-1252 was assumed."


@dataclass(frozen=True)
class Source:
    """What is to be read, and everything that the reader of a format is told about it."""

    content: Path | bytes
    options: ReadOptions
    schema: Schema | None
    limits: Limits
    chunk_rows: int
    target: str | None = None

    @cached_property
    def gzipped(self) -> bool:
        with self._stored() as file:
            return file.read(2) == b"\x1f\x8b"

    @cached_property
    def member(self) -> str | None:
        """The table's name within a zip archive."""
        with self._stored() as file:
            if file.read(len(ZIP)) != ZIP:
                return None
            with open_archive(file) as archive:
                return table_in(archive)

    @cached_property
    def size(self) -> int:
        """The inflated size, found without holding the bytes, so that a bomb costs no memory."""
        size = 0
        if self.gzipped or self.member:
            with self.open() as file:
                while block := file.read(_BLOCK):
                    size += len(block)
                    self.limits.check_size(size)
            return size
        self.limits.check_size(size := stored_size(self.content))
        return size

    @cached_property
    def head(self) -> bytes:
        with self.open() as file:
            return file.read(_BLOCK)

    @cached_property
    def encoding(self) -> str:
        if self.options.encoding:
            return self.options.encoding
        among = _WIDE_ENCODINGS if 4 * self.head.count(0) > len(self.head) else _ENCODINGS
        fits = from_bytes(
            self._sample(), threshold=math.inf, preemptive_behaviour=False, cp_isolation=among
        )
        if not fits:
            raise self._undecodable("UTF-8, UTF-16 or cp1252")
        return max(fits, key=_likeness_to_a_table).encoding.replace("_", "-")

    @cached_property
    def start(self) -> str:
        """The first part of the text."""
        return self.head.decode(self.encoding, errors="ignore").lstrip("\ufeff")

    @property
    def encoding_warnings(self) -> list[Notice]:
        """Nearly any bytes are valid Windows-1252, so text read as that may be misread."""
        assumed = not self.options.encoding and self.encoding == "cp1252"
        return [Notice(None, None, _ASSUMED, "assumed_encoding")] * assumed

    def whole(self) -> Path | bytes:
        """The content, for a library that needs to seek in it."""
        return self.read() if self.gzipped or self.member else self.content

    def read(self) -> bytes:
        with self.open() as file:
            return file.read(self.size)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self._stored() as file:
            if self.member:
                with open_archive(file) as archive, archive.open(self.member) as member:
                    yield member
                return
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
                raise self._undecodable(encoding) from None

    def _undecodable(self, encoding: str) -> ParseError:
        fault = f"The text is not valid {encoding}."
        return ParseError(Notice(None, None, fault, "bad_encoding", remedy=_NAME_IT))

    def _sample(self) -> bytes:
        """The text around its first accent, however late. A bad byte after that is an error."""
        with self.open() as file:
            blocks = iter(partial(file.read, _BLOCK), b"")
            block = next((block for block in blocks if not block.isascii()), self.head[:256])
            block += file.readline(_BLOCK)
        start, end = next(_FIRST_ACCENT.finditer(block)).span(1)
        return block[max(start - 256, 0) : end]

    def _stored(self) -> IO[bytes]:
        return (
            io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")
        )


def _likeness_to_a_table(fit: CharsetMatch) -> tuple[bool, float]:
    """Tables are mostly ASCII. By the library's own scores, short ones often pass for Chinese."""
    text = str(fit)
    return fit.bom, (len(text.encode("ascii", "ignore")) - text.count("\0")) / (len(text) or 1)


def stored_size(content: Path | bytes) -> int:
    return len(content) if isinstance(content, bytes) else content.stat().st_size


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
