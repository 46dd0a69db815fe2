"""Plain JSON schemas for routes that read raw bodies. Pydantic models would slow the start."""

from http import HTTPStatus
from typing import Any

TEXT = {"type": "string"}
OPTIONAL_TEXT = {"type": ["string", "null"]}
BOOLEAN = {"type": "boolean"}
IDS = {"type": "array", "items": {"type": ["string", "integer"]}}
CELL = {"type": ["number", "string", "boolean", "null"]}


def an_object(required: dict[str, Any], **optional: Any) -> dict[str, Any]:
    """Return the schema of an object that has some required and some optional properties."""
    return {"type": "object", "required": list(required), "properties": required | optional}


def a_list(items: dict[str, Any], **limits: int) -> dict[str, Any]:
    """Return the schema of a list, with limits such as `minItems`."""
    return {"type": "array", "items": items, **limits}


def in_query(**schemas: dict[str, Any]) -> list[dict[str, Any]]:
    """Describe query parameters, each given by its name and its schema."""
    return [{"name": name, "in": "query", "schema": schema} for name, schema in schemas.items()]


def answers(
    success: dict[str, Any], error: dict[str, Any], *faults: int
) -> dict[int | str, dict[str, Any]]:
    """Return a route's `responses`, in which errors have the protocol's own shape."""
    responses: dict[int | str, dict[str, Any]] = {}
    for status in sorted({200, *faults}):
        schema = error if status in faults else success
        responses[status] = {
            "description": HTTPStatus(status).phrase,
            "content": {"application/json": {"schema": schema}},
        }
    return responses


def set_examples(operations: dict[str, Any], body: dict[str, Any], **parameters: str) -> None:
    """Put examples into one path's operations, wherever they take a body or such a parameter."""
    for operation in operations.values():
        if "requestBody" in operation:
            operation["requestBody"]["content"]["application/json"]["example"] = body
        for parameter in operation["parameters"]:
            if parameter["name"] in parameters:
                parameter["example"] = parameters[parameter["name"]]
