"""`POST /combine`, which combines the opinions of models that run elsewhere."""

from collections.abc import Collection
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import Field

from votary.api.bodies import Body
from votary.api.context import TheBody, TheService, json_response
from votary.api.json_writing import to_json
from votary.api.openapi import example
from votary.api.problems import BODY_FAULTS, problem_responses
from votary.api.query import describe_query, parse_query
from votary.api.routes.predict import OpinionAnswer, opinion_fields
from votary.ensemble import combining
from votary.ensemble.combiners import COMBINERS, combiners_for
from votary.ensemble.combining.inputs import read_classes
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
_CLASSES_EXAMPLE = {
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
_VALUES_EXAMPLE = {
    "members": {"a": [12.0], "b": [15.0]},
    "validation": {
        "members": {"a": [9.5, 21.0, 29.0], "b": [12.0, 18.5, 33.0]},
        "targets": [10.0, 20.0, 30.0],
    },
}
_EXAMPLES = {
    "classes": example(_CLASSES_EXAMPLE, combiner=combiners_for("classification")),
    "values": example(_VALUES_EXAMPLE, combiner=combiners_for("regression")),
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
                "examples": _EXAMPLES,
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
    # Even a short body can ask for a long fit, so no request is answered on the event loop.
    return json_response(await service.heavy.run(lambda: _answer(query, body)))


def _answer(query: Query, body: Body) -> bytes:
    if query.combiner is None:
        raise InputError(f"Name a combiner with ?combiner=. Choose from {listed(COMBINERS)}.")
    document = _check_object(body.json(), "The body", _PROPERTIES)
    validation = {}
    if document.get("validation") is not None:
        validation = _check_object(document["validation"], "'validation'", ("members", "targets"))
    classes = read_classes(document.get("classes"))

    rows = _count_rows(document["members"])
    validation_rows = _count_rows(validation.get("members"))
    body.check_rows(max(rows, validation_rows))
    check_size(classes, rows, body.settings.max_answer_bytes)

    result = combining.combine(
        document["members"],
        query.combiner,
        classes=classes or None,
        validation=validation.get("members"),
        targets=validation.get("targets"),
        weights=dict(query.weights) or None,
    )
    answer: dict[str, Any] = {"combiner": result.combiner}
    if classes:
        answer["classes"] = classes
    answer.update(opinion_fields(result))
    answer["weights"] = result.weights
    return to_json(answer, rows)


def _check_object(given: Any, subject: str, keys: Collection[str]) -> dict[str, Any]:
    """Return a JSON object that has 'members', and no key but these. Errors call it `subject`."""
    if type(given) is not dict or "members" not in given:
        raise InputError(f"{subject} must be an object with 'members'. It may have {listed(keys)}.")
    unknown = [key for key in given if key not in keys]
    if unknown:
        # Ignoring a misplaced "weights" would be a silent wrong answer.
        raise InputError(
            f"{subject} has {listed(unknown, 5)}, but takes only {listed(keys)}. "
            "Options go in the query."
        )
    return given


def _count_rows(members: object) -> int:
    """Return the most rows that any member has. The members are unchecked, and of any shape."""
    if not isinstance(members, dict):
        return 0
    lengths = [len(rows) for rows in members.values() if type(rows) is list]
    return max(lengths, default=0)
