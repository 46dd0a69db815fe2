"""`POST /predict`, which scores rows."""

from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field
from starlette.types import Receive, Scope

from votary.api.bodies import Body, read_body
from votary.api.context import TheService, find_model, json_response, labelled
from votary.api.json_writing import to_json
from votary.api.openapi import takes_rows
from votary.api.problems import BODY_FAULTS, MODEL_FAULTS, NoticeAnswer, problem_responses
from votary.api.query import parse_query
from votary.api.wording import PREDICT_WORDING
from votary.ensemble.prediction import Opinion, Prediction
from votary.schema import Label, Rows
from votary.service.catalog import LoadedModel
from votary.service.job import Job
from votary.service.query import Query, Routes
from votary.service.service import Service
from votary.store import StoredModel

router = APIRouter(tags=["Prediction"])


# These classes only describe the answer to OpenAPI. `to_document` writes it, far more cheaply.
class OpinionAnswer(BaseModel):
    predictions: list[Label]
    probabilities: list[list[float]] = Field(default=[], description="Absent for regression.")


class PredictAnswer(OpinionAnswer):
    model: str
    version: int
    combiner: str
    classes: list[Label] = Field(default=[], description="Sorted. Absent for regression.")
    ids: list[str | int] = Field(default=[], description="If given, or if the server records.")
    warnings: list[NoticeAnswer]
    review: list[bool] = Field(
        default=[], description="For a model trained to send rows to review."
    )
    intervals: list[tuple[float, float]] = Field(default=[], description="With coverage.")
    quantiles: dict[str, list[float]] = Field(
        default={}, description="For a model trained with quantiles: by level, in rising order."
    )
    members: dict[str, OpinionAnswer] = Field(default={}, description="With detail=members.")
    disagreement: list[float] = Field(default=[], description="With detail=members.")
    combiners: dict[str, OpinionAnswer] = Field(default={}, description="With detail=combiners.")


@router.post(
    "/predict",
    response_model=PredictAnswer,
    responses=problem_responses(*BODY_FAULTS, *MODEL_FAULTS),
    openapi_extra=takes_rows(Routes.PREDICT),
)
async def predict(request: Request, service: TheService) -> Response:
    """Score rows. A row is an object keyed by column, or an array in the model's column order."""
    # The gateway calls `answer` itself, unless requests are being traced.
    return json_response(await answer(service, request.scope, request.receive))


async def answer(service: Service, scope: Scope, receive: Receive) -> bytes:
    """Receive a request over ASGI, and return the body of its answer."""
    query = parse_query(scope["query_string"])
    body = await read_body(scope, receive, service.settings)
    served = await find_model(service, query, scope)
    job = make_job(served, query, body)
    return await labelled(service.answer(job), job, scope)


def make_job(served: LoadedModel, query: Query, body: Body) -> Job[bytes]:
    """Return the job that a request stands for, under either transport."""
    return Job(served, query, body.rows, as_json, body.is_light)


def as_json(model: StoredModel, rows: Rows, prediction: Prediction) -> bytes:
    """Return the body of the answer."""
    return to_json(to_document(model, rows, prediction), len(prediction.predictions))


def to_document(model: StoredModel, rows: Rows, prediction: Prediction) -> dict[str, Any]:
    """Return the answer in the shape of `PredictAnswer`, with arrays left for `to_json`."""
    document: dict[str, Any] = {
        "model": model.name,
        "version": model.version,
        "combiner": prediction.combiner,
    }
    if prediction.classes:
        document["classes"] = prediction.classes
    if rows.ids is not None:
        document["ids"] = rows.ids
    document |= opinion_fields(prediction)
    document["warnings"] = [warning.to_json(PREDICT_WORDING) for warning in prediction.warnings]
    if prediction.review is not None:
        document["review"] = prediction.review
    if prediction.intervals is not None:
        document["intervals"] = prediction.intervals
    if prediction.quantiles is not None:
        document["quantiles"] = prediction.quantiles
    if prediction.members:
        document["members"] = _opinions_by_name(prediction.members)
        document["disagreement"] = prediction.disagreement
    if prediction.combiners:
        document["combiners"] = _opinions_by_name(prediction.combiners)
    return document


def opinion_fields(opinion: Opinion) -> dict[str, Any]:
    """Return an opinion in the shape of `OpinionAnswer`."""
    if opinion.probabilities is None:
        return {"predictions": opinion.predictions}
    return {"predictions": opinion.predictions.tolist(), "probabilities": opinion.probabilities}


def _opinions_by_name(opinions: dict[str, Opinion]) -> dict[str, Any]:
    return {name: opinion_fields(opinion) for name, opinion in opinions.items()}
