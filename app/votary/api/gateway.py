"""The outermost ASGI application: request ids, keys, metrics, the log, and the way to /predict.

FastAPI's routing and middleware cost several times what a prediction does, so `/predict` is
called from here. FastAPI still describes it, and serves every other route.
"""

import itertools
import logging
import re
import secrets
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from votary.api.context import AUTHORISED, MODEL_LABELS
from votary.api.keys import ApiKeys, is_open
from votary.api.problems import problem, problem_for
from votary.api.routes import predict
from votary.errors import VotaryError
from votary.service.logs import RequestRecord
from votary.service.service import Service

logger = logging.getLogger("votary")

_CLIENT_ID = re.compile(rb"[\w.:=-]{1,128}")
_NO_KEY = "A valid API key is needed, as `Authorization: Bearer KEY` or `X-API-Key: KEY`."
_NO_MODEL = ("", "", "")


class Gateway:
    def __init__(self, routes: ASGIApp, service: Service) -> None:
        self._routes = routes
        self._service = service
        self._keys = ApiKeys(service.settings.api_keys)
        prefix = secrets.token_hex(6).encode()
        self._ids = (b"%s-%x" % (prefix, number) for number in itertools.count(1))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._routes(scope, receive, send)
        started, headers, status = time.perf_counter(), dict(scope["headers"]), 0
        path = scope["path"].removeprefix(scope.setdefault("root_path", ""))
        request_id = headers.get(b"x-request-id")
        if not (request_id and _CLIENT_ID.fullmatch(request_id)):
            request_id = next(self._ids)

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
            await send(message)

        try:
            scope[AUTHORISED] = self._keys.admit(headers)
            if not (scope[AUTHORISED] or is_open(path)):
                await problem(path, 401, _NO_KEY)(scope, receive, send_with_id)
            elif path == "/predict" and scope["method"] == "POST":
                await _send_json(await predict.answer(self._service, scope, receive), send_with_id)
            else:
                await self._routes(scope, receive, send_with_id)
        except Exception as error:
            if not isinstance(error, VotaryError):
                logger.exception("Request %s failed.", request_id.decode())
            if not status:
                await problem_for(path, error)(scope, receive, send_with_id)

        route = path if path == "/predict" else getattr(scope.get("route"), "path", "(other)")
        seconds, model_labels = time.perf_counter() - started, scope.get(MODEL_LABELS, _NO_MODEL)
        self._service.metrics.count_request(route, status, model_labels, seconds)
        answered = scope["method"], route, status, seconds, model_labels
        self._service.request_log.add(RequestRecord(time.time(), request_id.decode(), *answered))
        return None


async def _send_json(body: bytes, send: Send) -> None:
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": body})
