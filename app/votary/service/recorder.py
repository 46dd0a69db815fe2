"""Recording predictions. A request adds them to the spool, and a thread takes them from there."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any

from votary.ensemble.prediction import Prediction
from votary.errors import DatabaseError, Notice, StoreError, counted
from votary.records import Database, Document, NewRecord, NewRecords, Spool, warn_of_strays
from votary.schema import Rows
from votary.service.ids import made_up_id
from votary.service.job import Job
from votary.service.metrics import Metrics
from votary.service.new_records import RecordMaker
from votary.service.sent_rows import spell_rows
from votary.service.settings import MEGABYTE
from votary.store import StoredModel

logger = logging.getLogger("votary")

FLUSH_SECONDS = 0.25
RETRY_SECONDS = 1.0
PROBE_SECONDS = 5.0  # How often a database is tried while there is nothing to write.
STOP_SECONDS = 10.0  # How long a database that takes nothing may hold up the exit.
MAX_REQUEST_CHARACTERS = 256 * MEGABYTE
PACED_BYTES = 256 * MEGABYTE  # Past this backlog, heavy requests go at the database's pace.

_DROP_LOG_SECONDS = 10
_STALL_SECONDS = 2  # Whoever waits for the writer gives up once a batch has taken this long.
_CATCH_UP_SECONDS = 20  # The backlog of a long outage may take far longer.
_NOT_KEPT = "The server cannot store records."


class Recorder:
    """Keeps a worker's records in the spool, and has a thread write the spool to the database.

    The thread also writes what other processes have left. `on_written` gets each committed batch.
    """

    def __init__(
        self,
        database: Database,
        metrics: Metrics,
        on_written: Callable[[list[NewRecord], set[Document]], None],
    ) -> None:
        self._database = database
        self._spool = Spool(database)
        self._metrics = metrics
        self._on_written = on_written
        self._maker = RecordMaker()
        self.has_left_records = False  # Whether it has stopped with records still in the spool.

        self._progress = threading.Condition()  # It guards the counts below.
        self._begun_rounds = 0
        self._finished_rounds = 0
        self._written = 0
        self._unreported_drops = 0

        self._drop_reason = ""
        self._next_drop_report = 0.0
        self._next_probe = 0.0
        self._fault: str | None = None  # Why the database is taking nothing.
        self._wake = threading.Event()
        self._is_stopping = False
        self._has_given_up = False

    def start(self) -> None:
        """Start the writing thread."""
        logger.info("Records wait in %s until the database has them.", self._spool.folder)
        warn_of_strays(self._database)
        self._metrics.set_recording(True, 0, 0)
        self._writer = threading.Thread(target=self._keep_writing, daemon=True)
        self._writer.start()

    def stop(self) -> None:
        """Write all that waits, for as long as the database is taking it, and leave the rest."""
        self._is_stopping = True
        self._wake.set()
        while self._writer.is_alive():
            written_before = self._written
            self._writer.join(STOP_SECONDS)
            if self._written == written_before:
                break
        if self._writer.is_alive() or self._spool.has_failed_files():
            self.give_up()
        self._report_drops()

    def give_up(self) -> None:
        """Leave the records that wait to whoever next opens the spool."""
        self._has_given_up = True
        self._spool.release()
        with suppress(OSError):  # A folder that cannot be read has taken no records.
            self.has_left_records = bool(self._spool.files())
        if self.has_left_records:
            logger.error(
                "Records remain in %s. Keep that folder, and the next server will write them.",
                self._spool.folder,
            )

    def prepare(self, model: StoredModel, rows: Rows) -> None:
        """Give ids to rows that have none, and keep their cells for `add`."""
        if rows.ids is None:
            rows.ids = [made_up_id() for _ in range(len(rows.values.numbers))]
            rows.has_made_up_ids = True
        spell_rows(rows, model.ensemble.schema, MAX_REQUEST_CHARACTERS)

    def add(self, answered: Sequence[tuple[Job[Any], Rows]], prediction: Prediction) -> bool:
        """Record some jobs' prepared rows, and return whether they could be kept.

        If not, strict jobs are refused, and the rows of any others are changed to say so.
        """
        job, _ = answered[0]
        requests = [(rows, job.key_name, job.role, job.refusal) for job, rows in answered]
        new = self._maker.make(job.served.model, job.query, requests, prediction)
        try:
            self._spool.add(new)
        except OSError as error:
            self._drop_reason = error.strerror or str(error)
            if job.query.strict:
                raise DatabaseError(f"{_NOT_KEPT} {self._drop_reason}.") from None
            self._drop(new.records)
            for _, rows in answered:
                _mark_unrecorded(rows)
            return False
        if not job.light:  # Only such a job is sure to be off the event loop.
            self._keep_pace(len(new.records))
        return True

    def catch_up(self) -> bool:
        """Wait for what this worker has answered to be written, and return whether it has been."""
        with self._progress:
            goal = self._begun_rounds + 1
        return self._wait_for_writer(lambda: self._finished_rounds >= goal)

    def _keep_pace(self, count: int) -> None:
        """Wait for `count` records to be written if the backlog is long.

        Large requests can outrun a sound database, and would fill the disk.
        """
        goal = self._written + count
        self._wait_for_writer(
            lambda: self._spool.backlog.size <= PACED_BYTES or self._written >= goal
        )

    def _wait_for_writer(self, is_done: Callable[[], bool]) -> bool:
        """Wait for a condition unless the writer fails or stalls, and return whether it holds."""
        deadline = time.monotonic() + _CATCH_UP_SECONDS
        with self._progress:
            while not (is_done() or self._fault or time.monotonic() > deadline):
                self._wake.set()
                if not self._progress.wait(_STALL_SECONDS):
                    break
            return is_done()

    def _drop(self, records: list[NewRecord]) -> None:
        self._metrics.count_dropped(_row_counts(records))
        with self._progress:
            self._unreported_drops += len(records)

    # The writing thread.

    def _keep_writing(self) -> None:
        while not self._has_given_up:
            is_last = self._is_stopping
            try:
                self._write_round()
            except (DatabaseError, StoreError, OSError) as error:
                self._note_fault(str(error))
            waiting = self._publish_state()
            if self._fault:
                self._spool.backlog.flush()
            if is_last and not (self._fault and waiting):
                return
            if time.monotonic() > self._next_drop_report:
                self._report_drops()
            self._wake.wait(RETRY_SECONDS if self._fault else FLUSH_SECONDS)
            self._wake.clear()

    def _write_round(self) -> None:
        """Write all that is in the spool. Records that arrive meanwhile wait for the next round."""
        with self._progress:
            self._begun_rounds += 1
        # In an outage the file goes on growing, or there would be a small one for every second.
        is_whole = self._is_stopping or not self._fault
        if is_whole:
            self._spool.release()
        for index, _ in enumerate(self._spool.empty(self._note_written)):
            if self._has_given_up:
                return
            if index:  # A round of many files may be long.
                self._publish_state()
        is_probe_due = self._fault or time.monotonic() > self._next_probe
        if is_probe_due and not self._is_stopping:
            self._database.ping()
            self._note_fault(None)
        with self._progress:
            if is_whole:
                self._finished_rounds = self._begun_rounds
            self._progress.notify_all()

    def _note_written(self, batch: NewRecords, kept: list[NewRecord]) -> None:
        self._note_fault(None)
        kept_counts = _row_counts(kept)
        self._metrics.count_recorded(kept_counts)
        if len(kept) < len(batch.records):  # The others were erased while they waited.
            self._metrics.count_dropped(_row_counts(batch.records) - kept_counts)
        self._on_written(kept, batch.documents)
        with self._progress:
            self._written += len(batch.records)
            self._progress.notify_all()

    def _note_fault(self, fault: str | None) -> None:
        """Note how an attempt on the database has ended, and log any change."""
        if fault and fault != self._fault:
            logger.error("%s Predictions go on, and their records wait on disk.", fault)
        if self._fault and not fault:
            logger.info("Recording has resumed.")
        self._next_probe = time.monotonic() + PROBE_SECONDS
        with self._progress:
            self._fault = fault
            self._progress.notify_all()

    def _publish_state(self) -> int:
        """Set the gauges of the database's state and of the backlog, and return the backlog."""
        backlog = self._spool.backlog
        with suppress(OSError):  # The round has reported a folder that cannot be read.
            backlog.count(self._spool.files())
        self._metrics.set_recording(self._fault is None, backlog.records, backlog.size)
        return backlog.records

    def _report_drops(self) -> None:
        with self._progress:
            dropped = self._unreported_drops
            self._unreported_drops = 0
        if dropped:
            self._next_drop_report = time.monotonic() + _DROP_LOG_SECONDS
            logger.error(
                "Dropped %s, which could not be kept in %s. %s.",
                counted(dropped, "record"),
                self._spool.folder,
                self._drop_reason,
            )


def _mark_unrecorded(rows: Rows) -> None:
    """Make the answer to some rows warn that they have no records, and give no ids for any."""
    warning = Notice.general(f"The rows were not recorded. {_NOT_KEPT}", "not_recorded")
    rows.warnings = [warning, *rows.warnings]
    if rows.has_made_up_ids:
        rows.ids = None


def _row_counts(records: list[NewRecord]) -> Counter[tuple[str, int]]:
    return Counter(map(attrgetter("model", "version"), records))
