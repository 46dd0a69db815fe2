"""A lock that a holder who hangs cannot keep."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial


class Turns:
    """Lets threads go one at a time, but lets the next go once those ahead of it are overdue."""

    def __init__(self, most: int) -> None:
        self._places = threading.Semaphore(most)
        self._changed = threading.Condition()
        self._due: dict[object, float] = {}  # By turn, the moment at which it is overdue.

    @contextmanager
    def take(self, seconds: float) -> Iterator[Callable[[float], None]]:
        """Wait for a turn of some seconds. Yield a function that gives it others, from then."""
        turn = object()
        with self._places:
            with self._changed:
                while (wait := self._seconds_left()) > 0:
                    self._changed.wait(wait)
                self._renew(turn, seconds)
            try:
                yield partial(self._renew, turn)
            finally:
                with self._changed:
                    del self._due[turn]
                    self._changed.notify_all()

    def _seconds_left(self) -> float:
        now = time.monotonic()
        return max(self._due.values(), default=now) - now

    def _renew(self, turn: object, seconds: float) -> None:
        with self._changed:
            self._due[turn] = time.monotonic() + seconds
            self._changed.notify_all()
