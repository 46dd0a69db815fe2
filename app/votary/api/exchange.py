"""One request's way back to its client."""

import asyncio

from starlette.types import Message, Receive, Scope, Send

from votary.api.problems import problem_for
from votary.errors import BusyError
from votary.service.budget import Claim

# A longer answer counts against the budget, and is sent only as fast as its client reads.
PIECE_BYTES = 2**17


class Exchange:
    __slots__ = ("_claim", "_id", "_path", "_receive", "_refused", "_scope", "_send", "status")

    def __init__(
        self, scope: Scope, receive: Receive, send: Send, path: str, request_id: bytes, claim: Claim
    ) -> None:
        self._scope, self._receive, self._send = scope, receive, send
        self._path, self._id, self._claim = path, request_id, claim
        self._refused = False
        self.status = 0  # Until an answer starts.

    async def send(self, message: Message) -> None:
        """An ASGI `send`."""
        if self._refused:
            return
        if message["type"] == "http.response.start":
            try:
                if (size := int(dict(message["headers"]).get(b"content-length", 0))) > PIECE_BYTES:
                    self._claim.add_answer(size)
            except BusyError as error:
                await self.send_problem(error)
                self._refused = True
                return
            self.status = message["status"]
            message["headers"] = [*message["headers"], (b"x-request-id", self._id)]
        elif len(message.get("body", b"")) > PIECE_BYTES:
            await self._send_pieces(message["body"])
            message = {**message, "body": b""}
        await self._send(message)

    async def send_problem(self, error: Exception) -> None:
        await problem_for(self._path, error)(self._scope, self._receive, self.send)

    async def wait_until_client_leaves(self) -> None:
        """Wait until it has. The body, if it is wanted, must have been read."""
        while (await self._receive())["type"] != "http.disconnect":
            pass

    async def _send_pieces(self, body: bytes) -> None:
        for start in range(0, len(body), PIECE_BYTES):
            piece = body[start : start + PIECE_BYTES]
            await self._send({"type": "http.response.body", "body": piece, "more_body": True})
            await asyncio.sleep(0)  # A quick reader never makes `send` wait.
