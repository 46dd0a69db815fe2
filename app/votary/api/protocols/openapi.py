"""Plain JSON schemas for routes that read raw bodies. Pydantic models would slow the start."""

from http import HTTPStatus
from typing import Any

TEXT = {"type": "string"}
OPTIONAL_TEXT = {"type": ["string", "null"]}
BOOLEAN = {"type": "boolean"}
IDS = {"type": "array", "items": {"type": ["string", "integer"]}}
CELL = {"type": ["number", "string", "boolean", "null"]}


def an_object(required: dict[str, Any], **optional: Any) -> dict[str, Any]:
    return {"type": "object", "required": list(required), "properties": required | optional}


def a_list(items: dict[str, Any], **limits: int) -> dict[str, Any]:
    return {"type": "array", "items": items, **limits}


def in_query(**schemas: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"name": name, "in": "query", "schema": schema} for name, schema in schemas.items()]


def answers(
    success: dict[str, Any], error: dict[str, Any], *faults: int
) -> dict[int | str, dict[str, Any]]:
    """A route's `responses`, where errors have the protocol's own shape."""
    return {
        status: {
            "description": HTTPStatus(status).phrase,
            "content": {"application/json": {"schema": error if status in faults else success}},
        }
        for status in sorted({200, *faults})
    }


def set_examples(operations: dict[str, Any], body: dict[str, Any], **parameters: str) -> None:
    """Put examples into one path's operations, wherever they take a body or such a parameter."""
    for operation in operations.values():
        if "requestBody" in operation:
            operation["requestBody"]["content"]["application/json"]["example"] = body
        for parameter in operation["parameters"]:
            if parameter["name"] in parameters:
                parameter["example"] = parameters[parameter["name"]]
