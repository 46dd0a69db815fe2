"""Letting a person or a scheduler end long work early, and keep what is done."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import NoReturn

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

_ACKNOWLEDGEMENT = (
    "Stopping as soon as the model is whole. Another Ctrl-C or SIGTERM ends now, with no model."
)

_log = logging.getLogger("votary.stopping")


class _Stopped(BaseException):
    """Unwinds optional work. It is no `Exception`, so that nothing takes it for a failure."""


@contextmanager
def interrupting() -> Iterator[None]:
    """Make both signals raise KeyboardInterrupt during a block, for a command that owns them."""
    former = {number: signal.signal(number, signal.default_int_handler) for number in STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in former.items():
            signal.signal(number, handler)


class StopRequest:
    """Whether Ctrl-C or SIGTERM has come. The first ends only optional work; a second ends all."""

    def __init__(self) -> None:
        self.is_made = False
        self._is_optional = False

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Take over, for a block, the signals that would raise KeyboardInterrupt.

        Any other signal is the host program's to handle. Only the main thread can listen.
        """
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        interrupt = signal.default_int_handler
        numbers = [number for number in STOP_SIGNALS if signal.getsignal(number) is interrupt]

        def restore() -> None:
            for number in numbers:
                signal.signal(number, interrupt)

        def stop(number: int, frame: FrameType | None) -> None:
            restore()
            self.is_made = True
            with suppress(RuntimeError):  # The signal may have come during a write to the stream.
                _log.warning(_ACKNOWLEDGEMENT)
            self.check()

        for number in numbers:
            signal.signal(number, stop)
        try:
            yield
        finally:
            restore()

    @contextmanager
    def optional(self) -> Iterator[None]:
        """Run a block that a request ends at once, wherever it has got to."""
        with suppress(_Stopped):
            self._is_optional = True
            try:
                yield
            finally:
                self._is_optional = False

    def check(self) -> None:
        """End any optional work if a request was made, even one that a library has swallowed."""
        if self.is_made and self._is_optional:
            self.end_optional_work()

    def end_optional_work(self) -> NoReturn:
        """Leave the optional block that this is called in."""
        raise _Stopped
