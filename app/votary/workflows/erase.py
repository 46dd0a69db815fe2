"""Erasing records, and saying where any of them remain. This module imports SQLAlchemy."""

from collections.abc import Sequence
from dataclasses import dataclass

from votary.errors import NotFoundError, VotaryError, counted, quoted
from votary.records import (
    Database,
    Erased,
    clear_spool,
    erase_before,
    erase_ids,
    knows_model,
    strays_with_erased,
)
from votary.store import Store
from votary.store.state import Act
from votary.workflows.erased_rows import find_keeping_versions

_STILL_SPOOLED = (
    "may hold copies, which will never reach the database. Let any server that holds it finish, "
    "or stop that server, and run this again as the server's user."
)
_STRAY = (
    "holds copies, which wait for a database of another address. Move the files into this "
    "database's spool if they belong to it, or else erase from that database. Then run this again."
)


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
    keeping = find_keeping_versions(store, database, name, ids, before)
    remains = keeping.remains
    notes = keeping.notes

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
