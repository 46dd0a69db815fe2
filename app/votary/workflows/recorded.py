"""A model's records as tables, for the workflows that take either a file or the records."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

from votary.monitoring.replay import outcomes_table
from votary.records import History, Record, Window, open_records
from votary.schema import Schema
from votary.tables import Table


@dataclass(frozen=True)
class RecentRecords:
    """The newest labelled records, among a sample of the unlabelled records of the same age."""

    records: list[Record]  # Oldest first.
    tables: list[Table]
    unlabelled_weight: float  # How many unlabelled records each of those here stands for.


@contextmanager
def open_history(database: str, model: str, window: Window) -> Iterator[History]:
    """Open one model's records, from `since` up to `until`."""
    with closing(open_records(database)) as opened, opened.reading() as connection:
        yield History(connection, model, **window)


def recorded_tables(history: History, schema: Schema) -> Iterator[Table]:
    """Yield each record's row with the outcome that belongs to it, oldest first."""
    assert history.span is not None
    first, last = history.span
    for records in history.chunks():
        progress = (records[-1].time - first + 1) / (last - first + 1)
        yield replace(outcomes_table(records, schema), progress=progress)


def recent_records(history: History, schema: Schema, most: int) -> RecentRecords:
    """Read the newest `most` labelled records, and about as many unlabelled ones."""
    labelled = history.newest_labelled(most)
    if not labelled:
        return RecentRecords([], [], 1.0)
    same_age = replace(history, since=labelled[0].time, until=labelled[-1].time + 1)
    unlabelled_count = max(same_age.count_made() - len(labelled), 1)
    share = min(most / unlabelled_count, 1.0)
    unlabelled = [
        record for records in same_age.made(share) for record in records if record.target is None
    ]
    ordered = sorted(labelled + unlabelled, key=lambda record: (record.time, record.serial))
    return RecentRecords(ordered, [outcomes_table(ordered, schema)], 1 / share)
