"""One client's connection: uvicorn's, with bounds on how long it waits and how much it holds."""

import asyncio
import math
import re
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from votary.api.half_closed import has_left

if TYPE_CHECKING:
    from votary.api.shortcut import DirectRequest, Shortcut

# Votary adds these keys to the ASGI state.
SHORTCUT = "votary.shortcut"  # The application's way to answer a request without a task.
TIMED_OUT = "votary.timed_out"  # A request's body stopped coming.

MAX_HEAD_BYTES = 2**16
MAX_PIPELINED = 128
MIN_BYTES_PER_SECOND = 1000  # Without a floor, a trickle could hold an upload's memory for ever.

_LONG_HEAD = f"The headers are over the limit of {MAX_HEAD_BYTES:,} bytes."
_HOST = re.compile(rb"([\w.~%!$&'()*+,;=-]*|\[[\w.~%!$&'()*+,;=:-]+\])(:[0-9]*)?")  # RFC 3986.
_PROBE_SECONDS = 0.02  # How often a half-closed connection is checked, while it awaits an answer.


class _HeadError(Exception):
    """A request's head is refused. The arguments are the status and the reason."""


class Connection(HttpToolsProtocol):
    """uvicorn's HTTP protocol, with timeouts, limits and the shortcut for small predictions.

    Setting a timer costs as much as parsing a request. So requests only move a deadline, and one
    recurring timer checks that deadline.
    """

    def __init__(self, *, read_timeout: float, **options: Any) -> None:
        super().__init__(**options)
        self._read_timeout = read_timeout
        self._in_request = True  # Whether the client owes more bytes.
        self._head_bytes = 0  # Of a head that is not yet whole.
        self._unchecked_bytes = 0  # No head in the latest bytes can be longer than this.
        self._deadline = math.inf  # The time by which the client's next bytes are due.
        self._check_interval = min(read_timeout, self.timeout_keep_alive)
        self._read_timer: asyncio.TimerHandle | None = None
        self._write_timer: asyncio.TimerHandle | None = None
        self._shortcut: Shortcut = self.app_state[SHORTCUT]
        self._direct: DirectRequest | None = None  # The shortcut's, until its body is whole.
        self._answering: RequestResponseCycle | None = None  # The application's request.
        self._sound_host = b""  # The last Host that was checked.
        self._is_half_closed = False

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
        self._unchecked_bytes += len(data)
        try:
            self._parse(data)
        except httptools.HttpParserError as error:
            self.logger.warning("Invalid HTTP request received.")
            if isinstance(error.__context__, _HeadError):
                self._refuse(*error.__context__.args)
            else:
                self._refuse(400, "Invalid HTTP request received.")
        if self._head_bytes > MAX_HEAD_BYTES:
            self._refuse(431, _LONG_HEAD)
        elif len(self.pipeline) > MAX_PIPELINED:
            self.transport.abort()
        elif self._in_request:
            self._extend_deadline(len(data))
        else:
            self._unchecked_bytes = 0

    def eof_received(self) -> bool:  # type: ignore[override]
        """Return whether to stay open, for a client that has sent all it will and may yet read."""
        if not self._owes_answer():
            return False
        if not self._is_half_closed:  # The end is reported again whenever reading resumes.
            self._is_half_closed = True
            self.loop.call_later(_PROBE_SECONDS, self._probe)
        return True

    def on_message_begin(self) -> None:
        self._in_request = True
        self._deadline = math.inf
        self.url = b""
        self.headers = []
        self.expect_100_continue = False

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        headers = dict(self.headers)
        is_usual = headers.get(b"host") == self._sound_host and len(headers) == len(self.headers)
        if not is_usual or self._unchecked_bytes > MAX_HEAD_BYTES:
            self._check_head()
        if self.parser.should_upgrade():
            return
        is_idle = self.cycle is None or self.cycle.response_complete
        if is_idle and not self.flow.write_paused:
            self._direct = self._shortcut.offer(self, headers)
        if self._direct:
            self.cycle = self._direct
        else:
            self.scope = self.new_scope(self.headers)
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        if self._direct:
            self._direct.body += body
        else:
            super().on_body(body)

    def on_message_complete(self) -> None:
        direct = self._direct
        if not direct and self.parser.should_upgrade():
            return
        self._in_request = False
        self._deadline = math.inf
        if direct:
            self._direct = None
            direct.start()
        elif self.cycle.response_complete:
            # The request was refused before its body ended, so the connection is idle only now.
            self.on_response_complete()
        else:
            super().on_message_complete()

    def on_response_complete(self) -> None:
        if self.pipeline:
            super().on_response_complete()
        elif not self._in_request:
            self._deadline = self.loop.time() + self.timeout_keep_alive
        if self._is_half_closed and not self._owes_answer():
            self.transport.close()
        elif self.flow.read_paused and not self.transport.is_closing():
            self.flow.resume_reading()

    def new_scope(self, headers: list[tuple[bytes, bytes]]) -> Any:
        """Return the start of an ASGI scope. uvicorn makes one for every request."""
        return {
            "type": "http",
            "asgi": {"version": self.asgi_version, "spec_version": "2.3"},
            "http_version": "1.1",
            "server": self.server,
            "client": self.client,
            "scheme": self.scheme,
            "root_path": self.root_path,
            "headers": headers,
            "state": self.app_state.copy(),
        }

    def hand_over(self, cycle: RequestResponseCycle) -> None:
        """Give a request to the ASGI application."""
        self._start_asgi_task(cycle, self.app)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._write_timer = self.loop.call_later(self._read_timeout, self.transport.abort)

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._write_timer:
            self._write_timer.cancel()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._answering = cycle
        super()._start_asgi_task(cycle, app)

    def _release_direct(self) -> None:
        """Let the application answer, count and log a request whose body will never be whole."""
        if self._direct:
            self._direct.hand_over()
            self._direct = None

    def _check_head(self) -> None:
        """Refuse a head that is too long, or lacks its one valid Host (RFC 9112, section 3.2)."""
        line_bytes = (len(name) + len(value) + len(b": \r\n") for name, value in self.headers)
        if len(self.url) + sum(line_bytes) > MAX_HEAD_BYTES:
            raise _HeadError(431, _LONG_HEAD)
        hosts = [value for name, value in self.headers if name == b"host"]
        if not hosts and self.parser.get_http_version() == "1.0":
            return
        if len(hosts) != 1 or not _HOST.fullmatch(hosts[0]):
            raise _HeadError(400, "A request needs exactly one Host header, with a valid host.")
        self._sound_host = hosts[0]

    def _owes_answer(self) -> bool:
        """Return whether a whole request is yet to be answered."""
        cycle = self.cycle
        is_whole = cycle is not None and not cycle.more_body
        return bool(self.pipeline) or (is_whole and not cycle.response_complete)

    def _probe(self) -> None:
        """End a half-closed connection once its client has left, so that its work is dropped."""
        if self.transport.is_closing():
            return
        if has_left(self.transport, self._answering):
            self.transport.abort()
        else:
            self.loop.call_later(_PROBE_SECONDS, self._probe)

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
