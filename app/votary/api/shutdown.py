"""The time that a server has to stop. Docker Compose, Kubernetes and SageMaker kill at 30 s."""

import logging
import os
import signal
import threading
from collections.abc import Callable
from types import FrameType

from votary.service.logs import flush_messages

logger = logging.getLogger("votary")

# Each is counted from the signal.
GRACE_SECONDS = 25  # Requests that are still in flight are refused.
EXIT_SECONDS = 27  # The process gives up on whatever it still waits for.
KILL_SECONDS = 29  # A worker's parent kills it.


def limit_shutdown(give_up: Callable[[], int]) -> None:
    """End this process soon after a signal to stop, whatever holds it up.

    A database, or work on a thread, may take any time. `give_up` accounts for what is left undone,
    and returns the exit status. uvicorn's own handlers of the signals must be in place.
    """

    def exit_now() -> None:
        logger.error("The server has not stopped in %d s, and gives up waiting.", EXIT_SECONDS)
        status = give_up()
        flush_messages()
        os._exit(status)

    timer = threading.Timer(EXIT_SECONDS, exit_now)
    timer.daemon = True
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)}

    def start_timer(number: int, frame: FrameType | None) -> None:
        for other, handler in handlers.items():
            signal.signal(other, handler)
        timer.start()
        signal.raise_signal(number)

    for number in handlers:
        signal.signal(number, start_timer)
