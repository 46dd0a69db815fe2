"""Prometheus metrics. Labels come from routes and models, never from a request's own text."""

import collections
import os
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, lru_cache, partial
from typing import Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.multiprocess import MultiProcessCollector

from votary.ensemble.prediction import Prediction
from votary.errors import Notice
from votary.service.logs import ModelLabels
from votary.store import Role, StoredModel

# A series lives as long as its process, so versions past this many share one label.
MAX_VERSIONS = 500

_CACHED_SERIES = 4096
_DURATION_BUCKETS = (0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10)
_FIRST_LABELS = ("model", "version")

_Metric = TypeVar("_Metric", Counter, Histogram)
RowCounts: TypeAlias = Mapping[tuple[str, int], int]  # By the model's name and version.


class _RecordingGauges(NamedTuple):
    is_up: Gauge
    waiting: Gauge
    waiting_bytes: Gauge


class Metrics:
    """A worker's counters. Each attribute finds a metric's series from its labels."""

    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = CollectorRegistry()
        self._versions: set[tuple[str, int | str]] = set()

        counter = self._add_counter
        self._requests = counter("requests", "Requests answered.", "combiner", "route", "status")
        self._rows = counter("predictions", "Rows scored.", "combiner")
        self._classes = counter("predicted_classes", "Rows by prediction.", "class")
        self._warnings = counter("warnings", "Cells that drew a warning.", "column")
        self._recorded = counter("records_written", "Predictions written to the database.")
        self._dropped = counter("records_dropped", "Predictions that could not be recorded.")
        self._outcomes = counter("outcomes", "Outcomes stored.")
        self._challenged = counter("rollout_rows", "Rows given to a challenger.", "role", "result")
        durations = Histogram(
            "votary_request_duration_seconds",
            "Time from a request's headers to its answer.",
            (*_FIRST_LABELS, "combiner", "route"),
            buckets=_DURATION_BUCKETS,
            registry=self._registry,
        )
        self._durations = self._series_finder(durations)
        self._request_series = lru_cache(_CACHED_SERIES)(self._find_request_series)

    def count_requests(
        self, route: str, status: int, labels: ModelLabels, seconds: list[float]
    ) -> None:
        """Count answered requests of one kind, and the time that each took."""
        requests, durations = self._request_series(labels, route, status)
        requests.inc(len(seconds))
        _observe_all(durations, seconds)

    def count_rows(self, model: StoredModel, predictions: list[Prediction]) -> None:
        """Count the rows that one combiner has scored, in all and by predicted class."""
        first = predictions[0]
        answers = np.concatenate([prediction.predictions for prediction in predictions])
        self._rows(model.name, model.version, first.combiner).inc(len(answers))
        if first.classes:
            for label, count in collections.Counter(answers.tolist()).items():
                self._classes(model.name, model.version, label).inc(count)

    def count_warnings(self, model: StoredModel, warnings: Iterable[Notice]) -> None:
        """Count the cells that drew warnings, by column."""
        known_columns = {column.name for column in model.ensemble.schema.columns}
        for warning in warnings:
            column = warning.column if warning.column in known_columns else "(unknown)"
            self._warnings(model.name, model.version, column).inc(warning.count)

    def count_recorded(self, counts: RowCounts) -> None:
        """Count rows that have reached the database."""
        for (name, version), rows in counts.items():
            self._recorded(name, version).inc(rows)
            # The series of drops starts at zero, or Prometheus would not see its first rise.
            self._dropped(name, version)

    def count_dropped(self, counts: RowCounts) -> None:
        """Count rows that will never reach the database."""
        for (name, version), rows in counts.items():
            self._dropped(name, version).inc(rows)

    def count_outcomes(self, model: StoredModel, count: int) -> None:
        """Count outcomes that have been stored."""
        self._outcomes(model.name, model.version).inc(count)

    def count_challenged(
        self,
        challenger: StoredModel,
        role: Role,
        result: Literal["answered", "refused", "shed"],
        rows: int,
    ) -> None:
        """Count rows that were given to a shadow or a canary, by what became of them."""
        self._challenged(challenger.name, challenger.version, role, result).inc(rows)

    def set_recording(self, is_up: bool, waiting: int, waiting_bytes: int) -> None:
        """Show whether the database takes records, and how many wait for it."""
        gauges = self._recording_gauges
        gauges.is_up.set(is_up)
        gauges.waiting.set(waiting)
        gauges.waiting_bytes.set(waiting_bytes)

    def render(self) -> bytes:
        """Return the metrics in Prometheus's text format, summed over all workers."""
        registry = self._registry
        if os.environ.get("PROMETHEUS_MULTIPROC_DIR"):
            registry = CollectorRegistry()
            MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        return generate_latest(registry)

    @cached_property
    def _recording_gauges(self) -> _RecordingGauges:
        """The gauges that only a server with a database has."""
        gauge = partial(Gauge, namespace="votary", registry=self._registry)
        # Every worker counts the whole spool.
        of_spool = partial(gauge, multiprocess_mode="livemax")
        return _RecordingGauges(
            gauge("database_up", "0 if the database is failing.", multiprocess_mode="livemin"),
            of_spool("records_waiting", "Records in the spool that are yet to be written."),
            of_spool("records_waiting_bytes", "The disk space that they take."),
        )

    def _add_counter(self, name: str, help: str, *labels: str) -> Callable[..., Counter]:
        all_labels = (*_FIRST_LABELS, *labels)
        counter = Counter(f"votary_{name}_total", help, all_labels, registry=self._registry)
        return self._series_finder(counter)

    def _series_finder(self, metric: _Metric) -> Callable[..., _Metric]:
        """Return a cached function from labels to a series. Finding costs more than counting."""

        @lru_cache(_CACHED_SERIES, typed=True)
        def find_series(model: str, version: int | str, *labels: object) -> _Metric:
            return metric.labels(model, self._version_label(model, version), *labels)

        return find_series

    def _version_label(self, model: str, version: int | str) -> int | str:
        if not model:
            return version
        if len(self._versions) < MAX_VERSIONS:
            self._versions.add((model, version))
        return version if (model, version) in self._versions else "(other)"

    def _find_request_series(
        self, labels: ModelLabels, route: str, status: int
    ) -> tuple[Counter, Histogram]:
        return self._requests(*labels, route, status), self._durations(*labels, route)


def _observe_all(histogram: Histogram, seconds: list[float]) -> None:
    """Add durations to a histogram. Its own `observe` takes two locks for each one."""
    histogram._sum.inc(sum(seconds))
    buckets = collections.Counter(map(partial(bisect_left, _DURATION_BUCKETS), seconds))
    for bucket, count in buckets.items():
        histogram._buckets[bucket].inc(count)
