"""The monitor's findings as Prometheus gauges."""

import logging
import threading
import time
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


class _Gauge(NamedTuple):
    """A gauge's help, and its labels besides the model and the version."""

    help: str
    labels: tuple[str, ...] = ()


class _Sample(NamedTuple):
    """One value of a gauge."""

    gauge: str
    value: float
    labels: tuple[str, ...] = ()


_SCORE_LABELS = ("kind", "name", "measure")
_GAUGES = {
    "rows": _Gauge("Records of the last 7 days."),
    "labelled": _Gauge("Those that have an outcome."),
    "unmatched": _Gauge("Outcomes of the last 7 days that match no record."),
    "delay_seconds": _Gauge("The median time from a prediction to its outcome."),
    "status": _Gauge("1 for the monitor's status, and 0 for the others.", ("status",)),
    "served_score": _Gauge("A measure of the answers that were given.", ("measure",)),
    "estimated_score": _Gauge("The same measure, estimated without outcomes.", ("measure",)),
    "drift": _Gauge("1 if the column has drifted.", ("column",)),
    "worse": _Gauge("1 if the model scores worse than in validation, beyond noise."),
    "score": _Gauge("A measure on the labelled records, replayed.", _SCORE_LABELS),
    "score_se": _Gauge("Its standard error.", _SCORE_LABELS),
    "expected_score": _Gauge("The same measure in validation.", _SCORE_LABELS),
}


class Gauges(Collector):
    """The gauges of every served model. Only a scrape refreshes them, so no work is wasted."""

    def __init__(
        self, catalog: Catalog, monitor: Callable[[StoredModel, str, None], Report]
    ) -> None:
        self._catalog = catalog
        self._monitor = monitor
        self._families: list[GaugeMetricFamily] = []
        self._refreshing = threading.Lock()
        self._next_refresh = 0.0

    def render(self) -> bytes:
        """Return the gauges in Prometheus's text format, after a refresh if one is due."""
        is_due = time.monotonic() >= self._next_refresh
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
        families = {name: _empty_family(name, gauge) for name, gauge in _GAUGES.items()}
        try:
            for served in self._catalog.current.values():
                self._add_samples(families, served.model)
        except VotaryError as error:
            logger.warning("The monitor's gauges are incomplete. %s", error)
        finally:
            self._families = list(families.values())
            cpu_rest = REST_PER_CPU_SECOND * (time.thread_time() - cpu_start)
            clock_rest = REST_PER_CLOCK_SECOND * (time.monotonic() - clock_start)
            self._next_refresh = time.monotonic() + max(cpu_rest, clock_rest)
            self._refreshing.release()

    def _add_samples(self, families: dict[str, GaugeMetricFamily], model: StoredModel) -> None:
        report = self._monitor(model, WINDOW, None)
        for sample in _samples(model, report):
            labels = (model.name, str(model.version), *sample.labels)
            families[sample.gauge].add_metric(labels, sample.value)


def _empty_family(name: str, gauge: _Gauge) -> GaugeMetricFamily:
    labels = ("model", "version", *gauge.labels)
    return GaugeMetricFamily(f"votary_monitor_{name}", gauge.help, labels=labels)


def _samples(model: StoredModel, report: Report) -> Iterator[_Sample]:
    yield _Sample("rows", report.rows)
    yield _Sample("labelled", report.labelled)
    yield _Sample("unmatched", report.unmatched)
    yield _Sample("worse", report.worse)
    if report.delay:
        yield _Sample("delay_seconds", report.delay.median)
    for status in get_args(Status):
        yield _Sample("status", status == report.status, (status,))
    for gauge, score in (("served_score", report.served), ("estimated_score", report.estimated)):
        for measure in measures_in(score or {}):
            if score and score[measure] is not None:
                yield _Sample(gauge, score[measure], (measure,))

    schema = model.ensemble.schema
    names = [column.name for column in schema.columns]
    drifted = {finding.column for finding in report.drift}
    for name in [*names, schema.target.name]:
        yield _Sample("drift", name in drifted, (name,))

    yield from _score_samples("score", report.leaderboard)
    yield from _score_samples("score_se", report.leaderboard, suffix="_se")
    yield from _score_samples("expected_score", report.expected)


def _score_samples(gauge: str, scores: Iterable[Score], suffix: str = "") -> Iterator[_Sample]:
    """Yield each measure of each score, read from the key that is its name and the suffix."""
    for score in scores:
        for measure in measures_in(score):
            value = score[measure + suffix]
            if value is not None:
                yield _Sample(gauge, value, (score["kind"], score["name"], measure))
