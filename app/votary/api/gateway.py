"""The outermost ASGI application: request ids, keys, metrics, the log, and the way to /predict.

FastAPI's routing and middleware cost several times what a prediction does, so `/predict` is
called from here, unless the `Shortcut` has answered it. FastAPI still describes `/predict`, and
serves every other route.
"""

import asyncio
import logging
import time

from starlette.types import ASGIApp, Receive, Scope, Send

from votary.api.accounts import NO_MODEL, RequestAccounts
from votary.api.admission import Admission
from votary.api.connection import SHORTCUT
from votary.api.context import MODEL_LABELS, json_response
from votary.api.exchange import Exchange
from votary.api.routes import predict
from votary.api.shortcut import SUBMITTED, Shortcut, Submitted
from votary.api.uploads import CLAIM
from votary.errors import NotReadyError, VotaryError
from votary.service.budget import Claim
from votary.service.callers import CALLER, STRANGER
from votary.service.scheduling import CALLER_LEFT
from votary.service.service import Service

logger = logging.getLogger("votary")

_PAGES = ("/", "/docs/")  # The links in these pages are relative, so a last slash matters.


class Gateway:
    """Wraps the FastAPI application in what every request needs."""

    def __init__(self, routes: ASGIApp, service: Service) -> None:
        self._routes = routes
        self._service = service
        self._admission = Admission(service)
        self._root_path = service.settings.root_path
        self._accounts = RequestAccounts(service)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await self._serve(scope, receive, send)
            return
        # The lifespan's state reaches every connection.
        state = scope.get("state", {})
        state[SHORTCUT] = Shortcut(self._service, self._admission, self._accounts)
        await self._routes(scope, receive, send)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        submitted: Submitted | None = scope.pop(SUBMITTED, None)
        started = submitted.started if submitted else time.perf_counter()
        headers = dict(scope["headers"])
        method = scope["method"]
        path = scope["path"].removeprefix(scope.setdefault("root_path", ""))
        skips_router = path == "/predict" and method == "POST" and not self._accounts.are_traced
        if not skips_router:
            path = _without_last_slash(path)
            scope = self._scope_for_router(scope, path)

        request_id = self._accounts.id_for(headers)
        claim = Claim(self._service.budget)
        scope[CLAIM] = claim
        exchange = Exchange(scope, receive, send, path, request_id, claim)
        token = CALLER_LEFT.set(exchange.wait_until_client_leaves)
        caller_token = CALLER.set(STRANGER)
        try:
            if not submitted:  # The shortcut has admitted what it submitted.
                CALLER.set(self._admission.admit(scope, headers, path))
            if submitted:
                await json_response(await submitted.answer)(scope, receive, exchange.send)
            elif skips_router:
                answer = await predict.answer(self._service, scope, receive)
                await json_response(answer)(scope, receive, exchange.send)
            else:
                await self._routes(scope, receive, exchange.send)
        except asyncio.CancelledError:  # uvicorn cancels the requests that outlast a shutdown.
            if exchange.status:
                raise
            await exchange.send_problem(
                NotReadyError("The server stopped before it could answer. Send the request again.")
            )
        except Exception as error:
            if not isinstance(error, VotaryError):
                logger.exception("Request %s failed.", request_id.decode())
            if not exchange.status:
                await exchange.send_problem(error)
        finally:
            claim.release()
            CALLER_LEFT.reset(token)
            CALLER.reset(caller_token)

        route = _route_template(scope, path)
        labels = scope.get(MODEL_LABELS, NO_MODEL)
        self._accounts.add(request_id, started, method, route, exchange.status, labels)

    def _scope_for_router(self, scope: Scope, path: str) -> Scope:
        """Return the request as its route expects it. `path` is the path below the root."""
        root = self._root_path or scope["root_path"]
        # HEAD is a GET whose body the server leaves out.
        method = "GET" if scope["method"] == "HEAD" else scope["method"]
        return {**scope, "method": method, "root_path": root, "path": root + path}


def _without_last_slash(path: str) -> str:
    """Ignore a last slash. A redirect would need the scheme and host, which only a proxy knows."""
    if path in _PAGES:
        return path
    return path.rstrip("/") or "/"


def _route_template(scope: Scope, path: str) -> str:
    """Return the route's name for the metrics and the log, such as /models/{name}."""
    if path == "/predict":
        return path
    return getattr(scope.get("route"), "path", "(other)")
