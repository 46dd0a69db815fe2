"""Erasing records, and saying where any of them remain. This module imports SQLAlchemy."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from votary.errors import NotFoundError, VotaryError, counted, quoted
from votary.evaluation.learned_rows import hash_rows
from votary.monitoring.origins import creation_time
from votary.monitoring.replay import read_rows
from votary.records import (
    Database,
    Erased,
    History,
    Record,
    clear_spool,
    erase_before,
    erase_ids,
    knows_model,
    strays_with_erased,
)
from votary.store import Store, StoredModel
from votary.store.state import Act
from votary.support.times import SECOND

_Reader: TypeAlias = Callable[[], Iterator[list[Record]]]

_ENOUGH_FOUND = 1000  # Once a version is known to hold this many, the rest are not counted.
_HOW_TO_CLEAR = "Make another version current, and run `votary delete` on this one."
_STILL_SPOOLED = (
    "may hold copies, which will never reach the database. Let any server that holds it finish, "
    "or stop that server, and run this again as the server's user."
)
_STRAY = (
    "holds copies, which wait for a database of another address. Move the files into this "
    "database's spool if they belong to it, or else erase from that database. Then run this again."
)


class _Search(NamedTuple):
    found: int  # The rows that a version learned from.
    unreadable: int  # Those that lack one of its columns, or a cell that it can read.


@dataclass(frozen=True)
class Erasure:
    """What was erased from the database, and what could not be."""

    model: str
    records: int
    outcomes: int
    remains: list[str]  # Each place that still holds some of it, and how to clear that place.
    notes: list[str]


def erase(
    store: Store,
    database: Database,
    name: str,
    ids: Sequence[str],
    before: int | None,
    reason: str | None = None,
) -> Erasure:
    """Erase a model's records by id and by age. Records may outlive their model."""
    act = Act("records", reason)
    if not knows_model(database, name) and not store.versions(name):
        raise NotFoundError(
            f"Neither {store.root} nor {database.name} has a model {quoted(name)}. "
            "Nothing was erased."
        )
    # Versions are searched first, since they are searched for the very rows that are to go.
    with database.reading() as connection:
        history = History(connection, name)
        old = None if before is None else History(connection, name, until=before)
        remains = list(_versions_that_keep(store, name, partial(_doomed, history, ids, old)))

    by_id = erase_ids(database, name, ids)
    by_age = Erased() if before is None else erase_before(database, name, before)
    records = by_id.records + by_age.records
    outcomes = by_id.outcomes + by_age.outcomes
    remains += [f"{path} {_STILL_SPOOLED}" for path in clear_spool(database)]
    remains += [f"{folder} {_STRAY}" for folder in strays_with_erased(database, name)]
    if not database.purge():
        remains.append(
            f"Another program is reading {database.name}, so the erased bytes remain in its files. "
            "Run this again once that program has finished."
        )

    notes = []
    if database.file is None:
        notes.append("PostgreSQL's logs, backups and free space keep erased bytes until reused.")
        notes.append(
            "A server that stopped with records unwritten, on another machine or as another user, "
            "keeps them in its spool. It discards the erased ones when it next starts."
        )
    try:
        if not store.versions(name):
            notes.append(f"{store.root} has no model {name!r}, so no version was searched.")
        elif records or outcomes:
            detail = f"Erased {counted(records, 'record')} and {counted(outcomes, 'outcome')}."
            store.change(name, lambda state: state.recorded(act, None, detail=detail))
    except VotaryError as error:  # A server's store may be mounted read-only.
        notes.append(f"The model's history does not show this erasure. {error}")
    return Erasure(name, records, outcomes, remains, notes)


def _doomed(history: History, ids: Sequence[str], old: History | None) -> Iterator[list[Record]]:
    yield from history.of_ids(ids)
    if old is not None:
        yield from old.made()


def _versions_that_keep(store: Store, name: str, read: _Reader) -> Iterator[str]:
    """Name each version that was trained or reweighted on some records."""
    oldest = min((record.time for records in read() for record in records), default=None)
    if oldest is None:
        return
    try:
        versions = store.versions(name)
    except VotaryError as error:
        yield f"The store could not be searched for the rows. {error}"
        return
    for version in versions:
        try:
            made_by = creation_time(store.manifest(name, version)["record"]) + SECOND
            if made_by <= oldest:
                continue
            search = _search(store.load(name, version), read)
        except VotaryError as error:
            yield f"Version {version} could not be searched for the rows. {error}"
            continue
        if search.found:
            yield (
                f"Version {version} learned from at least {search.found:,} of the erased rows, "
                f"and may hold copies. {_HOW_TO_CLEAR}"
            )
        elif search.unreadable:
            yield (
                f"Version {version} could not be searched for {search.unreadable:,} of the erased "
                "rows, which do not fit its columns. If it was trained on them, it may hold "
                f"copies. {_HOW_TO_CLEAR}"
            )


def _search(model: StoredModel, read: _Reader) -> _Search:
    """Search a version for the rows of the records that are older than it."""
    schema = model.ensemble.schema
    made_by = creation_time(model.record) + SECOND
    learned = np.concatenate([model.learned.by_members, model.learned.by_combiners])
    found = 0
    unreadable = 0
    for records in read():
        rows = [record.row for record in records if record.time < made_by]
        if rows:
            matched, sound = read_rows(rows, schema)
            found += int(np.isin(hash_rows(schema, matched.values[sound]), learned).sum())
            unreadable += int(np.sum(~sound))
        if found >= _ENOUGH_FOUND:
            break
    return _Search(found, unreadable)
