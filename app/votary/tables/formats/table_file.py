"""The bytes of a table: on disk or in memory, packed or not, in some encoding."""

import codecs
import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, cast

import chardet

from votary.errors import InputError, NotFoundError, Notice, ParseError, Remedy, quoted
from votary.options import ReadOptions
from votary.schema import Schema
from votary.tables.formats.archives import ZIP_SIGNATURE, find_table, open_archive
from votary.tables.limits import Limits

BYTE_ORDER_MARK = "\ufeff"

_GZIP_SIGNATURE = b"\x1f\x8b"
_BLOCK_BYTES = 2**20
_CONTEXT_BYTES = 256  # How much plain text the detector is shown.
_WIDE_ZERO_SHARE = 0.25  # With more zero bytes, a text is UTF-16 or UTF-32.
# Left to choose among all encodings, a detector misreads most short Western texts.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
# The first run of bytes outside ASCII. It is matched four bytes at a time, so that no character
# of any of the encodings is cut.
_FIRST_ACCENT = re.compile(rb"(?s)(?:[\0-\x7f]{4})*+((?:.{4})*?(?:[\0-\x7f]{4}|.{0,3}\Z))")
# No Western word has four accents in a row. One sign may be repeated, as a mask or a rule.
_GARBLED_WORD = re.compile(r"(?!(.)\1{3})[\xb0-\xff]{4,}")
_NAME_ENCODING = Remedy("encoding", advice="Name its encoding with {}.")


@dataclass(frozen=True)
class TableFile:
    """A file to be read, and everything that the reader of a format is told about it."""

    content: Path | bytes
    options: ReadOptions
    schema: Schema | None
    limits: Limits
    chunk_rows: int
    target: str | None = None

    @cached_property
    def is_gzipped(self) -> bool:
        with open_bytes(self.content) as stream:
            return stream.read(len(_GZIP_SIGNATURE)) == _GZIP_SIGNATURE

    @cached_property
    def name_in_archive(self) -> str | None:
        """The table's name within a zip archive, if it lies in one."""
        with open_bytes(self.content) as stream:
            if stream.read(len(ZIP_SIGNATURE)) != ZIP_SIGNATURE:
                return None
            with open_archive(stream) as archive:
                return find_table(archive)

    @property
    def is_packed(self) -> bool:
        return self.is_gzipped or bool(self.name_in_archive)

    @cached_property
    def size(self) -> int:
        """The unpacked size, found without holding the bytes, so that a bomb costs no memory."""
        if not self.is_packed:
            size = stored_size(self.content)
            self.limits.check_size(size)
            return size
        size = 0
        for block in self._blocks():
            size += len(block)
            self.limits.check_size(size)
        return size

    @cached_property
    def head(self) -> bytes:
        """The first unpacked bytes."""
        with self.open() as stream:
            return stream.read(_BLOCK_BYTES)

    @cached_property
    def text_head(self) -> str:
        """The first part of the text."""
        return self.head.decode(self.encoding, errors="ignore").lstrip(BYTE_ORDER_MARK)

    @cached_property
    def encoding(self) -> str:
        """The encoding that the user named, or else the detected one."""
        if self.options.encoding:
            return self.options.encoding
        sample = self._encoding_sample()
        if sample is None:
            return "utf-8"
        name = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]
        # The detector has no answer for a few bytes, or for control characters. The place of any
        # zero bytes still tells UTF-16 from UTF-8.
        codec = codecs.lookup(name or json.detect_encoding(sample))
        return codec.name.removesuffix("-sig")

    def check_encoding(self) -> list[Notice]:
        """Warn if Windows-1252 was assumed, or refuse it if it gives nonsense. Any bytes fit it."""
        if self.options.encoding or self.encoding != "cp1252":
            return []
        garbled = _GARBLED_WORD.search(self.text_head)
        if garbled:
            statement = f"The text is not UTF-8, and as Windows-1252 it reads {quoted(garbled[0])}."
            raise ParseError(Notice.general(statement, "bad_encoding", _NAME_ENCODING))
        statement = "The text is not UTF-8, so Windows-1252 was assumed."
        remedy = Remedy("encoding", advice="If it is not Western European, name its own with {}.")
        return [Notice.general(statement, "assumed_encoding", remedy)]

    def seekable_content(self) -> Path | bytes:
        """Return the unpacked content, for a library that needs to seek in it."""
        return self.read() if self.is_packed else self.content

    def read(self) -> bytes:
        """Return all the unpacked bytes."""
        with self.open() as stream:
            return stream.read(self.size)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the unpacked bytes."""
        with open_bytes(self.content) as stored:
            if self.name_in_archive:
                with open_archive(stored) as archive, archive.open(self.name_in_archive) as stream:
                    yield stream
            elif self.is_gzipped:
                try:
                    yield cast(IO[bytes], gzip.GzipFile(fileobj=stored))
                except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                    raise ParseError(f"The gzip data is damaged or cut short: {error}.") from None
            else:
                yield stored

    @contextmanager
    def open_text(self) -> Iterator[io.TextIOWrapper]:
        """Open the text, with every kind of line ending turned into a line feed."""
        encoding = self.encoding
        with self.open() as stream, io.TextIOWrapper(stream, encoding) as text:
            try:
                yield text
            except UnicodeError:
                statement = f"The text is not valid {encoding}."
                raise ParseError(
                    Notice.general(statement, "bad_encoding", _NAME_ENCODING)
                ) from None

    def _blocks(self) -> Iterator[bytes]:
        with self.open() as stream:
            while block := stream.read(_BLOCK_BYTES):
                yield block

    def _encoding_sample(self) -> bytes | None:
        """Return the text around its first accent, however late that comes; None for plain ASCII.

        The sample ends there, so that UTF-8 with a bad byte further on is refused, not misread.
        """
        if self.head.count(0) > _WIDE_ZERO_SHARE * len(self.head):
            return self.head
        with self.open() as stream:
            block = stream.read(_BLOCK_BYTES)
            while block and block.isascii():
                block = stream.read(_BLOCK_BYTES)
            if not block:
                return None
            block += stream.readline(_BLOCK_BYTES)  # The block may end within a character.
        start, end = next(_FIRST_ACCENT.finditer(block)).span(1)
        return block[max(start - _CONTEXT_BYTES, 0) : end]


def open_bytes(content: Path | bytes) -> IO[bytes]:
    """Open a file, or bytes in memory, for reading."""
    return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")


def stored_size(content: Path | bytes) -> int:
    """Return the size of a file as it is stored, before any unpacking."""
    return len(content) if isinstance(content, bytes) else content.stat().st_size


def locate(path: str | Path) -> Path | bytes:
    """Return a path by which any process can read a file, or else the bytes, as of a pipe."""
    path = Path(os.path.expanduser(path))  # noqa: PTH111 - Path's fails on a name like ~draft.csv.
    try:
        with path.open("rb") as stream:
            real_path = path.resolve()
            if stream.seekable() and real_path.exists():
                return real_path
            return stream.read()
    except (FileNotFoundError, NotADirectoryError):
        raise NotFoundError(f"There is no file {str(path)!r}.") from None
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror}.") from None
