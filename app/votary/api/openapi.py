"""The OpenAPI document, with the loaded models' own columns, combiners and examples."""

import csv
import io
from collections import defaultdict
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from votary.api import protocols
from votary.api.problems import Problem
from votary.api.protocols.openapi import CELL, IDS
from votary.ensemble.combiners import COMBINERS
from votary.ensemble.ensemble import DETAILS
from votary.store import StoredModel

_MARK = "x-takes-rows"
# A route's `openapi_extra`, if it takes the body and query of /predict.
TAKES_ROWS = {_MARK: True}
WEIGHTS = (
    {"type": "string"},
    "Your own weights for a weighted combiner, such as `dt:2,svm:1`. Other members get none.",
)


def build_document(
    base: dict[str, Any], models: Sequence[StoredModel], default: str | None, *, guarded: bool
) -> dict[str, Any]:
    """Complete FastAPI's document. The first example shown is for the default model."""
    document = deepcopy(base)
    models = sorted(models, key=lambda model: model.name != default)
    problem = Problem.model_json_schema(ref_template="#/components/schemas/{model}")
    document["components"]["schemas"] |= problem.pop("$defs") | {"Problem": problem}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            if operation.pop(_MARK, False):
                needs_name = len(models) > 1 and models[0].name != default
                operation["parameters"] = _parameters(models, needs_name, path)
                operation["requestBody"] = _request_body(models)
            elif models:
                _fill_in_model(operation, models)
    if models:
        protocols.add_examples(document["paths"], models[0])
    if guarded:
        document["components"]["securitySchemes"] = {
            "bearer": {"type": "http", "scheme": "bearer"},
            "key": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
        }
        document["security"] = [{"bearer": []}, {"key": []}]
    return document


def _fill_in_model(operation: dict[str, Any], models: Sequence[StoredModel]) -> None:
    parameters, examples = operation.get("parameters", []), {"name": models[0].name}
    if any(parameter["name"] == "member" for parameter in parameters):
        single_trees = (
            {"name": model.name, "member": name}
            for model in models
            for name, pipeline in model.ensemble.pipelines.items()
            if getattr(pipeline.member, "sizes", None) is not None
        )
        examples = next(single_trees, examples)
    for parameter in parameters:
        if parameter["in"] == "path" and parameter["name"] in examples:
            parameter["example"] = examples[parameter["name"]]


def _parameters(models: Sequence[StoredModel], needs_name: bool, path: str) -> list[dict[str, Any]]:
    offered = [name for name in COMBINERS if any(name in m.ensemble.combiners for m in models)]
    names: dict[str, Any] = {"enum": [model.name for model in models]} if models else {}
    if needs_name:
        names["default"] = models[0].name
    schemas: dict[str, tuple[dict[str, Any], str]] = {
        "model": (
            {"type": "string", **names},
            "Needed if there are several and no default. "
            "Each has columns of its own: send the example that has its name.",
        ),
        "combiner": ({"type": "string", "enum": offered or list(COMBINERS)}, _offers(models)),
        "weights": WEIGHTS,
        "version": ({"type": "integer", "minimum": 1}, "Defaults to the current one."),
        "detail": (
            {"type": "array", "items": {"type": "string", "enum": list(DETAILS)}},
            "Adds every member's or every combiner's answer.",
        ),
        "id": ({"type": "string"}, "The column of the rows that holds their ids."),
        "record": ({"type": "boolean"}, "False keeps the request out of the records and counts."),
        "strict": ({"type": "boolean"}, "Makes warnings errors."),
        "threshold": (
            {"type": "number", "minimum": 0, "maximum": 1},
            "For two classes: predicts the positive class where its probability is at least this.",
        ),
        "coverage": (
            {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
            "For regression: adds intervals that hold this share of true values.",
        ),
    }
    if path == "/explain":
        schemas["class"] = ({"type": "string"}, "Explains this class, not the predicted one.")
    return [
        {"name": name, "in": "query", "schema": schema, "description": text}
        | ({"required": True} if name == "model" and needs_name else {})
        for name, (schema, text) in schemas.items()
    ]


def _offers(models: Sequence[StoredModel]) -> str:
    """Which combiners go with which models, in Markdown."""
    alike = defaultdict(list)
    for model in models:
        ensemble = model.ensemble
        alike[ensemble.schema.target.task, tuple(ensemble.combiners)].append(f"`{model.name}`")
    lines = (
        f"- For {task} ({', '.join(names)}): {', '.join(combiners)}."
        for (task, combiners), names in alike.items()
    )
    return "\n".join(["Defaults to the model's own, and must be one that it has.", *lines])


def _request_body(models: Sequence[StoredModel]) -> dict[str, Any]:
    objects = [_row_schema(model) for model in models] or [{"type": "object"}]
    row = {"anyOf": [*objects, {"title": "Values in column order", "type": "array", "items": CELL}]}
    rows = {model.name: model.ensemble.schema.example() for model in models}
    return {
        "required": True,
        "content": {
            "application/json": {
                "schema": {
                    "type": "object",
                    "required": ["instances"],
                    "additionalProperties": False,
                    "properties": {
                        "instances": {"type": "array", "minItems": 1, "items": row},
                        "ids": IDS,
                    },
                },
                "examples": {name: {"value": {"instances": [row]}} for name, row in rows.items()},
            },
            "text/csv": {
                "schema": {"type": "string"},
                "examples": {name: {"value": _as_csv(row)} for name, row in rows.items()},
            },
        },
    }


def _row_schema(model: StoredModel) -> dict[str, Any]:
    columns = model.ensemble.schema.columns
    return {
        "title": f"A row for {model.name}",
        "type": "object",
        "required": model.ensemble.schema.reader.required,
        "properties": {column.name: column.json_schema() for column in columns},
    }


def _as_csv(row: dict[str, Any]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([row.keys(), row.values()])
    return text.getvalue()
