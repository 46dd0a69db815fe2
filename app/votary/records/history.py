"""Reading a model's records, each with the outcome that belongs to it."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias, TypedDict

import orjson
import sqlalchemy as sa

from votary.records.bulk import batched
from votary.records.layout import documents, outcomes, predictions
from votary.records.spool.leftovers import open_records
from votary.schema import Label
from votary.support.times import DAY, show_time

_Query: TypeAlias = "sa.Select[*tuple[Any, ...]]"
_Condition: TypeAlias = sa.ColumnElement[bool]

CHUNK_RECORDS = 4000
_CHUNK_CHARACTERS = 2**23  # A chunk of long rows ends early, once its cells hold this much text.
_FETCHED_AT_ONCE = 200
_IDS_AT_ONCE = 5000
_TIMES_CHECKED = 2000
# Multiples of the golden ratio spread evenly, so a sample follows no rhythm in the traffic.
_HASH_RANGE = 2**31
_HASH_STEP = 1_327_217_885  # This is the range divided by the golden ratio.
_END_OF_TIME = 2**62

_STANDS = outcomes.c.replaced.is_(None)
_IS_ITS_OUTCOME = (outcomes.c.record == predictions.c.serial) & _STANDS
_HAS_OUTCOME = outcomes.c.serial.is_not(None)
_READ_COLUMNS = (
    *predictions.c["serial", "id", "time", "key", "version", "origin", "combiner"],
    *predictions.c["header", "cells", "prediction", "probabilities", "review"],
    *predictions.c["threshold", "weights", "key_name", "role", "details"],
    outcomes.c.target,
    outcomes.c.time.label("arrived"),
    outcomes.c.corrections,
)


class Record(NamedTuple):
    """One recorded row, with the answer that it got and any outcome."""

    serial: int  # Orders the records of one moment.
    id: str
    time: int
    key: int
    version: int
    origin: dict[str, Any] | None  # The version's description. Records of format 1 have none.
    combiner: str
    row: dict[str, Any]
    prediction: Label
    probabilities: list[float] | None
    review: bool | None
    threshold: float | None
    weights: dict[str, float] | None
    key_name: str | None
    role: str | None
    details: dict[str, Any] | None
    target: Label | None
    arrived: int | None  # The time of the outcome's arrival.
    corrections: dict[str, float] | None  # The cells that the outcome settled, by column.

    def to_json(self) -> dict[str, Any]:
        """Return the record as its route shows it, without what its request did not have."""
        shown = {
            "id": self.id,
            "time": show_time(self.time),
            "version": self.version,
            "combiner": self.combiner,
            "row": self.row,
            "prediction": self.prediction,
            "probabilities": self.probabilities,
            "target": self.target,
        }
        optional = {
            "review": self.review,
            "threshold": self.threshold,
            "weights": self.weights,
            "key": self.key_name,
            "role": self.role,
            "corrections": self.corrections,
        }
        given = {name: value for name, value in optional.items() if value is not None}
        return shown | given | (self.details or {})


class PeriodCount(NamedTuple):
    """The numbers of records that were made in one period."""

    start: int
    rows: int
    labelled: int


class Window(TypedDict, total=False):
    """The keywords that choose a `History`'s records. An end that is left out is open."""

    since: int
    until: int
    takes_arrivals: bool


