"""The Open Inference Protocol, version 2, over REST: what Triton's and KServe's clients speak."""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from importlib import metadata
from typing import Any, TypeAlias

from fastapi import APIRouter, Request, Response

from votary.api.bodies import Body
from votary.api.context import TheBody, TheService, check_ready, find_model, json_response, labelled
from votary.api.json_reading import parse_json
from votary.api.json_writing import to_json
from votary.api.problems import BODY_FAULTS, MODEL_FAULTS
from votary.api.protocols.adapter import field, read_query
from votary.api.protocols.openapi import (
    BOOLEAN,
    CELL,
    OPTIONAL_TEXT,
    TEXT,
    a_list,
    an_object,
    answers,
    in_query,
    set_examples,
)
from votary.api.protocols.tensors import DATATYPES, read_rows, read_tensors
from votary.api.wording import PROTOCOL_WORDING
from votary.ensemble.prediction import Prediction
from votary.errors import (
    InputError,
    NotFoundError,
    ParseError,
    UnsupportedFormatError,
    listed,
    quoted,
)
from votary.schema import Rows, Schema, Target
from votary.service.job import Job
from votary.store import StoredModel

router = APIRouter(tags=["Open Inference Protocol"])

_Endpoint: TypeAlias = Callable[..., Awaitable[Response]]

_MODEL_PATH = "/v2/models/{name}"
_VERSION_PATH = "/v2/models/{name}/versions/{version}"

_JSON_LENGTH_HEADER = "Inference-Header-Content-Length"
_WHOLE_NUMBER = re.compile(r"[0-9]{1,18}")
_ANY_ROWS = -1  # In a tensor's shape, this stands for any number of rows.
_LABEL_TYPES = {str: "BYTES", bool: "BOOL", int: "INT64", float: "FP64"}

_ERROR = an_object({"error": TEXT})
_FAULTS = (401, 403, *MODEL_FAULTS)
_TENSOR = {
    "name": TEXT,
    "datatype": {"type": "string", "enum": list(DATATYPES)},
    "shape": a_list({"type": "integer"}, minItems=1, maxItems=2),
}
_SERVER = an_object({"name": TEXT, "version": TEXT, "extensions": a_list(TEXT)})
_TENSORS = a_list(an_object(_TENSOR))
_METADATA = an_object(
    {
        "name": TEXT,
        "versions": a_list(TEXT),
        "platform": TEXT,
        "inputs": _TENSORS,
        "outputs": _TENSORS,
    }
)
_INPUT = an_object(_TENSOR, data=a_list({"anyOf": [CELL, a_list(CELL)]}))
_REQUEST = an_object(
    {"inputs": a_list(_INPUT)},
    id=OPTIONAL_TEXT,
    parameters={"type": ["object", "null"], "properties": {"combiner": OPTIONAL_TEXT}},
    outputs={"type": ["array", "null"], "items": an_object({"name": TEXT})},
)
_ANSWER = an_object(
    {
        "model_name": TEXT,
        "model_version": TEXT,
        "parameters": an_object({"combiner": TEXT}, warnings=TEXT, ids=TEXT),
        "outputs": a_list(an_object(_TENSOR | {"data": a_list(CELL)})),
    },
    id=TEXT,
)


@router.get("/v2", responses=answers(_SERVER, _ERROR, 401, 403))
def server_metadata() -> Response:
    """The server's name, version and extensions."""
    version = metadata.version("votary")
    return json_response(
        {"name": "votary", "version": version, "extensions": ["binary_tensor_data"]}
    )


@router.get("/v2/health/live")
async def server_live() -> dict[str, bool]:
    """The process is answering."""
    return {"live": True}


@router.get("/v2/health/ready", responses=answers(an_object({"ready": BOOLEAN}), _ERROR, 503))
async def server_ready(service: TheService) -> Response:
    """A model is loaded and warm."""
    check_ready(service)
    return json_response({"live": True, "ready": True})  # Clients differ on which they read.


