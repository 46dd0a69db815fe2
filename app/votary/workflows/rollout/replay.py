"""Reading a rollout's records, and replaying them through both versions.

A replay pairs the two versions on every row, whichever answered it and whatever a shadow has shed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import nan

import numpy as np

from votary.evaluation.evidence import MIN_ROWS
from votary.evaluation.outcomes import Outcomes
from votary.evaluation.repeats import joined_groups
from votary.evaluation.repeats.by_column import names_people
from votary.monitoring.replay import outcomes_table, recorded_texts
from votary.records import History, Record
from votary.schema import Schema
from votary.support import times
from votary.support.arrays import Floats, Integers
from votary.tables import Table
from votary.workflows.new_records import Visits, with_new_records
from votary.workflows.pairs import Pair, VersionAnswers

# Past these numbers of records, an even sample is replayed.
MAX_LABELLED = 50_000
MAX_UNLABELLED = 10_000

_OUTCOMES_A_PERSON = 1.2


@dataclass(frozen=True)
class Replay:
    """Two versions' answers to the records of a rollout, oldest first."""

    current: VersionAnswers
    challenger: VersionAnswers
    times: Integers
    delays: Floats  # From each record to its outcome. NaN if it has none.
    owners: Integers  # The records of one id, or of one customer, have the same number.
    now: int
    labelled_share: float = 1.0  # Of the labelled records, those that were replayed.
    unlabelled_share: float = 1.0


def replay_records(pair: Pair, history: History, rows: int, labelled: int) -> Replay:
    """Replay the records that were made in a history's window, whose numbers are given."""
    now = times.now()
    labelled_share = min(MAX_LABELLED / max(labelled, 1), 1.0)
    unlabelled_share = min(MAX_UNLABELLED / max(rows - labelled, 1), 1.0)
    facts = _Facts()

    def read(schema: Schema) -> Iterator[Table]:
        is_first_reading = not facts.delays
        for records in history.made_by_outcome(labelled_share, unlabelled_share):
            if is_first_reading:
                facts.add(records, schema)
            yield outcomes_table(records, schema)

    current, challenger = (pair.answer(model, read, lambda _: None) for model in pair.models)
    current, challenger = with_new_records(history, pair, (current, challenger), facts.visits)
    return Replay(
        current,
        challenger,
        np.array(facts.visits.times),
        np.array(facts.delays),
        facts.owners(),
        now,
        labelled_share,
        unlabelled_share,
    )


class _Facts:
    """What the records say besides their rows: when each was made, and whom it is about."""

    def __init__(self) -> None:
        self.visits = Visits()
        self.delays: list[float] = []
        self._people: dict[str, list[str | None]] = {}  # By a column that is named like an id.

    def add(self, records: list[Record], schema: Schema) -> None:
        rows = [record.row for record in records]
        names = {name for row in rows for name in row}
        for name in sorted(filter(names_people, names)):
            self._people.setdefault(name, [None] * len(self.delays))
        for name, people in self._people.items():
            people += recorded_texts(rows, name, schema)
        self.visits.add(records)
        for record in records:
            self.delays.append(nan if record.arrived is None else record.arrived - record.time)

    def owners(self) -> Integers:
        """Group the records by their ids, and by each column that names people, finest first."""
        owners = _numbered(self.visits.ids)
        for people in sorted(map(_numbered, self._people.values()), key=np.max, reverse=True):
            joined = joined_groups(owners, people)
            # A few shops are no people, and customers who share products would all be one group.
            are_many = Outcomes(joined, groups=joined).effective_size() >= MIN_ROWS
            if are_many or self._share_outcomes(joined):
                owners = joined
        return owners

    def _share_outcomes(self, groups: Integers) -> bool:
        """Say whether nearly every group's records all have the same outcome."""
        records = zip(groups.tolist(), self.visits.targets, strict=True)
        pairs = {(group, target) for group, target in records if target is not None}
        return len(pairs) <= _OUTCOMES_A_PERSON * len({group for group, _ in pairs})


def _numbered(names: list[str] | list[str | None]) -> Integers:
    """Give equal names one number, and each blank a number of its own."""
    numbers: dict[str | int, int] = {}
    keys = (name or place for place, name in enumerate(names))
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])
