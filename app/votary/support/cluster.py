"""The executor for a Dask cluster. Only this module imports Dask, which is an extra."""

import logging
import math
import pickle
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from itertools import islice
from typing import Any, TypeVar

import dask
import joblib
from distributed import Client, KilledWorker
from threadpoolctl import threadpool_limits

from votary.errors import VotaryError, quoted

_Result = TypeVar("_Result")

TIMEOUT_SECONDS = 10.0  # Seconds to wait for a scheduler to answer, or for it to have a worker.

_RESULT_POLL_SECONDS = 0.02
_WORKER_POLL_SECONDS = 0.1
_TASKS_PER_THREAD = 2
_MUST_MATCH = ("votary", "scikit-learn")  # Workers need the same versions of these packages.


@dataclass(frozen=True)
class ClusterExecutor:
    """Runs tasks on the workers of a Dask scheduler. Each run has a connection of its own."""

    address: str
    deadline: float = math.inf  # By `time.time`.

    def run(self, tasks: Iterable[Callable[[], _Result]]) -> Iterator[_Result]:
        """Yield the results in order. At the deadline, yield those ready and cancel the rest."""
        with _connect(self.address) as client:
            unsent = iter(tasks)
            pending: deque[Any] = deque()
            while time.time() < self.deadline:
                for task in islice(unsent, self._room(client, pending)):
                    pending.append(_submit(client, task))
                if not pending:
                    return
                if pending[0].done():
                    yield _result(pending.popleft(), self.address)
                else:
                    time.sleep(_RESULT_POLL_SECONDS)
            # All are fetched now, so that a slow caller cannot stretch the deadline.
            yield from [_result(future, self.address) for future in pending if future.done()]

    def _room(self, client: Any, pending: Sequence[Any]) -> int:
        """Return how many more tasks the cluster should be given now."""
        threads = _count_threads(client, self.address, pending)
        # Finished tasks make room, so that a slow task at the front leaves no worker idle.
        running = sum(not future.done() for future in pending)
        return max(_TASKS_PER_THREAD * threads - running, 0)


def _submit(client: Any, task: Callable[[], object]) -> Any:
    """Send a task to the cluster, and return its future."""
    # Each task carries its own data, as data scattered to a worker is lost with that worker.
    return client.submit(_run_pickled, pickle.dumps(task), pure=False)


def _count_threads(client: Any, address: str, pending: Sequence[Any] = ()) -> int:
    """Return the number of the workers' threads, or fail if no worker joins in time.

    Dask itself would wait for ever on a task that has no worker.
    """
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        try:
            threads_by_worker = client.nthreads(callback_timeout=TIMEOUT_SECONDS)
        except Exception:  # A closed client fails in many ways.
            raise _lost(address) from None
        if threads_by_worker:
            return int(sum(threads_by_worker.values()))
        if pending and pending[0].done():  # That task's error may say what killed the workers.
            return 0
        time.sleep(_WORKER_POLL_SECONDS)
    raise VotaryError(
        f"The Dask scheduler at {quoted(address)} has had no workers for {TIMEOUT_SECONDS:g} s. "
        f"Start some with `dask worker {address}`."
    )


def _result(future: Any, address: str) -> Any:
    """Return a finished task's result, or raise its error."""
    try:
        return future.result()
    except KilledWorker:
        raise VotaryError(
            "One task has killed several Dask workers, most likely for want of memory. "
            "Start the workers with a higher memory limit, or with fewer threads."
        ) from None
    except CancelledError:
        raise _lost(address) from None


def _run_pickled(pickled: bytes) -> Any:
    """Run a task on a worker, on one thread, so that its arithmetic is that of a local run."""
    task = pickle.loads(pickled)
    # The limit is never lifted, because one of the worker's threads would lift it for the others.
    threadpool_limits(1)
    # Otherwise scikit-learn would hand its inner loops back to the cluster.
    with joblib.parallel_config(backend="sequential"):
        return task()


@contextmanager
def _connect(address: str) -> Iterator[Any]:
    """Yield a client, once the scheduler has workers with the right packages."""
    settings = {
        "distributed.comm.timeouts.connect": TIMEOUT_SECONDS,
        "distributed.admin.large-graph-warning-threshold": "1 TB",
    }
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(settings))
        stack.enter_context(_quiet("distributed"))
        try:
            with warnings.catch_warnings(action="ignore"):  # Versions that matter are checked next.
                client = Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise VotaryError(
                f"No Dask scheduler answers at {quoted(address)}. Check that it is running, and "
                "that the address has the form tcp://HOST:8786."
            ) from error
        stack.enter_context(client)
        _count_threads(client, address)
        _check_versions(client)
        yield client


@contextmanager
def _quiet(name: str) -> Iterator[None]:
    """Silence a logger. Dask logs a traceback for each fault that Votary reports in a sentence."""
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        logger.setLevel(level)


def _check_versions(client: Any) -> None:
    """Refuse a cluster in which a worker has other versions of the packages that must match."""
    for package in _MUST_MATCH:
        wanted = version(package)
        for worker, reply in client.run(version, package, on_error="return").items():
            if isinstance(reply, PackageNotFoundError):
                installed = f"no {package}"
            elif isinstance(reply, str) and reply != wanted:
                installed = f"{package} {reply}"
            else:
                continue
            raise VotaryError(
                f"The Dask worker at {worker} has {installed}. Install {package} {wanted} there."
            )


def _lost(address: str) -> VotaryError:
    """Make the error for a scheduler that has gone."""
    return VotaryError(f"The Dask scheduler at {quoted(address)} has stopped answering.")
