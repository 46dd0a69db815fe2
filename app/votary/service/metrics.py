"""Prometheus metrics. Labels come from routes and models, never from a request's own text."""

import os
from collections import Counter as Tally
from collections.abc import Iterable
from functools import lru_cache

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from votary.errors import Notice
from votary.prediction import Prediction
from votary.store import StoredModel

_SECONDS = (0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10)
_SCORER = ("model", "version", "combiner")


class Metrics:
    def __init__(self) -> None:
        registry = self._registry = CollectorRegistry()

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"votary_{name}_total", text, labels, registry=registry)

        requests = counter("requests", "Requests answered.", "status", "route", *_SCORER)
        rows = counter("predictions", "Rows scored.", *_SCORER)
        classes = counter("predicted_classes", "Rows by prediction.", "model", "version", "class")
        warnings = counter("warnings", "Warnings given.", "model", "version", "column")
        seconds = Histogram(
            "votary_request_duration_seconds",
            "Time from a request's headers to its answer.",
            ("route", *_SCORER),
            buckets=_SECONDS,
            registry=registry,
        )
        # Finding a series by its labels costs more than counting in it.
        cached = lru_cache(maxsize=4096, typed=True)
        self._requests, self._seconds = cached(requests.labels), cached(seconds.labels)
        self._rows, self._classes = cached(rows.labels), cached(classes.labels)
        self._warnings = cached(warnings.labels)

    def count_request(
        self, route: str, status: int, scorer: tuple[str, int | str, str], seconds: float
    ) -> None:
        self._requests(status, route, *scorer).inc()
        self._seconds(route, *scorer).observe(seconds)

    def count_rows(self, model: StoredModel, prediction: Prediction) -> None:
        predictions = prediction.predictions
        self._rows(model.name, model.version, prediction.combiner).inc(len(predictions))
        if prediction.classes:
            for label, count in Tally(predictions.tolist()).items():
                self._classes(model.name, model.version, label).inc(count)

    def count_warnings(self, model: StoredModel, warnings: Iterable[Notice]) -> None:
        known = {column.name for column in model.ensemble.schema.columns}
        for warning in warnings:
            column = warning.column if warning.column in known else "(unknown)"
            self._warnings(model.name, model.version, column).inc()

    def render(self) -> bytes:
        """The text format, summed over all workers."""
        registry = self._registry
        if os.environ.get("PROMETHEUS_MULTIPROC_DIR"):
            registry = CollectorRegistry()
            MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        return generate_latest(registry)
