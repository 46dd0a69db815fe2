"""What every request gets, however it is answered: an id, a count and a line in the log."""

import asyncio
import itertools
import re
import secrets
import time
from functools import cached_property

from opentelemetry import trace

from votary.service.logs import ModelLabels, RequestRecord
from votary.service.service import Service

NO_MODEL: ModelLabels = ("", "", "")  # The labels of a request that reached no model.

_CLIENT_ID = re.compile(rb"[\w.:=-]{1,128}")


class RequestAccounts:
    def __init__(self, service: Service) -> None:
        self._metrics, self._log = service.metrics, service.request_log
        self._waiting: list[RequestRecord] = []
        prefix = secrets.token_hex(6).encode()
        self._ids = (b"%s-%x" % (prefix, number) for number in itertools.count(1))

    @cached_property
    def are_traced(self) -> bool:
        """FastAPI makes the spans, so then every request must go through it."""
        untraced = trace.ProxyTracerProvider | trace.NoOpTracerProvider
        return not isinstance(trace.get_tracer_provider(), untraced)

    def id_for(self, headers: dict[bytes, bytes]) -> bytes:
        given = headers.get(b"x-request-id")
        return given if given and _CLIENT_ID.fullmatch(given) else next(self._ids)

    def add(
        self,
        request_id: bytes,
        started: float,
        method: str,
        route: str,
        status: int,
        labels: ModelLabels,
    ) -> None:
        """A request has been answered. It began at `started`, by `time.perf_counter`."""
        if not self._waiting:  # By the next turn of the loop, the answer has left.
            asyncio.get_running_loop().call_soon(self._settle)
        seconds = time.perf_counter() - started
        self._waiting.append((time.time(), request_id, seconds, method, route, status, labels))

    def _settle(self) -> None:
        records, self._waiting = self._waiting, []
        for record in records:
            _, _, seconds, _, route, status, labels = record
            self._metrics.count_request(route, status, labels, seconds)
            self._log.put_nowait(record)
