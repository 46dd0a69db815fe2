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
_CHUNK_CHARACTERS = 2**23
_FETCHED_AT_ONCE = 200
# Multiples of the golden ratio spread evenly, so a sample follows no rhythm in the traffic.
_HASH_RANGE, _HASH_STEP = 2**31, 1_327_217_885

_later = predictions.alias("later")
_SAME_ID = (outcomes.c.model == predictions.c.model) & (outcomes.c.id == predictions.c.id)
_IS_LATEST = ~sa.exists().where(
    _later.c.model == predictions.c.model,
    _later.c.id == predictions.c.id,
    sa.tuple_(_later.c.time, _later.c.serial) > sa.tuple_(predictions.c.time, predictions.c.serial),
)


class Record(NamedTuple):
    id: str
    time: int
    version: int
    combiner: str
    row: dict[str, Any]
    prediction: Label
    probabilities: list[float] | None
    target: Label | None

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"time": show_time(self.time)}


class PeriodCount(NamedTuple):
    start: int
    rows: int
    labelled: int
    fresh: int  # Labelled rows that the version in question cannot have learned from.


@dataclass(frozen=True)
class History:
    """One model's records from `since` up to, but not including, `until`."""

    connection: sa.Connection
    model: str
    since: int = -(2**62)
    until: int = 2**62

    def latest(self, id: str) -> Record | None:
        query = self._records(labelled=False).where(predictions.c.id == id)
        found = self.connection.execute(query).first()
        return None if found is None else _as_record(found)

    def newest_labelled(self, most: int) -> list[Record]:
        """Oldest first."""
        order = predictions.c.time.desc(), predictions.c.serial.desc()
        query = self._within(self._records(labelled=True)).order_by(*order).limit(most)
        return [_as_record(found) for found in self.connection.execute(query)][::-1]

    def span(self) -> tuple[int, int] | None:
        """The times of the first and the last record."""
        first, last = (
            self.connection.scalar(self._within(sa.select(end(predictions.c.time))))
            for end in (sa.func.min, sa.func.max)
        )
        return None if first is None or last is None else (first, last)

    def count_ids(self) -> int:
        time = predictions.c.time + 0  # Keeps SQLite on the index of ids, which needs no sorting.
        ids = sa.select(predictions.c.id).distinct()
        ids = ids.where(predictions.c.model == self.model, time >= self.since, time < self.until)
        return self.connection.scalar(sa.select(sa.func.count()).select_from(ids.subquery())) or 0

    def count(self, start: int, length: int, fresh_for: tuple[int, int]) -> list[PeriodCount]:
        """Counts for the periods of some `length` from `start` that have any records."""

        def period(time: sa.ColumnElement[int]) -> sa.Label[int]:
            return ((time - start) // sa.literal(length, sa.BigInteger)).label("period")

        rows = self._within(sa.select(period(predictions.c.time), sa.func.count()))
        is_fresh = sa.case((_is_fresh(*fresh_for), 1), else_=0)
        # Grouping by id walks both tables' keys in order, which is far quicker than _IS_LATEST.
        ids = (
            sa.select(sa.func.max(predictions.c.time).label("time"))
            .add_columns(sa.func.max(is_fresh).label("fresh"))
            .join_from(outcomes, predictions, _SAME_ID)
            .where(outcomes.c.model == self.model)
            .group_by(outcomes.c.id)
            .subquery()
        )
        labels = sa.select(period(ids.c.time), sa.func.count(), sa.func.sum(ids.c.fresh)).where(
            ids.c.time >= self.since, ids.c.time < self.until
        )
        run = self.connection.execute
        labelled = {number: counts for number, *counts in run(labels.group_by("period"))}
        return [
            PeriodCount(start + number * length, count, *labelled.get(number, (0, 0)))
            for number, count in sorted(run(rows.group_by("period")))
        ]

    def chunks(
        self, *, labelled: bool = False, fresh_for: tuple[int, int] | None = None, share: float = 1
    ) -> Iterator[list[Record]]:
        """Records, oldest first: all, or an even `share` that is the same each time."""
        query = self._within(self._records(labelled))
        if fresh_for:
            query = query.where(_is_fresh(*fresh_for))
        if share < 1:
            place = predictions.c.serial % _HASH_RANGE * _HASH_STEP % _HASH_RANGE
            query = query.where(place < int(share * _HASH_RANGE))
        query = query.order_by(predictions.c.time, predictions.c.serial)
        chunk, size = [], 0
        with self.connection.execute(query.execution_options(yield_per=_FETCHED_AT_ONCE)) as result:
            for found in result:
                chunk.append(_as_record(found))
                size += len(found.cells)
                if len(chunk) == CHUNK_RECORDS or size > _CHUNK_CHARACTERS:
                    yield chunk
                    chunk, size = [], 0
        if chunk:
            yield chunk

    def _records(self, labelled: bool) -> _Query:
        columns = (column for column in predictions.c if column.name not in ("serial", "model"))
        return (
            sa.select(*columns, outcomes.c.target)
            .join_from(predictions, outcomes, _SAME_ID, isouter=not labelled)
            .where(predictions.c.model == self.model, _IS_LATEST)
        )

    def _within(self, query: _Query) -> _Query:
        time = predictions.c.time
        return query.where(predictions.c.model == self.model, time >= self.since, time < self.until)


def labelled_rows(database: str, model: str, most: int) -> list[dict[str, Any]]:
    """The newest `most` records that have a target, oldest first, as their route shows them."""
    with closing(Database(database)) as opened, opened.reading() as connection:
        return [record.to_json() for record in History(connection, model).newest_labelled(most)]


def _is_fresh(version: int, made: int) -> sa.ColumnElement[bool]:
    """A version cannot have learned from a row that it answered, or from a later outcome."""
    return (predictions.c.version == version) | (outcomes.c.time > made)


def _as_record(found: Sequence[Any]) -> Record:
    id, time, version, combiner, *documents = found
    row, prediction, probabilities, target = (orjson.loads(text or "null") for text in documents)
    return Record(id, time, version, combiner, row, prediction, probabilities, target)
