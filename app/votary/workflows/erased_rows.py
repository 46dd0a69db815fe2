"""Finding the versions that hold rows of erased records. This module imports SQLAlchemy.

Once the records have gone there is nothing to search for. So what a search finds is marked in the
database, since a server's store may be read-only, and later erasures name those versions again.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from votary.errors import NotFoundError, Remedy, VotaryError
from votary.evaluation.learned_rows import Hashes, hash_rows
from votary.monitoring.origins import creation_time
from votary.monitoring.replay import read_rows
from votary.records import Database, Document, History, Record, is_marked, mark
from votary.store import Store, StoredModel
from votary.support.times import SECOND

_ENOUGH_FOUND = 1000  # Once a version is known to hold this many, the rest are not counted.
_HOW_TO_CLEAR = "Make another version current, and run `votary delete` on this one."
_HOW_TO_AVOID = "Train only on records that are young enough to outlast the version."


@dataclass
class _Found:
    rows: int = 0  # Those that a version learned from.
    in_table: bool = False  # Whether any was in the table that its members were trained on.
    unreadable: int = 0  # The ids' rows that lack one of its columns, or a cell that it can read.
    unreadable_old: int = 0  # The same, of the rows that go by age.


@dataclass
class Keeping:
    """What a search of the versions found."""

    remains: list[str] = field(default_factory=list)  # Each that holds rows, and how to clear it.
    notes: list[str] = field(default_factory=list)


def find_keeping_versions(
    store: Store, database: Database, name: str, ids: Sequence[str], before: int | None
) -> Keeping:
    """Name each version that holds rows which are about to be erased, or were erased earlier."""
    try:
        versions = store.versions(name)
    except VotaryError as error:
        if ids:
            raise
        return Keeping([f"The store could not be searched for the rows. {error}"])
    if ids and isinstance(store.root, Path) and not store.root.exists():
        raise NotFoundError(
            f"There is no store {store.root} to search for copies. Nothing was erased.",
            remedy=Remedy("models", advice="Name the store with {}."),
        )
    with database.reading() as connection:
        search = _Search(store, History(connection, name), ids, before)
        remains = [place for version in versions if (place := search.look_in(version))]
    if search.marks:
        mark(database, search.marks)
    return Keeping(remains, search.notes)


@dataclass
class _Search:
    """A search of a model's versions, oldest first, for the rows of some records."""

    store: Store
    history: History
    ids: Sequence[str]
    before: int | None
    marks: list[Document] = field(default_factory=list)  # Those that are yet to be stored.
    notes: list[str] = field(default_factory=list)

    def look_in(self, version: int) -> str | None:
        """Say what a version keeps and how to clear it, if it keeps anything."""
        name = self.history.model
        record = None
        try:
            record = self.store.manifest(name, version)["record"]
            found = self._find(version, record)
        except VotaryError as error:
            if record is not None and self.ids:  # A passing fault must not fail every later night.
                self.marks.append(self._mark(record, version))
            return f"Version {version} could not be searched for the rows. {error}"

        if found.rows:
            finding = (
                f"learned from at least {found.rows:,} of the erased rows, and may hold copies."
            )
        elif found.unreadable:
            finding = _unsearched(found.unreadable)
        elif self._was_marked(record, version):
            finding = "may still hold copies of rows that were erased earlier."
        else:
            # Every version that gains a column is like this, and retraining would not mend it.
            if found.unreadable_old:
                self.notes.append(f"Version {version} {_unsearched(found.unreadable_old)}")
            return None
        self.marks.append(self._mark(record, None if found.in_table else version))
        advice = _HOW_TO_CLEAR if self.ids else f"{_HOW_TO_CLEAR} {_HOW_TO_AVOID}"
        return f"Version {version} {finding} {advice}"

    def _mark(self, record: Mapping[str, Any], version: int | None) -> Document:
        """Return the mark of one version, or of all that were trained on its table."""
        name = self.history.model
        return Document.of({"keeps_erased_rows": [name, record["data_hash"], version]})

    def _was_marked(self, record: Mapping[str, Any], version: int) -> bool:
        """Say whether a version has a mark, or its table, or the version that it came from."""
        owners = {None, version, record.get("reweighted_from")}
        marks = (self._mark(record, owner) for owner in owners)
        return any(one in self.marks or is_marked(self.history.connection, one) for one in marks)

    def _find(self, version: int, record: Mapping[str, Any]) -> _Found:
        found = _Found()
        made_by = creation_time(record) + SECOND
        if self._oldest is None or (made_by <= self._oldest and not self.ids):
            return found
        model = self.store.load(self.history.model, version)
        for records in self.history.of_ids(self.ids):
            _count_learned(found, model, [one for one in records if one.time < made_by])
            # A person may have been in the training table before a request brought the same row.
            later = [one for one in records if one.time >= made_by]
            _count_recognised(found, model, _hashes(model, later))
            if found.rows >= _ENOUGH_FOUND:
                return found
        # Among everyone's rows, some are sure to look like a version's if its columns are coarse.
        for records in self._old_records():
            earlier = [one for one in records if one.time < made_by]
            hashes = _hashes(model, earlier)
            _count_recognised(found, model, hashes)
            found.unreadable_old += len(earlier) - len(hashes)
            if found.rows >= _ENOUGH_FOUND:
                return found
        return found

    @cached_property
    def _oldest(self) -> int | None:
        chunks = chain(self.history.of_ids(self.ids), self._old_records())
        return min((one.time for records in chunks for one in records), default=None)

    def _old_records(self) -> Iterator[list[Record]]:
        if self.before is not None:
            yield from self.history.made_between(None, self.before).made()


def _unsearched(rows: int) -> str:
    return (
        f"could not be searched for {rows:,} of the erased rows, which do not fit its columns. If "
        "it was trained on them, it may hold copies."
    )


def _count_learned(found: _Found, model: StoredModel, records: list[Record]) -> None:
    """Count the rows that match one of a version's, and those that it cannot read."""
    hashes = _hashes(model, records)
    in_table = np.isin(hashes, model.learned.by_members)
    found.rows += int(np.sum(in_table | np.isin(hashes, model.learned.by_combiners)))
    found.in_table |= bool(in_table.any())
    found.unreadable += len(records) - len(hashes)


def _count_recognised(found: _Found, model: StoredModel, hashes: Hashes) -> None:
    """Count the rows that match one of a version's, unless chance explains that."""
    found.rows += int(model.learned.recognise(hashes).sum())
    found.in_table |= bool(model.learned.recognise(hashes, members_only=True).any())


def _hashes(model: StoredModel, records: list[Record]) -> Hashes:
    """Hash the rows that a version can read."""
    if not records:
        return np.empty(0, np.uint64)
    schema = model.ensemble.schema
    matched, sound = read_rows([record.row for record in records], schema)
    return hash_rows(schema, matched.values[sound])
