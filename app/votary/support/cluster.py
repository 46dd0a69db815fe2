"""Tasks on a Dask cluster, through joblib. Only this module imports Dask, which is an extra."""

import logging
import pickle
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from typing import Any, TypeVar

import dask
import joblib
from distributed import Client, KilledWorker
from joblib._dask import DaskDistributedBackend
from threadpoolctl import threadpool_limits

from votary.errors import VotaryError, quoted

_Result = TypeVar("_Result")

TIMEOUT_SECONDS = 10.0  # Seconds to wait for a scheduler to answer, or for it to have a worker.

_MUST_MATCH = ("votary", "scikit-learn")


def run_on_cluster(tasks: Iterable[Callable[[], _Result]], address: str) -> Iterator[_Result]:
    with _connect(address) as client:
        backend = _WatchedBackend(client, address)
        parallel = joblib.Parallel(-1, backend=backend, return_as="generator", batch_size=1)
        # Each task carries its own data, as data scattered to a worker is lost with that worker.
        sealed = (partial(_run_sealed, pickle.dumps(task)) for task in tasks)
        with backend.watching():
            yield from parallel(joblib.delayed(task)() for task in sealed)


def _run_sealed(sealed: bytes) -> Any:
    task = pickle.loads(sealed)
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
                client = Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise VotaryError(
                f"No Dask scheduler answers at {quoted(address)}. Check that it is running, and "
                "that the address has the form tcp://HOST:8786."
            ) from error
        stack.enter_context(client)
        try:
            client.wait_for_workers(1, timeout=TIMEOUT_SECONDS)
        except TimeoutError:
            raise _no_workers(address) from None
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


class _WatchedBackend(DaskDistributedBackend):  # type: ignore[misc]
    """joblib's back end waits for ever on a task that Dask gives up, or that has no worker."""

    def __init__(self, client: Any, address: str) -> None:
        super().__init__(client=client)
        self._address = address
        self._threads = sum(client.nthreads().values())
        self._waiting: dict[Future[Any], Callable[[object], None]] = {}

    def effective_n_jobs(self, n_jobs: int) -> int:
        return int(max(self._threads, 2))  # Told 1, joblib would do the work in this process.

    def submit(self, func: Any, callback: Callable[[object], None]) -> Future[Any]:
        future: Future[Any] = super().submit(func, callback)
        self._waiting[future] = callback
        future.add_done_callback(self._settle)
        return future

    def retrieve_result_callback(self, out: object) -> Any:
        if isinstance(out, KilledWorker):
            raise VotaryError(
                "One task has killed several Dask workers, most likely for want of memory. "
                "Raise their --memory-limit, or lower their --nthreads."
            )
        if isinstance(out, CancelledError):
            raise _lost(self._address)
        if isinstance(out, BaseException):
            raise out
        return super().retrieve_result_callback(out)

    @contextmanager
    def watching(self) -> Iterator[None]:
        finished = threading.Event()
        threading.Thread(target=self._watch, args=(finished,), daemon=True).start()
        try:
            yield
        finally:
            finished.set()

    def _settle(self, future: Future[Any]) -> None:
        callback = self._waiting.pop(future)
        if error := future.exception():
            callback(error)

    def _watch(self, finished: threading.Event) -> None:
        staffed = time.monotonic()
        while not finished.wait(TIMEOUT_SECONDS / 10):
            try:
                if self.client.sync(self.client.scheduler.ncores, callback_timeout=TIMEOUT_SECONDS):
                    staffed = time.monotonic()
                fault = _no_workers(self._address)
            except Exception:  # A closed client fails in many ways.
                fault = _lost(self._address)
            if time.monotonic() - staffed > TIMEOUT_SECONDS:
                for callback in list(self._waiting.values()):
                    callback(fault)


def _no_workers(address: str) -> VotaryError:
    return VotaryError(
        f"The Dask scheduler at {quoted(address)} has had no workers for {TIMEOUT_SECONDS:g} s. "
        f"Start some with `dask worker {address}`."
    )


def _lost(address: str) -> VotaryError:
    return VotaryError(f"The Dask scheduler at {quoted(address)} has stopped answering.")
