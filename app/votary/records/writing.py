"""Adding records and outcomes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple, TypeVar

import orjson
import sqlalchemy as sa

from votary.records import layout
from votary.records.bulk import insert
from votary.records.database import Database
from votary.records.documents import Document
from votary.records.erasing import RecentErasures
from votary.records.pairing import (
    forget_replaced,
    pair_new_outcomes,
    pair_new_predictions,
    withdraw_untimed,
)
from votary.schema import Label
from votary.support import times

_OUTCOME_COLUMNS = ("model", "id", "time", "as_of", "target", "corrections")


class NewRecord(NamedTuple):
    """A row of the table of predictions, which `layout.py` explains. Users' values are JSON.

    The spool stores these fields in this order, as it does those of an `UntoldAnswer`.
    """

    model: str
    id: str
    time: int
    key: int
    version: int
    origin: int | None
    combiner: str
    cells: str
    prediction: str
    probabilities: str
    header: int | None = None
    review: bool | None = None
    details: str | None = None
    threshold: float | None = None
    weights: str | None = None
    key_name: str | None = None
    role: str | None = None


class UntoldAnswer(NamedTuple):
    """A challenger's answer to a recorded row, or its reason to give none."""

    model: str
    id: str
    time: int
    key: int
    version: int
    origin: int
    role: str
    combiner: str | None = None
    prediction: str | None = None
    probabilities: str | None = None
    review: bool | None = None
    refusal: str | None = None


@dataclass(slots=True)
class NewRecords:
    """Records that are yet to be written, and the documents that they name."""

    records: list[NewRecord]
    documents: set[Document]
    untold: list[UntoldAnswer]


_Row = TypeVar("_Row", NewRecord, UntoldAnswer)


class NewOutcome(NamedTuple):
    """What became of an id. A `time` picks the id's latest prediction at or before that time."""

    id: str
    target: Label
    time: int | None = None
    corrections: dict[str, float] | None = None  # By column, what the row's cell turned out to be.


def add_records(
    database: Database,
    records: Sequence[NewRecord],
    documents: Iterable[Document] = (),
    untold: Sequence[UntoldAnswer] = (),
) -> list[NewRecord]:
    """Store some records and the documents that they name, in one transaction.

    A record that is already stored is passed over, and so is one that has been erased.
    Those that have not been erased are returned.
    """
    with database.writing() as connection:
        kept = _unerased(connection, records)
        last_serial = _last_serial(connection, layout.predictions)
        insert(connection, layout.documents, Document._fields, documents)
        _insert_records(connection, kept)
        pair_new_predictions(connection, last_serial, len(kept))
        _insert_untold(connection, untold)
    return kept


def add_untold_answers(
    database: Database, untold: Sequence[UntoldAnswer], documents: Iterable[Document]
) -> None:
    """Store a challenger's answers, except those to records that have been erased meanwhile."""
    with database.writing() as connection:
        insert(connection, layout.documents, Document._fields, documents)
        _insert_untold(connection, untold)


def add_outcomes(
    database: Database, model: str, outcomes: Sequence[NewOutcome], *, withdraw: bool = False
) -> None:
    """Store some outcomes, in one transaction. Each replaces any other of its prediction.

    With `withdraw`, each also takes back those of its id's later predictions that gave no time.
    """
    now = times.now()
    with database.writing() as connection:
        kept = _unerased_outcomes(connection, model, outcomes)
        rows = (_outcome_row(model, outcome, now) for outcome in kept)
        last_serial = _last_serial(connection, layout.outcomes)
        insert(connection, layout.outcomes, _OUTCOME_COLUMNS, rows)
        pair_new_outcomes(connection, last_serial)
        if withdraw:
            withdraw_untimed(connection, last_serial)
        forget_replaced(connection, last_serial, now)


def _outcome_row(model: str, outcome: NewOutcome, now: int) -> tuple[object, ...]:
    # An outcome is never about a prediction that is yet to be made, whatever time it gives.
    as_of = now if outcome.time is None else min(outcome.time, now)
    target = orjson.dumps(outcome.target).decode()
    corrections = orjson.dumps(outcome.corrections).decode() if outcome.corrections else None
    return model, outcome.id, now, as_of, target, corrections


def _insert_records(connection: sa.Connection, records: Sequence[NewRecord]) -> None:
    """Insert only the columns in use, since SQLite's driver is slowest of all to take a null."""
    if not records:
        return
    columns = zip(NewRecord._fields, zip(*records, strict=True), strict=True)
    used = {name: cells for name, cells in columns if cells.count(None) < len(cells)}
    insert(connection, layout.predictions, list(used), zip(*used.values(), strict=True))


def _insert_untold(connection: sa.Connection, untold: Sequence[UntoldAnswer]) -> None:
    insert(connection, layout.untold_answers, UntoldAnswer._fields, _unerased(connection, untold))


def _unerased(connection: sa.Connection, rows: Sequence[_Row]) -> list[_Row]:
    if not rows:
        return []
    erasures = RecentErasures(connection, since=min(map(attrgetter("time"), rows)))
    if not erasures:
        return list(rows)
    return [row for row in rows if not erasures.cover(row.model, row.id, row.time)]


def _unerased_outcomes(
    connection: sa.Connection, model: str, outcomes: Sequence[NewOutcome]
) -> Sequence[NewOutcome]:
    """Pass over the outcomes whose times show that their predictions have been erased."""
    given = [outcome.time for outcome in outcomes if outcome.time is not None]
    if not given:
        return outcomes
    erasures = RecentErasures(connection, since=min(given))
    return [
        outcome
        for outcome in outcomes
        if outcome.time is None or not erasures.cover(model, outcome.id, outcome.time)
    ]


def _last_serial(connection: sa.Connection, table: sa.Table) -> int:
    return connection.scalar(sa.select(sa.func.max(table.c.serial))) or 0
