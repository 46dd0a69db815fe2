"""Reading a model's records. Where an id was sent more than once, its latest record stands."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import orjson
import sqlalchemy as sa

from votary.records.database import Database
from votary.records.layout import outcomes, predictions
from votary.schema import Label
from votary.support.times import show_time

_Query: TypeAlias = "sa.Select[*tuple[Any, ...]]"

CHUNK_RECORDS = 4000
_CHUNK_CHARACTERS = 2**23  # A chunk of long rows ends early, once its cells hold this much text.
_FETCHED_AT_ONCE = 200
# Multiples of the golden ratio spread evenly, so a sample follows no rhythm in the traffic.
_HASH_RANGE = 2**31
_HASH_STEP = 1_327_217_885  # This is the range divided by the golden ratio.
_END_OF_TIME = 2**62

_later = predictions.alias("later")
_SAME_ID = (outcomes.c.model == predictions.c.model) & (outcomes.c.id == predictions.c.id)
_IS_LATEST = ~sa.exists().where(
    _later.c.model == predictions.c.model,
    _later.c.id == predictions.c.id,
    sa.tuple_(_later.c.time, _later.c.serial) > sa.tuple_(predictions.c.time, predictions.c.serial),
)


class Record(NamedTuple):
    """One recorded row, with the answer that it got and any outcome."""

    id: str
    time: int
    version: int
    combiner: str
    row: dict[str, Any]
    prediction: Label
    probabilities: list[float] | None
    target: Label | None
    serial: int  # Orders the records of one moment.

    def to_json(self) -> dict[str, Any]:
        """Return the record as its route shows it."""
        shown = self._asdict() | {"time": show_time(self.time)}
        del shown["serial"]
        return shown


class PeriodCount(NamedTuple):
    """The numbers of records in one period."""

    start: int
    rows: int
    labelled: int
    fresh: int  # Labelled rows that the version in question cannot have learned from.


@dataclass(frozen=True)
class History:
    """One model's records from `since` up to, but not including, `until`."""

    connection: sa.Connection
    model: str
    since: int = -_END_OF_TIME
    until: int = _END_OF_TIME

    def latest(self, id: str) -> Record | None:
        """Return an id's latest record, whatever its time."""
        query = self._records(labelled=False).where(predictions.c.id == id)
        row = self.connection.execute(query).first()
        return None if row is None else _as_record(row)

    def newest_labelled(self, most: int) -> list[Record]:
        """Return the newest `most` records that have an outcome, oldest first."""
        query = self._within(self._records(labelled=True))
        query = query.order_by(predictions.c.time.desc(), predictions.c.serial.desc()).limit(most)
        newest_first = [_as_record(row) for row in self.connection.execute(query)]
        return newest_first[::-1]

    def span(self) -> tuple[int, int] | None:
        """Return the times of the first and the last record, or None if there is no record."""
        first = self.connection.scalar(self._within(sa.select(sa.func.min(predictions.c.time))))
        last = self.connection.scalar(self._within(sa.select(sa.func.max(predictions.c.time))))
        if first is None or last is None:
            return None
        return first, last

    def count_ids(self) -> int:
        """Return the number of different ids."""
        # Adding 0 keeps SQLite on the index of ids, which needs no sorting.
        time = predictions.c.time + 0
        ids = sa.select(predictions.c.id).distinct()
        ids = ids.where(predictions.c.model == self.model, time >= self.since, time < self.until)
        count = sa.select(sa.func.count()).select_from(ids.subquery())
        return self.connection.scalar(count) or 0

    def count(self, start: int, length: int, fresh_for: tuple[int, int]) -> list[PeriodCount]:
        """Count the records in each period of some `length` from `start`, omitting empty periods.

        `fresh_for` holds a version's number, and a time by which that version had been made.
        """

        def period_of(time: sa.ColumnElement[int]) -> sa.Label[int]:
            return ((time - start) // sa.literal(length, sa.BigInteger)).label("period")

        ids = self._labelled_ids(fresh_for)
        labelled_query = (
            sa.select(period_of(ids.c.time), sa.func.count(), sa.func.sum(ids.c.fresh))
            .where(ids.c.time >= self.since, ids.c.time < self.until)
            .group_by("period")
        )
        labelled_by_period = {
            period: (labelled, fresh)
            for period, labelled, fresh in self.connection.execute(labelled_query)
        }

        rows_query = sa.select(period_of(predictions.c.time), sa.func.count()).group_by("period")
        counts = []
        for period, rows in sorted(self.connection.execute(self._within(rows_query))):
            labelled, fresh = labelled_by_period.get(period, (0, 0))
            counts.append(PeriodCount(start + period * length, rows, labelled, fresh))
        return counts

    def chunks(
        self, *, labelled: bool = False, fresh_for: tuple[int, int] | None = None, share: float = 1
    ) -> Iterator[list[Record]]:
        """Yield the records in chunks, oldest first.

        A `share` under 1 takes an even sample, which is the same each time. `fresh_for` keeps only
        the records that a version cannot have learned from, as in `count`.
        """
        query = self._within(self._records(labelled))
        if fresh_for:
            query = query.where(_is_fresh(*fresh_for))
        if share < 1:
            serial = predictions.c.serial % _HASH_RANGE  # A larger factor could overflow.
            serial_hash = serial * _HASH_STEP % _HASH_RANGE
            query = query.where(serial_hash < int(share * _HASH_RANGE))
        query = query.order_by(predictions.c.time, predictions.c.serial)
        query = query.execution_options(yield_per=_FETCHED_AT_ONCE)

        chunk = []
        characters = 0
        with self.connection.execute(query) as rows:
            for row in rows:
                chunk.append(_as_record(row))
                characters += len(row.cells)
                if len(chunk) == CHUNK_RECORDS or characters > _CHUNK_CHARACTERS:
                    yield chunk
                    chunk = []
                    characters = 0
        if chunk:
            yield chunk

    def _labelled_ids(self, fresh_for: tuple[int, int]) -> sa.Subquery:
        """Select, for each id with an outcome, its latest `time` and whether it is `fresh`."""
        is_fresh = sa.case((_is_fresh(*fresh_for), 1), else_=0)
        # Grouping by id walks both tables' keys in order, which is far quicker than _IS_LATEST.
        return (
            sa.select(sa.func.max(predictions.c.time).label("time"))
            .add_columns(sa.func.max(is_fresh).label("fresh"))
            .join_from(outcomes, predictions, _SAME_ID)
            .where(outcomes.c.model == self.model)
            .group_by(outcomes.c.id)
            .subquery()
        )

    def _records(self, labelled: bool) -> _Query:
        """Select each id's latest record, in the order of `Record`'s fields."""
        columns = (column for column in predictions.c if column.name not in ("serial", "model"))
        return (
            sa.select(*columns, outcomes.c.target, predictions.c.serial)
            .join_from(predictions, outcomes, _SAME_ID, isouter=not labelled)
            .where(predictions.c.model == self.model, _IS_LATEST)
        )

    def _within(self, query: _Query) -> _Query:
        """Narrow a query to this model and this window of time."""
        time = predictions.c.time
        return query.where(predictions.c.model == self.model, time >= self.since, time < self.until)


def labelled_rows(database: str, model: str, most: int) -> list[dict[str, Any]]:
    """Return the newest `most` records with an outcome, oldest first, as their route shows them."""
    with closing(Database(database)) as opened, opened.reading() as connection:
        records = History(connection, model).newest_labelled(most)
    return [record.to_json() for record in records]


def _is_fresh(version: int, made: int) -> sa.ColumnElement[bool]:
    """Make the condition that a version, made by some time, cannot have learned from a record.

    That holds if the version itself answered the row, or if the outcome came later.
    """
    return (predictions.c.version == version) | (outcomes.c.time > made)


def _as_record(selected: Sequence[Any]) -> Record:
    """Decode a row that `History._records` selected."""
    id, time, version, combiner, cells, prediction, probabilities, target, serial = selected
    return Record(
        id,
        time,
        version,
        combiner,
        row=orjson.loads(cells),
        prediction=orjson.loads(prediction),
        probabilities=orjson.loads(probabilities or "null"),
        target=orjson.loads(target or "null"),
        serial=serial,
    )
