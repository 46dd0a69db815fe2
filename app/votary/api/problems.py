"""Errors as HTTP answers: RFC 9457 problem documents, or a protocol's own shape."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field
from starlette.exceptions import HTTPException

from votary import errors
from votary.api.uploads import ReadTimeoutError
from votary.errors import Remedy, VotaryError
from votary.service.scheduling import AbandonedError
from votary.support.text import spelled

MEDIA_TYPE = "application/problem+json"

_STATUSES: dict[type, int] = {
    errors.ParseError: 400,
    errors.NotFoundError: 404,
    ReadTimeoutError: 408,
    errors.TooLargeError: 413,
    errors.UnsupportedFormatError: 415,
    errors.InputError: 422,
    errors.BusyError: 429,
    errors.NotReadyError: 503,
    errors.StoreError: 409,
}
_READING_ROUTES = ("/impurity", "/playground")  # The others follow a model, and take no options.
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


class NoticeAnswer(BaseModel):
    """A warning or a fault, and where it is. Rows count from 0."""

    model_config = ConfigDict(title="Notice")

    row: int | None
    column: str | None
    message: str


class Problem(BaseModel):
    """An RFC 9457 problem document."""

    type: str
    title: str
    status: int
    detail: str
    code: str = Field("", description="The kind of fault.")
    option: str = Field("", description="The query parameter that settles it, if one does.")
    choices: list[str | bool] = Field([], description="That parameter's values, if they are few.")
    errors: list[NoticeAnswer] = []


def problem_responses(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`. Every route may also answer 401."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {
        status: {"description": HTTPStatus(status).phrase, "content": content}
        for status in sorted({401, *statuses})
    }


# What a route that reads a body, or one that names a model, may answer.
BODY_FAULTS = (400, 408, 413, 415, 422, 429)
MODEL_FAULTS = (404, 409, 422, 429, 503)


def problem(
    path: str, status: int, detail: str, headers: Mapping[str, str] | None = None, **more: Any
) -> Response:
    media_type = "application/json"
    document: dict[str, Any]
    if path == "/v2" or path.startswith("/v2/"):
        document = {"error": detail}
    elif path in ("/invocations", "/ping", "/health", "/version"):
        code = "BAD_REQUEST" if status in (400, 413, 415, 422) else HTTPStatus(status).name
        document = {"error_code": code, "message": detail}
    else:
        media_type, title = MEDIA_TYPE, HTTPStatus(status).phrase
        document = {"type": "about:blank", "title": title, "status": status, "detail": detail}
        document |= {key: value for key, value in more.items() if value}
    all_headers = {**_HEADERS.get(status, {}), **(headers or {})}
    return Response(orjson.dumps(document), status, all_headers, media_type)


def problem_for(path: str, error: Exception) -> Response:
    if isinstance(error, AbandonedError):
        return Response(status_code=499)  # As nginx logs it. Nobody is there to read it.
    if isinstance(error, VotaryError):
        status = next((_STATUSES[kind] for kind in type(error).mro() if kind in _STATUSES), 422)
        wording = as_parameters if path.startswith(_READING_ROUTES) else _as_headers
        more: dict[str, Any] = {
            "code": error.cause.code,
            "errors": [f.to_json(wording) for f in error.errors],
        }
        if (remedy := error.cause.remedy) and wording is as_parameters:
            more |= {"option": remedy.option, "choices": remedy.values}
        return problem(path, status, error.worded(wording), None, **more)
    if isinstance(error, RequestValidationError):
        # FastAPI's own handler echoes the input, and fails on any that JSON cannot hold.
        fault = error.errors()[0]
        part, *place = fault["loc"]  # After the parameter's name come those of its types.
        name = errors.quoted(str(place[0]) if place else "")
        return problem(path, 422, f"The {part} parameter {name}: {fault['msg']}.")
    if isinstance(error, HTTPException):
        detail = f"{error.detail}: {errors.quoted(path)}. /docs lists the routes and their methods."
        headers = dict(error.headers or {})
        if headers.get("Allow") == "GET":  # The gateway serves HEAD wherever there is GET.
            headers["Allow"] = "GET, HEAD"
        return problem(path, error.status_code, detail, headers)
    return problem(path, 500, "Votary met a fault of its own. The server's log has the details.")


def as_parameters(remedy: Remedy) -> str:
    settings = (f"{remedy.option}={spelled(value)}" for value in remedy.values)
    return " or ".join(f"`{setting}`" for setting in settings) or f"`{remedy.option}`"


def _as_headers(remedy: Remedy) -> str | None:
    return "the Content-Type's charset" if remedy.option == "encoding" else None


def install_handlers(app: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> Response:
        return problem_for(request.scope["path"].removeprefix(request.scope["root_path"]), error)

    for kind in (VotaryError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, handle)
