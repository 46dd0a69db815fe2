"""Telling a client that has only stopped sending from one that has left.

Both end their stream in the same way. Only a write tells them apart, since a client that has left
resets the connection. So an answer that is slow to come has its first byte sent ahead of it.
"""

import asyncio
import socket
from typing import cast

from uvicorn.protocols.http.httptools_impl import RequestResponseCycle

_FIRST_BYTE = b"H"  # Of "HTTP/1.1", whatever the status.


def has_left(transport: asyncio.Transport, cycle: RequestResponseCycle | None) -> bool:
    """Return whether the client of a half-closed connection is known to have left."""
    if cycle and not cycle.response_started and cycle.transport is transport:
        transport.write(_FIRST_BYTE)
        cycle.transport = cast(asyncio.Transport, _AfterFirstByte(transport))
    if transport.is_closing():
        return True
    connection: socket.socket = transport.get_extra_info("socket")
    return connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) != 0


class _AfterFirstByte:
    """The transport for an answer whose first byte has been sent."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._sent = _FIRST_BYTE
        self.close = transport.close
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        self._transport.write(data.removeprefix(self._sent))
        self._sent = b""
