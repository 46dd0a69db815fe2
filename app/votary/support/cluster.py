"""Tasks on a Dask cluster. Only this module imports Dask, which is an extra."""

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

_POLL_SECONDS = 0.02
_TASKS_PER_THREAD = 2
_MUST_MATCH = ("votary", "scikit-learn")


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
                    time.sleep(_POLL_SECONDS)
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
    """Dask itself would wait for ever on a task that has no worker."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        try:
            if threads := client.nthreads(callback_timeout=TIMEOUT_SECONDS):
                return int(sum(threads.values()))
        except Exception:  # A closed client fails in many ways.
            raise _lost(address) from None
        if pending and pending[0].done():  # Perhaps it is what killed the workers.
            return 0
        time.sleep(0.1)
    raise VotaryError(
        f"The Dask scheduler at {quoted(address)} has had no workers for {TIMEOUT_SECONDS:g} s. "
        f"Start some with `dask worker {address}`."
    )


def _result(future: Any, address: str) -> Any:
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
    task = pickle.loads(pickled)
    # Both keep the arithmetic that of a local run. The limit stays, as a worker's threads would
    # undo it for each other; and scikit-learn would hand its inner loops back to the cluster.
    threadpool_limits(1)
    with joblib.parallel_config(backend="sequential"):
        return task()


@contextmanager
def _connect(address: str) -> Iterator[Any]:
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
    """Dask logs a traceback for each fault that we report in a sentence."""
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        logger.setLevel(level)


def _check_versions(client: Any) -> None:
    for package in _MUST_MATCH:
        wanted = version(package)
        for worker, found in client.run(version, package, on_error="return").items():
            if isinstance(found, str | PackageNotFoundError) and found != wanted:
                has = f"{package} {found}" if isinstance(found, str) else f"no {package}"
                raise VotaryError(
                    f"The Dask worker at {worker} has {has}. Install {package} {wanted} there."
                )


def _lost(address: str) -> VotaryError:
    return VotaryError(f"The Dask scheduler at {quoted(address)} has stopped answering.")
