"""Several worker processes: replacing those that fail, and ending them with their parent."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from socket import socket
from weakref import WeakKeyDictionary

from uvicorn.config import STARTUP_FAILURE, Config
from uvicorn.supervisors.multiprocess import Multiprocess, Process

logger = logging.getLogger("votary")

PING_SECONDS = 0.5  # With uvicorn's own pause, a ping that is missed takes a second.
MISSED_IF_STOPPED = 3
MISSED_IF_RUNNING = 60  # It may only be starved of time, and a new one would fare no better.
ORPHAN_SECONDS = 3


class Supervisor(Multiprocess):
    """uvicorn's own waits out one long ping, and meanwhile sees neither a death nor a signal."""

    def __init__(self, config: Config, sockets: list[socket]) -> None:
        super().__init__(config, sockets)
        self._missed: WeakKeyDictionary[Process, int] = WeakKeyDictionary()

    def keep_subprocess_alive(self) -> None:
        for place, worker in enumerate(self.processes):
            if self.should_exit.is_set() or self._is_sound(worker):
                continue
            worker.kill()
            worker.process.join()
            if worker.exitcode == STARTUP_FAILURE:  # So would every other.
                logger.error("Worker %d failed to start, so the server stops.", worker.pid)
                self.should_exit.set()
            else:
                logger.error("Worker %d died or hung, and is being replaced.", worker.pid)
                self.processes[place] = Process(self.config, self.sockets)
                self.processes[place].start()

    def join_all(self) -> None:
        deadline = time.monotonic() + (self.config.timeout_graceful_shutdown or 0) + ORPHAN_SECONDS
        for worker in self.processes:
            if not _is_stopped(worker):
                worker.process.join(max(deadline - time.monotonic(), 0))
            worker.process.kill()
            worker.process.join()

    def _is_sound(self, worker: Process) -> bool:
        if worker.process.is_alive() and worker.ping(PING_SECONDS):
            self._missed[worker] = 0
            return True
        missed = self._missed[worker] = self._missed.get(worker, 0) + 1
        patience = MISSED_IF_STOPPED if _is_stopped(worker) else MISSED_IF_RUNNING
        return worker.process.is_alive() and missed < patience


def follow_parent() -> None:
    """In a worker, stop when the parent dies. Left alone, it would hold the port for ever."""

    def watch(parent: multiprocessing.process.BaseProcess) -> None:
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(ORPHAN_SECONDS)
        os._exit(1)

    if parent := multiprocessing.parent_process():
        threading.Thread(target=watch, args=(parent,), daemon=True).start()


def _is_stopped(worker: Process) -> bool:
    if not (worker.pid and worker.process.is_alive() and hasattr(os, "waitid")):
        return False
    try:
        return bool(os.waitid(os.P_PID, worker.pid, os.WSTOPPED | os.WNOHANG | os.WNOWAIT))
    except ChildProcessError:  # It has just died.
        return False
