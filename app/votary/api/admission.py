"""Whether a request may come in: its key, and the scope that its route needs."""

from collections.abc import Mapping
from typing import Any

from starlette.routing import compile_path

from votary.api.other_sites import SiteGuard
from votary.errors import ForbiddenError, NoKeyError, NotReadyError, listed, quoted
from votary.service.callers import STRANGER, UNRESTRICTED, Caller
from votary.service.service import Service
from votary.store.keys import KeyScope

OPEN: frozenset[KeyScope] = frozenset()  # For probes, and pages that hold no data.
PREDICT = frozenset([KeyScope.PREDICT])
FEEDBACK = frozenset([KeyScope.FEEDBACK])
READ = frozenset([KeyScope.READ])
METRICS = frozenset([KeyScope.METRICS])
DESCRIBE = PREDICT | READ  # A client needs a model's columns before it can send a row.

# A key needs one of its route's scopes. A path that is not here needs them all.
ROUTE_SCOPES = {
    "/predict": PREDICT,
    "/explain": PREDICT,
    "/combine": PREDICT,
    "/invocations": PREDICT,
    "/v2/models/{name}/infer": PREDICT,
    "/v2/models/{name}/versions/{version}/infer": PREDICT,
    "/impurity": PREDICT,
    "/impurity/{operation}": PREDICT,
    "/playground/columns": PREDICT,
    "/playground/models/{name}/places": PREDICT,
    "/feedback": FEEDBACK,
    "/models/{name}/predictions/{id:path}": READ,
    "/models/{name}/monitor": READ,
    "/models/{name}/rollout": READ,
    "/models/{name}/report": READ,
    "/models/{name}/members/{member}/tree": READ,
    "/metrics": METRICS,
    "/models": DESCRIBE,
    "/models/{name}": DESCRIBE,
    "/combiners": DESCRIBE,
    "/playground/models/{name}": DESCRIBE,
    "/version": DESCRIBE,
    "/v2": DESCRIBE,
    "/v2/models/{name}": DESCRIBE,
    "/v2/models/{name}/ready": DESCRIBE,
    "/v2/models/{name}/versions/{version}": DESCRIBE,
    "/v2/models/{name}/versions/{version}/ready": DESCRIBE,
    "/": OPEN,
    "/docs": OPEN,
    "/docs/": OPEN,
    "/openapi.json": OPEN,
    "/favicon.ico": OPEN,
    "/static/{file:path}": OPEN,
    "/ping": OPEN,
    "/health": OPEN,
    "/health/{probe}": OPEN,
    "/v2/health/{probe}": OPEN,
}
_PATTERNS = [(compile_path(route)[0], scopes) for route, scopes in ROUTE_SCOPES.items()]

_NO_KEY = "A valid API key is needed, as `Authorization: Bearer KEY` or `X-API-Key: KEY`."
_KEYS_UNKNOWN = "The store's keys could not be read, so no key can be checked. The log says why."


def scopes_for(path: str) -> frozenset[KeyScope] | None:
    """Return the scopes of which a path needs one, or None for a path that is no route's."""
    scopes = ROUTE_SCOPES.get(path)
    if scopes is not None:
        return scopes
    return next((scopes for pattern, scopes in _PATTERNS if pattern.match(path)), None)


class Admission:
    """Decides, for both transports, who a request's caller is and whether the route is theirs."""

    def __init__(self, service: Service) -> None:
        self._keys = service.catalog.keys
        self._sites = SiteGuard(service.settings)

    def admit(self, scope: Mapping[str, Any], headers: Mapping[bytes, bytes], path: str) -> Caller:
        """Return a request's caller, or raise the error to answer it with."""
        if not self._keys.are_required:
            self._sites.check(scope, headers)
            return UNRESTRICTED
        caller = self._identify(headers)
        if caller is UNRESTRICTED:
            return caller
        scopes = scopes_for(path)
        if scopes is OPEN or (scopes and not scopes.isdisjoint(caller.scopes)):
            return caller
        if caller is STRANGER:
            raise NoKeyError(_NO_KEY) if self._keys.are_known else NotReadyError(_KEYS_UNKNOWN)
        if scopes is None and caller.scopes == UNRESTRICTED.scopes:
            return caller
        needed = " or ".join(sorted(scopes)) if scopes else "every scope"
        held = listed(sorted(map(str, caller.scopes)))
        raise ForbiddenError(
            f"The key {quoted(caller.key_name)} has the scopes {held}. This route needs {needed}."
        )

    def _identify(self, headers: Mapping[bytes, bytes]) -> Caller:
        """Look a request's key up. A proxy may have used one of the two headers for itself."""
        key = headers.get(b"x-api-key")
        if key:
            caller = self._keys.caller_with(key.strip())
            if caller is not STRANGER:
                return caller
        authorization = headers.get(b"authorization", b"")
        if authorization[:7].lower() != b"bearer ":
            return STRANGER
        return self._keys.caller_with(authorization[7:].strip())
