"""Prometheus metrics. Labels come from routes and models, never from a request's own text."""

import os
from collections import Counter as Tally
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import TypeVar

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.multiprocess import MultiProcessCollector

from votary.ensemble.prediction import Prediction
from votary.errors import Notice
from votary.store import StoredModel

# A series lives as long as its process, so past this many versions they share one label.
MAX_VERSIONS = 500

_Metric = TypeVar("_Metric", Counter, Histogram)
_SECONDS = (0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10)
_MODEL = ("model", "version")  # Every metric's first labels.


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        registry = self._registry = CollectorRegistry()
        self._versions: set[tuple[object, object]] = set()

        def counter(name: str, text: str, *labels: str) -> Callable[..., Counter]:
            metric = Counter(f"votary_{name}_total", text, (*_MODEL, *labels), registry=registry)
            return self._series_of(metric)

        self._requests = counter("requests", "Requests answered.", "combiner", "route", "status")
        self._rows = counter("predictions", "Rows scored.", "combiner")
        self._classes = counter("predicted_classes", "Rows by prediction.", "class")
        self._warnings = counter("warnings", "Cells that drew a warning.", "column")
        self._recorded = counter("records_written", "Predictions written to the database.")
        self._dropped = counter("records_dropped", "Predictions that could not be recorded.")
        self._outcomes = counter("outcomes", "Outcomes stored.")
        seconds = Histogram(
            "votary_request_duration_seconds",
            "Time from a request's headers to its answer.",
            (*_MODEL, "combiner", "route"),
            buckets=_SECONDS,
            registry=registry,
        )
        self._seconds = self._series_of(seconds)
        self._request_series = lru_cache(maxsize=4096)(self._find_request_series)

    def count_request(
        self, route: str, status: int, model_labels: tuple[str, int | str, str], seconds: float
    ) -> None:
        requests, durations = self._request_series(model_labels, route, status)
        requests.inc()
        durations.observe(seconds)

    def count_rows(self, model: StoredModel, prediction: Prediction) -> None:
        predictions = prediction.predictions
        self._rows(model.name, model.version, prediction.combiner).inc(len(predictions))
        if prediction.classes:
            labels = predictions.tolist()
            for label, count in Tally(labels).items() if len(labels) > 1 else [(labels[0], 1)]:
                self._classes(model.name, model.version, label).inc(count)

    def count_warnings(self, model: StoredModel, warnings: Iterable[Notice]) -> None:
        known = {column.name for column in model.ensemble.schema.columns}
        for warning in warnings:
            column = warning.column if warning.column in known else "(unknown)"
            self._warnings(model.name, model.version, column).inc(warning.count)

    def count_recorded(self, counts: Mapping[tuple[str, int], int]) -> None:
        """Rows by model and version."""
        for labels, rows in counts.items():
            self._recorded(*labels).inc(rows)
            self._dropped(*labels)  # At zero, or Prometheus would not see its first rise.

    def count_dropped(self, counts: Mapping[tuple[str, int], int]) -> None:
        for labels, rows in counts.items():
            self._dropped(*labels).inc(rows)

    def count_outcomes(self, model: StoredModel, count: int) -> None:
        self._outcomes(model.name, model.version).inc(count)

    def render(self) -> bytes:
        """The text format, summed over all workers."""
        registry = self._registry
        if os.environ.get("PROMETHEUS_MULTIPROC_DIR"):
            registry = CollectorRegistry()
            MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        return generate_latest(registry)

    def _find_request_series(
        self, model_labels: tuple[str, int | str, str], route: str, status: int
    ) -> tuple[Counter, Histogram]:
        return self._requests(*model_labels, route, status), self._seconds(*model_labels, route)

    def _series_of(self, metric: _Metric) -> Callable[..., _Metric]:
        @lru_cache(maxsize=4096, typed=True)  # Finding a series costs more than counting in it.
        def series(model: str, version: int | str, *labels: object) -> _Metric:
            if model and len(self._versions) < MAX_VERSIONS:
                self._versions.add((model, version))
            if model and (model, version) not in self._versions:
                version = "(other)"
            return metric.labels(model, version, *labels)

        return series
