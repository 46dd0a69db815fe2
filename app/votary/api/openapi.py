"""The OpenAPI document, with the loaded models' own columns, combiners and examples."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from votary.api import protocols
from votary.api.problems import Problem
from votary.api.protocols.openapi import CELL, IDS
from votary.api.query import describe_query
from votary.ensemble.combiners import COMBINERS
from votary.schema import Label
from votary.service.query import Routes
from votary.store import StoredModel

_TAKES_ROWS = "x-takes-rows"  # Marks an operation for `build_document`, which removes the mark.
_EXAMPLE_ID = "order-17"
_SECURITY_SCHEMES = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "key": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
}


def takes_rows(route: Routes) -> dict[str, Any]:
    """Return the `openapi_extra` of a route that takes the body of /predict."""
    return {_TAKES_ROWS: route.value}


def example(body: object, **parameters: Iterable[str]) -> dict[str, Any]:
    """Return a named example of a body, with the values of the query parameters that it goes with.

    `/docs` keeps the two in step, and takes the first value where it must choose one.
    """
    goes_with = {name: list(values) for name, values in parameters.items()}
    return {"value": body, "x-goes-with": goes_with}


def build_document(
    base: dict[str, Any], models: Sequence[StoredModel], default: str | None, *, guarded: bool
) -> dict[str, Any]:
    """Complete FastAPI's document. The first example shown is for the default model."""
    document = deepcopy(base)
    models = sorted(models, key=lambda model: model.name != default)

    problem = Problem.model_json_schema(ref_template="#/components/schemas/{model}")
    schemas = document["components"]["schemas"]
    schemas.update(problem.pop("$defs"))
    schemas["Problem"] = problem

    for operations in document["paths"].values():
        for operation in operations.values():
            if _TAKES_ROWS in operation:
                route = Routes(operation.pop(_TAKES_ROWS))
                operation["parameters"] = _query_parameters(route, models, default)
                operation["requestBody"] = _request_body(models)
            elif models:
                _add_path_examples(operation, models)
            _keep_examples_unrecorded(operation)
    if models:
        _add_feedback_examples(document["paths"]["/feedback"]["post"], models, default)
        protocols.add_examples(document["paths"], models[0])
    if guarded:
        document["components"]["securitySchemes"] = _SECURITY_SCHEMES
        document["security"] = [{name: []} for name in _SECURITY_SCHEMES]
    return document


def _keep_examples_unrecorded(operation: dict[str, Any]) -> None:
    """Have examples sent with `record=false`. A made-up row or outcome would skew the monitor."""
    for parameter in operation.get("parameters", []):
        if parameter["name"] == "record":
            parameter["example"] = False


def _add_feedback_examples(
    operation: dict[str, Any], models: Sequence[StoredModel], default: str | None
) -> None:
    parameters = {parameter["name"]: parameter for parameter in operation["parameters"]}
    _offer_models(parameters["model"], models, default)
    json_examples = {}
    csv_examples = {}
    for model in models:
        outcome = _example_outcome(model)
        body = {"ids": [_EXAMPLE_ID], "targets": [outcome]}
        table = as_csv([{"id": _EXAMPLE_ID, model.ensemble.schema.target.name: outcome}])
        json_examples[model.name] = example(body, model=[model.name])
        csv_examples[model.name] = example(table, model=[model.name])
    content = operation["requestBody"]["content"]
    content["application/json"]["examples"] = json_examples
    content["text/csv"]["examples"] = csv_examples


def _example_outcome(model: StoredModel) -> Label:
    """Return a class, or a round number of the target's usual size."""
    classes = model.ensemble.schema.target.classes
    if classes:
        return classes[0]
    return float(f"{np.median(model.ensemble.validation.targets):.2g}")


def _add_path_examples(operation: dict[str, Any], models: Sequence[StoredModel]) -> None:
    """Give the path's parameters, such as the model's name, examples that work."""
    parameters = operation.get("parameters", [])
    examples = {"name": models[0].name}
    if any(parameter["name"] == "member" for parameter in parameters):
        examples = _single_tree_example(models) or examples
    for parameter in parameters:
        if parameter["in"] == "path" and parameter["name"] in examples:
            parameter["example"] = examples[parameter["name"]]


def _single_tree_example(models: Sequence[StoredModel]) -> dict[str, str] | None:
    """Return the path's parameters for the first member that is a single tree."""
    for model in models:
        for name, pipeline in model.ensemble.pipelines.items():
            if getattr(pipeline.member, "sizes", None) is not None:
                return {"name": model.name, "member": name}
    return None


def _query_parameters(
    route: Routes, models: Sequence[StoredModel], default: str | None
) -> list[dict[str, Any]]:
    """Describe a route's query, with the choices that the loaded models give."""
    parameters = describe_query(route)
    if models:
        _offer_models(parameters["model"], models, default)
        _offer_combiners(parameters["combiner"], models)
    return list(parameters.values())


def _offer_models(
    parameter: dict[str, Any], models: Sequence[StoredModel], default: str | None
) -> None:
    names = [model.name for model in models]
    parameter["schema"]["enum"] = names
    if len(names) > 1 and default not in names:
        parameter["schema"]["default"] = names[0]
        parameter["required"] = True


def _offer_combiners(parameter: dict[str, Any], models: Sequence[StoredModel]) -> None:
    """List the models' combiners, and say in Markdown which go with which models."""
    offered: set[str] = set()
    alike_models = defaultdict(list)
    for model in models:
        combiners = tuple(model.ensemble.combiners)
        offered.update(combiners)
        alike_models[model.ensemble.schema.target.task, combiners].append(f"`{model.name}`")
    parameter["schema"]["enum"] = [name for name in COMBINERS if name in offered]
    for (task, combiners), names in alike_models.items():
        parameter["description"] += f"\n- For {task} ({', '.join(names)}): {', '.join(combiners)}."


def _request_body(models: Sequence[StoredModel]) -> dict[str, Any]:
    json_examples = {}
    csv_examples = {}
    for model in models:
        row = model.ensemble.schema.example()
        parameters = {"model": [model.name], "combiner": ["", *model.ensemble.combiners]}
        json_examples[model.name] = example({"instances": [row]}, **parameters)
        csv_examples[model.name] = example(as_csv([row]), **parameters)
    return {
        "required": True,
        "content": {
            "application/json": {"schema": _body_schema(models), "examples": json_examples},
            "text/csv": {"schema": {"type": "string"}, "examples": csv_examples},
        },
    }


def _body_schema(models: Sequence[StoredModel]) -> dict[str, Any]:
    objects = [_row_schema(model) for model in models] or [{"type": "object"}]
    array = {"title": "Values in column order", "type": "array", "items": CELL}
    instances = {"type": "array", "minItems": 1, "items": {"anyOf": [*objects, array]}}
    return {
        "type": "object",
        "required": ["instances"],
        "additionalProperties": False,
        "properties": {"instances": instances, "ids": IDS},
    }


def _row_schema(model: StoredModel) -> dict[str, Any]:
    schema = model.ensemble.schema
    return {
        "title": f"A row for {model.name}",
        "type": "object",
        "required": schema.reader.required,
        "properties": {column.name: column.json_schema() for column in schema.columns},
    }


def as_csv(rows: Sequence[dict[str, Any]]) -> str:
    """Return an example's rows, which have the same keys, as CSV with a header."""
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
