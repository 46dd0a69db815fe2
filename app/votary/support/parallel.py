"""Running independent tasks on several cores, or on a Dask cluster."""

import math
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from multiprocessing.pool import Pool
from typing import Any, TypeAlias, TypeVar

import joblib
from joblib.externals.loky.backend import get_context

from votary.errors import VotaryError

_Result = TypeVar("_Result")
Run: TypeAlias = Callable[[Iterable[Callable[[], Any]]], Iterator[Any]]

_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Workers:
    jobs: int | None = None  # Local cores; None for all.
    dask: str | None = None  # A scheduler's address.

    def run(self, tasks: Iterable[Callable[[], _Result]]) -> Iterator[_Result]:
        """Yield the tasks' results in order. A cluster may run a task more than once."""
        if self.dask is None:
            return _run_here(tasks, self.jobs)
        return _run_on_cluster(tasks, self.dask, math.inf)

    @contextmanager
    def until(self, deadline: float, preload: str) -> Iterator[Run]:
        """Yield a `run` that gives results in any order, and stops at a time by `time.time`.

        Local workers start at once, and import the module `preload` while the caller prepares.
        """
        if deadline == math.inf:
            yield lambda tasks: self.run(list(tasks))
        elif self.dask is not None:
            yield partial(_run_on_cluster, address=self.dask, deadline=deadline)
        else:
            # joblib's own pool cannot be stopped at a time. Its way to start a process is kept,
            # as the standard one would run the user's script again.
            jobs, arguments = self.jobs or joblib.cpu_count(), (os.getpid(), preload)
            with Pool(jobs, _start, arguments, context=get_context("loky")) as pool:
                yield partial(_run_until, pool, deadline)


def _run_on_cluster(
    tasks: Iterable[Callable[[], _Result]], address: str, deadline: float
) -> Iterator[_Result]:
    if find_spec("distributed") is None:
        raise VotaryError("--dask needs the dask extra: pip install 'votary[dask]'.")
    from votary.support.cluster import run_on_cluster

    return run_on_cluster(tasks, address, deadline)


def _run_until(
    pool: Pool, deadline: float, tasks: Iterable[Callable[[], _Result]]
) -> Iterator[_Result]:
    pending = [pool.apply_async(task) for task in tasks]
    while pending:
        is_late, ready = time.time() > deadline, [one for one in pending if one.ready()]
        yield from (one.get() for one in ready)
        pending = [] if is_late else [one for one in pending if one not in ready]
        time.sleep(_POLL_SECONDS)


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


def _start(parent: int, module: str) -> None:
    _follow_parent(parent)
    import_module(module)


def _follow_parent(parent: int) -> None:
    """End this worker when its parent ends. Left alone, it would idle for minutes after a kill."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent gets Ctrl-C too, and ends us.
    threading.Thread(target=watch, daemon=True).start()
