"""All that a server does with its database. Importing this imports SQLAlchemy."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

from votary.errors import DatabaseError, NotFoundError, quoted
from votary.monitoring.monitor import Report, monitor
from votary.records import Database, History, Record, add_outcomes
from votary.schema import Label
from votary.service.catalog import Catalog
from votary.service.gauges import Gauges
from votary.service.metrics import Metrics
from votary.service.recorder import Recorder
from votary.service.scheduling import HeavyQueue
from votary.store import StoredModel

_Result = TypeVar("_Result")
_PATIENCE_SECONDS = 60


class Bookkeeper:
    """Its work has threads of its own, so that a slow database holds up no prediction."""

    def __init__(self, address: str, catalog: Catalog, metrics: Metrics, max_queue: int) -> None:
        self._database = Database(address, create=True)
        self._metrics = metrics
        self.recorder = Recorder(self._database, metrics)
        self.gauges = Gauges(catalog, self._monitor)
        self._lookups, self._reports = HeavyQueue(max_queue), HeavyQueue(max_queue)

    @contextmanager
    def running(self) -> Iterator[None]:
        self.recorder.start()
        try:
            yield
        finally:
            self.recorder.stop()
            self._lookups.close()
            self._reports.close()
            self.gauges.close()
            self._database.close()

    async def add_outcomes(self, model: StoredModel, targets: Mapping[str, Label]) -> None:
        await _run(self._lookups, lambda: add_outcomes(self._database, model.name, targets))
        self._metrics.count_outcomes(model, len(targets))

    async def find(self, model: str, id: str) -> Record:
        def look() -> Record | None:
            self.recorder.catch_up()
            with self._database.reading() as connection:
                return History(connection, model).latest(id)

        if record := await _run(self._lookups, look):
            return record
        raise NotFoundError(f"Model {model!r} has no record with the id {quoted(id, 210)}.")

    async def monitor(self, model: StoredModel, since: str | None, until: str | None) -> Report:
        return await _run(self._reports, lambda: self._monitor(model, since, until))

    def _monitor(self, model: StoredModel, since: str | None, until: str | None) -> Report:
        self.recorder.catch_up()
        return monitor(self._database, model, since, until)


async def _run(queue: HeavyQueue, work: Callable[[], _Result]) -> _Result:
    try:
        return await asyncio.wait_for(queue.run(work), _PATIENCE_SECONDS)
    except TimeoutError:
        raise DatabaseError(f"The database did not answer in {_PATIENCE_SECONDS} s.") from None
