"""Inserting and choosing many rows at a time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

import orjson
import sqlalchemy as sa

_Item = TypeVar("_Item")

_INSERTED_AT_ONCE = 250


class _RowsClause(NamedTuple):
    """The part of an INSERT statement that gives the rows."""

    sql: str
    parameters: tuple[object, ...]


def insert(
    connection: sa.Connection,
    table: sa.Table,
    names: Sequence[str],
    rows: Iterable[Sequence[object]],
) -> None:
    """Insert rows of the named columns, and pass over any whose unique key is already stored.

    `executemany` would contend with requests for the GIL at each row, and SQLAlchemy compiles a
    list of values anew each time. So the statement is written here.
    """
    columns = [table.c[name] for name in names]
    start = f"INSERT INTO {table.name} ({', '.join(names)})"
    make_clause = _as_values if connection.dialect.name == "sqlite" else _as_document
    for batch in batched(rows, _INSERTED_AT_ONCE):
        clause = make_clause(columns, batch)
        statement = f"{start} {clause.sql} ON CONFLICT DO NOTHING"
        connection.exec_driver_sql(statement, clause.parameters)


def is_among(
    connection: sa.Connection, column: sa.ColumnElement[str], texts: list[str]
) -> sa.ColumnElement[bool]:
    """Choose the rows that have any of some texts. PostgreSQL takes them far sooner as an array."""
    if connection.dialect.name == "sqlite":
        return column.in_(texts)
    return column == sa.any_(sa.literal(texts, sa.ARRAY(sa.Text)))


def batched(items: Iterable[_Item], size: int) -> Iterator[list[_Item]]:
    """Yield lists of `size` items, and then any that are left."""
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


def _as_values(columns: list[sa.Column[Any]], rows: list[Sequence[object]]) -> _RowsClause:
    """Give rows to SQLite, with a parameter for each cell."""
    cell_marks = ", ".join("?" for _ in columns)
    row_marks = ", ".join([f"({cell_marks})"] * len(rows))
    return _RowsClause(f"VALUES {row_marks}", tuple(chain.from_iterable(rows)))


def _as_document(columns: list[sa.Column[Any]], rows: list[Sequence[object]]) -> _RowsClause:
    """Give rows to PostgreSQL as one JSON array. Its driver spends microseconds on a parameter."""
    cells = ", ".join(f"(r ->> {place})::{column.type}" for place, column in enumerate(columns))
    query = f"SELECT {cells} FROM jsonb_array_elements(%s::jsonb) AS r"
    document = orjson.dumps(rows, default=tuple).decode()
    return _RowsClause(query, (document,))
