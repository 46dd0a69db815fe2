"""One client's connection: uvicorn's, with bounds on how long it waits and how much it holds."""

import asyncio
import math
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

if TYPE_CHECKING:
    from votary.api.shortcut import DirectRequest

# Votary adds these keys to the ASGI state.
SHORTCUT = "votary.shortcut"  # The application's way to answer a request without a task.
TIMED_OUT = "votary.timed_out"  # A request's body stopped coming.

MAX_HEAD_BYTES = 2**16
MAX_PIPELINED = 128
MIN_BYTES_PER_SECOND = 1000  # Without a floor, a trickle could hold an upload's memory for ever.


class Connection(HttpToolsProtocol):
    """uvicorn's HTTP protocol, with timeouts, limits and the shortcut for small predictions.

    Setting a timer costs as much as parsing a request. So requests only move a deadline, and one
    recurring timer checks that deadline.
    """

    def __init__(self, *, read_timeout: float, **options: Any) -> None:
        super().__init__(**options)
        self._read_timeout = read_timeout
        self._in_request = True  # Whether the client owes more bytes.
        self._head_bytes = 0
        self._deadline = math.inf  # The time by which the client's next bytes are due.
        self._check_interval = min(read_timeout, self.timeout_keep_alive)
        self._read_timer: asyncio.TimerHandle | None = None
        self._write_timer: asyncio.TimerHandle | None = None
        self._direct: DirectRequest | None = (
            None  # The shortcut's request, until its body is whole.
        )
        self._answering: RequestResponseCycle | None = None  # The application's request.

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._extend_deadline()
        self._check_deadline()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._release_direct()
        if self._answering:  # uvicorn tells only the last request of a pipeline.
            self._answering.disconnected = True
            self._answering.message_event.set()
        if self._read_timer:
            self._read_timer.cancel()
        if self._write_timer:
            self._write_timer.cancel()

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
            self._extend_deadline(len(data))

    def on_message_begin(self) -> None:
        self._in_request = True
        self._deadline = math.inf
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
        self._in_request = False
        self._deadline = math.inf
        super().on_message_complete()
        direct = self._direct
        if direct:
            self._direct = None
            direct.start()
        elif self.cycle.response_complete:
            # The request was refused before its body ended, so the connection is idle only now.
            self.on_response_complete()

    def on_response_complete(self) -> None:
        if self.pipeline or self.transport.is_closing():
            super().on_response_complete()
            return
        self.flow.resume_reading()
        if not self._in_request:
            self._deadline = self.loop.time() + self.timeout_keep_alive

    def pause_writing(self) -> None:
        super().pause_writing()
        self._write_timer = self.loop.call_later(self._read_timeout, self.transport.abort)

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._write_timer:
            self._write_timer.cancel()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: object) -> None:
        if cycle.more_body:  # A request that waited in the pipeline may be whole already.
            self._direct = self.app_state[SHORTCUT].offer(cycle, self._hand_over)
        if not self._direct:
            self._hand_over(cycle)

    def _hand_over(self, cycle: RequestResponseCycle) -> None:
        """Give a request to the ASGI application."""
        self._answering = cycle
        super()._start_asgi_task(cycle, self.app)

    def _release_direct(self) -> None:
        """Let the application answer, count and log a request whose body will never be whole."""
        if self._direct:
            self._direct = None
            self._hand_over(self.cycle)

    def _parse(self, data: bytes) -> None:
        """Parse bytes, and decline any upgrade, such as the HTTP/2 that Java and curl offer.

        httptools takes what follows such an offer for another protocol, and so loses the body.
        The request is therefore parsed again, without the offer.
        """
        while True:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserUpgrade as upgrade:
                end_of_head = upgrade.args[0]
                data = self._head_without_upgrade() + data[end_of_head:]
                self.parser = httptools.HttpRequestParser(self)
                # uvicorn gives its own parser the same leniency.
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)

    def _head_without_upgrade(self) -> bytes:
        method = self.parser.get_method()
        if method == b"CONNECT":
            raise httptools.HttpParserError("Votary is not a proxy.")
        version = self.parser.get_http_version().encode()
        lines = [b"%s %s HTTP/%s" % (method, self.url, version)]
        for name, value in self.headers:
            if name != b"upgrade":
                lines.append(b"%s: %s" % (name, value))
        return b"\r\n".join(lines) + b"\r\n\r\n"

    def _extend_deadline(self, received: int = 0) -> None:
        """Give the client more time for the bytes received, up to the timeout from now."""
        earned = self._deadline + received / MIN_BYTES_PER_SECOND
        self._deadline = min(earned, self.loop.time() + self._read_timeout)

    def _check_deadline(self) -> None:
        if self._deadline <= self.loop.time():
            self._deadline = math.inf
            self._time_out()
        # A deadline that is set meanwhile cannot be nearer than the interval.
        wait = min(self._deadline - self.loop.time(), self._check_interval)
        self._read_timer = self.loop.call_later(wait, self._check_deadline)

    def _time_out(self) -> None:
        """Close a connection that is idle or stalled, or fail a request whose body has stalled."""
        cycle = self.cycle
        if cycle is None or cycle.response_complete:
            if self._in_request and self._head_bytes:
                self._refuse(408, f"The headers did not arrive within {self._read_timeout:g} s.")
            self.transport.close()
        elif self.flow.read_paused or not cycle.more_body:  # The server is behind, not the client.
            self._extend_deadline()
        else:  # The route answers, in its own protocol's shape.
            cycle.scope["state"][TIMED_OUT] = True
            cycle.keep_alive = False
            cycle.message_event.set()
            self._release_direct()

    def _refuse(self, status: int, reason: str) -> None:
        """Answer in plain text, and close the connection."""
        if not self.transport.is_closing():
            self.transport.write(
                f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nconnection: close\r\n"
                f"content-type: text/plain; charset=utf-8\r\ncontent-length: {len(reason)}\r\n"
                f"\r\n{reason}".encode()
            )
            self.transport.close()
