"""Writing predictions to the database in batches, on a thread that no small request waits for."""

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from votary.ensemble.prediction import Prediction
from votary.errors import DatabaseError, InputError, StoreError, counted
from votary.records import Database, Document, NewRecord, UntoldAnswer, add_records
from votary.schema import Rows
from votary.service.ids import made_up_id
from votary.service.job import Job
from votary.service.metrics import Metrics, RowCounts
from votary.service.new_records import NewRecords, RecordMaker
from votary.service.sent_rows import spell_rows
from votary.service.settings import MEGABYTE
from votary.store import StoredModel

logger = logging.getLogger("votary")

FLUSH_SECONDS = 0.25
RETRY_SECONDS = 1.0
PROBE_SECONDS = 5.0  # How often a database is tried while there is nothing to write.
STOP_SECONDS = 10.0  # How long a database that takes nothing may hold up the exit.
MAX_WAITING_BYTES = 256 * MEGABYTE

_BATCH_ROWS = 5000
_DROP_LOG_SECONDS = 10
_STALL_SECONDS = 2  # Whoever waits for the writer gives up once a batch has taken this long.
# A request with more records than this is never answered on the event loop, so it may wait.
_LARGE_BYTES = 8 * MEGABYTE


@dataclass(slots=True)
class _Batch:
    """The records of one transaction."""

    records: list[NewRecord] = field(default_factory=list)
    documents: set[Document] = field(default_factory=set)
    untold: list[UntoldAnswer] = field(default_factory=list)
    size: int = 0  # The records' bytes in memory.
    is_open: bool = True  # Whether more records may join.


