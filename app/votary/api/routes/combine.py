"""`POST /combine`."""

from collections.abc import Collection
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import Field

from votary.api.bodies import Body
from votary.api.context import TheBody, TheService, json_response
from votary.api.json_writing import to_json
from votary.api.problems import BODY_FAULTS, problem_responses
from votary.api.query import describe_query, parse_query
from votary.api.routes.predict import OpinionAnswer, encode_opinion
from votary.ensemble import combining
from votary.ensemble.combiners import COMBINERS
from votary.ensemble.combining.targets import read_classes
from votary.errors import InputError, UnsupportedFormatError, listed
from votary.schema import Label
from votary.service.answer_size import check_size
from votary.service.query import Query, Routes

router = APIRouter(tags=["Prediction"])

_NUMBER = {"type": "number"}
_LABELS = {"type": "array", "items": {"type": ["string", "number", "boolean"]}}
_MEMBERS = {
    "description": "By name, each member's probabilities for each row, or its value for each row.",
    "type": "object",
    "minProperties": 1,
    "additionalProperties": {
        "type": "array",
        "minItems": 1,
        "items": {"anyOf": [{"type": "array", "items": _NUMBER}, _NUMBER]},
    },
}
_VALIDATION = {
    "description": "Rows that no member was fitted on. Only a combiner that learns needs them.",
    "type": "object",
    "required": ["members", "targets"],
    "additionalProperties": False,
    "properties": {"members": _MEMBERS, "targets": _LABELS},
}
_PROPERTIES = {
    "members": _MEMBERS,
    "classes": _LABELS | {"description": "In the probabilities' order. Absent for regression."},
    "validation": _VALIDATION,
}
_EXAMPLE = {
    "classes": ["no", "yes"],
    "members": {"a": [[0.2, 0.8]], "b": [[0.6, 0.4]]},
    "validation": {
        "members": {
            "a": [[0.9, 0.1], [0.3, 0.7], [0.4, 0.6]],
            "b": [[0.8, 0.2], [0.1, 0.9], [0.7, 0.3]],
        },
        "targets": ["no", "yes", "yes"],
    },
}
_PARAMETERS = describe_query(Routes.COMBINE)
# No model gives a default here, so the combiner is required, and its usual help does not apply.
_PARAMETERS["combiner"] = {
    "name": "combiner",
    "in": "query",
    "required": True,
    "schema": _PARAMETERS["combiner"]["schema"],
    "example": "accuracy_weighting",
}
_OPERATION = {
    "parameters": list(_PARAMETERS.values()),
    "requestBody": {
        "required": True,
        "content": {
            "application/json": {
                "schema": {
                    "type": "object",
                    "required": ["members"],
                    "additionalProperties": False,
                    "properties": _PROPERTIES,
                },
                "example": _EXAMPLE,
            }
        },
    },
}


class CombineAnswer(OpinionAnswer):
    combiner: str
    classes: list[Label] = Field(default=[], description="As given. Absent for regression.")
    weights: dict[str, float] | None = Field(description="Null for a combiner that has none.")


@router.post(
    "/combine",
    response_model=CombineAnswer,
    responses=problem_responses(*BODY_FAULTS),
    openapi_extra=_OPERATION,
)
async def combine(request: Request, service: TheService, body: TheBody) -> Response:
    """Combine the answers of models that run elsewhere. It needs no stored model."""
    query = parse_query(request.scope["query_string"], Routes.COMBINE)
    if body.is_table:
        raise UnsupportedFormatError("/combine takes application/json, not a table.")
    # Even a short body can ask for a long fit, so none is answered on the event loop.
    return json_response(await service.heavy.run(lambda: _answer(query, body)))


def _answer(query: Query, body: Body) -> bytes:
    if query.combiner is None:
        raise InputError(f"Name a combiner with ?combiner=. Choose from {listed(COMBINERS)}.")
    document = _object(body.json(), "The body", _PROPERTIES)
    validation = document.get("validation")
    held = {} if validation is None else _object(validation, "'validation'", ("members", "targets"))
    rows, classes = _count_rows(document["members"]), read_classes(document.get("classes"))
    body.check_rows(max(rows, _count_rows(held.get("members"))))
    check_size(classes, rows, body.settings.max_answer_bytes)
    result = combining.combine(
        document["members"],
        query.combiner,
        classes=classes or None,
        validation=held.get("members"),
        targets=held.get("targets"),
        weights=dict(query.weights) or None,
    )
    heading = {"combiner": result.combiner} | ({"classes": classes} if classes else {})
    return to_json(heading | encode_opinion(result) | {"weights": result.weights}, rows)


def _object(given: Any, owner: str, keys: Collection[str]) -> dict[str, Any]:
    if type(given) is not dict or "members" not in given:
        raise InputError(f"{owner} must be an object with 'members'. It may have {listed(keys)}.")
    if others := [key for key in given if key not in keys]:
        # Ignoring a misplaced "weights" would be a silent wrong answer.
        raise InputError(
            f"{owner} has {listed(others, 5)}, but takes only {listed(keys)}. "
            "Options go in the query."
        )
    return given


def _count_rows(members: object) -> int:
    """Before they are read, and so whatever their shape."""
    lists = members.values() if isinstance(members, dict) else ()
    return max((len(rows) for rows in lists if type(rows) is list), default=0)
