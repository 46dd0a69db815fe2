"""The outermost ASGI application: request ids, keys, metrics, the log, and the way to /predict.

FastAPI's routing and middleware cost several times what a prediction does, so `/predict` is
called from here. FastAPI still describes it, and serves every other route.
"""

import itertools
import logging
import re
import secrets
import time
from functools import cached_property

from opentelemetry import trace
from starlette.types import ASGIApp, Receive, Scope, Send

from votary.api.context import AUTHORISED, MODEL_LABELS
from votary.api.exchange import Exchange
from votary.api.keys import ApiKeys, is_open
from votary.api.problems import problem
from votary.api.routes import predict
from votary.api.uploads import CLAIM
from votary.errors import VotaryError
from votary.service.budget import Claim
from votary.service.logs import RequestRecord
from votary.service.scheduling import CALLER_LEFT
from votary.service.service import Service

logger = logging.getLogger("votary")

_CLIENT_ID = re.compile(rb"[\w.:=-]{1,128}")
_NO_KEY = "A valid API key is needed, as `Authorization: Bearer KEY` or `X-API-Key: KEY`."
_NO_MODEL = ("", "", "")
_PAGES = ("/", "/docs/")  # Their links are relative, so a last slash matters.


class Gateway:
    def __init__(self, routes: ASGIApp, service: Service) -> None:
        self._routes = routes
        self._service = service
        self._keys = ApiKeys(service.settings.api_keys)
        self._root_path = service.settings.root_path
        prefix = secrets.token_hex(6).encode()
        self._ids = (b"%s-%x" % (prefix, number) for number in itertools.count(1))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._routes(scope, receive, send)
        started, headers, method = time.perf_counter(), dict(scope["headers"]), scope["method"]
        path = scope["path"].removeprefix(scope.setdefault("root_path", ""))
        direct = path == "/predict" and method == "POST" and not self._is_traced
        if not direct:
            scope, path = self._for_router(scope, path)
        request_id = headers.get(b"x-request-id")
        if not (request_id and _CLIENT_ID.fullmatch(request_id)):
            request_id = next(self._ids)
        claim = scope[CLAIM] = Claim(self._service.budget)
        exchange = Exchange(scope, receive, send, path, request_id, claim)
        caller = CALLER_LEFT.set(exchange.client_left)

        try:
            scope[AUTHORISED] = self._keys.admit(headers)
            if not (scope[AUTHORISED] or is_open(path)):
                await problem(path, 401, _NO_KEY)(scope, receive, exchange.send)
            elif direct:
                await exchange.send_json(await predict.answer(self._service, scope, receive))
            else:
                await self._routes(scope, receive, exchange.send)
        except Exception as error:
            if not isinstance(error, VotaryError):
                logger.exception("Request %s failed.", request_id.decode())
            if not exchange.status:
                await exchange.send_problem(error)
        finally:
            claim.release()
            CALLER_LEFT.reset(caller)

        route = path if path == "/predict" else getattr(scope.get("route"), "path", "(other)")
        seconds, model_labels = time.perf_counter() - started, scope.get(MODEL_LABELS, _NO_MODEL)
        self._service.metrics.count_request(route, exchange.status, model_labels, seconds)
        answered = method, route, exchange.status, seconds, model_labels
        self._service.request_log.add(RequestRecord(time.time(), request_id.decode(), *answered))
        return None

    @cached_property
    def _is_traced(self) -> bool:
        """FastAPI makes the spans, so then /predict must go through it too."""
        untraced = trace.ProxyTracerProvider | trace.NoOpTracerProvider
        return not isinstance(trace.get_tracer_provider(), untraced)

    def _for_router(self, scope: Scope, path: str) -> tuple[Scope, str]:
        """The request as its route expects it, and its path below the root.

        HEAD is a GET, whose body the server leaves out. A last slash is ignored: only the proxy
        knows the scheme and the host that a redirect would need.
        """
        path = (path if path in _PAGES else path.rstrip("/")) or "/"
        root = self._root_path or scope["root_path"]
        method = "GET" if scope["method"] == "HEAD" else scope["method"]
        return {**scope, "method": method, "root_path": root, "path": root + path}, path
