"""Adding records and outcomes, and erasing them."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, TypeAlias, TypeVar

import orjson
import sqlalchemy as sa

from votary.records.database import Database
from votary.records.layout import outcomes, predictions
from votary.schema import Label

# The model, id, time, version and combiner; then the row, prediction and probabilities as JSON.
NewRecord: TypeAlias = tuple[str, str, int, int, str, str, str, str]
_Source: TypeAlias = tuple[str, tuple[object, ...]]  # SQL that gives rows, and its parameters.
_Item = TypeVar("_Item")

_INSERTED_AT_ONCE = 250
_ERASED_AT_ONCE = 5000  # In one transaction, for which SQLite's other writers must wait.
_REPLACING = "ON CONFLICT (model, id) DO UPDATE SET time = excluded.time, target = excluded.target"


def add_records(database: Database, records: Iterable[NewRecord]) -> None:
    """All of them, or none."""
    with database.writing() as connection:
        _insert(connection, predictions, records)


def add_outcomes(database: Database, model: str, targets: Mapping[str, Label]) -> None:
    """All of them, or none. Each replaces the one that its id had."""
    now = time.time_ns() // 1000
    # In one order, so that two requests cannot each wait for a row that the other has locked.
    rows = ((model, key, now, orjson.dumps(targets[key]).decode()) for key in sorted(targets))
    with database.writing() as connection:
        _insert(connection, outcomes, rows, _REPLACING)


def erase_ids(database: Database, model: str, ids: Sequence[str]) -> tuple[int, int]:
    """Return how many records and how many outcomes went."""
    with database.writing() as connection:
        records, labels = (
            _delete(connection, table, table.c.model == model, table.c.id.in_(ids))
            for table in (predictions, outcomes)
        )
    database.purge_log()
    return records, labels


def erase_before(database: Database, model: str, moment: int) -> tuple[int, int]:
    """As `erase_ids`. An outcome goes with its id's last record or, with none, by its own time."""
    is_old = (predictions.c.model == model) & (predictions.c.time < moment)
    oldest = sa.select(predictions.c.serial, predictions.c.id).where(is_old).limit(_ERASED_AT_ONCE)
    is_alone = (outcomes.c.model == model) & ~sa.exists().where(
        predictions.c.model == model, predictions.c.id == outcomes.c.id
    )
    records = labels = 0
    while True:
        with database.writing() as connection:
            if not (found := connection.execute(oldest).all()):
                labels += _delete(connection, outcomes, is_alone, outcomes.c.time < moment)
                break
            serials, ids = zip(*found, strict=True)
            records += _delete(connection, predictions, predictions.c.serial.in_(serials))
            labels += _delete(connection, outcomes, is_alone, outcomes.c.id.in_(ids))
    database.purge_log()
    return records, labels


def _delete(connection: sa.Connection, table: sa.Table, *where: sa.ColumnElement[bool]) -> int:
    return connection.execute(table.delete().where(*where)).rowcount


def _insert(
    connection: sa.Connection, table: sa.Table, rows: Iterable[Sequence[object]], ending: str = ""
) -> None:
    """Many rows a statement. `executemany` would contend with requests for the GIL at each row,
    and SQLAlchemy compiles a list of values anew each time.
    """
    columns = [column for column in table.c if column is not table.autoincrement_column]
    start = f"INSERT INTO {table.name} ({', '.join(column.name for column in columns)})"
    source = _as_values if connection.dialect.name == "sqlite" else _as_document
    for batch in _batched(rows, _INSERTED_AT_ONCE):
        text, parameters = source(columns, batch)
        connection.exec_driver_sql(f"{start} {text} {ending}", parameters)


def _as_values(columns: list[sa.Column[Any]], rows: list[Sequence[object]]) -> _Source:
    marks = f"({', '.join('?' * len(columns))})"
    return f"VALUES {', '.join([marks] * len(rows))}", tuple(chain.from_iterable(rows))


def _as_document(columns: list[sa.Column[Any]], rows: list[Sequence[object]]) -> _Source:
    """For PostgreSQL, whose driver spends several microseconds on each parameter."""
    cells = ", ".join(f"(r ->> {place})::{column.type}" for place, column in enumerate(columns))
    query = f"SELECT {cells} FROM jsonb_array_elements(%s::jsonb) AS r"
    return query, (orjson.dumps(rows).decode(),)


def _batched(items: Iterable[_Item], size: int) -> Iterator[list[_Item]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch
