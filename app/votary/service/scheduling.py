"""Where work runs: small requests together on the event loop, heavy ones on threads."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from itertools import accumulate, pairwise
from typing import Generic, Protocol, TypeVar

from votary.ensemble.prediction import Prediction
from votary.errors import BusyError, VotaryError
from votary.schema import Values

_Key = TypeVar("_Key", bound=Hashable)
_Result = TypeVar("_Result")

# Set by the transport for each request: waits until whoever asked has gone away.
CALLER_LEFT: ContextVar[Callable[[], Awaitable[None]]] = ContextVar("caller_left")


class AbandonedError(VotaryError):
    """The caller left before the work began."""

    code = "abandoned"


class Waiter(Protocol):
    """What a batch needs of a future."""

    def cancelled(self) -> bool: ...
    def set_result(self, prediction: Prediction, /) -> None: ...
    def set_exception(self, error: Exception, /) -> None: ...


class Batcher(Generic[_Key]):
    """Scores the requests of one turn of the event loop together, and never waits for more.

    Rows are checked before they come here, and a batch shares its key, which holds all else
    that could be wrong. So one request cannot fail another.
    """

    def __init__(self, score: Callable[[_Key, Values], Prediction]) -> None:
        self._score = score
        self._waiting: dict[_Key, list[tuple[Values, Waiter]]] = {}

    def submit(self, key: _Key, values: Values, waiter: Waiter) -> None:
        if (batch := self._waiting.get(key)) is None:
            batch = self._waiting[key] = []
            asyncio.get_running_loop().call_soon(self._flush, key)
        batch.append((values, waiter))

    def _flush(self, key: _Key) -> None:
        batch = [entry for entry in self._waiting.pop(key) if not entry[1].cancelled()]
        try:
            predictions = self._score_together(key, [values for values, _ in batch])
        except Exception as error:
            for _, waiter in batch:
                waiter.set_exception(error)
        else:
            for (_, waiter), prediction in zip(batch, predictions, strict=True):
                waiter.set_result(prediction)

    def _score_together(self, key: _Key, parts: list[Values]) -> list[Prediction]:
        if len(parts) < 2:
            return [self._score(key, values) for values in parts]
        whole = self._score(key, Values.concatenate(parts))
        bounds = accumulate([len(values.numbers) for values in parts], initial=0)
        return [whole._part(slice(start, end)) for start, end in pairwise(bounds)]


class HeavyQueue:
    """Runs work off the event loop, and refuses more than it can hold."""

    # With two, a slow request does not hold up all others, and peak memory stays modest.
    THREADS = 2

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._admitted = 0
        self._threads = ThreadPoolExecutor(self.THREADS, thread_name_prefix="votary-heavy")

    async def run(self, work: Callable[[], _Result]) -> _Result:
        if self._admitted >= self._capacity:
            raise BusyError(
                f"The queue of heavy requests is full, at {self._capacity}. Try again shortly."
            )
        self._admitted += 1
        # The pool keeps a dropped job until its turn comes, and must not keep its body too.
        waiting = [work]
        job = self._threads.submit(lambda: waiting.pop()())
        watcher = asyncio.create_task(_drop_if_abandoned(job)) if self._is_backed_up else None
        try:
            return await asyncio.wrap_future(job)
        except asyncio.CancelledError:
            if watcher and watcher.done():
                raise AbandonedError("The client left while its request waited.") from None
            raise
        except MemoryError:
            raise BusyError("The server is short of memory. Try again, or send less.") from None
        finally:
            self._admitted -= 1
            waiting.clear()
            if watcher:
                watcher.cancel()
            del job, watcher  # Errors lead back here, and such a cycle would keep the body.

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    @property
    def _is_backed_up(self) -> bool:
        return self._admitted > self.THREADS


async def _drop_if_abandoned(job: Future[_Result]) -> None:
    await CALLER_LEFT.get(asyncio.Event().wait)()
    job.cancel()  # One that has begun runs on, and keeps its place.
