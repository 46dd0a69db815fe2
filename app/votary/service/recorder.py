"""Writing predictions to the database in batches, on a thread that no request waits for."""

import logging
import threading
import time
from collections import Counter, deque
from dataclasses import dataclass, field
from itertools import islice
from operator import itemgetter

import orjson

from votary.ensemble.prediction import Prediction
from votary.errors import DatabaseError, InputError, StoreError, counted
from votary.records import Database, NewRecord, add_records
from votary.schema import Rows
from votary.service.ids import as_id, made_up_ids
from votary.service.metrics import Metrics, RowCounts
from votary.service.sent_rows import spell_rows
from votary.service.settings import MEGABYTE
from votary.store import StoredModel

logger = logging.getLogger("votary")

FLUSH_SECONDS = 0.25
RETRY_SECONDS = 1.0
STOP_SECONDS = 10.0  # How long a database that takes nothing may hold up the exit.
MAX_WAITING_BYTES = 256 * MEGABYTE

_BATCH_ROWS = 5000
_RECORD_BYTES = 400  # What a record's objects take, besides its id, row and probabilities.
_DROP_LOG_SECONDS = 10
_CATCH_UP_SECONDS = 2
_MODEL_AND_VERSION = itemgetter(0, 3)  # Their places in a `NewRecord`.


@dataclass(slots=True)
class _Batch:
    """The records of one transaction."""

    records: list[NewRecord] = field(default_factory=list)
    size: int = 0  # The records' bytes in memory.
    is_open: bool = True  # Whether more records may join.

    def row_counts(self) -> RowCounts:
        return Counter(map(_MODEL_AND_VERSION, self.records))


class Recorder:
    """A bounded queue of records, and the thread that writes them.

    A batch stays in the queue until it is committed, so a failed write is tried again.
    """

    def __init__(self, database: Database, metrics: Metrics) -> None:
        self._database = database
        self._metrics = metrics
        self._ids = made_up_ids()

        self._lock = threading.Lock()  # It guards the queue and the counts below.
        self._progress = threading.Condition(self._lock)
        self._waiting: deque[_Batch] = deque()
        self._waiting_bytes = 0
        self._finished_batches = 0
        self._unreported_drops = 0

        self._next_drop_report = 0.0
        self._fault: str | None = None  # Why the database is taking nothing.
        self._wake = threading.Event()
        self._is_stopping = False

    def start(self) -> None:
        """Start the writing thread."""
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
        with self._lock:
            lost = self._waiting
            self._waiting = deque()
        for batch in lost:
            self._drop(batch.row_counts())
        self._report_drops()

    def prepare(self, model: StoredModel, rows: Rows) -> None:
        """Give ids to rows that have none, and keep their cells for `add`, if there is room."""
        if rows.ids is None:
            rows.ids = list(islice(self._ids, len(rows.values.numbers)))
        room = MAX_WAITING_BYTES - self._waiting_bytes
        rows.spelled = spell_rows(rows, model.ensemble.schema, room)

    def add(self, model: StoredModel, rows: Rows, prediction: Prediction) -> None:
        """Queue the records of prepared rows, or drop them if the queue is full."""
        # The records are made now, while all that they need is in the processor's cache.
        records, size = _make_records(model, rows, prediction)
        if not (records and self._enqueue(records, size)):
            self._drop({(model.name, model.version): len(rows.values)})

    def catch_up(self) -> None:
        """Wait briefly for what this worker has answered so far to be in the database."""
        with self._progress:
            goal = self._finished_batches + len(self._waiting)
            self._wake.set()
            self._progress.wait_for(
                lambda: self._finished_batches >= goal or self._fault, _CATCH_UP_SECONDS
            )

    def _enqueue(self, records: list[NewRecord], size: int) -> bool:
        """Add records to the newest batch, and return whether there was room."""
        with self._lock:
            if self._waiting_bytes + size > MAX_WAITING_BYTES:
                return False
            if not (self._waiting and self._waiting[-1].is_open):
                self._waiting.append(_Batch())
            batch = self._waiting[-1]
            batch.records += records
            batch.size += size
            batch.is_open = len(batch.records) < _BATCH_ROWS
            self._waiting_bytes += size
            return True

    def _keep_writing(self) -> None:
        while not self._is_stopping or self._waiting:
            self._wake.wait(RETRY_SECONDS if self._fault else FLUSH_SECONDS)
            self._wake.clear()
            # Records that arrive meanwhile wait for the next round, and make a fuller batch.
            for _ in range(len(self._waiting)):
                if not self._write_oldest():
                    break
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
            add_records(self._database, batch.records)
        except (DatabaseError, StoreError) as error:
            if self._fault != str(error):
                logger.error("%s Predictions go on, and their records wait in memory.", error)
            self._fault = str(error)
            return False
        except InputError as error:
            logger.error("%s", error)
            self._drop(batch.row_counts())
        except Exception:
            logger.exception("Recording failed.")
            self._drop(batch.row_counts())
        else:
            if self._fault:
                logger.info("Recording has resumed.")
            self._fault = None
            self._metrics.count_recorded(batch.row_counts())
        return True

    def _drop(self, counts: RowCounts) -> None:
        self._metrics.count_dropped(counts)
        with self._lock:
            self._unreported_drops += sum(counts.values())

    def _report_drops(self) -> None:
        with self._lock:
            dropped = self._unreported_drops
            self._unreported_drops = 0
        if dropped:
            self._next_drop_report = time.monotonic() + _DROP_LOG_SECONDS
            logger.error("Dropped %s, which the database did not take.", counted(dropped, "record"))


def _make_records(
    model: StoredModel, rows: Rows, prediction: Prediction
) -> tuple[list[NewRecord], int]:
    """Return the rows' records and their bytes in memory. Rows that found no room have none."""
    if not (rows.spelled and rows.ids):
        return [], 0
    microseconds = time.time_ns() // 1000
    records = []
    size = 0
    for index, predicted in enumerate(prediction.predictions.tolist()):
        row_id = rows.ids[index]
        if type(row_id) is not str:
            row_id = as_id(row_id)
        row_json = rows.spelled[index]
        predicted_json = orjson.dumps(predicted).decode()
        probabilities_json = "null"
        if prediction.probabilities is not None:
            probabilities_json = orjson.dumps(prediction.probabilities[index].tolist()).decode()
        record = (
            model.name,
            row_id,
            microseconds,
            model.version,
            prediction.combiner,
            row_json,
            predicted_json,
            probabilities_json,
        )
        records.append(record)
        size += _RECORD_BYTES + len(row_id) + row_json.__sizeof__() + len(probabilities_json)
    return records, size
