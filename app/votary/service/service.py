"""The service, and the one path by which every transport and protocol scores rows.

A request chooses its model with `Service.find`, and then enters `Service.submit` as a `Job`.
Wherever the job runs, its steps are `_decode`, `_accept`, `_score`, `_encode` and `_record`.
"""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from threadpoolctl import threadpool_limits

from votary.ensemble.prediction import Prediction
from votary.errors import (
    ForbiddenError,
    InputError,
    NotReadyError,
    VotaryError,
    listed,
    quoted,
)
from votary.schema import Rows, Values
from votary.service.answer_size import check_answer_size
from votary.service.budget import Budget
from votary.service.callers import CALLER
from votary.service.catalog import Catalog, LoadedModel, LoadedRollout
from votary.service.job import Job
from votary.service.logs import MAX_WAITING_REQUESTS, LogQueue
from votary.service.metrics import Metrics
from votary.service.own_queue import OwnQueue
from votary.service.query import Query
from votary.service.rollouts.canary import count_for_canary, give_to_canary, is_for_canary
from votary.service.scheduling import Batcher, HeavyQueue
from votary.service.sent_rows import take_ids
from votary.service.settings import Settings
from votary.service.tally import Tally
from votary.service.text_size import check_text_size
from votary.store import Role, Store
from votary.support.child_process import stop_children

if TYPE_CHECKING:
    from votary.service.bookkeeping import Bookkeeper

logger = logging.getLogger("votary")

_Answer = TypeVar("_Answer")
_Answer_contra = TypeVar("_Answer_contra", contravariant=True)


class Waiter(Protocol[_Answer_contra]):
    """The receiver of a batched job's answer or error. An `asyncio.Future` is one."""

    def cancelled(self) -> bool: ...
    def set_result(self, answer: _Answer_contra, /) -> None: ...
    def set_exception(self, error: Exception, /) -> None: ...


@dataclass(slots=True)
class _BatchEntry:
    """A job whose rows have been read, and wait to be scored with those of others."""

    job: Job[Any]
    rows: Rows
    waiter: Waiter[Any]