@dataclass(frozen=True)
class History:
    """One model's records in a window of time, from `since` up to but not including `until`.

    A record is in the window if it was made there or, by default, if its outcome arrived there.
    """

    connection: sa.Connection
    model: str
    since: int = -_END_OF_TIME
    until: int = _END_OF_TIME
    takes_arrivals: bool = True

    def made_between(self, since: int | None, until: int) -> "History":
        """Return the records that were made between two moments, whenever their outcomes came."""
        start = -_END_OF_TIME if since is None else since
        return History(self.connection, self.model, start, until, takes_arrivals=False)

    @property
    def window(self) -> Window:
        """The keywords that give the same window on another connection."""
        return Window(since=self.since, until=self.until, takes_arrivals=self.takes_arrivals)

    def has_pair(self, record: Record) -> bool:
        """Say whether a record has an outcome and is in the window."""
        if record.arrived is None:
            return False
        moments = (record.time, record.arrived) if self.takes_arrivals else (record.time,)
        return any(self.since <= moment < self.until for moment in moments)

    @cached_property
    def span(self) -> tuple[int, int] | None:
        """The times at which the first and the last record were made, if there is a record."""
        ends = [
            self.connection.scalar(sa.select(extreme(predictions.c.time)).where(self._is_made))
            for extreme in (sa.func.min, sa.func.max)
        ]
        if self._is_bounded and self.takes_arrivals:
            predicted = outcomes.c.predicted
            late = sa.select(sa.func.min(predicted), sa.func.max(predicted))
            ends += self.connection.execute(late.where(self._has_arrived, _STANDS)).one()
        moments = [moment for moment in ends if moment is not None]
        if not moments:
            return None
        return min(moments), max(moments)

    def last_change(self) -> int | None:
        """Return when the window last gained a record or an outcome, if it has a record."""
        if self.span is None:
            return None
        arrivals = sa.select(sa.func.max(outcomes.c.time)).where(self._has_arrived, _STANDS)
        return max(self.span[1], self.connection.scalar(arrivals) or -_END_OF_TIME)

    # Counts.

    def count_made(self) -> int:
        """Return the number of records that were made in the window."""
        return self._count(sa.select(predictions.c.time).where(self._is_made))

    def count_labelled(self) -> int:
        """Return the number of records that have an outcome."""
        return self._count(sa.select(outcomes.c.time).where(self._is_pair))

    def count_made_and_labelled(self) -> int:
        """Return the number of records that were made in the window, and have an outcome."""
        is_made = self._is_pair & self._is_within(outcomes.c.predicted)
        return self._count(sa.select(outcomes.c.time).where(is_made))

    def count_known(self, moment: int) -> int:
        """Return how many of the records made in the window had their outcome before a moment."""
        is_made = (outcomes.c.model == self.model) & self._is_within(outcomes.c.predicted)
        is_known = outcomes.c.predicted.is_not(None) & _STANDS & (outcomes.c.time < moment)
        return self._count(sa.select(outcomes.c.time).where(is_made, is_known))

    def count_ids(self) -> int:
        """Return the number of different ids among the records that were made in the window."""
        # Adding 0 keeps SQLite on the index of ids, which needs no sorting.
        is_made = (predictions.c.model == self.model) & self._is_within(predictions.c.time + 0)
        return self._count(sa.select(predictions.c.id).distinct().where(is_made))

    def count_unmatched(self) -> int:
        """Return the number of outcomes that arrived in the window and match no record."""
        # An outcome that was sent twice counts once.
        given_time = sa.case((outcomes.c.as_of < outcomes.c.time, outcomes.c.as_of))
        # Adding "" keeps SQLite off the index of ids, through which it would read every outcome.
        unmatched = sa.select(outcomes.c.id + "", given_time).distinct()
        return self._count(unmatched.where(self._has_arrived, outcomes.c.predicted.is_(None)))

    def count_matched(self) -> int:
        """Return the number of records that got an outcome in the window, even a repeated one."""
        matched = sa.select(outcomes.c.record + 0).distinct()
        return self._count(matched.where(self._has_arrived, outcomes.c.predicted.is_not(None)))

    def share_mistimed(self, arrivals: int) -> float:
        """Estimate the share of the window's `arrivals` whose time falls just before a prediction.

        That is a prediction of their id later the same day, when they got none of that day. One
        that has since been sent again with a better time does not count.
        """
        given = outcomes.c.as_of
        later = predictions.alias("later")
        again = outcomes.alias("again")
        is_sent_again = sa.exists().where(
            again.c.record == later.c.serial,
            again.c.serial > outcomes.c.serial,
            ~sa.exists().where(_just_misses(again, predictions.alias("next"))),
        )
        is_missed = sa.exists().where(
            _just_misses(outcomes, later), ~is_sent_again.correlate(outcomes, later)
        )
        has_none_that_day = sa.func.coalesce(outcomes.c.predicted, 0) < given - given % DAY
        mistimed = sa.func.count(sa.case((has_none_that_day & is_missed, 1)))
        is_sampled = _in_sample(_TIMES_CHECKED / max(arrivals, 1), outcomes)
        query = sa.select(sa.func.count(), mistimed).select_from(outcomes)
        checked, found = self.connection.execute(
            query.where(self._has_arrived, _STANDS, is_sampled)
        ).one()
        return float(found / max(checked, 1))

    def count_period(self, start: int, end: int) -> PeriodCount:
        """Count those of the window's records that were made in a period."""
        time = predictions.c.time
        predicted = outcomes.c.predicted
        # SQLite seeks by only one pair of bounds, so the window's and the period's are merged.
        is_made = (time >= max(start, self.since)) & (time < min(end, self.until))
        made = self._count(sa.select(time).where(predictions.c.model == self.model, is_made))

        made_outside = sa.func.count(sa.case((~self._is_within(predicted), 1)))
        pairs = sa.select(sa.func.count(), made_outside).where(predicted >= start, predicted < end)
        labelled, outside = self.connection.execute(pairs.where(self._is_pair)).one()
        return PeriodCount(start, made + outside, labelled)

    def arrivals(self, share: float) -> list[tuple[int, int, Label]]:
        """Return a share of the outcomes, after their predictions' times and their own."""
        query = sa.select(*outcomes.c["predicted", "time", "target"]).order_by(outcomes.c.predicted)
        rows = self.connection.execute(query.where(self._is_pair, _in_sample(share, outcomes)))
        return [(made, arrived, orjson.loads(target)) for made, arrived, target in rows]

    # Single records.

    def latest(self, id: str, at: int | None = None) -> Record | None:
        """Return an id's latest record at or before a time, whatever the window."""
        until = _END_OF_TIME if at is None else at + 1
        query = self._records().where(predictions.c.serial == self._latest_serial(id, until))
        row = self.connection.execute(query).first()
        return None if row is None else self._as_record(row)

    def newest_labelled(self, most: int) -> list[Record]:
        """Return the newest `most` records that have an outcome, oldest first."""
        query = self._records().where(self._is_included, _HAS_OUTCOME)
        query = query.order_by(predictions.c.time.desc(), predictions.c.serial.desc()).limit(most)
        newest_first = self.connection.execute(query).all()
        return [self._as_record(row) for row in reversed(newest_first)]

    def untimed_with_earlier(self, back: int, share: float) -> list[tuple[Record, Record]]:
        """Return a share of the records whose outcome gave no time, each with an earlier record.

        That is the record of the same id from `back` predictions before, whatever the window.
        """
        other = predictions.alias("other")
        is_before = (other.c.id == outcomes.c.id) & (other.c.time < outcomes.c.predicted)
        before = sa.select(other.c.serial).where(other.c.model == self.model, is_before)
        earlier = before.order_by(other.c.time.desc()).offset(back - 1).limit(1).scalar_subquery()
        # A repeat with a time does not stand, but it confirms the pairing of the one that does.
        sent = outcomes.alias("sent")
        has_time = (sent.c.record == outcomes.c.record) & (sent.c.as_of < sent.c.time)
        is_untimed = ~sa.exists().where(has_time)
        query = sa.select(outcomes.c.record, earlier)
        query = query.where(self._is_pair, is_untimed, _in_sample(share, outcomes))
        pairs = [pair for pair in self.connection.execute(query) if pair[1] is not None]
        records: dict[int, Record] = {}
        for batch in batched(sorted({serial for pair in pairs for serial in pair}), _IDS_AT_ONCE):
            for chunk in self._chunks(predictions.c.serial.in_(batch)):
                records.update((record.serial, record) for record in chunk)
        return [(records[later], records[earlier]) for later, earlier in pairs]

    # Records in chunks, oldest first. A `share` under 1 is an even sample, the same each time.

    def chunks(self, share: float = 1) -> Iterator[list[Record]]:
        """Yield the records, with an outcome or without."""
        return self._chunks(self._is_included, share)

    def labelled(self, share: float = 1) -> Iterator[list[Record]]:
        """Yield the records that have an outcome."""
        return self._chunks(self._is_included & _HAS_OUTCOME, share)

    def made_by_outcome(self, labelled: float, unlabelled: float) -> Iterator[list[Record]]:
        """Yield the records that were made in the window, with one share for each kind."""
        sampled = sa.or_(
            _HAS_OUTCOME & _in_sample(labelled), ~_HAS_OUTCOME & _in_sample(unlabelled)
        )
        return self._chunks(self._is_made & sampled)

    def made(self, share: float = 1) -> Iterator[list[Record]]:
        """Yield the records that were made in the window."""
        return self._chunks(self._is_made, share)

    def latest_of_each_id(self, share: float = 1) -> Iterator[list[Record]]:
        """Yield each id's latest record of those that were made in the window."""
        return self._chunks(self._is_made & self._is_latest, share)

    def labelled_or_latest(self) -> Iterator[list[Record]]:
        """Yield the records that have an outcome, and each id's latest."""
        return self._chunks(self._is_included & (_HAS_OUTCOME | self._is_latest))

    def of_ids(self, ids: Sequence[str]) -> Iterator[list[Record]]:
        """Yield some ids' records, in no order and whatever the window."""
        for batch in batched(ids, _IDS_AT_ONCE):
            is_chosen = (predictions.c.model == self.model) & predictions.c.id.in_(batch)
            yield from self._read(self._records().where(is_chosen))

    # Conditions.

    @property
    def _is_bounded(self) -> bool:
        return (self.since, self.until) != (-_END_OF_TIME, _END_OF_TIME)

    def _is_within(self, time: sa.ColumnElement[int]) -> _Condition:
        if not self._is_bounded:
            return sa.true()
        return (time >= self.since) & (time < self.until)

    def _is_taken_in(self, made: sa.ColumnElement[int]) -> _Condition:
        if not self.takes_arrivals:
            return self._is_within(made)
        return self._is_within(made) | self._is_within(outcomes.c.time)

    @property
    def _is_made(self) -> _Condition:
        return (predictions.c.model == self.model) & self._is_within(predictions.c.time)

    @property
    def _has_arrived(self) -> _Condition:
        return (outcomes.c.model == self.model) & self._is_within(outcomes.c.time)

    @property
    def _is_pair(self) -> _Condition:
        predicted = outcomes.c.predicted
        is_paired = (outcomes.c.model == self.model) & predicted.is_not(None) & _STANDS
        return is_paired & self._is_taken_in(predicted)

    @property
    def _is_included(self) -> _Condition:
        if self.span is None:
            return sa.false()
        is_near = (predictions.c.model == self.model) & predictions.c.time.between(*self.span)
        return is_near & self._is_taken_in(predictions.c.time)

    @property
    def _is_latest(self) -> _Condition:
        return predictions.c.serial == self._latest_serial(predictions.c.id, self.until)

    def _latest_serial(self, id: str | sa.ColumnElement[str], until: int) -> sa.ScalarSelect[int]:
        """Select an id's latest record before a time, in one step through the index of ids."""
        other = predictions.alias("other")
        return (
            sa.select(other.c.serial)
            .where(other.c.model == self.model, other.c.id == id, other.c.time < until)
            .order_by(other.c.time.desc(), other.c.key.desc())
            .limit(1)
            .scalar_subquery()
        )

    # Reading.

    def _count(self, query: _Query) -> int:
        return self.connection.scalar(sa.select(sa.func.count()).select_from(query.subquery())) or 0

    def _records(self) -> _Query:
        return sa.select(*_READ_COLUMNS).outerjoin_from(predictions, outcomes, _IS_ITS_OUTCOME)

    def _chunks(self, chosen: _Condition, share: float = 1) -> Iterator[list[Record]]:
        query = self._records().where(_in_sample(share), chosen)
        return self._read(query.order_by(predictions.c.time, predictions.c.serial))

    def _read(self, query: _Query) -> Iterator[list[Record]]:
        chunk = []
        characters = 0
        with self.connection.execute(query.execution_options(yield_per=_FETCHED_AT_ONCE)) as rows:
            for row in rows:
                chunk.append(self._as_record(row))
                characters += len(row.cells)
                if len(chunk) == CHUNK_RECORDS or characters > _CHUNK_CHARACTERS:
                    yield chunk
                    chunk = []
                    characters = 0
        if chunk:
            yield chunk

    def _as_record(self, selected: Sequence[Any]) -> Record:
        """Decode a row of `_READ_COLUMNS`."""
        serial, id, time, key, version, origin, combiner = selected[:7]
        header, cells, prediction, probabilities, review = selected[7:12]
        threshold, weights, key_name, role, details = selected[12:17]
        target, arrived, corrections = selected[17:]
        row = orjson.loads(cells)
        if header is not None:
            row = dict(zip(self._document(header), row, strict=True))
        return Record(
            serial,
            id,
            time,
            key,
            version,
            None if origin is None else self._document(origin),
            combiner,
            row,
            orjson.loads(prediction),
            orjson.loads(probabilities or "null"),
            review,
            threshold,
            orjson.loads(weights or "null"),
            key_name,
            role,
            orjson.loads(details or "null"),
            orjson.loads(target or "null"),
            arrived,
            orjson.loads(corrections or "null"),
        )

    @cached_property
    def _documents(self) -> dict[int, Any]:
        return {}

    def _document(self, digest: int) -> Any:
        """Return a shared document, as the same object each time."""
        if digest not in self._documents:
            query = sa.select(documents.c.content).where(documents.c.digest == digest)
            self._documents[digest] = orjson.loads(self.connection.execute(query).scalar_one())
        return self._documents[digest]


def _just_misses(outcome: sa.FromClause, prediction: sa.FromClause) -> _Condition:
    """Say that an outcome's time is before a prediction of its id, and on the same day."""
    given = outcome.c.as_of
    return sa.and_(
        prediction.c.model == outcome.c.model,
        prediction.c.id == outcome.c.id,
        prediction.c.time > given,
        prediction.c.time < given - given % DAY + DAY,
        prediction.c.time < outcome.c.time,
    )


def _in_sample(share: float, table: sa.Table = predictions) -> _Condition:
    if share >= 1:
        return sa.true()
    serial = table.c.serial % _HASH_RANGE  # A larger factor could overflow.
    return serial * _HASH_STEP % _HASH_RANGE < int(share * _HASH_RANGE)


def labelled_rows(database: str, model: str, most: int) -> list[dict[str, Any]]:
    """Return the newest `most` records with an outcome, oldest first, as their route shows them."""
    with closing(open_records(database)) as opened, opened.reading() as connection:
        records = History(connection, model).newest_labelled(most)
    return [record.to_json() for record in records]
