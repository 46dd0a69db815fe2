"""Reading a request's body under the size limit, and decoding it."""

import json
import math
import zlib
from codecs import BOM_UTF8
from dataclasses import dataclass, replace
from email.message import Message
from typing import TYPE_CHECKING, Any

import orjson
from starlette.types import Receive, Scope

from votary.errors import (
    InputError,
    Notice,
    ParseError,
    TooLargeError,
    UnsupportedFormatError,
    listed,
    quoted,
)
from votary.schema import Rows, Schema
from votary.service.settings import Settings

if TYPE_CHECKING:
    from votary.tables import ReadOptions, Table

LIGHT_BYTES = 16_384  # JSON up to this size is decoded in well under a millisecond.

_BINARY_TABLE_TYPES = {
    b"application/vnd.apache.parquet",
    b"application/x-parquet",
    b"application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
_TEXT_TABLE_TYPES = {
    b"text/csv",
    b"application/csv",
    b"text/tab-separated-values",
    b"application/x-ndjson",
    b"application/jsonl",
}
# What curl and other clients send when they are told nothing.
_GENERIC_TYPES = {
    b"",
    b"application/x-www-form-urlencoded",
    b"text/plain",
    b"application/octet-stream",
}
_TABLE_SIGNATURES = (b"PAR1", b"PK\x03\x04", b"\x1f\x8b")


@dataclass(slots=True)
class Body:
    content: bytes
    content_type: bytes
    is_table: bool
    settings: Settings

    @property
    def is_light(self) -> bool:
        """Whether decoding is quick enough for the event loop."""
        return not self.is_table and len(self.content) <= LIGHT_BYTES

    def json(self) -> Any:
        return parse_json(self.content)

    def instances(self) -> list[Any]:
        """The rows of `{"instances": [...]}`."""
        document = parse_json(self.content)
        if type(document) is not dict or "instances" not in document:
            keys = f"; it has the keys {listed(document, 5)}" if type(document) is dict else ""
            raise InputError(f'The body must be an object like {{"instances": [row, ...]}}{keys}.')
        if len(document) > 1:
            # Ignoring a misplaced "combiner" would be a silent wrong answer.
            others = listed((key for key in document if key != "instances"), 5)
            raise InputError(f"The body has {others} beside 'instances'. Options go in the query.")
        instances = document["instances"]
        if type(instances) is not list:
            raise InputError("'instances' must be a list of rows, even for one row.")
        self.check_rows(len(instances))
        return instances

    def table(self, options: "ReadOptions | None" = None, schema: Schema | None = None) -> "Table":
        """The body as a table, whether it is a file or JSON objects."""
        from votary import tables  # Polars is loaded only when a table arrives.

        options = options or tables.ReadOptions()
        header = Message()
        header["content-type"] = self.content_type.decode("latin-1")
        # Clients claim UTF-8 by habit, and the reader tries it first anyway.
        if self.is_table and (charset := header.get_content_charset()) not in (None, "utf-8"):
            options = replace(options, encoding=options.encoding or charset)
        return tables.read_table(
            self.content if self.is_table else _finite(self.instances()),
            options,
            schema=schema,
            max_bytes=self.settings.max_body_bytes,
            max_rows=self.settings.max_rows,
        )

    def rows(self, schema: Schema) -> Rows:
        """The body as checked rows for a model."""
        if not self.is_table:
            return schema.read_rows(self.instances())
        from votary import tables

        return tables.match(self.table(schema=schema), schema).rows()

    def check_rows(self, count: int) -> None:
        if count > self.settings.max_rows:
            raise TooLargeError(
                f"The request has {count:,} rows; the limit is {self.settings.max_rows:,}. "
                "Split it, or give the file to the `votary` command."
            )


async def read_body(scope: Scope, receive: Receive, settings: Settings) -> Body:
    headers, limit = dict(scope["headers"]), settings.max_body_bytes
    if int(headers.get(b"content-length", 0)) > limit:
        raise _too_large(settings)
    inflater = _inflater(headers[b"content-encoding"]) if b"content-encoding" in headers else None
    chunks, received, size, more = [], 0, 0, True
    while more:
        message = await receive()
        if message["type"] != "http.request":
            raise ParseError("The client left before the end of the body.")
        chunk, more = message.get("body", b""), message.get("more_body", False)
        received += len(chunk)
        if inflater:
            chunk = _inflate(inflater, chunk, limit + 1 - size, last=not more)
        size += len(chunk)
        if size > limit or received > limit:
            raise _too_large(settings)
        chunks.append(chunk)
    if not size:
        raise ParseError("The body is empty.")
    content, content_type = b"".join(chunks), headers.get(b"content-type", b"")
    is_table = content_type != b"application/json" and _is_table(content, content_type)
    return Body(content, content_type, is_table, settings)


def parse_json(content: bytes) -> Any:
    """Bare NaN, Infinity and overflowing numbers come through as floats, so that whoever reads
    the value can refuse it by row and column.
    """
    try:
        return orjson.loads(content)
    except orjson.JSONDecodeError:
        pass
    try:
        text = content.removeprefix(BOM_UTF8).decode()
        document = json.loads(text, parse_int=lambda d: int(d) if len(d) < 19 else float(d))
        json.dumps(document, ensure_ascii=False).encode()
    except UnicodeDecodeError as error:
        raise ParseError(f"The body is not valid UTF-8, at byte {error.start:,}.") from None
    except UnicodeEncodeError as error:
        surrogate = quoted(error.object[error.start])
        raise ParseError(
            f"The body has a lone surrogate, {surrogate}, which is not text."
        ) from None
    except RecursionError:
        raise ParseError("The body's JSON is nested too deeply.") from None
    except json.JSONDecodeError as error:
        advice = "" if text.lstrip()[:1] in "{[" else " Send a table as Content-Type: text/csv."
        raise ParseError(f"The body is not valid JSON: {error}.{advice}") from None
    return document


def _finite(instances: list[Any]) -> list[Any]:
    """In a file NaN and Infinity are gaps, but JSON has null for those."""
    for index, row in enumerate(instances):
        for column, cell in row.items() if type(row) is dict else ():
            if type(cell) is float and not math.isfinite(cell):
                message = "NaN and Infinity are not allowed. Use null for a missing value."
                raise InputError.from_notices([Notice(index, column, message, "bad_cell")])
    return instances


def _is_table(content: bytes, content_type: bytes) -> bool:
    media_type = content_type.partition(b";")[0].strip().lower()
    if media_type in _BINARY_TABLE_TYPES and not content.startswith(_TABLE_SIGNATURES):
        raise ParseError("The body is not the kind of file that its Content-Type says.")
    if media_type in _BINARY_TABLE_TYPES or media_type in _TEXT_TABLE_TYPES:
        return True
    if media_type in _GENERIC_TYPES or media_type.endswith((b"/json", b"+json")):
        return content.startswith(_TABLE_SIGNATURES)
    raise UnsupportedFormatError(
        f"The Content-Type {quoted(media_type.decode('latin-1'))} is not supported. Send the "
        "bytes themselves as application/json, text/csv or application/vnd.apache.parquet."
    )


def _inflater(encoding: bytes) -> "zlib._Decompress | None":
    name = encoding.decode("latin-1").strip().lower()
    if name in ("", "identity"):
        return None
    if name not in ("gzip", "x-gzip", "deflate"):
        raise UnsupportedFormatError(
            f"The Content-Encoding {quoted(name)} is not supported. Use gzip or deflate."
        )
    return zlib.decompressobj(zlib.MAX_WBITS | 32)  # Either header.


def _inflate(inflater: "zlib._Decompress", chunk: bytes, most: int, *, last: bool) -> bytes:
    try:
        inflated = inflater.decompress(chunk, most)
    except zlib.error:
        raise ParseError("The body is not compressed as its Content-Encoding says.") from None
    if inflater.unused_data or (last and not inflater.eof and len(inflated) < most):
        raise ParseError("The compressed body is cut short, or has bytes after its end.")
    return inflated


def _too_large(settings: Settings) -> TooLargeError:
    return TooLargeError(
        f"The body is larger than the limit of {settings.max_body_mb:g} MB. "
        "Split it, or give the file to the `votary` command."
    )
