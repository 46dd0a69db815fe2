"""`POST /explain`."""

from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from votary.api.bodies import read_body
from votary.api.context import TheService, find_model, json_response, to_json
from votary.api.openapi import TAKES_ROWS
from votary.api.problems import BODY_FAULTS, MODEL_FAULTS, problem_responses
from votary.api.query import parse_query
from votary.api.routes.predict import PredictAnswer, encode
from votary.errors import TooLargeError
from votary.inspection import contributions

router = APIRouter(tags=["Prediction"])

# Explaining a row scores thousands of others, and more of them the wider it is.
MAX_ROWS = 100
MAX_CELLS = 2000


class RowExplanation(BaseModel):
    base: float = Field(description="The mean output over the model's background rows.")
    output: float = Field(description="The predicted class's probability, or the predicted value.")
    contributions: dict[str, float] = Field(description="By column. They sum to output - base.")


class ExplainAnswer(PredictAnswer):
    explanations: list[RowExplanation]


@router.post(
    "/explain",
    response_model=ExplainAnswer,
    responses=problem_responses(*BODY_FAULTS, *MODEL_FAULTS),
    openapi_extra=TAKES_ROWS,
)
async def explain(request: Request, service: TheService) -> Response:
    """Score a few rows as /predict does, and give each column's Shapley contribution."""
    query = parse_query(request.scope["query_string"])
    body = await read_body(request.scope, request.receive, service.settings)
    served = await find_model(service, query, request.scope)
    model = served.model

    def answer() -> bytes:
        rows = body.rows(model.ensemble.schema)
        _check_size(*rows.values.shape)
        values = service.admit(served, query, rows).values
        prediction = model.ensemble.predict(values, query.combiner, query.detail, query.coverage)
        prediction.warnings = rows.warnings
        reasons = contributions.explain(model, values, query.combiner)
        service.metrics.count_rows(model, prediction)
        return to_json(encode(model, prediction) | {"explanations": _encode_reasons(reasons)})

    return json_response(await service.heavy.run(answer))


def _check_size(rows: int, columns: int) -> None:
    most = min(MAX_ROWS, max(MAX_CELLS // columns, 1))
    if rows > most:
        raise TooLargeError(
            f"The request has {rows:,} rows; the limit for explaining this model is {most}. "
            "Split it, or use `votary predict --explain`."
        )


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
