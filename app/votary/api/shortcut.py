"""A transport for small `POST /predict` requests, which skips ASGI.

An ASGI task, its scope and its messages cost more than such a prediction does. The shortcut submits
the same job as the gateway, and writes a short, successful answer straight to the connection. Any
other outcome goes to the gateway to be sent, so no work is done twice.
"""

import asyncio
import time
from collections.abc import Awaitable
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

from uvicorn.protocols.http.httptools_impl import RequestResponseCycle

from votary.api.accounts import NO_MODEL, RequestAccounts
from votary.api.admission import Admission
from votary.api.bodies import as_body
from votary.api.connection import Connection
from votary.api.context import MODEL_LABELS, labelled, model_labels
from votary.api.exchange import PIECE_BYTES
from votary.api.query import parse_query
from votary.api.routes.predict import make_job
from votary.api.uploads import LIGHT_BYTES
from votary.errors import VotaryError
from votary.service.callers import CALLER, Caller
from votary.service.service import Service

SUBMITTED = "votary.submitted"  # The key of a `Submitted` in a request's ASGI scope.

_RESPONSE = (
    b"HTTP/1.1 200 OK\r\n%scontent-type: application/json\r\ncontent-length: %d\r\n"
    b"x-request-id: %s\r\n%s\r\n%s"
)


class Submitted(NamedTuple):
    """A request that the shortcut has begun, and whose outcome the gateway must send."""

    started: float  # By `time.perf_counter`.
    answer: Awaitable[bytes]


class Shortcut:
    """Chooses the requests that skip ASGI, and words their responses."""

    def __init__(self, service: Service, admission: Admission, accounts: RequestAccounts) -> None:
        self.service = service
        self.accounts = accounts
        self._admission = admission
        self._largest_body = min(LIGHT_BYTES, service.settings.max_body_bytes)
        # With CORS, the response to a request that had an Origin would be another.
        self._cors_headers = [(b"vary", b"Origin")] if service.settings.cors_origins else []
        # uvicorn replaces its list of headers once a second, for the date.
        self._server_headers: list[tuple[bytes, bytes]] = []
        self._common_lines = b""

    def offer(self, connection: Connection, headers: dict[bytes, bytes]) -> "DirectRequest | None":
        """Take a connection's new request, if its head promises a small prediction."""
        path, _, query = connection.url.partition(b"?")
        if path != b"/predict" or connection.parser.get_method() != b"POST":
            return None
        # These ask for inflating, an interim answer and CORS headers, which only ASGI provides.
        if b"content-encoding" in headers or b"expect" in headers or b"origin" in headers:
            return None
        is_small = 0 < int(headers.get(b"content-length", 0)) <= self._largest_body
        if not is_small or self.accounts.are_traced:
            return None
        scope = {"method": "POST", "server": connection.server}
        try:
            caller = self._admission.admit(scope, headers, "/predict")
        except VotaryError:  # The gateway sends the refusal.
            return None
        return DirectRequest(self, connection, query, headers, caller)

    def response(self, request: RequestResponseCycle, request_id: bytes, body: bytes) -> bytes:
        """Return a whole response. uvicorn's `send` takes two writes, and checks every header."""
        if request.default_headers is not self._server_headers:
            self._server_headers = request.default_headers
            common_headers = self._server_headers + self._cors_headers
            self._common_lines = b"".join(b"%s: %s\r\n" % header for header in common_headers)
        last_line = b"" if request.keep_alive else b"connection: close\r\n"
        return _RESPONSE % (self._common_lines, len(body), request_id, last_line, body)


class DirectRequest(RequestResponseCycle):
    """A request that the shortcut has taken. It is its job's `Waiter`.

    To its connection it is a request like any other. But what only ASGI needs is made on first use.
    """

    access_log = False
    waiting_for_100_continue = False
    chunked_encoding = None
    expected_content_length = 0

    def __init__(
        self,
        shortcut: Shortcut,
        connection: Connection,
        query: bytes,
        headers: dict[bytes, bytes],
        caller: Caller,
    ) -> None:
        self._started = time.perf_counter()
        self._shortcut = shortcut
        self._connection = connection
        self._query = query
        self._headers = headers
        self._header_list = connection.headers
        self._http_version = connection.parser.get_http_version()
        self._caller = caller
        self._labels = NO_MODEL

        self.transport = connection.transport
        self.default_headers = connection.server_state.default_headers
        self.keep_alive = self._http_version != "1.0" and connection.parser.should_keep_alive()
        self.body = bytearray()
        self.more_body = True
        self.disconnected = False
        self.response_started = False
        self.response_complete = False

    @cached_property
    def message_event(self) -> asyncio.Event:  # type: ignore[override]
        event = asyncio.Event()
        event.set()  # The body may have come already.
        return event

    @cached_property
    def scope(self) -> Any:  # type: ignore[override]
        return {
            **self._connection.new_scope(self._header_list),
            "http_version": self._http_version,
            "method": "POST",
            "path": "/predict",
            "raw_path": b"/predict",
            "query_string": self._query,
        }

    def start(self) -> None:
        """Submit the request, once its whole body has arrived."""
        self.more_body = False
        token = CALLER.set(self._caller)
        try:
            self._submit()
        except Exception as error:
            self.set_exception(error)
        finally:
            CALLER.reset(token)

    def hand_over(self) -> None:
        """Give the request to the ASGI application."""
        connection = self._connection
        self.flow = connection.flow
        self.logger = connection.logger
        self.on_response = connection.on_response_complete
        connection.hand_over(self)

    def set_result(self, answer: bytes) -> None:
        """Send the job's answer."""
        if len(answer) > PIECE_BYTES:  # A long answer must count against the budget.
            self._leave_to_gateway(_returning(answer))
            return
        accounts = self._shortcut.accounts
        request_id = accounts.id_for(self._headers)
        self.response_started = True
        self.response_complete = True
        if not self.transport.is_closing():
            self.transport.write(self._shortcut.response(self, request_id, answer))
            if not self.keep_alive:
                self.transport.close()
            self._connection.on_response_complete()
        accounts.add(request_id, self._started, "POST", "/predict", 200, self._labels)

    def set_exception(self, error: Exception) -> None:
        """Have the gateway send the job's error."""
        self._leave_to_gateway(_raising(error))

    def cancelled(self) -> bool:
        """Return False, since a batch runs too soon for a client's leaving to matter."""
        return False

    def _submit(self) -> None:
        service = self._shortcut.service
        query = parse_query(self._query)
        body = as_body(bytes(self.body), self._headers, service.settings)
        served = service.find_loaded(query.model, query.version)
        if served is None:  # Loading a version needs a task, and no row has been read yet.
            self.hand_over()
            return
        self._labels = model_labels(served, query)
        job = make_job(served, query, body)
        unbatched = service.submit(job, self)
        if unbatched is not None:
            self._leave_to_gateway(labelled(unbatched, job, self.scope))

    def _leave_to_gateway(self, answer: Awaitable[bytes]) -> None:
        self.scope[SUBMITTED] = Submitted(self._started, answer)
        self.scope[MODEL_LABELS] = self._labels
        self.hand_over()


async def _returning(answer: bytes) -> bytes:
    return answer


async def _raising(error: Exception) -> NoReturn:
    raise error
