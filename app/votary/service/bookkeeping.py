"""All that a server does with its database. Importing this module imports SQLAlchemy."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from votary.errors import DatabaseError, NotFoundError, quoted
from votary.monitoring.monitor import monitor
from votary.monitoring.report import Report
from votary.records import Database, History, NewOutcome, Record, add_outcomes
from votary.service.catalog import Catalog
from votary.service.gauges import MonitorGauges, RestingGauges
from votary.service.metrics import Metrics
from votary.service.recorder import Recorder
from votary.service.rollouts.shadow import Shadows
from votary.service.scheduling import HeavyQueue
from votary.store import StoredModel

_Result = TypeVar("_Result")

_TIMEOUT_SECONDS = 60
_SHOWN_ID_WIDTH = 210  # The longest id fits, with its quotes.


class Bookkeeper:
    """Records predictions and outcomes, and reads them back.

    The work has threads of its own, so that a slow database holds up no prediction.
    """

    def __init__(self, address: str, catalog: Catalog, metrics: Metrics, max_queue: int) -> None:
        self._database = Database(address, create=True)
        self._metrics = metrics
        self._shadows = Shadows(self._database, catalog, metrics)
        self.recorder = Recorder(self._database, metrics, self._shadows.offer)
        # The application adds the gauges that it measures with workflows.
        self.gauges: list[RestingGauges] = [MonitorGauges(catalog, self._monitor)]
        self._lookups = HeavyQueue(max_queue)
        self._reports = HeavyQueue(max_queue)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Record until the block ends, then write what waits and close the database."""
        self.recorder.start()
        self._shadows.start()
        try:
            yield
        finally:
            self._shadows.stop()
            self.recorder.stop()
            self._lookups.close()
            self._reports.close()
            for gauges in self.gauges:
                gauges.close()
            self._database.close()

    async def add_outcomes(
        self, model: StoredModel, outcomes: Sequence[NewOutcome], *, withdraw: bool
    ) -> None:
        """Store the true outcomes of predictions."""

        def add() -> None:
            # Otherwise a monitor that runs next would find outcomes, and none of their records.
            self.recorder.catch_up()
            add_outcomes(self._database, model.name, outcomes, withdraw=withdraw)

        await _run(self._lookups, add)
        self._metrics.count_outcomes(model, len(outcomes))

    async def find(self, model: str, id: str, at: int | None) -> Record:
        """Return an id's latest record, of all or of those at or before a time."""

        def look_up() -> Record | None:
            has_caught_up = self.recorder.catch_up()
            with self._database.reading() as connection:
                record = History(connection, model).latest(id, at)
            if record is None and not has_caught_up:
                raise DatabaseError("The record may be among those that wait for the database.")
            return record

        record = await _run(self._lookups, look_up)
        if record is None:
            shown_id = quoted(id, _SHOWN_ID_WIDTH)
            when = "" if at is None else " by that time"
            raise NotFoundError(f"Model {model!r} has no record with the id {shown_id}{when}.")
        return record

    async def monitor(
        self, model: StoredModel, since: str | None, until: str | None, by: str | None
    ) -> Report:
        """Return the monitor's report on a version, for the records between two times."""
        return await _run(self._reports, lambda: self._monitor(model, since, until, by))

    async def report(self, read: Callable[[Database], _Result]) -> _Result:
        """Run a long reading of the records on the monitor's threads."""
        return await _run(self._reports, lambda: self.read(read))

    def read(self, read: Callable[[Database], _Result]) -> _Result:
        """Run a reading of the records, once this worker's own are written."""
        self.recorder.catch_up()
        return read(self._database)

    def _monitor(
        self, model: StoredModel, since: str | None, until: str | None, by: str | None = None
    ) -> Report:
        return self.read(lambda database: monitor(database, model, since, until, by))


async def _run(queue: HeavyQueue, work: Callable[[], _Result]) -> _Result:
    """Run work on a queue's threads, and give up on a database that does not answer."""
    try:
        return await asyncio.wait_for(queue.run(work), _TIMEOUT_SECONDS)
    except TimeoutError:
        raise DatabaseError(f"The database did not answer in {_TIMEOUT_SECONDS} s.") from None
