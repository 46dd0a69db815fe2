"""Scoring recorded rows with a shadow, in the time that a worker has to spare.

A shadow gets its rows from the recorder once they are written, so a request does nothing for it.
"""

import logging
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from votary.errors import NotReadyError, VotaryError
from votary.records import Database, Document, NewRecord, UntoldAnswer, add_untold_answers
from votary.records.bulk import batched
from votary.service.catalog import Catalog
from votary.service.metrics import Metrics
from votary.service.new_records import RecordMaker
from votary.service.settings import MEGABYTE
from votary.store import StoredModel

logger = logging.getLogger("votary")

MAX_WAITING_BYTES = 64 * MEGABYTE
BUSY_SHARE = 0.4  # A shadow waits while the rest of its worker wants more of a core than this.

_PIECE_ROWS = 250  # A request may have to wait for the GIL while one piece is read.
_RECORD_BYTES = 500  # What a record's objects take, besides its row.
_REST_SECONDS = 0.02  # The shortest pause between two pieces.
_REST_PER_CPU_SECOND = 4
_CALM_SECONDS = 0.5  # How long a worker that was busy must be calm, before a shadow goes on.
_STOP_SECONDS = 5


@dataclass(frozen=True)
class _Piece:
    """A few records that wait for one shadow."""

    shadow: StoredModel
    records: list[NewRecord]
    documents: set[Document]  # They include the header of any row that is an array.

    @property
    def size(self) -> int:
        return sum(_RECORD_BYTES + len(record.cells) for record in self.records)

    def rows(self) -> Iterator[dict[str, Any]]:
        """Yield each record's row, keyed by column."""
        wanted = {record.header for record in self.records}
        headers = {
            digest: orjson.loads(content) for digest, content in self.documents if digest in wanted
        }
        for record in self.records:
            row = orjson.loads(record.cells)
            if record.header is not None:
                row = dict(zip(headers[record.header], row, strict=True))
            yield row


class Shadows:
    """A bounded queue of the rows that shadows are to score, and the thread that scores them."""

    def __init__(self, database: Database, catalog: Catalog, metrics: Metrics) -> None:
        self._database = database
        self._catalog = catalog
        self._metrics = metrics
        self._maker = RecordMaker()
        self._waiting: deque[_Piece] = deque()
        self._waiting_bytes = 0
        self._changed = threading.Condition()  # It guards the queue and its size.
        self._stopping = threading.Event()
        self._last_fault: str | None = None

    def start(self) -> None:
        """Start the scoring thread. The caller must be the event loop."""
        self._loop_thread = threading.get_native_id()
        self._scorer = threading.Thread(target=self._keep_scoring, daemon=True)
        self._scorer.start()

    def stop(self) -> None:
        """Let the piece in hand finish, and leave the rest unscored."""
        with self._changed:
            self._stopping.set()
            self._changed.notify()
        self._scorer.join(_STOP_SECONDS)

    def offer(self, records: list[NewRecord], documents: set[Document]) -> None:
        """Queue the written records whose models have a shadow, and shed what does not fit."""
        shadows = self._shadows()
        if not shadows:
            return
        by_model = defaultdict(list)
        for record in records:
            if record.model in shadows and record.version != shadows[record.model].version:
                by_model[record.model].append(record)
        for name, own_records in by_model.items():
            for few in batched(own_records, _PIECE_ROWS):
                self._enqueue(_Piece(shadows[name], few, documents))

    def _shadows(self) -> dict[str, StoredModel]:
        rollouts = self._catalog.rollouts.items()
        return {name: one.challenger.model for name, one in rollouts if one.terms.role == "shadow"}

    def _enqueue(self, piece: _Piece) -> None:
        size = piece.size
        with self._changed:
            if self._waiting_bytes + size <= MAX_WAITING_BYTES:
                self._waiting.append(piece)
                self._waiting_bytes += size
                self._changed.notify()
                return
        self._shed(piece)

    def _shed(self, piece: _Piece) -> None:
        self._metrics.count_challenged(piece.shadow, "shadow", "shed", len(piece.records))

    # The scoring thread.

    def _keep_scoring(self) -> None:
        rest = _REST_SECONDS
        while self._await_spare_time(rest):
            with self._changed:
                piece = self._waiting.popleft()
                self._waiting_bytes -= piece.size
            started = time.thread_time()
            if self._shadows().get(piece.shadow.name) is piece.shadow:
                self._score(piece)
            rest = max(_REST_PER_CPU_SECOND * (time.thread_time() - started), _REST_SECONDS)

    def _await_spare_time(self, rest: float) -> bool:
        """Wait for a piece, and rest until the worker is calm. Return False if it stops first."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._stopping.is_set())
        while True:
            clock_start = time.monotonic()
            wanted_before = self._cpu_seconds_wanted()
            if self._stopping.wait(rest):
                return False
            wanted = self._cpu_seconds_wanted() - wanted_before
            if wanted < BUSY_SHARE * (time.monotonic() - clock_start):
                return True
            rest = _CALM_SECONDS

    def _cpu_seconds_wanted(self) -> float:
        """Return the worker's CPU time, and on Linux the time that its loop has waited for a core.

        A worker on a crowded machine, or under a quota, is busy while it uses little.
        """
        try:
            statistics = Path(f"/proc/self/task/{self._loop_thread}/schedstat").read_text()
        except OSError:
            return time.process_time()
        return time.process_time() + int(statistics.split()[1]) / 1e9

    def _score(self, piece: _Piece) -> None:
        """Score and store a piece. Whatever goes wrong costs only that piece."""
        shadow = piece.shadow
        try:
            answers = self._answer(piece)
            add_untold_answers(self._database, answers, [self._maker.origin(shadow)])
        except Exception as error:
            if str(error) != self._last_fault:
                is_expected = isinstance(error, NotReadyError)
                logger.error("A shadow's answers were lost. %s", error, exc_info=not is_expected)
            self._last_fault = str(error)
            self._shed(piece)
            return
        refused = sum(answer.refusal is not None for answer in answers)
        self._metrics.count_challenged(shadow, "shadow", "answered", len(answers) - refused)
        self._metrics.count_challenged(shadow, "shadow", "refused", refused)

    def _answer(self, piece: _Piece) -> list[UntoldAnswer]:
        """Return the shadow's answer to each record, or its reason to give none."""
        from votary.monitoring.replay import read_rows  # Polars loads only when it is needed.

        shadow = piece.shadow
        records = piece.records
        rows = list(piece.rows())
        maker = self._maker
        try:
            matched, sound = read_rows(rows, shadow.ensemble.schema)
            prediction = shadow.ensemble.predict(matched.values[sound]) if sound.any() else None
        except VotaryError as error:
            return maker.refusals(shadow, "shadow", records, error.cause)

        answers = []
        if prediction is not None:
            answered = [records[row] for row in np.flatnonzero(sound)]
            answers += maker.shadow_answers(shadow, answered, prediction)
        if sound.all():
            return answers

        # A row that the current version cannot read from its record either is no fault of a shadow.
        _, is_readable = read_rows(rows, self._catalog.find(shadow.name).model.ensemble.schema)
        first_faults = {fault.row or 0: fault for fault in reversed(matched.faults)}
        for row in np.flatnonzero(is_readable & ~sound).tolist():
            answers += maker.refusals(shadow, "shadow", [records[row]], first_faults[row])
        return answers
