"""The routes of a server that has a database: outcomes, records and the monitor."""

from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field

from votary.api.context import MODEL_LABELS, TheBody, TheService, json_response
from votary.api.problems import BODY_FAULTS, MODEL_FAULTS, problem_responses
from votary.api.protocols.openapi import CELL, IDS, OPTIONAL_TEXT, TEXT, a_list, an_object
from votary.api.query_models import Absent, VersionQuery
from votary.errors import NotFoundError
from votary.monitoring.report import Status
from votary.schema import Label
from votary.service.ids import as_id
from votary.service.service import Service
from votary.support.times import read_last_moment

if TYPE_CHECKING:
    from votary.records import NewOutcome
    from votary.service.bookkeeping import Bookkeeper

router = APIRouter(tags=["Monitoring"])

_TIME_HELP = "A date or a time, in UTC unless it has a zone, or an age such as 7d or 12h."
_OUTCOMES = an_object(
    {"ids": IDS, "targets": a_list(CELL, minItems=1)},
    times=a_list(OPTIONAL_TEXT),
    exposures=a_list(CELL),
)
_OUTCOMES_CONTENT = {"application/json": {"schema": _OUTCOMES}, "text/csv": {"schema": TEXT}}


class NoDatabaseError(NotFoundError):
    """A route needs a database, and the server has none."""

    code = "no_database"


class FeedbackQuery(VersionQuery):
    """The query of the route that takes outcomes."""

    model: str | Absent = Field(None, description="Needed if there are several and no default.")
    id: str | Absent = Field(None, description="A table's column of ids. Defaults to `id`.")
    time: str | Absent = Field(
        None, description="A table's column of times, which pick the predictions that were meant."
    )
    withdraw: bool = Field(
        False, description="Take back outcomes with no time from these ids' later predictions."
    )
    record: bool = Field(True, description="False checks the outcomes, and stores none.")


class MonitorQuery(VersionQuery):
    """The query of the monitor's route."""

    since: str | Absent = Field(None, description=_TIME_HELP)
    until: str | Absent = Field(None, description=f"{_TIME_HELP} It is not included.")
    by: str | Absent = Field(None, description="A column to score each group of.")


class FeedbackAnswer(BaseModel):
    accepted: int = Field(description="The outcomes that were stored.")
    checked: int = Field(default=0, description="With record=false, those that would have been.")


class RecordAnswer(BaseModel):
    id: str
    time: str
    version: int
    combiner: str
    row: dict[str, Any]
    prediction: Label
    probabilities: list[float] | None = Field(description="In the order of the version's classes.")
    target: Label | None
    review: bool = Field(False, description="If the version sends rows to review.")
    threshold: float = Field(0, description="If the request gave one.")
    weights: dict[str, float] = Field({}, description="If the request gave them.")
    key: str = Field("", description="The name of the caller's key, if it has one.")
    corrections: dict[str, float] = Field({}, description="If the outcome gave the exposure.")
    contributions: dict[str, float] = Field({}, description="If /explain gave the answer.")


class MonitorAnswer(BaseModel):
    model_config = ConfigDict(extra="allow")

    status: Status
    headline: str
    rows: int
    labelled: int
    unmatched: int = Field(description="Outcomes that match no record.")
    served: dict[str, Any] | None = Field(description="The scores of the answers that were given.")
    estimated: dict[str, Any] | None = Field(description="The same, estimated without outcomes.")
    groups: dict[str, dict[str, Any]] = Field(description="With `by`.")
    drift: list[dict[str, Any]]
    worse: bool = Field(description="Whether `served` is below validation's, beyond noise.")
    leaderboard: list[dict[str, Any]] = Field(description="Of the labelled rows, replayed.")
    expected: list[dict[str, Any]] = Field(description="The leaderboard of validation.")
    periods: list[dict[str, Any]]
    notes: list[str]


@router.post(
    "/feedback",
    responses=problem_responses(*BODY_FAULTS, *MODEL_FAULTS),
    response_model_exclude_unset=True,
    openapi_extra={"requestBody": {"required": True, "content": _OUTCOMES_CONTENT}},
)
async def take_feedback(
    request: Request, service: TheService, body: TheBody, query: Annotated[FeedbackQuery, Query()]
) -> FeedbackAnswer:
    """Store the true outcomes of predictions, by id. The answer comes once they are on disk."""
    bookkeeper = _bookkeeper(service)
    served = await service.find(query.model, query.version)
    model = served.model
    request.scope[MODEL_LABELS] = (model.name, model.version, "")

    def read() -> list["NewOutcome"]:
        from votary.api.outcomes import read_outcomes  # Polars loads only when it is needed.

        return read_outcomes(body, model.ensemble.schema, query.id, query.time)

    outcomes = await service.heavy.run(read)
    if not query.record:
        return FeedbackAnswer(accepted=0, checked=len(outcomes))
    await bookkeeper.add_outcomes(model, outcomes, withdraw=query.withdraw)
    return FeedbackAnswer(accepted=len(outcomes))


@router.get(
    "/models/{name}/predictions/{id:path}",
    response_model=RecordAnswer,
    responses=problem_responses(*MODEL_FAULTS),
)
async def show_record(
    request: Request,
    service: TheService,
    name: str,
    id: str,
    time: Annotated[str | Absent, Query(description="Only those at or before this time.")] = None,
) -> Response:
    """The latest prediction that has this id, with its outcome if that is known."""
    bookkeeper = _bookkeeper(service)
    await service.find(name)  # This refuses an unknown model.
    id = _restore_last_slashes(id, request.scope.get("raw_path", b""))
    at = read_last_moment(time, "'time'") if time else None
    record = await bookkeeper.find(name, as_id(id), at)
    # The row may be nested as deeply as orjson allows, so orjson could not write the record.
    return JSONResponse(record.to_json())


@router.get(
    "/models/{name}/monitor",
    response_model=MonitorAnswer,
    responses=problem_responses(*MODEL_FAULTS),
)
async def show_monitor(
    service: TheService, name: str, query: Annotated[MonitorQuery, Query()]
) -> Response:
    """How the model is doing: the served answers' true and estimated scores, and any drift."""
    bookkeeper = _bookkeeper(service)
    served = await service.find(name, query.version)
    return json_response(await bookkeeper.monitor(served.model, query.since, query.until, query.by))


def _restore_last_slashes(id: str, raw_path: bytes) -> str:
    """Give an id back the escaped slashes that ended it. The gateway drops all last slashes."""
    path = raw_path.rstrip(b"/").upper()
    while path.endswith(b"%2F"):
        id += "/"
        path = path.removesuffix(b"%2F")
    return id


def _bookkeeper(service: Service) -> "Bookkeeper":
    if service.bookkeeper is None:
        raise NoDatabaseError(
            "This server records nothing, because it was started without a database."
        )
    return service.bookkeeper
