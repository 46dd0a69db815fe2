"""`POST /explain`."""

from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from votary.api.context import TheBody, TheService, find_model, json_response
from votary.api.json_writing import to_json
from votary.api.openapi import takes_rows
from votary.api.problems import BODY_FAULTS, MODEL_FAULTS, problem_responses
from votary.api.query import parse_query
from votary.api.routes.predict import PredictAnswer, encode
from votary.ensemble.prediction import Prediction
from votary.errors import TooLargeError
from votary.inspection import contributions
from votary.schema import Rows
from votary.service.query import Routes

router = APIRouter(tags=["Prediction"])

# Explaining a row scores thousands of others, and more of them the wider it is.
MAX_ROWS = 100
MAX_CELLS = 2000


class RowExplanation(BaseModel):
    base: float = Field(description="The mean output over the model's background rows.")
    output: float = Field(description="The explained class's probability, or the predicted value.")
    contributions: dict[str, float] = Field(description="By column. They sum to output - base.")


class ExplainAnswer(PredictAnswer):
    explanations: list[RowExplanation]


@router.post(
    "/explain",
    response_model=ExplainAnswer,
    responses=problem_responses(*BODY_FAULTS, *MODEL_FAULTS),
    openapi_extra=takes_rows(Routes.EXPLAIN),
)
async def explain(request: Request, service: TheService, body: TheBody) -> Response:
    """Score a few rows as /predict does, and give each column's Shapley contribution.

    Each row's predicted class is explained, unless `class` names one for them all.
    """
    query = parse_query(request.scope["query_string"], Routes.EXPLAIN)
    for_class = query.explained_class
    served = await find_model(service, query, request.scope)
    model = served.model
    if for_class is not None:  # Refused before any row is scored and recorded.
        contributions.find_class(model.ensemble.schema.target, for_class)

    def decode() -> Rows:
        rows = body.rows(model.ensemble.schema)
        most = min(MAX_ROWS, max(MAX_CELLS // len(model.ensemble.schema.columns), 1))
        if len(rows.values) > most:
            raise TooLargeError(
                f"The request has {len(rows.values):,} rows; the limit for explaining this model "
                f"is {most}. Split it, or give the file to the `votary` command."
            )
        return rows

    def with_reasons(rows: Rows, prediction: Prediction) -> bytes:
        adjusted = model.adjusted(query.combiner, query.weights, query.threshold)
        reasons = contributions.explain(adjusted, rows.values, query.combiner, for_class)
        return to_json(encode(model, rows, prediction) | {"explanations": _encode_reasons(reasons)})

    return json_response(await service.predict(served, query, decode, with_reasons, light=False))


def _encode_reasons(reasons: contributions.Explanation) -> list[dict[str, Any]]:
    rows = zip(reasons.base, reasons.output, reasons.contributions, strict=True)
    return [
        {
            "base": base,
            "output": output,
            "contributions": dict(zip(reasons.columns, shares, strict=True)),
        }
        for base, output, shares in rows
    ]