class Recorder:
    """A bounded queue of records, and the thread that writes them.

    A batch stays in the queue until it is committed, so a failed write is tried again.
    `on_written` then gets its records, on the writing thread.
    """

    def __init__(
        self,
        database: Database,
        metrics: Metrics,
        on_written: Callable[[list[NewRecord], set[Document]], None],
    ) -> None:
        self._database = database
        self._metrics = metrics
        self._on_written = on_written
        self._maker = RecordMaker()
        self.lost_at_stop = 0  # The records that were still waiting when `stop` gave up.

        self._lock = threading.Lock()  # It guards the queue and the counts below.
        self._progress = threading.Condition(self._lock)
        self._waiting: deque[_Batch] = deque()
        self._waiting_bytes = 0
        self._finished_batches = 0
        self._unreported_drops = 0

        self._next_drop_report = 0.0
        self._next_probe = 0.0
        self._fault: str | None = None  # Why the database is taking nothing.
        self._wake = threading.Event()
        self._is_stopping = False

    def start(self) -> None:
        """Start the writing thread."""
        self.publish_state()
        self._writer = threading.Thread(target=self._keep_writing, daemon=True)
        self._writer.start()

    def stop(self) -> None:
        """Write all that waits, for as long as the database is taking it, and drop the rest."""
        self._is_stopping = True
        self._wake.set()
        while self._writer.is_alive():
            finished_before = self._finished_batches
            self._writer.join(STOP_SECONDS)
            if self._finished_batches == finished_before:
                break
        self.drop_waiting()

    def drop_waiting(self) -> None:
        """Give up on the records that wait, and count and log them as lost."""
        with self._lock:
            lost = self._waiting
            self._waiting = deque()
        for batch in lost:
            self._drop(batch.records)
            self.lost_at_stop += len(batch.records)
        self._report_drops()

    def prepare(self, model: StoredModel, rows: Rows) -> None:
        """Give ids to rows that have none, and keep their cells for `add`."""
        if rows.ids is None:
            rows.ids = [made_up_id() for _ in range(len(rows.values.numbers))]
        spell_rows(rows, model.ensemble.schema, MAX_WAITING_BYTES)

    def add(self, answered: Sequence[tuple[Job[Any], Rows]], prediction: Prediction) -> None:
        """Queue the records of some jobs' prepared rows, or drop them if the queue is full."""
        # The records are made now, while all that they need is in the processor's cache.
        job, _ = answered[0]
        requests = [(rows, job.key_name, job.role, job.refusal) for job, rows in answered]
        new = self._maker.make(job.served.model, job.query, requests, prediction)
        is_large = len(answered) == 1 and new.size > _LARGE_BYTES  # A batch is on the event loop.
        with self._lock:
            # Large requests can outrun a sound database, so they are slowed to its pace.
            while is_large and not self._has_room(new) and self._await_batch():
                pass
            if self._has_room(new):
                self._enqueue(new)
                return
        self._drop(new.records)

    def catch_up(self) -> None:
        """Wait for what this worker has answered so far to be written, unless writing stalls."""
        with self._lock:
            goal = self._finished_batches + len(self._waiting)
            while self._finished_batches < goal and self._await_batch():
                pass

    def publish_state(self) -> None:
        """Set the gauges of the database's state and of the backlog."""
        with self._lock:
            waiting = sum(len(batch.records) for batch in self._waiting)
            waiting_bytes = self._waiting_bytes
        self._metrics.set_recording(self._fault is None, waiting, waiting_bytes)

    # These three need the lock.

    def _has_room(self, new: NewRecords) -> bool:
        return self._waiting_bytes + new.size <= MAX_WAITING_BYTES or not self._waiting

    def _await_batch(self) -> bool:
        """Wait for the writer to finish one more batch, and return whether it has."""
        finished_before = self._finished_batches
        self._wake.set()
        self._progress.wait_for(
            lambda: self._finished_batches > finished_before or self._fault, _STALL_SECONDS
        )
        return self._finished_batches > finished_before

    def _enqueue(self, new: NewRecords) -> None:
        """Add records to the newest batch. Those of a large request fill several."""
        record_size = new.size // len(new.records)
        for start in range(0, len(new.records), _BATCH_ROWS):
            if not (self._waiting and self._waiting[-1].is_open):
                self._waiting.append(_Batch())
            records = new.records[start : start + _BATCH_ROWS]
            size = record_size * len(records)
            batch = self._waiting[-1]
            batch.records += records
            batch.documents |= new.documents
            batch.untold += new.untold[start : start + _BATCH_ROWS]
            batch.size += size
            batch.is_open = len(batch.records) < _BATCH_ROWS
            self._waiting_bytes += size

    # The writing thread.

    def _keep_writing(self) -> None:
        while not self._is_stopping or self._waiting:
            self._wake.wait(RETRY_SECONDS if self._fault else FLUSH_SECONDS)
            self._wake.clear()
            # Records that arrive meanwhile wait for the next round, and make a fuller batch.
            for _ in range(len(self._waiting)):
                self.publish_state()
                if not self._write_oldest():
                    break
            is_idle = not (self._waiting or self._is_stopping)
            if is_idle and time.monotonic() > self._next_probe:
                self._probe()
            self.publish_state()
            if time.monotonic() > self._next_drop_report:
                self._report_drops()

    def _write_oldest(self) -> bool:
        """Write the oldest batch, and return whether it has left the queue."""
        with self._lock:
            if not self._waiting:
                return False
            batch = self._waiting[0]
            batch.is_open = False
        if not self._write(batch):
            return False
        with self._progress:
            if self._waiting:  # The queue is empty if `stop` has given up on the batch.
                self._waiting_bytes -= self._waiting.popleft().size
            self._finished_batches += 1
            self._progress.notify_all()
        return True

    def _write(self, batch: _Batch) -> bool:
        """Write or drop a batch. Return False if the database has failed, and the batch must wait.

        A batch that is itself at fault is dropped, since it would block all those behind it.
        """
        try:
            add_records(self._database, batch.records, batch.documents, batch.untold)
        except (DatabaseError, StoreError) as error:
            self._note_fault(str(error))
            return False
        except InputError as error:
            logger.error("%s", error)
            self._drop(batch.records)
        except Exception:
            logger.exception("Recording failed.")
            self._drop(batch.records)
        else:
            self._note_fault(None)
            self._metrics.count_recorded(_row_counts(batch.records))
            self._on_written(batch.records, batch.documents)
        return True

    def _probe(self) -> None:
        try:
            self._database.ping()
        except (DatabaseError, StoreError) as error:
            self._note_fault(str(error))
        else:
            self._note_fault(None)

    def _note_fault(self, fault: str | None) -> None:
        """Note how an attempt on the database has ended, and log any change."""
        if fault and fault != self._fault:
            logger.error("%s Predictions go on, and their records wait in memory.", fault)
        if self._fault and not fault:
            logger.info("Recording has resumed.")
        self._fault = fault
        self._next_probe = time.monotonic() + (RETRY_SECONDS if fault else PROBE_SECONDS)

    def _drop(self, records: list[NewRecord]) -> None:
        self._metrics.count_dropped(_row_counts(records))
        with self._lock:
            self._unreported_drops += len(records)

    def _report_drops(self) -> None:
        with self._lock:
            dropped = self._unreported_drops
            self._unreported_drops = 0
        if dropped:
            self._next_drop_report = time.monotonic() + _DROP_LOG_SECONDS
            logger.error("Dropped %s, which the database did not take.", counted(dropped, "record"))


def _row_counts(records: list[NewRecord]) -> RowCounts:
    return Counter(map(attrgetter("model", "version"), records))
