"""Erasing records with all that belongs to them, including those that are not yet written."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from votary.records.bulk import batched, insert, is_among
from votary.records.database import Database
from votary.records.documents import Document, digest_of
from votary.records.layout import documents, erasures, outcomes, predictions, untold_answers
from votary.support import times

_ERASED_AT_ONCE = 5000  # This bounds a transaction, for which other writers must wait.


@dataclass
class Erased:
    """The numbers of records and of outcomes that were erased."""

    records: int = 0
    outcomes: int = 0


class RecentErasures:
    """The erasures that may apply to records that were made from some moment on."""

    def __init__(self, connection: sa.Connection, since: int) -> None:
        query = sa.select(erasures).where(erasures.c.until > since).order_by(erasures.c.until)
        self._ends = {(row.model, row.id_digest): row.until for row in connection.execute(query)}

    def __bool__(self) -> bool:
        return bool(self._ends)

    def cover(self, model: str, id: str, time: int) -> bool:
        """Say whether a record was erased before it could be written."""
        of_all = self._ends.get((model, None), time)
        of_id = self._ends.get((model, digest_of(id)), time)
        return bool(time < max(of_all, of_id))


def knows_model(database: Database, model: str) -> bool:
    """Say whether the database holds anything of a model, or has erased some of it."""
    with database.reading() as connection:
        return any(
            connection.scalar(sa.select(sa.exists().where(table.c.model == model)))
            for table in (predictions, outcomes, untold_answers, erasures)
        )


def erase_ids(database: Database, model: str, ids: Sequence[str]) -> Erased:
    """Erase the records and the outcomes of some ids."""
    erased = Erased()
    for batch in batched(ids, _ERASED_AT_ONCE):
        with database.writing() as connection:
            _remember(connection, model, [digest_of(id) for id in batch], times.now())
            is_record = is_among(connection, predictions.c.id, batch)
            is_answer = is_among(connection, untold_answers.c.id, batch)
            is_outcome = (outcomes.c.model == model) & is_among(connection, outcomes.c.id, batch)
            erased.records += _delete(connection, predictions, model, is_record)
            _delete(connection, untold_answers, model, is_answer)
            erased.outcomes += _delete_outcomes(connection, is_outcome)
    return erased


def erase_before(database: Database, model: str, moment: int) -> Erased:
    """Erase the records that were made before a moment, and their outcomes.

    An outcome that matches no record goes by its own time.
    """
    erased = Erased()
    is_old = (predictions.c.model == model) & (predictions.c.time < moment)
    next_batch = sa.select(predictions.c.serial).where(is_old).limit(_ERASED_AT_ONCE)
    until = min(moment, times.now())
    with database.writing() as connection:
        # This erasure covers all that the earlier ones do, so their ids' hashes can go.
        _delete(connection, erasures, model, erasures.c.until <= until)
        _remember(connection, model, [None], until)
        _delete(connection, untold_answers, model, untold_answers.c.time < moment)
        is_unmatched = (outcomes.c.model == model) & outcomes.c.predicted.is_(None)
        erased.outcomes += _delete_outcomes(connection, is_unmatched & (outcomes.c.time < moment))
    while True:
        with database.writing() as connection:
            serials = connection.scalars(next_batch).all()
            if not serials:
                return erased
            connection.execute(predictions.delete().where(predictions.c.serial.in_(serials)))
            erased.records += len(serials)
            erased.outcomes += _delete_outcomes(connection, outcomes.c.record.in_(serials))


def mark(database: Database, marks: Sequence[Document]) -> None:
    """Store some marks that say where erased rows remain, which no later search could find out."""
    with database.writing() as connection:
        insert(connection, documents, Document._fields, marks)


def is_marked(connection: sa.Connection, document: Document) -> bool:
    """Say whether an earlier erasure stored a mark."""
    is_stored = sa.exists().where(documents.c.digest == document.digest)
    return bool(connection.scalar(sa.select(is_stored)))


def _remember(
    connection: sa.Connection, model: str, id_digests: Sequence[int | None], until: int
) -> None:
    """Note an erasure, since a spool may bring its records after any time."""
    rows = [(model, id_digest, until) for id_digest in id_digests]
    insert(connection, erasures, ("model", "id_digest", "until"), rows)


def _delete(
    connection: sa.Connection, table: sa.Table, model: str, chosen: sa.ColumnElement[bool]
) -> int:
    """Delete a model's rows that meet a condition, and return their number."""
    return connection.execute(table.delete().where(table.c.model == model, chosen)).rowcount


def _delete_outcomes(connection: sa.Connection, chosen: sa.ColumnElement[bool]) -> int:
    """Delete outcomes, and return the number of those that had not been replaced."""
    connection.execute(outcomes.delete().where(chosen, outcomes.c.replaced.is_not(None)))
    return connection.execute(outcomes.delete().where(chosen)).rowcount
