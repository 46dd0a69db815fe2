"""Several worker processes: replacing those that fail, and ending them with their parent."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from socket import socket
from weakref import WeakKeyDictionary

from prometheus_client.multiprocess import mark_process_dead
from uvicorn.config import STARTUP_FAILURE, Config
from uvicorn.supervisors.multiprocess import Multiprocess, Process

from votary.api.shutdown import KILL_SECONDS

logger = logging.getLogger("votary")

PING_SECONDS = 0.5  # With uvicorn's own pause, a ping that is missed takes a second.
# A worker is replaced after missing so many pings. One that still runs may only be starved of
# time, and a new worker would fare no better.
MAX_MISSES_IF_STOPPED = 3
MAX_MISSES_IF_RUNNING = 60
ORPHAN_SECONDS = 3  # How long a worker may outlive its parent.


class Supervisor(Multiprocess):
    """uvicorn's supervisor, changed so that a hung worker holds up nothing.

    uvicorn's own waits out one long ping, and meanwhile sees neither another worker's death nor a
    signal. At shutdown, it waits for ever for a worker that has been stopped by a signal.
    """

    def __init__(self, config: Config, sockets: list[socket]) -> None:
        super().__init__(config, sockets)
        self._misses: WeakKeyDictionary[Process, int] = WeakKeyDictionary()

    def keep_subprocess_alive(self) -> None:
        """Replace each worker that has died or hung."""
        for index, worker in enumerate(self.processes):
            if self.should_exit.is_set() or self._is_healthy(worker):
                continue
            worker.kill()
            worker.process.join()
            mark_process_dead(worker.pid)  # type: ignore[no-untyped-call]
            if worker.exitcode == STARTUP_FAILURE:  # A replacement would fail in the same way.
                logger.error("Worker %d failed to start, so the server stops.", worker.pid)
                self.should_exit.set()
            else:
                logger.error("Worker %d died or hung, and is being replaced.", worker.pid)
                replacement = Process(self.config, self.sockets)
                replacement.start()
                self.processes[index] = replacement

    def join_all(self) -> None:
        """Wait for the workers to end, and kill any that is stopped or late."""
        deadline = time.monotonic() + KILL_SECONDS
        for worker in self.processes:
            if not _is_stopped(worker):
                seconds_left = max(deadline - time.monotonic(), 0)
                worker.process.join(seconds_left)
            worker.process.kill()
            worker.process.join()

    def _is_healthy(self, worker: Process) -> bool:
        """Ping a worker, and return whether it lives and has not missed too many pings."""
        if worker.process.is_alive() and worker.ping(PING_SECONDS):
            self._misses[worker] = 0
            return True
        self._misses[worker] = self._misses.get(worker, 0) + 1
        max_misses = MAX_MISSES_IF_STOPPED if _is_stopped(worker) else MAX_MISSES_IF_RUNNING
        return worker.process.is_alive() and self._misses[worker] < max_misses


def follow_parent() -> None:
    """Make a worker stop when its parent dies. An orphan would hold the port for ever."""
    parent = multiprocessing.parent_process()
    if parent is not None:
        threading.Thread(target=_exit_after, args=(parent,), daemon=True).start()


def _exit_after(parent: multiprocessing.process.BaseProcess) -> None:
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(ORPHAN_SECONDS)
    os._exit(1)


def _is_stopped(worker: Process) -> bool:
    """Return whether a worker has been suspended by a signal such as SIGSTOP."""
    if not (worker.pid and worker.process.is_alive() and hasattr(os, "waitid")):
        return False
    peek_at_stop = os.WSTOPPED | os.WNOHANG | os.WNOWAIT
    try:
        return os.waitid(os.P_PID, worker.pid, peek_at_stop) is not None
    except ChildProcessError:  # The worker has just died.
        return False
