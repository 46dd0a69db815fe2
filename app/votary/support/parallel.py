"""Running independent tasks on several cores, or on a Dask cluster."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TypeVar

import joblib

from votary.errors import VotaryError

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Workers:
    jobs: int | None = None  # Local cores; None for all.
    dask: str | None = None  # A scheduler's address.

    def run(self, tasks: Iterable[Callable[[], _Result]]) -> Iterator[_Result]:
        """Yield the tasks' results in order. A cluster may run a task more than once."""
        if self.dask is None:
            return _run_here(tasks, self.jobs)
        if find_spec("distributed") is None:
            raise VotaryError("--dask needs the dask extra: pip install 'votary[dask]'.")
        from votary.support.cluster import run_on_cluster

        return run_on_cluster(tasks, self.dask)


def _run_here(tasks: Iterable[Callable[[], _Result]], jobs: int | None) -> Iterator[_Result]:
    parallel = joblib.Parallel(
        n_jobs=jobs or -1,
        return_as="generator",
        batch_size=1,
        initializer=_follow_parent,
        initargs=(os.getpid(),),
    )
    try:
        yield from parallel(joblib.delayed(task)() for task in tasks)
    except BrokenProcessPool:
        raise VotaryError(
            "A worker process was killed, most likely for want of memory. "
            "Each holds a fit of its own, so try fewer with --jobs."
        ) from None


def _follow_parent(parent: int) -> None:
    """End this worker when its parent ends. Left alone, it would idle for minutes after a kill."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent gets Ctrl-C too, and ends us.
    threading.Thread(target=watch, daemon=True).start()
