"""The queue of a model that runs a user's code, where requests that hang hold up no others."""

import asyncio
import time
from collections.abc import Callable
from typing import TypeVar

from votary.ensemble.own_process import MOST_PROCESSES
from votary.errors import BusyError
from votary.service.scheduling import AbandonedError, HeavyQueue, caller_leaving, queue_is_full
from votary.support.turns import POLL_SECONDS, TICKET, Ticket, turned_away

_Result = TypeVar("_Result")

_HEAD_START_SECONDS = 1.0  # So that new requests are in line by the time that a call is passed.


class OwnQueue:
    """Runs a few requests at a time, oldest first, as a `HeavyQueue` does.

    While a call hangs, it also starts the newest, so that the model's `Turns` can put them first.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        # A request that is turned away keeps its thread for a moment.
        self._threads = HeavyQueue(2 * capacity, threads=2 * capacity)
        self._starts: dict[Ticket, asyncio.Future[None]] = {}  # Oldest first.
        self._is_closed = False

    async def run(self, work: Callable[[], _Result]) -> _Result:
        """Run work on a thread. Work that is still waiting is dropped if its caller leaves."""
        self._make_room()
        ticket = Ticket()

        def with_ticket() -> _Result:
            TICKET.set(ticket)
            return work()

        self._starts[ticket] = asyncio.get_running_loop().create_future()
        try:
            await self._wait_for_start(ticket)
            return await self._threads.run(with_ticket)
        finally:
            del self._starts[ticket]
            self._start_those_due()

    def close(self) -> None:
        """Drop the work that waits, and wait for the work that has begun."""
        self._is_closed = True
        self._threads.close()

    def _make_room(self) -> None:
        """If the queue is full and a call hangs, turn away the request that has waited longest."""
        held = [ticket for ticket in self._starts if not ticket.is_dropped]
        if len(held) < self._capacity:
            return
        waiting = [ticket for ticket in held if not ticket.is_in_turn]
        if not (waiting and self._seems_to_hang()):
            raise queue_is_full(self._capacity)
        waiting[0].is_dropped = True

    async def _wait_for_start(self, ticket: Ticket) -> None:
        start = self._starts[ticket]
        self._start_those_due()
        if start.done():
            return
        leaving = asyncio.ensure_future(caller_leaving())
        try:
            while not start.done():
                await asyncio.wait(
                    [start, leaving], timeout=POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
                if leaving.done():
                    raise AbandonedError("The client left while its request waited.")
                if self._is_closed:
                    raise BusyError("The server is stopping.")
                if ticket.is_dropped:
                    raise turned_away()
                self._start_those_due()
        finally:
            leaving.cancel()

    def _start_those_due(self) -> None:
        tickets = list(self._starts)
        due = tickets[:MOST_PROCESSES]
        if self._seems_to_hang():
            # Reading a body takes many times its size, so only a few are read at once.
            started = [ticket for ticket in tickets if self._starts[ticket].done()]
            reading = sum(not ticket.is_in_line for ticket in started)
            newest_first = [one for one in reversed(tickets) if not self._starts[one].done()]
            due += newest_first[: max(MOST_PROCESSES - reading, 0)]
        for ticket in due:
            if not self._starts[ticket].done():
                self._starts[ticket].set_result(None)

    def _seems_to_hang(self) -> bool:
        soon = time.monotonic() + _HEAD_START_SECONDS
        return any(ticket.hangs_at < soon for ticket in self._starts)