def _model_route(
    method: str, suffix: str, responses: Any, *parameters: dict[str, Any], **extra: Any
) -> Callable[[_Endpoint], _Endpoint]:
    """Make a decorator that serves a route for both the current version and a numbered one."""
    version = {"name": "version", "in": "path", "required": True, "schema": TEXT}

    def decorate(endpoint: _Endpoint) -> _Endpoint:
        for path, path_parameters in ((_MODEL_PATH, []), (_VERSION_PATH, [version])):
            described = extra | {"parameters": [*path_parameters, *parameters]}
            router.add_api_route(
                path + suffix,
                endpoint,
                methods=[method],
                responses=responses,
                openapi_extra=described,
            )
        return endpoint

    return decorate


@_model_route("GET", "", answers(_METADATA, _ERROR, *_FAULTS))
async def model_metadata(request: Request, service: TheService, name: str) -> Response:
    """A model's versions, an input for each of its columns, and its outputs."""
    served = await service.find(name, _version(request))
    schema = served.model.ensemble.schema
    return json_response(
        {
            "name": name,
            "versions": [str(version) for version in service.catalog.versions(served)],
            "platform": "votary",
            "inputs": _describe_inputs(schema, _ANY_ROWS),
            "outputs": list(_describe_outputs(schema.target, _ANY_ROWS).values()),
        }
    )


@_model_route(
    "GET", "/ready", answers(an_object({"name": TEXT, "ready": BOOLEAN}), _ERROR, *_FAULTS)
)
async def model_ready(request: Request, service: TheService, name: str) -> Response:
    """The model is loaded and warm."""
    await service.find(name, _version(request))
    return json_response({"name": name, "ready": True})


@_model_route(
    "POST",
    "/infer",
    answers(_ANSWER, _ERROR, *_FAULTS, *BODY_FAULTS),
    *in_query(strict=BOOLEAN, id=TEXT, record=BOOLEAN),
    requestBody={"required": True, "content": {"application/json": {"schema": _REQUEST}}},
)
async def infer(request: Request, service: TheService, body: TheBody, name: str) -> Response:
    """Score one `[rows, columns]` tensor, or a tensor for each column. Binary tensors work too."""
    inference = _Inference(body, request.headers.get(_JSON_LENGTH_HEADER))
    query = await read_query(
        service, request.scope, body, inference.read_combiner, model=name, version=_version(request)
    )
    served = await find_model(service, query, request.scope)
    job = Job(
        served,
        query,
        decode=inference.decode,
        encode=partial(inference.encode, query.id is None),
        light=body.is_light,
    )
    answer = await labelled(service.answer(job), job, request.scope)
    return json_response(answer)


def add_examples(paths: dict[str, Any], model: StoredModel) -> None:
    """Give the model's routes, in an OpenAPI document, requests that work for this model."""
    schema = model.ensemble.schema
    row = schema.example()
    inputs = _describe_inputs(schema, rows=1)
    for tensor in inputs:
        tensor["data"] = [row[tensor["name"]]]
        if isinstance(row[tensor["name"]], str):  # A small percentage needs its sign.
            tensor["datatype"] = "BYTES"
    for path, operations in paths.items():
        if path.startswith(_MODEL_PATH):
            set_examples(operations, {"inputs": inputs}, version=str(model.version))


