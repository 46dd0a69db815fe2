"""The monitor's findings as Prometheus gauges. Scrapes set off the work, so none is wasted."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from votary.errors import VotaryError
from votary.evaluation.formatting import measures_in
from votary.monitoring.monitor import Report
from votary.service.catalog import Catalog
from votary.store import StoredModel

logger = logging.getLogger("votary")

WINDOW = "7d"
WAIT_SECONDS = 1.0  # For new figures. After that, a scrape gets the last ones.
REST_RATIO = 100  # So the gauges take at most a hundredth of a worker's time.

_SCORE = ("kind", "name", "measure")
_GAUGES = {
    "rows": ("Records of the last 7 days.", ()),
    "labelled": ("Those that have an outcome.", ()),
    "drift": ("1 if the column has drifted.", ("column",)),
    "worse": ("1 if the model scores worse than in validation, beyond noise.", ()),
    "score": ("A measure on the labelled records.", _SCORE),
    "score_se": ("Its standard error.", _SCORE),
    "expected_score": ("The same measure in validation.", _SCORE),
}


class Gauges(Collector):
    def __init__(
        self, catalog: Catalog, monitor: Callable[[StoredModel, str, None], Report]
    ) -> None:
        self._catalog, self._monitor = catalog, monitor
        self._families: list[GaugeMetricFamily] = []
        self._refreshing = threading.Lock()
        self._due = 0.0

    def render(self) -> bytes:
        if time.monotonic() >= self._due and self._refreshing.acquire(blocking=False):
            thread = threading.Thread(target=self._refresh, daemon=True)
            thread.start()
            thread.join(WAIT_SECONDS)
        return generate_latest(self)

    def collect(self) -> Iterable[GaugeMetricFamily]:
        return self._families

    def close(self) -> None:
        """Give a refresh time to end, rather than exit in the middle of it."""
        self._refreshing.acquire(timeout=5)

    def _refresh(self) -> None:
        started, busy = time.monotonic(), time.thread_time()
        families = {
            name: GaugeMetricFamily(
                f"votary_monitor_{name}", text, labels=("model", "version", *labels)
            )
            for name, (text, labels) in _GAUGES.items()
        }
        try:
            for model in (served.model for served in self._catalog.current.values()):
                for name, labels, value in _samples(model, self._monitor(model, WINDOW, None)):
                    families[name].add_metric((model.name, str(model.version), *labels), value)
        except VotaryError as error:
            logger.warning("The monitor's gauges are incomplete. %s", error)
        finally:
            self._families = list(families.values())
            now, busy = time.monotonic(), time.thread_time() - busy
            # The clock's time counts too, since PostgreSQL does its part in another process.
            self._due = now + max(REST_RATIO * busy, 10 * (now - started))
            self._refreshing.release()


def _samples(model: StoredModel, report: Report) -> Iterator[tuple[str, tuple[str, ...], float]]:
    yield "rows", (), report.rows
    yield "labelled", (), report.labelled
    yield "worse", (), report.worse
    schema, drifted = model.ensemble.schema, {finding.column for finding in report.drift}
    for name in (*(column.name for column in schema.columns), schema.target.name):
        yield "drift", (name,), name in drifted
    for name, scores, ending in (
        ("score", report.leaderboard, ""),
        ("score_se", report.leaderboard, "_se"),
        ("expected_score", report.expected, ""),
    ):
        for score in scores:
            for measure in measures_in(score):
                if (value := score[measure + ending]) is not None:
                    yield name, (score["kind"], score["name"], measure), value
