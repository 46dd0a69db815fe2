"""Decoding a request's body."""

import math
from dataclasses import dataclass, replace
from email.message import Message
from typing import TYPE_CHECKING, Any

from starlette.types import Receive, Scope

from votary.api.blocks import read_in_blocks
from votary.api.json_reading import PIECE_BYTES, parse_json
from votary.api.uploads import LIGHT_BYTES, receive_content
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
from votary.service.ids import read_ids
from votary.service.settings import Settings

if TYPE_CHECKING:
    from votary.tables import ReadOptions, Table

_BINARY_TABLE_TYPES = {
    b"application/vnd.apache.parquet",
    b"application/x-parquet",
    b"application/zip",
    b"application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
JSON_LINES_TYPES = {b"application/x-ndjson", b"application/jsonl", b"application/jsonlines"}
_TEXT_TABLE_TYPES = {
    b"text/csv",
    b"application/csv",
    b"application/vnd.ms-excel",  # Windows calls a CSV file this too.
    b"text/tab-separated-values",
    *JSON_LINES_TYPES,
}
# What curl and other clients send when they are told nothing.
_GENERIC_TYPES = {
    b"",
    b"application/x-www-form-urlencoded",
    b"text/plain",
    b"application/octet-stream",
}
# How Parquet, zip, gzip and xls start. The readers know these too, but would import Polars.
_TABLE_SIGNATURES = (b"PAR1", b"PK\x03\x04", b"\x1f\x8b", b"\xd0\xcf\x11\xe0")
_EXPECTED_SHAPE = 'The body must be an object like {"instances": [row, ...]}'
_LISTED_KEYS = 5
_MIN_BYTES_PER_CELL = 2  # A digit and a comma.


@dataclass(slots=True)
class Body:
    """A request's bytes, which are either JSON or a table's file, and the ways to decode them."""

    content: bytes
    content_type: bytes
    is_table: bool
    settings: Settings

    @property
    def is_light(self) -> bool:
        """Whether decoding is quick enough for the event loop."""
        return not self.is_table and len(self.content) <= LIGHT_BYTES

    @property
    def media_type(self) -> bytes:
        """The Content-Type without its parameters."""
        return _media_type(self.content_type)

    @property
    def encoding(self) -> str | None:
        """The charset that a table claims, unless that is UTF-8, which clients claim by habit."""
        header = Message()
        header["content-type"] = self.content_type.decode("latin-1")
        charset = header.get_content_charset()
        return charset if self.is_table and charset != "utf-8" else None

    def json(self) -> Any:
        """Return the body as a JSON document."""
        return parse_json(self.content, self.settings.max_rows)

    def instances(self) -> list[Any]:
        """Return the rows of `{"instances": [...]}`."""
        return self._instances_in(self.json())

    def _instances_in(self, document: Any) -> list[Any]:
        if type(document) is not dict:
            raise InputError(f"{_EXPECTED_SHAPE}.")
        if "instances" not in document:
            keys = listed(document, _LISTED_KEYS)
            raise InputError(f"{_EXPECTED_SHAPE}; it has the keys {keys}.")
        if len(document) > 1:
            # Ignoring a misplaced "combiner" would be a silent wrong answer.
            others = listed((key for key in document if key != "instances"), _LISTED_KEYS)
            raise InputError(f"The body has {others} beside 'instances'. Options go in the query.")
        instances = document["instances"]
        if type(instances) is not list:
            raise InputError("'instances' must be a list of rows, even for one row.")
        self.check_rows(len(instances))
        return instances

    def table(
        self,
        options: "ReadOptions | None" = None,
        schema: Schema | None = None,
        target: str | None = None,
    ) -> "Table":
        """Return the body as a table, whether it is a file or JSON objects."""
        from votary import tables  # Polars is loaded only when a table arrives.

        options = options or tables.ReadOptions()
        options = replace(options, encoding=options.encoding or self.encoding)
        source: bytes | list[Any] = self.content
        if not self.is_table:
            source = self.instances()
            _refuse_non_finite(source)
        return tables.read_table(
            source,
            options,
            schema=schema,
            target=target,
            max_bytes=self.settings.max_body_bytes,
            max_rows=self.settings.max_rows,
        )

    def rows(self, schema: Schema) -> Rows:
        """Return the body as checked rows for a model."""
        if self.is_table:
            from votary.api.table_files import table_rows

            return table_rows(self.table(schema=schema), schema)
        # The quick reader takes only short bodies of plain rows, and returns None for others.
        is_short = len(self.content) <= PIECE_BYTES
        rows = schema.plain_json.read(self.content) if is_short else None
        if rows:
            self.check_rows(len(rows.values.numbers))
            rows.sent = self._sent_rows
        else:
            rows = self._any_rows(schema)
        if rows.ids is not None:
            read_ids(rows.ids, len(rows.values), "row")
        return rows

    def _sent_rows(self) -> Any:
        return self.json()["instances"]

    def _any_rows(self, schema: Schema) -> Rows:
        """Read rows of any shape and spelling, or raise an error that names their faults."""
        document = self.json()
        ids = document.pop("ids", None) if type(document) is dict else None
        instances = self._instances_in(document)
        if len(self.content) > LIGHT_BYTES:
            self.check_rows(len(instances), len(schema.columns))
        rows = read_in_blocks(schema, len(instances), instances.__getitem__)
        rows.ids = ids
        return rows

    def check_rows(self, count: int, width: int = 1) -> None:
        """Refuse a request with too many rows or cells.

        Give the `width` where a cell may take under two bytes of the body, or none at all.
        """
        if count > self.settings.max_rows:
            raise TooLargeError(
                f"The request has {count:,} rows; the limit is {self.settings.max_rows:,}. "
                "Split it, or give the file to the `votary` command."
            )
        if width <= 1:
            return
        cells = count * width
        most_cells = self.settings.max_body_bytes // _MIN_BYTES_PER_CELL
        if cells > most_cells:
            raise TooLargeError(
                f"The request stands for {cells:,} cells; the limit is {most_cells:,}. Split it."
            )


async def read_body(scope: Scope, receive: Receive, settings: Settings) -> Body:
    """Receive a request's body."""
    headers = dict(scope["headers"])
    content = await receive_content(scope, receive, headers, settings)
    return as_body(content, headers, settings)


def as_body(content: bytes, headers: dict[bytes, bytes], settings: Settings) -> Body:
    """Make a Body of bytes that have already arrived."""
    content_type = headers.get(b"content-type", b"")
    is_table = content_type != b"application/json" and _is_table(content, content_type)
    return Body(content, content_type, is_table, settings)


def _refuse_non_finite(instances: list[Any]) -> None:
    """Refuse NaN and Infinity. In a file they are gaps, but JSON has null for a gap."""
    for index, row in enumerate(instances):
        if type(row) is not dict:
            continue
        for column, cell in row.items():
            if type(cell) is float and not math.isfinite(cell):
                message = "NaN and Infinity are not allowed. Use null for a missing value."
                raise InputError.from_notices([Notice(index, column, message, "bad_cell")])


def _is_table(content: bytes, content_type: bytes) -> bool:
    """Return whether a body is a table's file rather than JSON, and refuse any other type."""
    media_type = _media_type(content_type)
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


def _media_type(content_type: bytes) -> bytes:
    media_type, _, _ = content_type.partition(b";")
    return media_type.strip().lower()