class _Inference:
    """One request to /infer. `decode` notes what `encode` needs to answer it."""

    def __init__(self, body: Body, json_length: str | None) -> None:
        if body.is_table:
            raise UnsupportedFormatError("This route takes tensors. Send a table to /predict.")
        self._body = body
        self._json_end = _json_end(json_length, len(body.content))
        self._id: str | None = None
        self._outputs: list[dict[str, Any]] = []

    def read_combiner(self) -> str | None:
        """Check the body's parameters, and return its combiner."""
        parameters = field(self._parse(), "parameters", dict, "the body", required=False) or {}
        # Clients add parameters of their own. Ignoring these two would give a wrong answer.
        misplaced = [name for name in ("threshold", "weights") if name in parameters]
        if misplaced:
            raise InputError(f"Give {listed(misplaced)} in the query, not in 'parameters'.")
        combiner: str | None = field(parameters, "combiner", str, "'parameters'", required=False)
        return combiner

    def decode(self, schema: Schema) -> Rows:
        """Read the body's rows, and note its id and the outputs that it asks for."""
        document = self._parse()
        binary = memoryview(self._body.content)[self._json_end :]
        self._id = field(document, "id", str, "the body", required=False)
        tensors = read_tensors(field(document, "inputs", list, "the body"), binary)
        rows = read_rows(tensors, schema, self._body)
        wanted = field(document, "outputs", list, "the body", required=False) or []
        offered = _describe_outputs(schema.target, len(rows.values))
        self._outputs = _choose_outputs(wanted, offered)
        return rows

    def encode(
        self, shows_ids: bool, model: StoredModel, rows: Rows, prediction: Prediction
    ) -> bytes:
        """Write the chosen outputs as tensors, in JSON."""
        data: dict[str, Any] = {"predict": prediction.predictions.tolist()}
        if prediction.probabilities is not None:
            data["predict_proba"] = prediction.probabilities.ravel()
        parameters = {"combiner": prediction.combiner}
        if prediction.warnings:  # A parameter cannot be a list.
            lines = [
                warning.place + warning.worded(PROTOCOL_WORDING) for warning in prediction.warnings
            ]
            parameters["warnings"] = "\n".join(lines)
        if shows_ids and rows.ids:  # The server made them up, so they hold no comma.
            parameters["ids"] = ",".join(rows.ids)

        answer: dict[str, Any] = {"model_name": model.name, "model_version": str(model.version)}
        if self._id is not None:
            answer["id"] = self._id
        answer["parameters"] = parameters
        answer["outputs"] = [output | {"data": data[output["name"]]} for output in self._outputs]
        return to_json(answer, len(prediction.predictions))

    def _parse(self) -> Any:
        return parse_json(self._body.content[: self._json_end], self._body.settings.max_rows)


def _json_end(json_length: str | None, body_size: int) -> int:
    """Return where a body's JSON ends and its binary tensors begin, from the header's value."""
    if json_length is None:
        return body_size
    if not _WHOLE_NUMBER.fullmatch(json_length) or int(json_length) > body_size:
        raise ParseError(
            f"{_JSON_LENGTH_HEADER} must be a number of bytes, at most the body's "
            f"{body_size:,}, not {quoted(json_length)}."
        )
    return int(json_length)


def _version(request: Request) -> int | None:
    """Return the version that the path names, if it names one."""
    text = request.path_params.get("version")
    if text is None:
        return None
    if not _WHOLE_NUMBER.fullmatch(text):
        raise NotFoundError(f"There is no version {quoted(text)}. Versions are '1', '2' and so on.")
    return int(text)


def _describe_inputs(schema: Schema, rows: int) -> list[dict[str, Any]]:
    """Describe an input tensor for each column."""
    return [
        _tensor(column.name, "FP64" if column.json_type == "number" else "BYTES", rows)
        for column in schema.columns
    ]


def _describe_outputs(target: Target, rows: int) -> dict[str, dict[str, Any]]:
    """Describe the output tensors that a model offers, by name."""
    if not target.classes:
        return {"predict": _tensor("predict", "FP64", rows)}
    return {
        "predict": _tensor("predict", _LABEL_TYPES[type(target.classes[0])], rows),
        "predict_proba": _tensor("predict_proba", "FP64", rows, len(target.classes)),
    }


def _choose_outputs(wanted: list[Any], offered: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """Return the outputs that a request asks for, or all of them if it names none."""
    chosen = {}
    for entry in wanted:
        name = field(entry, "name", str, "each output")
        if name not in offered:
            raise InputError(f"There is no output {quoted(name)}. Choose from {listed(offered)}.")
        parameters = field(entry, "parameters", dict, "each output", required=False) or {}
        if parameters.get("classification"):
            raise InputError("The classification extension is not offered. Ask for 'predict'.")
        chosen[name] = offered[name]
    return list((chosen or offered).values())


def _tensor(name: str, datatype: str, *shape: int) -> dict[str, Any]:
    return {"name": name, "datatype": datatype, "shape": shape}
