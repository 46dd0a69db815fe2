"""The one path by which every protocol scores rows."""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, TypeVar

from threadpoolctl import threadpool_limits

from votary.ensemble.combiners.own_weights import Weights
from votary.ensemble.prediction import Prediction
from votary.errors import NotReadyError, VotaryError
from votary.schema import Rows, Values
from votary.service.answer_size import check_answer_size
from votary.service.budget import Budget
from votary.service.catalog import Catalog, LoadedModel
from votary.service.intake import take_ids
from votary.service.logs import open_request_log
from votary.service.metrics import Metrics
from votary.service.scheduling import Batcher, HeavyQueue
from votary.service.settings import Settings
from votary.store import Store

if TYPE_CHECKING:
    from votary.service.bookkeeping import Bookkeeper

logger = logging.getLogger("votary")

POLL_SECONDS = 0.25

_Answer = TypeVar("_Answer")
_Encode: TypeAlias = Callable[[Rows, Prediction], _Answer]


class Query(NamedTuple):
    """What a request asks for, besides its rows."""

    model: str | None = None
    version: int | None = None
    combiner: str | None = None
    detail: tuple[str, ...] = ()
    strict: bool = False
    id: str | None = None  # The column that holds the rows' ids.
    record: bool = True
    coverage: float | None = None
    weights: Weights = ()
    threshold: float | None = None


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.catalog = Catalog(Store(settings.models), settings.model)
        self.heavy = HeavyQueue(settings.max_queue)
        self.budget = Budget(settings.budget_bytes)
        self.metrics = Metrics()
        self.request_log = open_request_log(settings.log_format)
        self.batcher: Batcher[tuple[LoadedModel, Query]] = Batcher(self._score_batch)
        self.bookkeeper: Bookkeeper | None = None
        if settings.database:
            from votary.service import bookkeeping  # SQLAlchemy loads only for a database.

            self.bookkeeper = bookkeeping.Bookkeeper(
                settings.database, self.catalog, self.metrics, settings.max_queue
            )

    @contextmanager
    def running(self) -> Iterator[None]:
        """Load the store's models, then follow it until the block ends."""
        stopping = threading.Event()
        follower = threading.Thread(
            target=_repeat, args=(self.catalog.refresh, stopping), daemon=True
        )
        recording = self.bookkeeper.running() if self.bookkeeper else nullcontext()
        # Workers give the parallelism; threads of BLAS's own would fight them for the cores.
        with threadpool_limits(1, user_api="blas"), recording:
            with suppress(VotaryError):  # The follower reports it, and keeps trying.
                self.catalog.refresh()
            try:
                self.catalog.check_ready()
            except NotReadyError as error:
                logger.warning("Not ready. %s", error)
            follower.start()
            self.request_log.start()
            try:
                yield
            finally:
                stopping.set()
                self.heavy.close()
                self.request_log.stop()

    async def find(self, name: str | None, version: int | None = None) -> LoadedModel:
        """A request holds on to what this returns, so it never mixes versions."""
        if version is None:
            return self.catalog.find(name)
        named = self.catalog.choose(name)
        loaded = self.catalog.loaded(named, version)
        return loaded or await self.heavy.run(lambda: self.catalog.pin(named, version))

    async def predict(
        self,
        served: LoadedModel,
        query: Query,
        decode: Callable[[], Rows],
        encode: _Encode[_Answer],
        *,
        light: bool,
    ) -> _Answer:
        """Decode, score, encode and record. `light` says that all but scoring need no thread."""
        if not light:
            return await self.heavy.run(
                partial(self._decode_and_answer, served, query, decode, encode)
            )
        rows = self.admit(served, query, decode())
        if not fits_inline(served, query, len(rows.values)):
            return await self.heavy.run(partial(self._answer, served, query, rows, encode))
        if query.detail:
            return self._answer(served, query, rows, encode)
        scored: asyncio.Future[Prediction] = asyncio.get_running_loop().create_future()
        self.batcher.submit((served, query), rows.values, scored)
        return self.finish(served, query, rows, await scored, encode)

    def _decode_and_answer(
        self,
        served: LoadedModel,
        query: Query,
        decode: Callable[[], Rows],
        encode: _Encode[_Answer],
    ) -> _Answer:
        return self._answer(served, query, self.admit(served, query, decode()), encode)

    def admit(self, served: LoadedModel, query: Query, rows: Rows) -> Rows:
        """All that comes between decoding rows and scoring them."""
        if query.id is not None:
            take_ids(rows, query.id, served.model.ensemble.schema)
        if rows.warnings:
            if query.record:
                self.metrics.count_warnings(served.model, rows.warnings)
            if query.strict:
                rows.check_strictly()
        if self.bookkeeper and query.record:
            self.bookkeeper.recorder.admit(served.model, rows)
        rows.sent = tuple  # Lets go of the parsed body, which is many times its size.
        return rows

    def _answer(
        self, served: LoadedModel, query: Query, rows: Rows, encode: _Encode[_Answer]
    ) -> _Answer:
        """Score one request's rows by themselves."""
        limit = self.settings.max_answer_bytes
        check_answer_size(served.model.ensemble, len(rows.values), query.detail, limit)
        prediction = _score(served, query, rows.values)
        if query.record:
            self.metrics.count_rows(served.model, prediction)
        return self.finish(served, query, rows, prediction, encode)

    def finish(
        self,
        served: LoadedModel,
        query: Query,
        rows: Rows,
        prediction: Prediction,
        encode: _Encode[_Answer],
    ) -> _Answer:
        """All that comes after scoring."""
        prediction.warnings = rows.warnings
        answer = encode(rows, prediction)
        if self.bookkeeper and query.record:
            self.bookkeeper.recorder.add(served.model, rows, prediction)
        return answer

    def _score_batch(self, key: tuple[LoadedModel, Query], values: Values) -> Prediction:
        served, query = key
        prediction = _score(served, query, values)
        if query.record:  # Once the answers have left.
            asyncio.get_running_loop().call_soon(self.metrics.count_rows, served.model, prediction)
        return prediction


def _score(served: LoadedModel, query: Query, values: Values) -> Prediction:
    ensemble = served.model.adjusted(query.combiner, query.weights, query.threshold).ensemble
    return ensemble.predict(values, query.combiner, query.detail, query.coverage)


def fits_inline(served: LoadedModel, query: Query, rows: int) -> bool:
    if rows > served.inline_rows:
        return False
    is_usual = not (query.combiner or query.detail or query.weights)
    ensemble = served.model.ensemble
    return is_usual or ensemble.combines_quickly(rows, query.combiner, query.detail, query.weights)


def _repeat(task: Callable[[], None], stopping: threading.Event) -> None:
    last_fault = None
    while not stopping.wait(POLL_SECONDS):
        try:
            task()
            last_fault = None
        except Exception as error:  # A task that died would leave the server stale for ever.
            if str(error) != last_fault:
                logger.error("%s", error)
            last_fault = str(error)
