"""Answering a small `POST /predict` straight from its connection.

An ASGI task and its messages cost more than such a prediction does. So this takes the steps of
`Service.predict` as plain calls. It gives only good answers: a request that would be refused, or
needs anything more, is handed over to the application.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from uvicorn.protocols.http.httptools_impl import RequestResponseCycle

from votary.api.accounts import RequestAccounts
from votary.api.bodies import as_body
from votary.api.context import model_labels
from votary.api.keys import ApiKeys
from votary.api.query import parse_query
from votary.api.routes.predict import as_json
from votary.api.uploads import LIGHT_BYTES
from votary.ensemble.prediction import Prediction
from votary.service.catalog import Catalog, LoadedModel
from votary.service.service import Query, Service, fits_inline

_MAX_OUTPUTS = 2000  # Of an answer. A longer one must count against the budget.
_SPECIAL_HEADERS = frozenset([b"content-encoding", b"expect", b"origin"])
_ANSWER = (
    b"HTTP/1.1 200 OK\r\n%scontent-type: application/json\r\ncontent-length: %d\r\n"
    b"x-request-id: %s\r\n%s\r\n%s"
)

_HandOver: TypeAlias = Callable[[RequestResponseCycle], None]


@dataclass(frozen=True)
class Shortcut:
    service: Service
    keys: ApiKeys
    accounts: RequestAccounts

    def offer(self, cycle: RequestResponseCycle, hand_over: _HandOver) -> "SmallPrediction | None":
        """Take on a request if its headers promise a small prediction."""
        scope = cycle.scope
        if scope["path"] != "/predict" or scope["method"] != "POST" or self.accounts.are_traced:
            return None
        headers = dict(scope["headers"])
        size = int(headers.get(b"content-length", 0))
        is_small = 0 < size <= LIGHT_BYTES and size <= self.service.settings.max_body_bytes
        is_usual = _SPECIAL_HEADERS.isdisjoint(headers) and not cycle.flow.write_paused
        if is_small and is_usual and self.keys.admit(headers):
            return SmallPrediction(self, cycle, headers, hand_over)
        return None


class SmallPrediction:
    """One such request. To its batch, it stands for a future."""

    def __init__(
        self,
        shortcut: Shortcut,
        cycle: RequestResponseCycle,
        headers: dict[bytes, bytes],
        hand_over: _HandOver,
    ) -> None:
        self._service, self._accounts = shortcut.service, shortcut.accounts
        self._cycle, self._headers, self._hand_over = cycle, headers, hand_over
        self._started = time.perf_counter()

    def start(self) -> None:
        """The whole body has arrived."""
        try:
            is_taken = self._join_batch()
        except Exception:  # The application meets the same error, and answers it.
            is_taken = False
        if not is_taken:
            self._hand_over(self._cycle)

    def cancelled(self) -> bool:
        return False

    def set_exception(self, error: Exception) -> None:
        self._hand_over(self._cycle)

    def set_result(self, prediction: Prediction) -> None:
        served, query, rows, labels = self._asked
        try:
            encode = partial(as_json, served.model)
            answer = self._service.finish(served, query, rows, prediction, encode)
        except Exception as error:
            self.set_exception(error)
        else:
            request_id = self._accounts.id_for(self._headers)
            _send(self._cycle, request_id, answer)
            self._accounts.add(request_id, self._started, ("POST", "/predict", 200, labels))

    def _join_batch(self) -> bool:
        service, query = self._service, parse_query(self._cycle.scope["query_string"])
        body = as_body(bytes(self._cycle.body), self._headers, service.settings)
        served = _in_memory(service.catalog, query)
        if query.strict or query.detail or body.is_table or not (served and served.inline_rows):
            return False
        labels, schema = model_labels(served, query), served.model.ensemble.schema
        rows = body.rows(schema)
        count = len(rows.values.numbers)
        if count * schema.target.outputs > _MAX_OUTPUTS or not fits_inline(served, query, count):
            return False
        self._asked = served, query, service.admit(served, query, rows), labels
        service.batcher.submit((served, query), rows.values, self)
        return True


def _in_memory(catalog: Catalog, query: Query) -> LoadedModel | None:
    if query.version is None:
        return catalog.find(query.model)
    return catalog.loaded(catalog.choose(query.model), query.version)


def _send(cycle: RequestResponseCycle, request_id: bytes, body: bytes) -> None:
    """In one write, where uvicorn's `send` takes two and checks every header anew."""
    cycle.response_started = cycle.response_complete = True
    if cycle.transport.is_closing():
        return
    usual = b"".join([b"%s: %s\r\n" % header for header in cycle.default_headers])
    closing = b"" if cycle.keep_alive else b"connection: close\r\n"
    cycle.transport.write(_ANSWER % (usual, len(body), request_id, closing, body))
    if closing:
        cycle.transport.close()
    cycle.on_response()