class Service:
    """One worker's models, queues, metrics and records."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        store = Store(settings.models, settings.trust_code)
        self.catalog = Catalog(store, settings.model, settings.api_keys)
        self.heavy = HeavyQueue(settings.max_queue)
        self._own_queues: dict[tuple[str, Role | None], OwnQueue] = {}  # By model and role.
        self.budget = Budget(settings.budget_bytes)
        self.metrics = Metrics()
        self.request_log = LogQueue(MAX_WAITING_REQUESTS)
        self.tally = Tally(self.metrics, self.request_log, settings.log_format)
        self._batcher = Batcher(self._answer_batch)
        self.bookkeeper: Bookkeeper | None = None
        if settings.database:
            from votary.service import bookkeeping  # SQLAlchemy loads only for a database.

            self.bookkeeper = bookkeeping.Bookkeeper(
                settings.database, self.catalog, self.metrics, settings.max_queue
            )

    @contextmanager
    def running(self) -> Iterator[None]:
        """Load the store's models, then follow the store until the block ends."""
        stopping = threading.Event()
        follower = threading.Thread(target=self._follow_store, args=(stopping,), daemon=True)
        recording = self.bookkeeper.running() if self.bookkeeper else nullcontext()
        # Workers give the parallelism, and BLAS's threads would fight the workers for the cores.
        with threadpool_limits(1, user_api="blas"), recording:
            self._load_models()
            follower.start()
            self.request_log.start()
            try:
                yield
            finally:
                self.tally.flush()
                stopping.set()
                for queue in self._own_queues.values():
                    queue.close()
                self.heavy.close()
                self.request_log.stop()

    def give_up(self) -> bool:
        """Prepare for an exit that waits for no work, and return whether records are unwritten."""
        stop_children()
        self.request_log.stop()
        if not self.bookkeeper:
            return False
        self.bookkeeper.recorder.give_up()
        return self.bookkeeper.recorder.has_left_records

    def find_loaded(self, name: str | None, version: int | None) -> LoadedModel | None:
        """Return the version that a request means, or None if it must first be loaded."""
        name = self._choose(name)
        if version is None:
            return self.catalog.find(name)
        return self.catalog.loaded(name, version)

    async def find(self, name: str | None, version: int | None = None) -> LoadedModel:
        """Return the version that a request means, and load it if need be.

        A request holds on to the result, so that its answer never mixes versions.
        """
        served = self.find_loaded(name, version)
        if served is not None:
            return served
        assert version is not None  # A current version is always in memory.
        load = partial(self.catalog.pin, self._choose(name), version)
        return await self.heavy.run(load)

    def submit(self, job: Job[_Answer], waiter: Waiter[_Answer]) -> Awaitable[_Answer] | None:
        """Start a job. This is the only way to have rows scored, and it needs no task.

        A small job joins a batch, which gives `waiter` the answer or the error in the loop's
        next turn, and None is returned. For any other job, the caller must await the result.
        A fault in the rows of a light job is raised at once.
        """
        rollout = self._rollout_with_canary(job) if self.catalog.rollouts else None
        return self._submit(job, waiter, rollout)

    async def answer(self, job: Job[_Answer]) -> _Answer:
        """Submit a job, and wait for its answer."""
        batched: asyncio.Future[_Answer] = asyncio.get_running_loop().create_future()
        unbatched = self.submit(job, batched)
        return await (unbatched or batched)

    def _submit(
        self, job: Job[_Answer], waiter: Waiter[_Answer], rollout: LoadedRollout | None
    ) -> Awaitable[_Answer] | None:
        if not job.light:
            if rollout:
                return self._share_heavy(job, rollout)
            return self._queue_for(job).run(partial(self._read_and_answer, job))
        rows = self._decode(job)
        if rollout and is_for_canary(rollout, rows):
            return give_to_canary(job, rollout.challenger, self._answer_unshared)
        self._accept(job, rows)
        if not _fits_inline(job, rows):
            return self._queue_for(job).run(partial(self._answer_alone, job, rows))
        if job.query.detail:  # A prediction with detail cannot be split among a batch's jobs.
            return self._answer_inline(job, rows)
        self._batcher.add((job.served, job.query), _BatchEntry(job, rows, waiter))
        return None

    def _choose(self, name: str | None) -> str:
        """Return the name of the model that a request means, if the caller's key is for it."""
        caller = CALLER.get()
        if caller.models is None:
            return self.catalog.choose(name)
        if name is None:
            name = self.catalog.default
        if name is None and len(caller.models) == 1:
            [name] = caller.models
        if name is None:
            raise InputError(f"Choose from {listed(caller.models)} with `model`.")
        if name not in caller.models:
            key = quoted(caller.key_name)
            raise ForbiddenError(f"The key {key} is only for the models {listed(caller.models)}.")
        return name

    def _queue_for(self, job: Job[Any]) -> HeavyQueue | OwnQueue:
        """Give a model that runs a user's code its own queue, where a hang holds up no other."""
        model = job.served.model
        if not model.has_foreign_member:
            return self.heavy
        key = (model.name, job.role)  # Nor may a canary's hang hold up the current version.
        if key not in self._own_queues:
            self._own_queues[key] = OwnQueue(self.settings.max_queue)
        return self._own_queues[key]

    # The steps of every job.

    def _decode(self, job: Job[Any]) -> Rows:
        """Read a job's rows and their ids."""
        schema = job.served.model.ensemble.schema
        rows = job.decode(schema)
        if job.query.id is not None:
            take_ids(rows, job.query.id, schema)
        return rows

    def _accept(self, job: Job[Any], rows: Rows) -> None:
        """Do all else that comes before scoring."""
        model = job.served.model
        query = job.query
        if rows.warnings:
            if query.record:
                self.metrics.count_warnings(model, rows.warnings)
            if query.strict:
                rows.check_strictly()
        if self.bookkeeper and query.record:
            self.bookkeeper.recorder.prepare(model, rows)
        rows.sent = tuple  # This lets go of the parsed body, which is many times the body's size.

    def _score(self, served: LoadedModel, query: Query, values: Values) -> Prediction:
        model = served.model.adjusted(query.combiner, query.weights, query.threshold)
        return model.ensemble.predict(values, query.combiner, query.detail, query.coverage)

    def _encode(self, job: Job[_Answer], rows: Rows, prediction: Prediction) -> _Answer:
        prediction.warnings = rows.warnings
        return job.encode(job.served.model, rows, prediction)

    def _record(self, answered: Sequence[tuple[Job[Any], Rows]], prediction: Prediction) -> bool:
        """Record the jobs of one model and query, given the prediction for all their rows.

        Return False if the records cannot be kept. The answers must then be encoded again.
        """
        first, _ = answered[0]
        if not first.query.record:
            return True
        is_kept = not self.bookkeeper or self.bookkeeper.recorder.add(answered, prediction)
        for job, rows in answered:
            if job.role or job.refusal:
                count_for_canary(self.metrics, job, len(rows.values))
        return is_kept

    # A job of a model that has a canary. The current version reads every request first, for its
    # ids, so a canary also accepts nothing that would be refused without it.

    def _rollout_with_canary(self, job: Job[Any]) -> LoadedRollout | None:
        rollout = self.catalog.rollouts.get(job.served.model.name)
        if rollout and rollout.terms.role == "canary" and job.query.version is None:
            return rollout
        return None

    async def _share_heavy(self, job: Job[_Answer], rollout: LoadedRollout) -> _Answer:
        def answer_unless_for_canary() -> list[_Answer]:
            rows = self._decode(job)
            if is_for_canary(rollout, rows):
                return []
            self._accept(job, rows)
            return [self._answer_alone(job, rows)]

        answers = await self._queue_for(job).run(answer_unless_for_canary)
        if answers:
            return answers[0]
        return await give_to_canary(job, rollout.challenger, self._answer_unshared)

    async def _answer_unshared(self, job: Job[_Answer]) -> _Answer:
        batched: asyncio.Future[_Answer] = asyncio.get_running_loop().create_future()
        unbatched = self._submit(job, batched, None)
        return await (unbatched or batched)

    # A job that is scored by itself.

    def _read_and_answer(self, job: Job[_Answer]) -> _Answer:
        rows = self._decode(job)
        self._accept(job, rows)
        return self._answer_alone(job, rows)

    async def _answer_inline(self, job: Job[_Answer], rows: Rows) -> _Answer:
        return self._answer_alone(job, rows)

    def _answer_alone(self, job: Job[_Answer], rows: Rows) -> _Answer:
        model = job.served.model
        limit = self.settings.max_answer_bytes
        check_answer_size(model.ensemble, len(rows.values), job.query.detail, limit)
        check_text_size(model, rows.values)
        prediction = self._score(job.served, job.query, rows.values)
        if job.query.record:
            self.metrics.count_rows(model, [prediction])
        answer = self._encode(job, rows, prediction)
        if not self._record([(job, rows)], prediction):
            answer = self._encode(job, rows, prediction)
        return answer

    # Jobs that are scored together.

    def _answer_batch(self, key: tuple[LoadedModel, Query], batch: list[_BatchEntry]) -> None:
        """Score a batch, and give each waiter its answer or its error.

        The rows have been checked, and the key holds all else that could be wrong. So one job
        cannot fail another.
        """
        served, query = key
        entries = [entry for entry in batch if not entry.waiter.cancelled()]
        if not entries:
            return
        try:
            whole, parts = self._score_together(served, query, entries)
        except Exception as error:
            for entry in entries:
                entry.waiter.set_exception(error)
            return
        self._finish_together(entries, whole, parts)

    def _score_together(
        self, served: LoadedModel, query: Query, entries: list[_BatchEntry]
    ) -> tuple[Prediction, list[Prediction]]:
        """Score the rows of all entries in one call, and return the whole and each one's part."""
        if len(entries) == 1:
            whole = self._score(served, query, entries[0].rows.values)
            parts = [whole]
        else:
            values = [entry.rows.values for entry in entries]
            whole = self._score(served, query, Values.concatenate(values))
            parts = _split(whole, values)
        if query.record:
            self.tally.add_rows(served.model, whole)
        return whole, parts

    def _finish_together(
        self, entries: list[_BatchEntry], whole: Prediction, parts: list[Prediction]
    ) -> None:
        """Encode, record and deliver the answers. If any fails, each is finished by itself."""
        answered = [(entry.job, entry.rows) for entry in entries]
        try:
            answers = self._encode_all(entries, parts)
            if not self._record(answered, whole):
                answers = self._encode_all(entries, parts)
        except Exception as error:
            if len(entries) == 1:
                entries[0].waiter.set_exception(error)
                return
            for entry, part in zip(entries, parts, strict=True):
                self._finish_together([entry], part, [part])
        else:
            for entry, answer in zip(entries, answers, strict=True):
                entry.waiter.set_result(answer)

    def _encode_all(self, entries: list[_BatchEntry], parts: list[Prediction]) -> list[Any]:
        pairs = zip(entries, parts, strict=True)
        return [self._encode(entry.job, entry.rows, part) for entry, part in pairs]

    # Following the store.

    def _load_models(self) -> None:
        with suppress(VotaryError):  # The follower reports the error, and keeps trying.
            self.catalog.refresh()
        try:
            self.catalog.check_ready()
        except NotReadyError as error:
            logger.warning("Not ready. %s", error)

    def _follow_store(self, stopping: threading.Event) -> None:
        last_fault = None
        while not stopping.wait(self.catalog.store.backend.poll_seconds):
            try:
                self.catalog.refresh()
                last_fault = None
            except Exception as error:  # If this thread died, the server would be stale for ever.
                if str(error) != last_fault:
                    logger.error("%s", error)
                last_fault = str(error)


def _fits_inline(job: Job[Any], rows: Rows) -> bool:
    """Return whether scoring the rows is quick enough for the event loop."""
    count = len(rows.values.numbers)
    if count > job.served.inline_rows:
        return False
    query = job.query
    if not (query.combiner or query.detail or query.weights):
        return True
    ensemble = job.served.model.ensemble
    return ensemble.combines_quickly(count, query.combiner, query.detail, query.weights)


def _split(whole: Prediction, parts: list[Values]) -> list[Prediction]:
    """Cut the prediction for some concatenated values into one prediction for each part."""
    predictions = []
    start = 0
    for values in parts:
        end = start + len(values.numbers)
        predictions.append(whole._part(slice(start, end)))
        start = end
    return predictions
