"""The outermost ASGI application: request ids, keys, metrics, the log, and the way to /predict.

FastAPI's routing and middleware cost several times what a prediction does, so `/predict` is
called from here, unless it is small enough for the `Shortcut`. FastAPI still describes it, and
serves every other route.
"""

import logging
import time

from starlette.types import ASGIApp, Receive, Scope, Send

from votary.api.accounts import RequestAccounts
from votary.api.connection import SHORTCUT
from votary.api.context import AUTHORISED, MODEL_LABELS, json_response
from votary.api.exchange import Exchange
from votary.api.keys import ApiKeys, is_open
from votary.api.problems import problem
from votary.api.routes import predict
from votary.api.shortcut import Shortcut
from votary.api.uploads import CLAIM
from votary.errors import VotaryError
from votary.service.budget import Claim
from votary.service.scheduling import CALLER_LEFT
from votary.service.service import Service

logger = logging.getLogger("votary")

_NO_KEY = "A valid API key is needed, as `Authorization: Bearer KEY` or `X-API-Key: KEY`."
_NO_MODEL = ("", "", "")
_PAGES = ("/", "/docs/")  # Their links are relative, so a last slash matters.


class Gateway:
    def __init__(self, routes: ASGIApp, service: Service) -> None:
        self._routes = routes
        self._service = service
        self._keys = ApiKeys(service.settings.api_keys)
        self._root_path = service.settings.root_path
        self._accounts = RequestAccounts(service)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":  # The lifespan's state reaches every connection.
            scope.get("state", {})[SHORTCUT] = Shortcut(self._service, self._keys, self._accounts)
            return await self._routes(scope, receive, send)
        started, headers, method = time.perf_counter(), dict(scope["headers"]), scope["method"]
        path = scope["path"].removeprefix(scope.setdefault("root_path", ""))
        direct = path == "/predict" and method == "POST" and not self._accounts.are_traced
        if not direct:
            scope, path = self._for_router(scope, path)
        request_id = self._accounts.id_for(headers)
        claim = scope[CLAIM] = Claim(self._service.budget)
        exchange = Exchange(scope, receive, send, path, request_id, claim)
        caller = CALLER_LEFT.set(exchange.client_left)

        try:
            scope[AUTHORISED] = self._keys.admit(headers)
            if not (scope[AUTHORISED] or is_open(path)):
                await problem(path, 401, _NO_KEY)(scope, receive, exchange.send)
            elif direct:
                answer = await predict.answer(self._service, scope, receive)
                await json_response(answer)(scope, receive, exchange.send)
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
        labels = scope.get(MODEL_LABELS, _NO_MODEL)
        return self._accounts.add(request_id, started, method, route, exchange.status, labels)

    def _for_router(self, scope: Scope, path: str) -> tuple[Scope, str]:
        """The request as its route expects it, and its path below the root.

        HEAD is a GET, whose body the server leaves out. A last slash is ignored: only the proxy
        knows the scheme and the host that a redirect would need.
        """
        path = (path if path in _PAGES else path.rstrip("/")) or "/"
        root = self._root_path or scope["root_path"]
        method = "GET" if scope["method"] == "HEAD" else scope["method"]
        return {**scope, "method": method, "root_path": root, "path": root + path}, path
