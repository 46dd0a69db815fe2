"""A model's rollout as a server sees it: its route, and its gauges."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, get_args

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from votary.api.context import TheService, json_response
from votary.api.problems import MODEL_FAULTS, problem_responses
from votary.errors import Notice
from votary.evaluation.formatting import measures_in
from votary.service.catalog import Catalog
from votary.service.gauges import Gauge, RestingGauges, Sample
from votary.store import ModelState
from votary.workflows.rollout.report import RolloutReport, Status

if TYPE_CHECKING:
    from votary.records import Database
    from votary.service.bookkeeping import Bookkeeper

router = APIRouter(tags=["Monitoring"])

_GAUGES = {
    "share": Gauge("The share of requests that the challenger answers. 0 for a shadow."),
    "status": Gauge("1 for what the evidence says, and 0 for the others.", ("status",)),
    "scored": Gauge("The outcomes that both versions are scored on."),
    "score": Gauge("A measure on those outcomes.", ("side", "measure")),
    "gain": Gauge("By how much the challenger is better, in the measure that decides."),
    "margin": Gauge("The gain, or the loss, past which the race is decided."),
}


class RolloutAnswer(BaseModel):
    model: str
    current: int
    against: int | None
    challenger: int | None = Field(description="Null if the model has no rollout.")
    role: Literal["shadow", "canary"] | None
    share: float | None
    since: str | None
    action: None
    status: Status | None = Field(description="Null if there is no race to judge.")
    headline: str
    reason: str
    race: dict[str, Any] | None = Field(description="Null if the server has no database.")
    warnings: list[str]


@router.get(
    "/models/{name}/rollout",
    response_model=RolloutAnswer,
    responses=problem_responses(*MODEL_FAULTS),
)
async def show_rollout(service: TheService, name: str) -> Response:
    """The model's shadow or canary, and how it scores against the current version so far."""
    await service.find(name)  # This refuses an unknown model.
    catalog = service.catalog
    if service.bookkeeper and name in catalog.rollouts:
        report = await service.bookkeeper.report(partial(_report, catalog, name))
    else:
        report = _report(catalog, name)
    return json_response(report.to_json(lambda _: None))


class RolloutGauges(RestingGauges):
    """The gauges of every rollout. A rollout's start or end refreshes them at the next scrape."""

    def __init__(self, catalog: Catalog, bookkeeper: "Bookkeeper") -> None:
        super().__init__("rollout", _GAUGES)
        self._catalog = catalog
        self._bookkeeper = bookkeeper

    def subject(self) -> object:
        return {name: rollout.terms for name, rollout in self._catalog.rollouts.items()}

    def measure(self) -> Iterator[tuple[str, int, Sample]]:
        for name in self._catalog.rollouts:
            report = self._bookkeeper.read(partial(_report, self._catalog, name))
            if report.terms and report.race:
                for sample in _samples(report.to_json()):
                    yield name, report.terms.version, sample


def _report(catalog: Catalog, name: str, database: "Database | None" = None) -> RolloutReport:
    """Report a rollout from the versions that are in memory."""
    current = catalog.find(name).model
    rollout = catalog.rollouts.get(name)
    terms = rollout.terms if rollout else catalog.states.get(name, ModelState()).challenger
    report = RolloutReport(model=name, current=current.version, terms=terms)
    problem = catalog.rollout_problems.get(name)
    if problem:
        statement = f"This server cannot load it. {problem}"
        return replace(report, warnings=[Notice.general(statement, "not_loaded")])
    if rollout is None or database is None:
        return report
    from votary.workflows.rollout.race import judge_race  # Polars loads only when it is needed.

    race = judge_race(database, current, rollout.challenger.model, rollout.terms)
    return replace(report, race=race)


def _samples(report: dict[str, Any]) -> Iterator[Sample]:
    race = report["race"]
    yield Sample("share", report["share"] or 0.0)
    for status in get_args(Status):
        yield Sample("status", status == report["status"], (status,))
    for gauge in ("scored", "gain", "margin"):
        if race[gauge] is not None:
            yield Sample(gauge, race[gauge])
    for side, score in zip(("current", "challenger"), race["scores"] or (), strict=False):
        for measure in measures_in(score):
            if score[measure] is not None:
                yield Sample("score", score[measure], (side, measure))
