"""The records that an imported model cannot have been fitted on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from votary.evaluation.learned_rows import Hashes, LearnedRows, hash_rows
from votary.monitoring.origins import creation_time
from votary.monitoring.replay import read_rows
from votary.records import History, Record
from votary.schema import Label, Schema
from votary.store import StoredModel
from votary.support.arrays import Booleans
from votary.support.times import SECOND, read_time
from votary.workflows.pairs import Pair, VersionAnswers

_MAX_EARLIER = 20_000  # Past so many records from before an import, an even sample is read.
# If more of the ids that come back get another outcome, each visit is a case of its own.
_CHANGED_SHARE = 0.02


@dataclass
class Visits:
    """When some records were made, whom they are about, and how they turned out."""

    times: list[int] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    targets: list[Label | None] = field(default_factory=list)

    def add(self, records: Iterable[Record]) -> None:
        for record in records:
            self.times.append(record.time)
            self.ids.append(record.id)
            self.targets.append(record.target)


def with_new_records(
    history: History, pair: Pair, both: tuple[VersionAnswers, VersionAnswers], visits: Visits
) -> tuple[VersionAnswers, VersionAnswers]:
    """Mark, in each imported version's answers to some records, those that are new to it."""
    hashes = {model: answers.hashes for model, answers in zip(pair.models, both, strict=True)}

    def marked(model: StoredModel, answers: VersionAnswers) -> VersionAnswers:
        if not model.imported_members:
            return answers
        return replace(answers, is_new=_find_new(history, model, visits, hashes))

    return marked(pair.first, both[0]), marked(pair.second, both[1])


def keep_new_records(history: History, model: StoredModel, records: list[Record]) -> list[Record]:
    """Return those of some records that are new to a version's imported members."""
    visits = Visits()
    visits.add(records)
    hashes, _ = _hash_records(records, model.ensemble.schema)
    return list(compress(records, _find_new(history, model, visits, {model: hashes})))


def _find_new(
    history: History, model: StoredModel, visits: Visits, hashes: Mapping[StoredModel, Hashes]
) -> Booleans:
    """Mark the records that were made after a version's import, and repeat no earlier case.

    `hashes` are those of the records' rows, as each version at hand reads them. The first of those
    versions also reads the earlier records.
    """
    # The stored time is the start of a second.
    imported = read_time(model.members_created, "The time of an import") + SECOND
    earlier = history.made_between(None, imported)
    times = np.array(visits.times)
    is_new = times >= imported
    if not is_new.any():
        return is_new
    is_new &= ~_are_old_cases(history, visits, is_new, imported)

    reader, own_hashes = next(iter(hashes.items()))
    recorded = _recorded_rows(earlier, reader.ensemble.schema)
    repeats = recorded.recognise(own_hashes[is_new])
    # Where old rows are sent again, those that can be recognised are only some of them.
    if repeats.any() and not recorded.is_complete:
        return np.zeros_like(is_new)
    is_new[is_new] = ~repeats
    for version, own in hashes.items():
        is_later = is_new & (times > creation_time(version.record))
        if version.learned.recognise(own[is_later]).any():
            return np.zeros_like(is_new)
    return is_new


def _hash_records(records: list[Record], schema: Schema) -> tuple[Hashes, Booleans]:
    """Hash some records' rows as a version reads them, and mark those that it can read."""
    matched, sound = read_rows([record.row for record in records], schema)
    return hash_rows(schema, matched.values), sound


def _are_old_cases(history: History, visits: Visits, is_later: Booleans, imported: int) -> Booleans:
    """Mark the visits whose ids were recorded before the import, unless their outcomes are new."""
    later = [(visits.ids[place], visits.targets[place]) for place in np.flatnonzero(is_later)]
    chunks = history.of_ids(sorted({id for id, _ in later}))
    last: dict[str, tuple[int, Label | None]] = {}
    for record in (record for chunk in chunks for record in chunk if record.time < imported):
        rank = -1 if record.target is None else record.time
        if record.id not in last or rank > last[record.id][0]:
            last[record.id] = (rank, record.target)
    pairs = [(last[id][1], target) for id, target in later if id in last]
    changes = [before != after for before, after in pairs if None not in (before, after)]
    if changes and np.mean(changes) > _CHANGED_SHARE:
        return np.zeros_like(is_later)
    return np.array([id in last for id in visits.ids])


def _recorded_rows(earlier: History, schema: Schema) -> LearnedRows:
    """Hash the rows of earlier records, once for each id, since any of them may have been used."""
    share = min(_MAX_EARLIER / max(earlier.count_made(), 1), 1.0)
    seen: set[tuple[str, int]] = set()
    for records in earlier.made(share):
        hashes, sound = _hash_records(records, schema)
        seen |= {(records[place].id, int(hashes[place])) for place in np.flatnonzero(sound)}
    return LearnedRows(np.array([hashed for _, hashed in seen], np.uint64), is_complete=share == 1)
