"""Counting and logging what has been answered. Many answers cost little more than one."""

import asyncio
from collections import defaultdict

from votary.ensemble.prediction import Prediction
from votary.service.logs import LogQueue, ModelLabels, RequestEntry, request_line_maker
from votary.service.metrics import Metrics
from votary.store import StoredModel

# A flush holds up the event loop, so it must be both rare and short.
_FLUSH_SECONDS = 0.005


class Tally:
    """Holds answered requests for a few milliseconds, and then counts and logs them together.

    Only the event loop may use it.
    """

    def __init__(self, metrics: Metrics, log: LogQueue, log_format: str) -> None:
        self._metrics = metrics
        self._log = log
        self._as_line = request_line_maker(log_format)
        self._requests: list[RequestEntry] = []
        self._predictions: defaultdict[tuple[StoredModel, str], list[Prediction]]
        self._predictions = defaultdict(list)
        self._is_due = False

    def add_request(self, entry: RequestEntry) -> None:
        """Note an answered request."""
        self._requests.append(entry)
        if not self._is_due:
            self._flush_soon()

    def add_rows(self, model: StoredModel, prediction: Prediction) -> None:
        """Note some scored rows."""
        self._predictions[model, prediction.combiner].append(prediction)
        if not self._is_due:
            self._flush_soon()

    def flush(self) -> None:
        """Count and log all that has been noted."""
        self._is_due = False
        while self._predictions:
            (model, _), predictions = self._predictions.popitem()
            self._metrics.count_rows(model, predictions)

        requests = self._requests
        self._requests = []
        self._log.extend(map(self._as_line, requests))
        durations: defaultdict[tuple[str, int, ModelLabels], list[float]] = defaultdict(list)
        for _, _, seconds, _, route, status, labels in requests:
            durations[route, status, labels].append(seconds)
        for (route, status, labels), of_series in durations.items():
            self._metrics.count_requests(route, status, labels, of_series)

    def _flush_soon(self) -> None:
        self._is_due = True
        asyncio.get_running_loop().call_later(_FLUSH_SECONDS, self.flush)
