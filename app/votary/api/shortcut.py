"""A transport for small `POST /predict` requests, which skips ASGI.

An ASGI task and its messages cost more than such a prediction does. The shortcut submits the same
job as the gateway, and writes a short, successful answer straight to the connection. Any other
outcome goes to the gateway to be sent, so no work is done twice.
"""

import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple, NoReturn, TypeAlias

from uvicorn.protocols.http.httptools_impl import RequestResponseCycle

from votary.api.accounts import NO_MODEL, RequestAccounts
from votary.api.admission import Admission
from votary.api.bodies import as_body
from votary.api.context import MODEL_LABELS, labelled, model_labels
from votary.api.exchange import PIECE_BYTES
from votary.api.query import parse_query
from votary.api.routes.predict import make_job
from votary.api.uploads import LIGHT_BYTES
from votary.errors import VotaryError
from votary.service.callers import CALLER, Caller
from votary.service.service import Service

SUBMITTED = "votary.submitted"  # The key of a `Submitted` in a request's ASGI scope.

# These ask for inflating, an interim answer and CORS headers, which the application provides.
_SPECIAL_HEADERS = frozenset([b"content-encoding", b"expect", b"origin"])
_RESPONSE = (
    b"HTTP/1.1 200 OK\r\n%scontent-type: application/json\r\ncontent-length: %d\r\n"
    b"x-request-id: %s\r\n%s\r\n%s"
)

_HandOver: TypeAlias = Callable[[RequestResponseCycle], None]


class Submitted(NamedTuple):
    """A request that the shortcut has begun, and whose outcome the gateway must send."""

    started: float  # By `time.perf_counter`.
    answer: Awaitable[bytes]


class Shortcut:
    """Chooses the requests that skip ASGI, and writes their answers."""

    def __init__(self, service: Service, admission: Admission, accounts: RequestAccounts) -> None:
        self.service = service
        self.accounts = accounts
        self._admission = admission
        self._largest_body = min(LIGHT_BYTES, service.settings.max_body_bytes)
        # uvicorn replaces its list of headers once a second, for the date.
        self._server_headers: list[tuple[bytes, bytes]] = []
        self._server_header_lines = b""

    def offer(self, cycle: RequestResponseCycle, hand_over: _HandOver) -> "DirectRequest | None":
        """Take a request if its headers promise a small prediction.

        `hand_over` passes a request to the ASGI application.
        """
        scope = cycle.scope
        if scope["path"] != "/predict" or scope["method"] != "POST" or self.accounts.are_traced:
            return None
        headers = dict(scope["headers"])
        size = int(headers.get(b"content-length", 0))
        is_small = 0 < size <= self._largest_body
        is_plain = _SPECIAL_HEADERS.isdisjoint(headers) and not cycle.flow.write_paused
        if not (is_small and is_plain):
            return None
        try:
            caller = self._admission.admit(scope, headers, "/predict")
        except VotaryError:  # The gateway sends the refusal.
            return None
        return DirectRequest(self, cycle, headers, caller, hand_over)

    def respond(self, cycle: RequestResponseCycle, request_id: bytes, body: bytes) -> None:
        """Send a response in one write. uvicorn's `send` takes two, and checks every header."""
        cycle.response_started = True
        cycle.response_complete = True
        transport = cycle.transport
        if transport.is_closing():
            return
        if cycle.default_headers is not self._server_headers:
            self._server_headers = cycle.default_headers
            lines = [b"%s: %s\r\n" % header for header in cycle.default_headers]
            self._server_header_lines = b"".join(lines)
        close_header = b"" if cycle.keep_alive else b"connection: close\r\n"
        parts = (self._server_header_lines, len(body), request_id, close_header, body)
        transport.write(_RESPONSE % parts)
        if close_header:
            transport.close()
        cycle.on_response()


class DirectRequest:
    """A request that the shortcut has taken. It is its job's `Waiter`, in place of a future."""

    def __init__(
        self,
        shortcut: Shortcut,
        cycle: RequestResponseCycle,
        headers: dict[bytes, bytes],
        caller: Caller,
        hand_over: _HandOver,
    ) -> None:
        self._shortcut = shortcut
        self._cycle = cycle
        self._headers = headers
        self._caller = caller
        self._hand_over = hand_over
        self._labels = NO_MODEL
        self._started = time.perf_counter()

    def start(self) -> None:
        """Submit the request, once its whole body has arrived."""
        token = CALLER.set(self._caller)
        try:
            self._submit()
        except Exception as error:
            self.set_exception(error)
        finally:
            CALLER.reset(token)

    def set_result(self, answer: bytes) -> None:
        """Send the job's answer."""
        if len(answer) > PIECE_BYTES:  # A long answer must count against the budget.
            self._leave_to_gateway(_returning(answer))
            return
        accounts = self._shortcut.accounts
        request_id = accounts.id_for(self._headers)
        self._shortcut.respond(self._cycle, request_id, answer)
        accounts.add(request_id, self._started, "POST", "/predict", 200, self._labels)

    def set_exception(self, error: Exception) -> None:
        """Have the gateway send the job's error."""
        self._leave_to_gateway(_raising(error))

    def cancelled(self) -> bool:
        """Return False, since a batch runs too soon for a client's leaving to matter."""
        return False

    def _submit(self) -> None:
        service = self._shortcut.service
        query = parse_query(self._cycle.scope["query_string"])
        body = as_body(bytes(self._cycle.body), self._headers, service.settings)
        served = service.find_loaded(query.model, query.version)
        if served is None:  # Loading a version needs a task, and no row has been read yet.
            self._hand_over(self._cycle)
            return
        self._labels = model_labels(served, query)
        job = make_job(served, query, body)
        unbatched = service.submit(job, self)
        if unbatched is not None:
            self._leave_to_gateway(labelled(unbatched, job, self._cycle.scope))  # type: ignore[arg-type]

    def _leave_to_gateway(self, answer: Awaitable[bytes]) -> None:
        additions = {SUBMITTED: Submitted(self._started, answer), MODEL_LABELS: self._labels}
        self._cycle.scope.update(additions)  # type: ignore[typeddict-item]
        self._hand_over(self._cycle)


async def _returning(answer: bytes) -> bytes:
    return answer


async def _raising(error: Exception) -> NoReturn:
    raise error
