"""The monitor's findings as Prometheus gauges."""

import logging
import threading
import time
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, get_args

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from votary.errors import VotaryError
from votary.evaluation.formatting import measures_in
from votary.monitoring.report import Report, Status
from votary.service.catalog import Catalog
from votary.store import Score, StoredModel

logger = logging.getLogger("votary")

WINDOW = "7d"
WAIT_SECONDS = 1.0  # How long a scrape waits for new figures, before it gets the last ones.

# After a refresh, the gauges rest for a multiple of the time that the refresh took. The clock's
# time counts as well as the processor's, since PostgreSQL does its part in another process.
REST_PER_CPU_SECOND = 100
REST_PER_CLOCK_SECOND = 10

_CLOSE_SECONDS = 5


class Gauge(NamedTuple):
    """A gauge's help, and its labels besides the model and the version."""

    help: str
    labels: tuple[str, ...] = ()


class Sample(NamedTuple):
    """One value of a gauge."""

    gauge: str
    value: float
    labels: tuple[str, ...] = ()


_SCORE_LABELS = ("kind", "name", "measure")
_GAUGES = {
    "rows": Gauge("Records of the last 7 days."),
    "labelled": Gauge("Those that have an outcome."),
    "unmatched": Gauge("Outcomes of the last 7 days that match no record."),
    "delay_seconds": Gauge("The median time from a prediction to its outcome."),
    "status": Gauge("1 for the monitor's status, and 0 for the others.", ("status",)),
    "served_score": Gauge("A measure of the answers that were given.", ("measure",)),
    "estimated_score": Gauge("The same measure, estimated without outcomes.", ("measure",)),
    "drift": Gauge("1 if the column has drifted.", ("column",)),
    "worse": Gauge("1 if the model scores worse than in validation, beyond noise."),
    "score": Gauge("A measure on the labelled records, replayed.", _SCORE_LABELS),
    "score_se": Gauge("Its standard error.", _SCORE_LABELS),
    "expected_score": Gauge("The same measure in validation.", _SCORE_LABELS),
}


class RestingGauges(Collector):
    """Gauges that take long to measure. Only a scrape refreshes them, so no work is wasted."""

    def __init__(self, prefix: str, gauges: dict[str, Gauge]) -> None:
        self._prefix = prefix
        self._gauges = gauges
        self._families: list[GaugeMetricFamily] = []
        self._refreshing = threading.Lock()
        self._next_refresh = 0.0
        self._last_subject: object = None

    @abstractmethod
    def measure(self) -> Iterator[tuple[str, int, Sample]]:
        """Yield each sample, after the name and the version of its model."""

    def subject(self) -> object:
        """Return what the gauges are about. A change in that ends their rest."""
        return None

    def render(self) -> bytes:
        """Return the gauges in Prometheus's text format, after a refresh if one is due."""
        is_due = time.monotonic() >= self._next_refresh or self.subject() != self._last_subject
        if is_due and self._refreshing.acquire(blocking=False):
            thread = threading.Thread(target=self._refresh, daemon=True)
            thread.start()
            thread.join(WAIT_SECONDS)
        return generate_latest(self)

    def collect(self) -> Iterable[GaugeMetricFamily]:
        """Return the gauges as the last refresh left them."""
        return self._families

    def close(self) -> None:
        """Give a refresh time to end, so that the process does not exit in the middle of it."""
        self._refreshing.acquire(timeout=_CLOSE_SECONDS)

    def _refresh(self) -> None:
        clock_start = time.monotonic()
        cpu_start = time.thread_time()
        self._last_subject = self.subject()
        families = {name: self._empty_family(name) for name in self._gauges}
        try:
            for model, version, sample in self.measure():
                labels = (model, str(version), *sample.labels)
                families[sample.gauge].add_metric(labels, sample.value)
        except VotaryError as error:
            logger.warning("The %s's gauges are incomplete. %s", self._prefix, error)
        finally:
            self._families = list(families.values())
            cpu_rest = REST_PER_CPU_SECOND * (time.thread_time() - cpu_start)
            clock_rest = REST_PER_CLOCK_SECOND * (time.monotonic() - clock_start)
            self._next_refresh = time.monotonic() + max(cpu_rest, clock_rest)
            self._refreshing.release()

    def _empty_family(self, name: str) -> GaugeMetricFamily:
        gauge = self._gauges[name]
        labels = ("model", "version", *gauge.labels)
        return GaugeMetricFamily(f"votary_{self._prefix}_{name}", gauge.help, labels=labels)


class MonitorGauges(RestingGauges):
    """The monitor's gauges for every served model."""

    def __init__(
        self, catalog: Catalog, monitor: Callable[[StoredModel, str, None], Report]
    ) -> None:
        super().__init__("monitor", _GAUGES)
        self._catalog = catalog
        self._monitor = monitor

    def measure(self) -> Iterator[tuple[str, int, Sample]]:
        for served in self._catalog.current.values():
            model = served.model
            for sample in _samples(model, self._monitor(model, WINDOW, None)):
                yield model.name, model.version, sample


def _samples(model: StoredModel, report: Report) -> Iterator[Sample]:
    yield Sample("rows", report.rows)
    yield Sample("labelled", report.labelled)
    yield Sample("unmatched", report.unmatched)
    yield Sample("worse", report.worse)
    if report.delay:
        yield Sample("delay_seconds", report.delay.median)
    for status in get_args(Status):
        yield Sample("status", status == report.status, (status,))
    for gauge, score in (("served_score", report.served), ("estimated_score", report.estimated)):
        for measure in measures_in(score or {}):
            if score and score[measure] is not None:
                yield Sample(gauge, score[measure], (measure,))

    schema = model.ensemble.schema
    names = [column.name for column in schema.columns]
    drifted = {finding.column for finding in report.drift}
    for name in [*names, schema.target.name]:
        yield Sample("drift", name in drifted, (name,))

    yield from _score_samples("score", report.leaderboard)
    yield from _score_samples("score_se", report.leaderboard, suffix="_se")
    yield from _score_samples("expected_score", report.expected)


def _score_samples(gauge: str, scores: Iterable[Score], suffix: str = "") -> Iterator[Sample]:
    """Yield each measure of each score, read from the key that is its name and the suffix."""
    for score in scores:
        for measure in measures_in(score):
            value = score[measure + suffix]
            if value is not None:
                yield Sample(gauge, value, (score["kind"], score["name"], measure))
