"""What every request gets, under either transport: an id, a count and a line in the log."""

import itertools
import re
import secrets
import time
from functools import cached_property

from opentelemetry import trace

from votary.service.logs import ModelLabels
from votary.service.service import Service

NO_MODEL: ModelLabels = ("", "", "")  # The labels of a request that reached no model.

_CLIENT_ID = re.compile(rb"[\w.:=-]{1,128}")


class RequestAccounts:
    """Gives requests their ids, and counts and logs them once they are answered."""

    def __init__(self, service: Service) -> None:
        self._tally = service.tally
        prefix = secrets.token_hex(6).encode()
        self._ids = (b"%s-%x" % (prefix, number) for number in itertools.count(1))

    @cached_property
    def are_traced(self) -> bool:
        """Whether requests are traced. FastAPI makes the spans, so none may then bypass it."""
        inactive_providers = (trace.ProxyTracerProvider, trace.NoOpTracerProvider)
        return not isinstance(trace.get_tracer_provider(), inactive_providers)

    def id_for(self, headers: dict[bytes, bytes]) -> bytes:
        """Return the client's own id for a request if it is fit for the log, or else a new id."""
        given = headers.get(b"x-request-id")
        if given and _CLIENT_ID.fullmatch(given):
            return given
        return next(self._ids)

    def add(
        self,
        request_id: bytes,
        started: float,
        method: str,
        route: str,
        status: int,
        labels: ModelLabels,
    ) -> None:
        """Count and log an answered request, which began at `started` by `time.perf_counter`."""
        seconds = time.perf_counter() - started
        self._tally.add_request((time.time(), request_id, seconds, method, route, status, labels))
