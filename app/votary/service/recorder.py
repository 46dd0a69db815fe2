"""Writing predictions to the database in batches, on a thread that no request waits for."""

import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from operator import itemgetter

import orjson

from votary.ensemble.prediction import Prediction
from votary.errors import DatabaseError, InputError, StoreError, counted
from votary.records import Database, NewRecord, add_records
from votary.schema import Rows
from votary.service.ids import as_id, made_up_ids
from votary.service.intake import spell_rows
from votary.service.metrics import Metrics
from votary.store import StoredModel

logger = logging.getLogger("votary")

FLUSH_SECONDS = 0.25
RETRY_SECONDS = 1.0
STOP_SECONDS = 10.0  # How long a database that takes nothing may hold up the exit.
MAX_WAITING_BYTES = 2**28

_BATCH_ROWS = 5000
_RECORD_BYTES = 400  # What Python's objects take, besides the row and its probabilities.
_DROP_LOG_SECONDS = 10
_CATCH_UP_SECONDS = 2
_MODEL_AND_VERSION = itemgetter(0, 3)


@dataclass(slots=True)
class _Batch:
    """The records of one transaction."""

    records: list[NewRecord] = field(default_factory=list)
    size: int = 0
    is_open: bool = True


class Recorder:
    """A batch stays in the queue until it is committed, so a failed write is tried again."""

    def __init__(self, database: Database, metrics: Metrics) -> None:
        self._database, self._metrics = database, metrics
        self._ids = made_up_ids()
        self._lock = threading.Lock()
        self._progress = threading.Condition(self._lock)
        self._waiting: deque[_Batch] = deque()
        self._waiting_bytes = self._done = self._unreported_drops = 0
        self._next_report = 0.0
        self._fault: str | None = None
        self._wake, self._is_stopping = threading.Event(), False

    def start(self) -> None:
        self._writer = threading.Thread(target=self._keep_writing, daemon=True)
        self._writer.start()

    def stop(self) -> None:
        """Write all that waits, for as long as the database is taking it."""
        self._is_stopping = True
        self._wake.set()
        done = -1
        while self._writer.is_alive() and self._done > done:
            done = self._done
            self._writer.join(STOP_SECONDS)
        with self._lock:
            lost, self._waiting = self._waiting, deque()
        for batch in lost:
            self._drop(_tally(batch))
        self._report_drops()

    def prepare(self, model: StoredModel, rows: Rows) -> None:
        """Give ids to rows that have none, and keep their cells for `add`, if there is room."""
        if rows.ids is None:
            rows.ids = list(islice(self._ids, len(rows.values.numbers)))
        room = MAX_WAITING_BYTES - self._waiting_bytes
        rows.spelled = spell_rows(rows, model.ensemble.schema, room)

    def add(self, model: StoredModel, rows: Rows, prediction: Prediction) -> None:
        """Records are made now, while all that they need is in the processor's cache."""
        name, version, now = model.name, model.version, time.time_ns() // 1000
        combiner, shares = prediction.combiner, prediction.probabilities
        records, size = [], 0
        if (cells := rows.spelled) and (ids := rows.ids):
            for row, answer in enumerate(prediction.predictions.tolist()):
                id = ids[row] if type(ids[row]) is str else as_id(ids[row])
                said = orjson.dumps(answer).decode()
                chances = "null" if shares is None else orjson.dumps(shares[row].tolist()).decode()
                records.append((name, id, now, version, combiner, cells[row], said, chances))
                size += _RECORD_BYTES + len(id) + cells[row].__sizeof__() + len(chances)
            with self._lock:
                if self._waiting_bytes + size <= MAX_WAITING_BYTES:
                    if not (self._waiting and (batch := self._waiting[-1]).is_open):
                        self._waiting.append(batch := _Batch())
                    batch.records += records
                    batch.size += size
                    batch.is_open = len(batch.records) < _BATCH_ROWS
                    self._waiting_bytes += size
                    return
        self._drop({(name, version): len(rows.values)})

    def catch_up(self) -> None:
        """Wait briefly for what this worker has answered so far to be in the database."""
        with self._progress:
            goal = self._done + len(self._waiting)
            self._wake.set()
            self._progress.wait_for(lambda: self._done >= goal or self._fault, _CATCH_UP_SECONDS)

    def _keep_writing(self) -> None:
        while not self._is_stopping or self._waiting:
            self._wake.wait(RETRY_SECONDS if self._fault else FLUSH_SECONDS)
            self._wake.clear()
            for _ in range(len(self._waiting)):  # Later records wait, and make a fuller batch.
                if not self._write_oldest():
                    break
            if time.monotonic() > self._next_report:
                self._report_drops()

    def _write_oldest(self) -> bool:
        """Return whether a batch has left the queue."""
        with self._lock:
            if not self._waiting:
                return False
            batch = self._waiting[0]
            batch.is_open = False
        try:
            add_records(self._database, batch.records)
        except (DatabaseError, StoreError) as error:
            if self._fault != str(error):
                logger.error("%s Predictions go on, and their records wait in memory.", error)
            self._fault = str(error)
            return False
        except Exception as error:  # The fault is the batch's, and would block all behind it.
            if isinstance(error, InputError):
                logger.error("%s", error)
            else:
                logger.exception("Recording failed.")
            self._drop(_tally(batch))
        else:
            if self._fault:
                logger.info("Recording has resumed.")
            self._fault = None
            self._metrics.count_recorded(_tally(batch))
        with self._progress:
            if self._waiting:  # Unless `stop` has given up on it.
                self._waiting_bytes -= self._waiting.popleft().size
            self._done += 1
            self._progress.notify_all()
        return True

    def _drop(self, counts: Mapping[tuple[str, int], int]) -> None:
        self._metrics.count_dropped(counts)
        with self._lock:
            self._unreported_drops += sum(counts.values())

    def _report_drops(self) -> None:
        with self._lock:
            rows, self._unreported_drops = self._unreported_drops, 0
        if rows:
            self._next_report = time.monotonic() + _DROP_LOG_SECONDS
            logger.error("Dropped %s, which the database did not take.", counted(rows, "record"))


def _tally(batch: _Batch) -> Counter[tuple[str, int]]:
    return Counter(map(_MODEL_AND_VERSION, batch.records))
