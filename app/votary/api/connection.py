"""One client's connection: uvicorn's, with bounds on how long it waits and how much it holds."""

import asyncio
import math
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

if TYPE_CHECKING:
    from votary.api.shortcut import DirectRequest

# Keys of the ASGI state.
SHORTCUT = "votary.shortcut"  # The application's way to answer a request without a task.
TIMED_OUT = "votary.timed_out"  # A request's body stopped coming.

MAX_HEAD_BYTES = 2**16
MAX_PIPELINED = 128
MIN_BYTES_PER_SECOND = 1000  # Or a byte now and then would hold an upload's memory for ever.


class Connection(HttpToolsProtocol):
    """A timer costs as much as parsing a request. So one timer serves many requests: they move
    a deadline, and it looks at that when it fires.
    """

    def __init__(self, *, read_timeout: float, **options: Any) -> None:
        super().__init__(**options)
        self._timeout = read_timeout
        self._in_request = True  # The client owes more bytes.
        self._head_bytes = 0
        self._deadline = math.inf  # For the client's next bytes.
        self._period = min(read_timeout, self.timeout_keep_alive)
        self._read_timer: asyncio.TimerHandle | None = None
        self._write_timer: asyncio.TimerHandle | None = None
        self._held: DirectRequest | None = None  # Until its body is whole.
        self._answering: RequestResponseCycle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_bytes()
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._release()
        if self._answering:  # uvicorn tells only the last request of a pipeline.
            self._answering.disconnected = True
            self._answering.message_event.set()
        for timer in filter(None, (self._read_timer, self._write_timer)):
            timer.cancel()

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        try:
            self._parse(data)
        except httptools.HttpParserError:
            self.logger.warning("Invalid HTTP request received.")
            self._refuse(400, "Invalid HTTP request received.")
        if self._head_bytes > MAX_HEAD_BYTES:
            self._refuse(431, f"The headers are over the limit of {MAX_HEAD_BYTES:,} bytes.")
        elif len(self.pipeline) > MAX_PIPELINED:
            self.transport.abort()
        elif self._in_request:
            self._await_bytes(len(data))

    def on_message_begin(self) -> None:
        self._in_request, self._deadline = True, math.inf
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if self.parser.should_upgrade():
            return
        self._in_request, self._deadline = False, math.inf
        super().on_message_complete()
        if held := self._held:
            self._held = None
            held.start()
        elif self.cycle.response_complete:  # It was refused early, and is idle only now.
            self.on_response_complete()

    def on_response_complete(self) -> None:
        if self.pipeline or self.transport.is_closing():
            return super().on_response_complete()
        self.flow.resume_reading()
        if not self._in_request:
            self._deadline = self.loop.time() + self.timeout_keep_alive
        return None

    def pause_writing(self) -> None:
        super().pause_writing()
        self._write_timer = self.loop.call_later(self._timeout, self.transport.abort)

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._write_timer:
            self._write_timer.cancel()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: object) -> None:
        if cycle.more_body:  # One that waited in the pipeline may be whole already.
            self._held = self.app_state[SHORTCUT].offer(cycle, self._hand_over)
        if not self._held:
            self._hand_over(cycle)

    def _hand_over(self, cycle: RequestResponseCycle) -> None:
        self._answering = cycle
        super()._start_asgi_task(cycle, self.app)

    def _release(self) -> None:
        """A body that will never be whole is the application's to answer, count and log."""
        if self._held:
            self._held = None
            self._hand_over(self.cycle)

    def _parse(self, data: bytes) -> None:
        """Decline any upgrade, such as the HTTP/2 that Java and `curl --http2` offer.

        httptools takes what follows such an offer for another protocol, and so loses the body.
        The request is therefore parsed again, without the offer.
        """
        while True:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as upgrade:
                data = self._head_without_upgrade() + data[upgrade.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # As uvicorn's.

    def _head_without_upgrade(self) -> bytes:
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        if method == b"CONNECT":
            raise httptools.HttpParserError("Votary is not a proxy.")
        headers = (b"%s: %s\r\n" % header for header in self.headers if header[0] != b"upgrade")
        return b"%s %s HTTP/%s\r\n%s\r\n" % (method, self.url, version, b"".join(headers))

    def _await_bytes(self, received: int = 0) -> None:
        """Bytes earn the client more time, but never more than the timeout from now."""
        earned = self._deadline + received / MIN_BYTES_PER_SECOND
        self._deadline = min(earned, self.loop.time() + self._timeout)

    def _watch(self) -> None:
        if self._deadline <= self.loop.time():
            self._deadline = math.inf
            self._time_out()
        wait = min(self._deadline - self.loop.time(), self._period)  # No new deadline is nearer.
        self._read_timer = self.loop.call_later(wait, self._watch)

    def _time_out(self) -> None:
        cycle = self.cycle
        if cycle is None or cycle.response_complete:
            if self._in_request and self._head_bytes:
                self._refuse(408, f"The headers did not arrive within {self._timeout:g} s.")
            self.transport.close()
        elif self.flow.read_paused or not cycle.more_body:  # It is the server that is behind.
            self._await_bytes()
        else:  # The route answers, in its own protocol's shape.
            cycle.scope["state"][TIMED_OUT] = True
            cycle.keep_alive = False
            cycle.message_event.set()
            self._release()

    def _refuse(self, status: int, reason: str) -> None:
        if not self.transport.is_closing():
            self.transport.write(
                f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nconnection: close\r\n"
                f"content-type: text/plain; charset=utf-8\r\ncontent-length: {len(reason)}\r\n"
                f"\r\n{reason}".encode()
            )
            self.transport.close()
