"""Receiving a request's body, within the limits on its size and its time."""

import asyncio
import zlib
from collections.abc import Iterator
from io import BytesIO

from starlette.types import Message, Receive, Scope

from votary.api.connection import MIN_BYTES_PER_SECOND, TIMED_OUT
from votary.errors import ParseError, TooLargeError, UnsupportedFormatError, VotaryError, quoted
from votary.service.settings import Settings

CLAIM = "votary.claim"  # The request's part of the budget, in its ASGI scope.

# JSON up to this size is decoded in well under a millisecond. It is outside the budget, so that
# small predictions go on whatever else is being sent.
LIGHT_BYTES = 16_384
_PIECE_BYTES = 2**17  # So much is inflated in one turn of the event loop.
_GZIP_OR_ZLIB_HEADER = zlib.MAX_WBITS | 32
_MAX_MEMBERS = 10_000  # Of a gzip body. Each takes time to start, even if it holds nothing.
_NOT_COMPRESSED = "The body is not compressed as its Content-Encoding says."
_BAD_END = "The compressed body is cut short, or has bytes after its end."


class ReadTimeoutError(VotaryError):
    """A body stopped arriving."""

    code = "timed_out"


class _Inflater:
    """Inflates a body, which may be several compressed members in a row (RFC 1952)."""

    def __init__(self) -> None:
        self._member = zlib.decompressobj(_GZIP_OR_ZLIB_HEADER)
        self._members = 1

    def inflate(self, chunk: bytes, *, is_last: bool) -> Iterator[bytes]:
        """Yield a chunk's content in small pieces, so that a bomb is refused before it is whole."""
        while chunk:
            if self._member.eof:
                self._start_member()
            yield from self._inflate_member(chunk)
            chunk = self._member.unused_data
        if is_last and not self._member.eof:
            raise ParseError(_BAD_END)

    def _start_member(self) -> None:
        if self._members == _MAX_MEMBERS:
            raise TooLargeError(
                f"The compressed body has over {_MAX_MEMBERS:,} members, the limit."
            )
        self._member = zlib.decompressobj(_GZIP_OR_ZLIB_HEADER)
        self._members += 1

    def _inflate_member(self, chunk: bytes) -> Iterator[bytes]:
        try:
            while not self._member.eof and (piece := self._member.decompress(chunk, _PIECE_BYTES)):
                yield piece
                chunk = self._member.unconsumed_tail
        except zlib.error:
            raise ParseError(_BAD_END if self._members > 1 else _NOT_COMPRESSED) from None


async def receive_content(
    scope: Scope, receive: Receive, headers: dict[bytes, bytes], settings: Settings
) -> bytes:
    """Return a request's whole body, inflated if it has a Content-Encoding."""
    declared_bytes = int(headers.get(b"content-length", 0))
    if declared_bytes > settings.max_body_bytes:
        raise _too_large(settings)
    if declared_bytes > LIGHT_BYTES:
        scope[CLAIM].check_upload(declared_bytes)
    inflater = _inflater(headers[b"content-encoding"]) if b"content-encoding" in headers else None
    message = await receive()
    chunk: bytes = message.get("body", b"")
    is_whole = len(chunk) == declared_bytes and not message.get("more_body")
    if is_whole and 0 < declared_bytes <= LIGHT_BYTES and not inflater:
        return chunk  # Most bodies are small, and come in one message.
    return await _receive_rest(message, scope, receive, inflater, settings)


async def _receive_rest(
    message: Message,
    scope: Scope,
    receive: Receive,
    inflater: _Inflater | None,
    settings: Settings,
) -> bytes:
    """Gather a body from its first message on, and count it against the budget."""
    limit = settings.max_body_bytes
    content = BytesIO()
    received_bytes = 0
    while True:
        _check_message(message, scope, settings)
        chunk = message.get("body", b"")
        is_last = not message.get("more_body")
        received_bytes += len(chunk)
        if received_bytes > limit:
            raise _too_large(settings)
        pieces = inflater.inflate(chunk, is_last=is_last) if inflater else [chunk]
        for piece in pieces:
            content.write(piece)
            if content.tell() > limit:
                raise _too_large(settings)
            if content.tell() > LIGHT_BYTES:
                scope[CLAIM].add_upload(len(piece))
            if inflater and content.tell() > LIGHT_BYTES:
                await asyncio.sleep(0)  # Other requests get a turn while a body inflates.
        if is_last:
            break
        message = await receive()
    if not content.tell():
        raise ParseError("The body is empty.")
    return content.getvalue()


def _check_message(message: Message, scope: Scope, settings: Settings) -> None:
    if message["type"] != "http.request":
        raise ParseError("The client left before the end of the body.")
    if TIMED_OUT in scope.get("state", ()):
        raise ReadTimeoutError(
            f"The body stopped for {settings.read_timeout:g} s, or came at under "
            f"{MIN_BYTES_PER_SECOND:,} bytes a second."
        )


def _too_large(settings: Settings) -> TooLargeError:
    return TooLargeError(
        f"The body is larger than the limit of {settings.max_body_mb:g} MB. "
        "Split it, or give the file to the `votary` command."
    )


def _inflater(encoding: bytes) -> _Inflater | None:
    """Return the decompressor for a Content-Encoding, or None if it needs none."""
    name = encoding.decode("latin-1").strip().lower()
    if name in ("", "identity"):
        return None
    if name not in ("gzip", "x-gzip", "deflate"):
        raise UnsupportedFormatError(
            f"The Content-Encoding {quoted(name)} is not supported. Use gzip or deflate."
        )
    return _Inflater()
