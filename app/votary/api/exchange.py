"""Sending one request's answer over ASGI, within the budget for bodies in flight."""

import asyncio

from starlette.types import Message, Receive, Scope, Send

from votary.api.problems import problem_for
from votary.errors import BusyError
from votary.service.budget import Claim

# A longer answer counts against the budget, and is sent only as fast as its client reads.
PIECE_BYTES = 2**17


class Exchange:
    """Wraps a request's `send`, to add its id, note its status and pace a long answer."""

    __slots__ = ("_claim", "_id", "_path", "_receive", "_refused", "_scope", "_send", "status")

    def __init__(
        self, scope: Scope, receive: Receive, send: Send, path: str, request_id: bytes, claim: Claim
    ) -> None:
        self._scope = scope
        self._receive = receive
        self._send = send
        self._path = path
        self._id = request_id
        self._claim = claim
        self._refused = False  # Whether a refusal has been sent in place of the route's answer.
        self.status = 0  # The status is 0 until an answer starts.

    async def send(self, message: Message) -> None:
        """Send an ASGI message."""
        if self._refused:
            return
        if message["type"] == "http.response.start":
            await self._send_start(message)
        elif len(message.get("body", b"")) > PIECE_BYTES:
            await self._send_in_pieces(message)
        else:
            await self._send(message)

    async def send_problem(self, error: Exception) -> None:
        """Answer with an error."""
        response = problem_for(self._path, error)
        await response(self._scope, self._receive, self.send)

    async def wait_until_client_leaves(self) -> None:
        """Wait for a disconnection. This discards any of the body that has not been read."""
        while True:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                return

    async def _send_start(self, message: Message) -> None:
        """Send the status and the headers, or a refusal if the budget has no room for the body."""
        headers = message["headers"]
        size = int(dict(headers).get(b"content-length", 0))
        if size > PIECE_BYTES:
            try:
                self._claim.add_answer(size)
            except BusyError as error:
                await self.send_problem(error)
                self._refused = True
                return
        self.status = message["status"]
        message["headers"] = [*headers, (b"x-request-id", self._id)]
        await self._send(message)

    async def _send_in_pieces(self, message: Message) -> None:
        body = message["body"]
        for start in range(0, len(body), PIECE_BYTES):
            piece = body[start : start + PIECE_BYTES]
            await self._send({"type": "http.response.body", "body": piece, "more_body": True})
            # A quick reader never makes `send` wait, and other requests need their turn.
            await asyncio.sleep(0)
        await self._send({**message, "body": b""})
