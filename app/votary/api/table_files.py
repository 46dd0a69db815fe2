"""A body that is a table's file. Importing this module imports Polars."""

from functools import partial

from votary.schema import Rows, Schema
from votary.service.settings import Settings
from votary.tables import ReadOptions, Table, match
from votary.tables.formats.table_file import TableFile
from votary.tables.limits import Limits
from votary.tables.reader import is_binary


def table_rows(table: Table, schema: Schema) -> Rows:
    """Return a table's rows, checked for a model."""
    rows = match(table, schema).rows()
    rows.sent = partial(table.frame.iter_rows, named=True)
    return rows


def open_text_file(
    content: bytes, options: ReadOptions, schema: Schema | None, settings: Settings
) -> TableFile | None:
    """Return a body as a file under the limits of a request, or None if it holds no text."""
    limits = Limits(settings.max_body_bytes, settings.max_rows)
    file = TableFile(content, options, schema, limits, settings.max_rows)
    if not file.size or is_binary(file):
        return None
    return file
