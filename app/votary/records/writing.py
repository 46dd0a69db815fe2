"""Adding records and outcomes, and erasing them."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple, TypeAlias, TypeVar

import orjson
import sqlalchemy as sa

from votary.records.database import Database
from votary.records.layout import outcomes, predictions
from votary.schema import Label

# The model, id, time, version and combiner; then the row, prediction and probabilities as JSON.
NewRecord: TypeAlias = tuple[str, str, int, int, str, str, str, str]
_Item = TypeVar("_Item")

_INSERTED_AT_ONCE = 250
_ERASED_AT_ONCE = 5000  # This bounds a transaction, for which SQLite's other writers must wait.
_REPLACING = "ON CONFLICT (model, id) DO UPDATE SET time = excluded.time, target = excluded.target"


class Erased(NamedTuple):
    """The numbers of records and of outcomes that were erased."""

    records: int
    outcomes: int


class _RowsClause(NamedTuple):
    """The part of an INSERT statement that gives the rows."""

    sql: str
    parameters: tuple[object, ...]


def add_records(database: Database, records: Iterable[NewRecord]) -> None:
    """Store some records, in one transaction."""
    with database.writing() as connection:
        _insert(connection, predictions, records)


def add_outcomes(database: Database, model: str, targets: Mapping[str, Label]) -> None:
    """Store some ids' outcomes, in one transaction. Each replaces any that its id had."""
    now = time.time_ns() // 1000
    # The ids are sorted, so that two requests cannot each wait for a row that the other has locked.
    rows = ((model, id, now, orjson.dumps(targets[id]).decode()) for id in sorted(targets))
    with database.writing() as connection:
        _insert(connection, outcomes, rows, _REPLACING)


def erase_ids(database: Database, model: str, ids: Sequence[str]) -> Erased:
    """Erase the records and the outcomes of some ids."""
    with database.writing() as connection:
        erased_records = _delete(
            connection, predictions, predictions.c.model == model, predictions.c.id.in_(ids)
        )
        erased_outcomes = _delete(
            connection, outcomes, outcomes.c.model == model, outcomes.c.id.in_(ids)
        )
    database.purge_log()
    return Erased(erased_records, erased_outcomes)


def erase_before(database: Database, model: str, moment: int) -> Erased:
    """Erase the records that were made before a moment.

    An outcome is erased with its id's last record. An outcome with no record goes by its own time.
    """
    is_old = (predictions.c.model == model) & (predictions.c.time < moment)
    next_batch = sa.select(predictions.c.serial, predictions.c.id).where(is_old)
    next_batch = next_batch.limit(_ERASED_AT_ONCE)
    has_record = sa.exists().where(predictions.c.model == model, predictions.c.id == outcomes.c.id)
    is_orphan = (outcomes.c.model == model) & ~has_record

    erased_records = 0
    erased_outcomes = 0
    while True:
        with database.writing() as connection:
            batch = connection.execute(next_batch).all()
            if not batch:
                is_old_orphan = is_orphan & (outcomes.c.time < moment)
                erased_outcomes += _delete(connection, outcomes, is_old_orphan)
                break
            serials, ids = zip(*batch, strict=True)
            erased_records += _delete(connection, predictions, predictions.c.serial.in_(serials))
            erased_outcomes += _delete(connection, outcomes, is_orphan, outcomes.c.id.in_(ids))
    database.purge_log()
    return Erased(erased_records, erased_outcomes)


def _delete(connection: sa.Connection, table: sa.Table, *where: sa.ColumnElement[bool]) -> int:
    """Delete the rows that meet all the conditions, and return their number."""
    return connection.execute(table.delete().where(*where)).rowcount


def _insert(
    connection: sa.Connection, table: sa.Table, rows: Iterable[Sequence[object]], ending: str = ""
) -> None:
    """Insert rows, many in each statement.

    `executemany` would contend with requests for the GIL at each row, and SQLAlchemy compiles a
    list of values anew each time. So the statement is written here.
    """
    columns = [column for column in table.c if column is not table.autoincrement_column]
    names = ", ".join(column.name for column in columns)
    make_clause = _as_values if connection.dialect.name == "sqlite" else _as_document
    for batch in _batched(rows, _INSERTED_AT_ONCE):
        clause = make_clause(columns, batch)
        statement = f"INSERT INTO {table.name} ({names}) {clause.sql} {ending}"
        connection.exec_driver_sql(statement, clause.parameters)


def _as_values(columns: list[sa.Column[Any]], rows: list[Sequence[object]]) -> _RowsClause:
    """Give rows to SQLite, with a parameter for each cell."""
    cell_marks = ", ".join("?" for _ in columns)
    row_marks = ", ".join([f"({cell_marks})"] * len(rows))
    return _RowsClause(f"VALUES {row_marks}", tuple(chain.from_iterable(rows)))


def _as_document(columns: list[sa.Column[Any]], rows: list[Sequence[object]]) -> _RowsClause:
    """Give rows to PostgreSQL as one JSON array. Its driver spends microseconds on a parameter."""
    cells = ", ".join(f"(r ->> {place})::{column.type}" for place, column in enumerate(columns))
    query = f"SELECT {cells} FROM jsonb_array_elements(%s::jsonb) AS r"
    document = orjson.dumps(rows).decode()
    return _RowsClause(query, (document,))


def _batched(items: Iterable[_Item], size: int) -> Iterator[list[_Item]]:
    """Yield lists of `size` items, and then any that are left."""
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch
