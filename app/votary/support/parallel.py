"""Executors, which run independent tasks on this machine's cores or on a Dask cluster."""

import math
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from multiprocessing import resource_tracker
from multiprocessing.pool import Pool
from typing import Any, Protocol, TypeVar

import joblib
from joblib.externals.loky.backend import get_context
from joblib.externals.loky.backend.process import LokyProcess

from votary.errors import Remedy, VotaryError
from votary.support.garbage import collect_less_often
from votary.support.stopping import STOP_SIGNALS

_Result = TypeVar("_Result")

_RESULT_POLL_SECONDS = 0.02
_PARENT_POLL_SECONDS = 0.2


class Executor(Protocol):
    """A place to run tasks. A task is a function of no arguments that can be pickled."""

    def run(self, tasks: Iterable[Callable[[], _Result]]) -> Iterator[_Result]:
        """Yield the tasks' results.

        Without a deadline, every result comes, in the tasks' order. With a deadline, the results
        that are ready in time come in any order. A cluster may run a task more than once.
        """
        ...


@contextmanager
def open_executor(
    jobs: int | None = None,
    dask: str | None = None,
    *,
    deadline: float = math.inf,
    preload: str | None = None,
) -> Iterator[Executor]:
    """Yield the executor that suits the options, and stop its tasks when the block ends.

    Args:
        jobs: The number of local cores to use, or None for all.
        dask: The address of a Dask scheduler, to use its cluster instead.
        deadline: The time, by `time.time`, at which unfinished tasks are given up.
        preload: A module that the tasks need. Under a deadline, local workers start at once and
            import the module while the caller prepares the tasks.
    """
    if dask is not None:
        if find_spec("distributed") is None:
            raise VotaryError("A Dask cluster needs Dask. Install Votary with its extra 'dask'.")
        from votary.support.cluster import ClusterExecutor

        yield ClusterExecutor(dask, deadline)
    elif deadline == math.inf:
        yield LocalExecutor(jobs)
    else:
        # joblib's own pool cannot be stopped at a given time. Its way of starting a process is
        # kept, because the standard library's way would run the user's script again.
        with _starting_workers():
            pool = _KillingPool(
                processes=jobs or joblib.cpu_count(),
                initializer=_start_worker,
                initargs=(os.getpid(), preload),
                context=get_context("loky"),
            )
        with pool:
            yield _DeadlineExecutor(pool, deadline)


@dataclass(frozen=True)
class LocalExecutor:
    """Runs every task to its end, in joblib's reusable processes. One job needs no process."""

    jobs: int | None = None  # None uses all cores.

    def run(self, tasks: Iterable[Callable[[], _Result]]) -> Iterator[_Result]:
        """Yield the tasks' results in order."""
        # Given a generator, joblib would run the caller's code on a thread of its own.
        calls = [joblib.delayed(task)() for task in tasks]
        parallel = joblib.Parallel(
            n_jobs=self.jobs or -1,
            return_as="generator",
            batch_size=1,
            initializer=_start_worker,
            initargs=(os.getpid(),),
        )
        with nullcontext() if self.jobs == 1 else _starting_workers():
            results = parallel(calls)
        try:
            for result in results:  # noqa: UP028
                yield result
        except BrokenProcessPool:
            raise VotaryError(
                "A worker process was killed, most likely for want of memory.",
                remedy=Remedy("jobs", advice="Each holds a fit of its own, so try fewer with {}."),
            ) from None
        finally:
            # joblib warns of the tasks that a caller who stops early means to cancel.
            with warnings.catch_warnings(action="ignore"):
                results.close()


@dataclass(frozen=True)
class _DeadlineExecutor:
    """Runs tasks in local processes, and stops waiting for them at a deadline."""

    pool: Pool
    deadline: float

    def run(self, tasks: Iterable[Callable[[], _Result]]) -> Iterator[_Result]:
        """Yield each result as it becomes ready, until the deadline."""
        pending = [self.pool.apply_async(task) for task in tasks]
        while pending:
            # The clock is read first, so that no result that was ready in time is lost.
            is_late = time.time() > self.deadline
            finished = [future for future in pending if future.ready()]
            for future in finished:
                pending.remove(future)
                yield future.get()
            if is_late:
                return
            time.sleep(_RESULT_POLL_SECONDS)


class _KilledProcess(LokyProcess):  # type: ignore[misc]
    """A worker that is ended by SIGKILL, since workers ignore SIGTERM."""

    def terminate(self) -> None:
        with suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)


class _KillingPool(Pool):
    """A pool of such workers."""

    @staticmethod
    def Process(ctx: Any, *args: Any, **kwds: Any) -> Any:  # noqa: N802
        return _KilledProcess(*args, **kwds)


@contextmanager
def _starting_workers() -> Iterator[None]:
    """Hold back Ctrl-C and SIGTERM, so that new workers inherit that until they can ignore them."""
    resource_tracker.ensure_running()  # Workers need it, and its start lets the signals through.
    former = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, former)


def _start_worker(parent_id: int, preload: str | None = None) -> None:
    """Prepare a new worker process."""
    collect_less_often()
    # A terminal or a scheduler signals every process, but the parent may still need its workers.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(parent_id,), daemon=True).start()
    if preload is not None:
        import_module(preload)


def _exit_with_parent(parent_id: int) -> None:
    """End this worker when its parent ends. Left alone, an orphan would idle for minutes."""
    while os.getppid() == parent_id:
        time.sleep(_PARENT_POLL_SECONDS)
    os._exit(1)
