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
from votary.schema import Rows
from votary.service.catalog import Catalog, LoadedModel
from votary.service.logs import ModelLabels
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


@dataclass(slots=True)
class _Admitted:
    served: LoadedModel
    query: Query
    rows: Rows
    labels: ModelLabels


class SmallPrediction:
    """One such request. To its batch, it stands for a future."""

    _admitted: _Admitted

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
            admitted = self._admit()
        except Exception as error:
            return self.set_exception(error)
        if admitted is None:
            return self._hand_over(self._cycle)
        self._admitted, key = admitted, (admitted.served, admitted.query)
        return self._service.batcher.submit(key, admitted.rows.values, self)

    def set_result(self, prediction: Prediction) -> None:
        one = self._admitted
        try:
            encode = partial(as_json, one.served.model)
            answer = self._service.finish(one.served, one.query, one.rows, prediction, encode)
        except Exception as error:
            return self.set_exception(error)
        request_id = self._accounts.id_for(self._headers)
        _send(self._cycle, request_id, answer)
        return self._accounts.add(request_id, self._started, "POST", "/predict", 200, one.labels)

    def set_exception(self, _: Exception) -> None:
        """The application will meet the same error, and knows how to answer it."""
        self._hand_over(self._cycle)

    def cancelled(self) -> bool:
        return False

    def _admit(self) -> _Admitted | None:
        """None for a request that cannot join a batch."""
        service, query = self._service, parse_query(self._cycle.scope["query_string"])
        body = as_body(bytes(self._cycle.body), self._headers, service.settings)
        served = _in_memory(service.catalog, query)
        if query.detail or body.is_table or not (served and served.inline_rows):
            return None
        labels, schema = model_labels(served, query), served.model.ensemble.schema
        rows = body.rows(schema)
        count = len(rows.values.numbers)
        if count * schema.target.outputs > _MAX_OUTPUTS or not fits_inline(served, query, count):
            return None
        if rows.warnings and (query.strict or (query.coverage, query.threshold) != (None, None)):
            return None  # It may yet be refused, and its warnings would then be counted twice.
        return _Admitted(served, query, service.admit(served, query, rows), labels)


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
