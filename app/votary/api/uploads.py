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
_INFLATED_BYTES = 2**17  # In one turn of the event loop.


class ReadTimeoutError(VotaryError):
    """A body stopped arriving."""

    code = "timed_out"


async def receive_content(
    scope: Scope, receive: Receive, headers: dict[bytes, bytes], settings: Settings
) -> bytes:
    limit = settings.max_body_bytes
    if (declared := int(headers.get(b"content-length", 0))) > limit:
        raise _too_large(settings)
    if declared > LIGHT_BYTES:
        scope[CLAIM].check_upload(declared)
    inflater = _inflater(headers[b"content-encoding"]) if b"content-encoding" in headers else None
    message = await receive()
    chunk: bytes = message.get("body", b"")
    if 0 < len(chunk) == declared <= LIGHT_BYTES and not (inflater or message.get("more_body")):
        return chunk  # As most do, it came whole.

    content, received = BytesIO(), 0
    while True:
        _check_message(message, scope, settings)
        chunk, last = message.get("body", b""), not message.get("more_body")
        if (received := received + len(chunk)) > limit:
            raise _too_large(settings)
        for piece in _inflate(inflater, chunk, last=last) if inflater else [chunk]:
            content.write(piece)
            if content.tell() > limit:
                raise _too_large(settings)
            if content.tell() > LIGHT_BYTES:
                scope[CLAIM].add_upload(len(piece))
            if len(piece) == _INFLATED_BYTES:
                await asyncio.sleep(0)
        if last:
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


def _inflater(encoding: bytes) -> "zlib._Decompress | None":
    name = encoding.decode("latin-1").strip().lower()
    if name in ("", "identity"):
        return None
    if name not in ("gzip", "x-gzip", "deflate"):
        raise UnsupportedFormatError(
            f"The Content-Encoding {quoted(name)} is not supported. Use gzip or deflate."
        )
    return zlib.decompressobj(zlib.MAX_WBITS | 32)  # Either header.


def _inflate(inflater: "zlib._Decompress", chunk: bytes, *, last: bool) -> Iterator[bytes]:
    try:
        while piece := inflater.decompress(chunk, _INFLATED_BYTES):
            yield piece
            chunk = inflater.unconsumed_tail
    except zlib.error:
        raise ParseError("The body is not compressed as its Content-Encoding says.") from None
    if inflater.unused_data or (last and not inflater.eof):
        raise ParseError("The compressed body is cut short, or has bytes after its end.")
