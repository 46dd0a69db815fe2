"""`POST /explain`, which scores rows and gives each column's contribution."""

from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from votary.api.bodies import Body
from votary.api.context import TheBody, TheService, find_model, json_response, labelled
from votary.api.json_writing import to_json
from votary.api.openapi import takes_rows
from votary.api.problems import BODY_FAULTS, MODEL_FAULTS, problem_responses
from votary.api.query import parse_query
from votary.api.routes.predict import PredictAnswer, to_document
from votary.ensemble.prediction import Prediction
from votary.errors import TooLargeError
from votary.inspection import contributions
from votary.inspection.words import ALTERED_TEXTS
from votary.schema import Rows, Schema, TextColumn
from votary.service.job import Job
from votary.service.query import Query, Routes
from votary.service.text_size import MAX_TOKENS
from votary.store import StoredModel

router = APIRouter(tags=["Prediction"])

# Explaining a row scores thousands of made-up rows, and a wider row needs more.
MAX_ROWS = 100
MAX_CELLS = 2000
MAX_TEXTS = 20  # Finding one text's words has the model read up to 128 altered texts.


class RowExplanation(BaseModel):
    base: float = Field(description="The mean output over the model's background rows.")
    output: float = Field(description="The explained class's probability, or the predicted value.")
    contributions: dict[str, float] = Field(description="By column. They sum to output - base.")
    words: dict[str, dict[str, float]] = Field(
        default={},
        description="By column of text, what each word that stands out adds to the output. "
        f"Only the rows that hold a request's first {MAX_TEXTS} texts have it.",
    )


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
    served = await find_model(service, query, request.scope)
    schema = served.model.ensemble.schema
    if query.explained_class is not None:
        # An unknown class is refused before any row is scored and recorded.
        contributions.find_class(schema.target, query.explained_class)
    decode = partial(_read_few_rows, body)
    encode = partial(_explain_as_json, query)
    job = Job(served, query, decode, encode, light=False)
    return json_response(await labelled(service.answer(job), job, request.scope))


def _read_few_rows(body: Body, schema: Schema) -> Rows:
    rows = body.rows(schema)
    rows_within_cells = max(MAX_CELLS // len(schema.columns), 1)
    limit = min(MAX_ROWS, rows_within_cells)
    if len(rows.values) > limit:
        raise TooLargeError(
            f"The request has {len(rows.values):,} rows; the limit for explaining this model "
            f"is {limit}. Split it, or give the file to the `votary` command."
        )
    return rows


def _explain_as_json(query: Query, model: StoredModel, rows: Rows, prediction: Prediction) -> bytes:
    adjusted = model.adjusted(query.combiner, query.weights, query.threshold)
    explanation = contributions.explain(
        adjusted,
        rows.values,
        query.combiner,
        query.explained_class,
        rows_with_words=_rows_with_words(model),
    )
    document = to_document(model, rows, prediction)
    document["explanations"] = _row_explanations(explanation)
    asked = {} if query.explained_class is None else {"explained_class": query.explained_class}
    rows.explanations = [reasons | asked for reasons in document["explanations"]]
    # The records keep no second copy of a text's words.
    for reasons, words in zip(document["explanations"], explanation.words, strict=False):
        reasons["words"] = words
    return to_json(document)


def _rows_with_words(model: StoredModel) -> int:
    texts = sum(isinstance(column, TextColumn) for column in model.ensemble.schema.columns)
    most_texts = MAX_TEXTS
    if model.text_model is not None:  # It must read every altered text.
        tokens_a_text = ALTERED_TEXTS * model.text_model.recipe.max_tokens
        most_texts = min(MAX_TOKENS // tokens_a_text, MAX_TEXTS)
    return max(most_texts // texts, 1) if texts else 0


def _row_explanations(explanation: contributions.Explanation) -> list[dict[str, Any]]:
    """Return each row's explanation in the shape of `RowExplanation`."""
    documents = []
    rows = zip(explanation.base, explanation.output, explanation.contributions, strict=True)
    for base, output, row_contributions in rows:
        by_column = dict(zip(explanation.columns, row_contributions, strict=True))
        documents.append({"base": base, "output": output, "contributions": by_column})
    return documents
