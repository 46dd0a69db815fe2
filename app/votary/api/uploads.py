"""Receiving a request's body, within the limits on its size and its time."""

import asyncio
import zlib
from collections.abc import Iterator
from io import BytesIO

from starlette.types import Receive, Scope

from votary.api.connection import MIN_BYTES_PER_SECOND, TIMED_OUT
from votary.errors import ParseError, TooLargeError, UnsupportedFormatError, VotaryError, quoted
from votary.service.budget import Claim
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
    if (declared := int(headers.get(b"content-length", 0))) > LIGHT_BYTES:
        _check_size(declared, settings)
        scope[CLAIM].check_upload(declared)
    inflater = _inflater(headers[b"content-encoding"]) if b"content-encoding" in headers else None
    content, received, more = BytesIO(), 0, True
    while more:
        message = await receive()
        if message["type"] != "http.request":
            raise ParseError("The client left before the end of the body.")
        if TIMED_OUT in scope.get("state", ()):
            raise ReadTimeoutError(
                f"The body stopped for {settings.read_timeout:g} s, or came at under "
                f"{MIN_BYTES_PER_SECOND:,} bytes a second."
            )
        chunk, more = message.get("body", b""), message.get("more_body", False)
        _check_size(received := received + len(chunk), settings)
        if inflater is None:
            _append(content, chunk, scope[CLAIM])
            continue
        for piece in _inflate(inflater, chunk, last=not more):
            _check_size(content.tell() + len(piece), settings)
            _append(content, piece, scope[CLAIM])
            if len(piece) == _INFLATED_BYTES:
                await asyncio.sleep(0)
    if not content.tell():
        raise ParseError("The body is empty.")
    return content.getvalue()


def _append(content: BytesIO, piece: bytes, claim: Claim) -> None:
    content.write(piece)
    if content.tell() > LIGHT_BYTES:
        claim.add_upload(len(piece))


def _check_size(size: int, settings: Settings) -> None:
    if size > settings.max_body_bytes:
        raise TooLargeError(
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
