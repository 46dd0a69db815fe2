"""Where work runs: small requests together on the event loop, and heavy ones on threads."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import Generic, TypeVar

from votary.errors import BusyError, VotaryError
from votary.support.child_process import stop_children

_Key = TypeVar("_Key", bound=Hashable)
_Entry = TypeVar("_Entry")
_Result = TypeVar("_Result")

# The transport sets this for each request, to a function that waits until the client has left.
CALLER_LEFT: ContextVar[Callable[[], Awaitable[None]]] = ContextVar("caller_left")


class AbandonedError(VotaryError):
    """The caller left before the work began."""

    code = "abandoned"


class Batcher(Generic[_Key, _Entry]):
    """Groups by key the entries of one turn of the event loop, and never waits for more."""

    def __init__(self, run_batch: Callable[[_Key, list[_Entry]], None]) -> None:
        self._run_batch = run_batch
        self._batches: dict[_Key, list[_Entry]] = {}

    def add(self, key: _Key, entry: _Entry) -> None:
        """Add an entry to the batch that runs in the loop's next turn."""
        batch = self._batches.get(key)
        if batch is None:
            self._batches[key] = [entry]
            asyncio.get_running_loop().call_soon(self._flush, key)
        else:
            batch.append(entry)

    def _flush(self, key: _Key) -> None:
        self._run_batch(key, self._batches.pop(key))


class HeavyQueue:
    """Runs work off the event loop, and refuses more than it can hold."""

    # With two threads, a slow request does not hold up all others, and peak memory stays modest.
    THREADS = 2

    def __init__(self, capacity: int, threads: int = THREADS) -> None:
        self._thread_count = threads
        self._capacity = capacity
        self._admitted = 0
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix="votary-heavy")

    async def run(self, work: Callable[[], _Result]) -> _Result:
        """Run work on a thread. Work that is still waiting is dropped if its caller leaves."""
        if self._admitted >= self._capacity:
            raise queue_is_full(self._capacity)
        self._admitted += 1

        # The pool keeps a dropped future until its turn comes. The work holds a request's body,
        # so the pool reaches the work only through a list that can be emptied.
        holder = [work]
        future = self._threads.submit(lambda: holder.pop()())

        watcher = None
        if self._admitted > self._thread_count:
            watcher = asyncio.create_task(_cancel_if_abandoned(future))
        try:
            return await asyncio.wrap_future(future)
        except asyncio.CancelledError:
            if watcher and watcher.done():
                raise AbandonedError("The client left while its request waited.") from None
            raise
        except MemoryError:
            raise BusyError("The server is short of memory. Try again, or send less.") from None
        finally:
            self._admitted -= 1
            holder.clear()
            if watcher:
                watcher.cancel()
            # An error's traceback leads back to this frame, and that cycle would keep the body.
            del future, watcher

    def close(self) -> None:
        """Drop the work that waits, and wait for the work that has begun."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        stop_children()  # A thread may be waiting for one, and would hold up the exit.
        self._threads.shutdown()


def queue_is_full(capacity: int) -> BusyError:
    return BusyError(f"The queue of heavy requests is full, at {capacity}. Try again shortly.")


async def caller_leaving() -> None:
    """Wait until the request's client has left."""
    wait_for_ever = asyncio.Event().wait
    wait_until_caller_leaves = CALLER_LEFT.get(wait_for_ever)
    await wait_until_caller_leaves()


async def _cancel_if_abandoned(future: Future[_Result]) -> None:
    await caller_leaving()
    future.cancel()  # Work that has begun runs on, and keeps its place in the queue.
