"""Writing predictions to the database in batches, on a thread that no request waits for."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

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
_REQUEST_BYTES, _ROW_BYTES = 800, 200  # What Python's objects take, besides the text and numbers.
_DROP_LOG_SECONDS = 10
_CATCH_UP_SECONDS = 2


class _Request(NamedTuple):
    model: str
    version: int
    time: int
    ids: list[Any]
    cells: list[str]
    prediction: Prediction
    size: int


class Recorder:
    """Requests stay in the queue until they are committed, so a failed write is tried again."""

    def __init__(self, database: Database, metrics: Metrics) -> None:
        self._database, self._metrics = database, metrics
        self._ids = made_up_ids()
        self._lock = threading.Lock()
        self._progress = threading.Condition(self._lock)
        self._waiting: deque[_Request] = deque()
        self._waiting_bytes = self._done = self._unreported_drops = 0
        self._next_report = 0.0
        self._fault: str | None = None
        self._wake, self._is_stopping = threading.Event(), False

    def start(self) -> None:
        self._is_stopping = False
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
        for request in lost:
            self._drop(request.model, request.version, len(request.ids))
        self._report_drops()

    def admit(self, model: StoredModel, rows: Rows) -> list[str] | None:
        """Give ids to rows that have none. Return their cells for `add`, if there is room."""
        if rows.ids is None:
            rows.ids = list(islice(self._ids, len(rows.values)))
        return spell_rows(rows, model.ensemble.schema, MAX_WAITING_BYTES - self._waiting_bytes)

    def add(
        self, model: StoredModel, rows: Rows, cells: list[str] | None, prediction: Prediction
    ) -> None:
        if cells and rows.ids:
            if prediction.members or prediction.combiners:
                prediction = prediction._part(slice(None))  # Without the detail.
            row_bytes = _ROW_BYTES + 8 * len(prediction.classes or ())
            size = _REQUEST_BYTES + len(cells) * row_bytes + sum(map(str.__sizeof__, cells))
            now = time.time_ns() // 1000
            request = _Request(model.name, model.version, now, rows.ids, cells, prediction, size)
            with self._lock:
                if self._waiting_bytes + size <= MAX_WAITING_BYTES:
                    self._waiting_bytes += size
                    self._waiting.append(request)
                    return
        self._drop(model.name, model.version, len(rows.values))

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
            goal = self._done + len(self._waiting)  # Later ones wait, and make a fuller batch.
            while self._done < goal and self._write(self._next_batch()):
                pass
            if time.monotonic() > self._next_report:
                self._report_drops()

    def _next_batch(self) -> list[_Request]:
        batch, rows = [], 0
        with self._lock:
            for request in self._waiting:
                batch.append(request)
                if (rows := rows + len(request.ids)) >= _BATCH_ROWS:
                    break
        return batch

    def _write(self, batch: list[_Request]) -> bool:
        """Return whether the batch has left the queue."""
        try:
            add_records(self._database, _as_records(batch))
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
            for request in batch:
                self._drop(request.model, request.version, len(request.ids))
        else:
            if self._fault:
                logger.info("Recording has resumed.")
            self._fault = None
            self._metrics.count_recorded((one.model, one.version, len(one.ids)) for one in batch)
        with self._progress:
            if not self._waiting:  # `stop` has given up on them.
                return False
            self._waiting_bytes -= sum(self._waiting.popleft().size for _ in batch)
            self._done += len(batch)
            self._progress.notify_all()
        return True

    def _drop(self, model: str, version: int, rows: int) -> None:
        self._metrics.count_dropped(model, version, rows)
        with self._lock:
            self._unreported_drops += rows

    def _report_drops(self) -> None:
        with self._lock:
            rows, self._unreported_drops = self._unreported_drops, 0
        if rows:
            self._next_report = time.monotonic() + _DROP_LOG_SECONDS
            logger.error("Dropped %s, which the database did not take.", counted(rows, "record"))


def _as_records(batch: list[_Request]) -> Iterator[NewRecord]:
    for model, version, moment, ids, cells, prediction, _ in batch:
        combiner, shares = prediction.combiner, prediction.probabilities
        for row, answer in enumerate(prediction.predictions.tolist()):
            id = ids[row] if type(ids[row]) is str else as_id(ids[row])
            said = orjson.dumps(answer).decode()
            chances = "null" if shares is None else orjson.dumps(shares[row].tolist()).decode()
            yield model, id, moment, version, combiner, cells[row], said, chances
