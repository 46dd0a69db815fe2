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
from votary.api.wording import wording_for
from votary.errors import VotaryError, quoted
from votary.service.scheduling import AbandonedError

MEDIA_TYPE = "application/problem+json"

# The statuses of a route that reads a body, and of a route that names a model.
BODY_FAULTS = (400, 408, 413, 415, 422, 429)
MODEL_FAULTS = (404, 409, 422, 429, 503)

_STATUSES: dict[type, int] = {
    errors.ParseError: 400,
    errors.NoKeyError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    ReadTimeoutError: 408,
    errors.TooLargeError: 413,
    errors.UnsupportedFormatError: 415,
    errors.InputError: 422,
    errors.BusyError: 429,
    errors.NotReadyError: 503,
    errors.StoreError: 409,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
_CLIENT_CLOSED_REQUEST = 499  # This is nginx's status for the log. No client is there to read it.
_MLFLOW_PATHS = ("/invocations", "/ping", "/health", "/version")
_MLFLOW_BAD_REQUESTS = (400, 413, 415, 422)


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
    """Describe errors for a route's `responses`. Every route may also answer 401 and 403."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {
        status: {"description": HTTPStatus(status).phrase, "content": content}
        for status in sorted({401, 403, *statuses})
    }


def problem(
    path: str,
    status: int,
    detail: str,
    headers: Mapping[str, str] | None = None,
    **extensions: Any,
) -> Response:
    """Return an error's response, in the shape that the path's protocol gives to errors.

    Only a problem document has a place for the `extensions`, and it leaves out empty ones.
    """
    media_type = "application/json"
    document: dict[str, Any]
    if path == "/v2" or path.startswith("/v2/"):
        document = {"error": detail}
    elif path in _MLFLOW_PATHS:
        code = "BAD_REQUEST" if status in _MLFLOW_BAD_REQUESTS else HTTPStatus(status).name
        document = {"error_code": code, "message": detail}
    else:
        media_type = MEDIA_TYPE
        title = HTTPStatus(status).phrase
        document = {"type": "about:blank", "title": title, "status": status, "detail": detail}
        document.update({key: value for key, value in extensions.items() if value})
    all_headers = dict(_HEADERS.get(status, {}))
    all_headers.update(headers or {})
    return Response(orjson.dumps(document), status, all_headers, media_type)


def problem_for(path: str, error: Exception) -> Response:
    """Return the response to any error that a request to this path has raised."""
    if isinstance(error, AbandonedError):
        return Response(status_code=_CLIENT_CLOSED_REQUEST)
    if isinstance(error, VotaryError):
        return _votary_problem(path, error)
    if isinstance(error, RequestValidationError):
        return _validation_problem(path, error)
    if isinstance(error, HTTPException):
        return _routing_problem(path, error)
    return problem(path, 500, "Votary met a fault of its own. The server's log has the details.")


def install_handlers(app: FastAPI) -> None:
    """Make FastAPI answer every error with `problem_for`."""

    async def handle(request: Request, error: Exception) -> Response:
        path = request.scope["path"].removeprefix(request.scope["root_path"])
        return problem_for(path, error)

    for kind in (VotaryError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, handle)


def _votary_problem(path: str, error: VotaryError) -> Response:
    wording = wording_for(path)
    extensions: dict[str, Any] = {
        "code": error.cause.code,
        "errors": [fault.to_json(wording) for fault in error.errors],
    }
    remedy = error.cause.remedy
    if remedy and remedy.option in wording.parameters:
        extensions["option"] = remedy.option
        extensions["choices"] = remedy.values
    return problem(path, _status_of(error), error.worded(wording), **extensions)


def _status_of(error: VotaryError) -> int:
    """Return the status of the error's nearest class that has one."""
    for kind in type(error).mro():
        if kind in _STATUSES:
            return _STATUSES[kind]
    return 422


def _validation_problem(path: str, error: RequestValidationError) -> Response:
    # FastAPI's own handler echoes the input, and fails on any input that JSON cannot hold.
    fault = error.errors()[0]
    # The location is the request's part, the parameter's name, and then the names of its types.
    part, *names = fault["loc"]
    name = str(names[0]) if names else ""
    return problem(path, 422, f"The {part} parameter {quoted(name)}: {fault['msg']}.")


def _routing_problem(path: str, error: HTTPException) -> Response:
    detail = f"{error.detail}: {quoted(path)}. /docs lists the routes and their methods."
    headers = dict(error.headers or {})
    if headers.get("Allow") == "GET":  # The gateway serves HEAD wherever there is GET.
        headers["Allow"] = "GET, HEAD"
    return problem(path, error.status_code, detail, headers)
