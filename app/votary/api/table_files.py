"""A body that is a table's file. Importing this imports Polars."""

from functools import partial

from votary.api.json_reading import check_containers
from votary.schema import Rows, Schema
from votary.service.settings import Settings
from votary.tables import ReadOptions, Table, match
from votary.tables.formats.json_files import is_json
from votary.tables.formats.source import Source
from votary.tables.limits import Limits

_BINARY_SIGNATURES = (b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def table_rows(table: Table, schema: Schema) -> Rows:
    rows = match(table, schema).rows()
    rows.sent = partial(table.frame.iter_rows, named=True)
    return rows


def open_text_file(
    content: bytes, options: ReadOptions, schema: Schema | None, settings: Settings
) -> Source | None:
    """The file, if it is text. Any JSON in it is measured first, as a JSON body is."""
    limits = Limits(settings.max_body_bytes, settings.max_rows)
    source = Source(content, options, schema, limits, settings.max_rows)
    if not source.size or source.head.startswith(_BINARY_SIGNATURES):
        return None
    if source.head.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1] in b"[{" and is_json(source):
        with source.open() as file:
            check_containers(file.read(), settings.max_rows)
    return source
