"""A lock that holders who hang can neither keep nor crowd."""

import math
import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from votary.errors import BusyError

POLL_SECONDS = 0.05
_MIN_HANG_SECONDS = 2.0
_HANG_FACTOR = 5  # A call seems to hang once it takes so many times as long as any recent one.
_REMEMBERED_CALLS = 1000
_RETURN_SECONDS = 0.25  # While calls hang, a request has this long to come back with its next rows.


@dataclass(eq=False)
class Ticket:
    """A request's place in line, which it keeps through all its turns."""

    made: float = field(default_factory=time.monotonic)
    hangs_at: float = math.inf  # The moment from which its call seems to hang, if it is in one.
    is_in_line: bool = False  # Whether it waits for a turn, or has one.
    is_in_turn: bool = False
    is_dropped: bool = False

    @property
    def hangs(self) -> bool:
        return time.monotonic() > self.hangs_at


# A queue sets this for the work that it runs. Any other caller gets a new ticket for each turn.
TICKET: ContextVar[Ticket | None] = ContextVar("ticket", default=None)


@dataclass(eq=False)
class Turn:
    """One thread's time with the lock."""

    ticket: Ticket
    thread: int = field(default_factory=threading.get_ident)
    overdue_at: float = math.inf  # The moment from which it no longer holds up the next.
    was_ended: bool = False


def turned_away() -> BusyError:
    return BusyError("The model hangs on other requests. Try again shortly.")


class Turns:
    """Lets threads go one at a time, but lets the next go once those ahead of it are overdue.

    While a call hangs, the older requests may be of its kind. So the newest goes first, one that
    has waited for a call's `deadline` is turned away, and if `most` turns are running, `end` is
    called with the thread of the one that has hung longest.
    """

    def __init__(
        self, most: int, patience: float, deadline: float, end: Callable[[int], None]
    ) -> None:
        self._most = most
        self._patience = patience
        self._deadline = deadline
        self._end = end
        self._changed = threading.Condition()
        self._waiting: list[Turn] = []
        self._running: list[Turn] = []
        self._durations: deque[float] = deque(maxlen=_REMEMBERED_CALLS)
        self._last_answered = Ticket(made=-math.inf)
        self._last_answered_at = -math.inf

    @contextmanager
    def take(self) -> Iterator[Turn]:
        """Wait for a turn. Only the time inside `timing` can make it overdue."""
        turn = Turn(TICKET.get() or Ticket())
        with self._changed:
            turn.ticket.is_in_line = True
            self._wait(turn)
            self._running.append(turn)
            turn.ticket.is_in_turn = True
        try:
            yield turn
        finally:
            with self._changed:
                turn.ticket.is_in_line = turn.ticket.is_in_turn = False
                self._running.remove(turn)
                self._changed.notify_all()

    @contextmanager
    def timing(self, turn: Turn) -> Iterator[None]:
        """Time a call, and learn from one that succeeds how long calls take."""
        started = time.monotonic()
        with self._changed:
            hang = max(_MIN_HANG_SECONDS, _HANG_FACTOR * max(self._durations, default=0.0))
            turn.ticket.hangs_at = started + hang
            turn.overdue_at = started + min(hang, self._patience)
        try:
            yield
            with self._changed:
                self._last_answered = turn.ticket
                self._last_answered_at = time.monotonic()
                self._durations.append(self._last_answered_at - started)
        finally:
            with self._changed:
                turn.ticket.hangs_at = turn.overdue_at = math.inf
                if time.monotonic() - started >= self._deadline:
                    self._forget_slow_calls()

    def _forget_slow_calls(self) -> None:
        """Keep only the usual duration, since one slow call would hide every later hang."""
        if self._durations:
            usual = statistics.median_low(self._durations)
            self._durations = deque([usual], maxlen=_REMEMBERED_CALLS)

    def _wait(self, turn: Turn) -> None:
        since = time.monotonic()
        self._waiting.append(turn)
        try:
            while not self._may_go(turn):
                is_stale = time.monotonic() - since > self._deadline
                if turn.ticket.is_dropped or (is_stale and self._hanging()):
                    raise turned_away()
                self._changed.wait(POLL_SECONDS)
        finally:
            self._waiting.remove(turn)

    def _may_go(self, turn: Turn) -> bool:
        """Say whether it is a turn's time. If it lacks only room, begin to make that."""
        now = time.monotonic()
        if turn.ticket.is_dropped or any(now < other.overdue_at for other in self._running):
            return False
        hanging = self._hanging()
        if turn is not (self._newest(now) if hanging else self._waiting[0]):
            return False
        if len(self._running) < self._most:
            return True
        if hanging and not hanging[0].was_ended:
            hanging[0].was_ended = True
            self._end(hanging[0].thread)
        return False

    def _hanging(self) -> list[Turn]:
        return [turn for turn in self._running if turn.ticket.hangs]

    def _newest(self, now: float) -> Turn | None:
        """Return the newest request's turn, or None if a newer request may be about to return."""
        newest = max(self._waiting, key=lambda turn: turn.ticket.made)
        may_return = now - self._last_answered_at < _RETURN_SECONDS
        return None if may_return and self._last_answered.made > newest.ticket.made else newest
