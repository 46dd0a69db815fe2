"""How HTTP answers spell the options that messages advise.

Advice is given only if the caller can follow it, with a parameter or a header of the same route.
"""

from collections.abc import Collection
from dataclasses import dataclass

from votary.api.query import fields_of
from votary.api.query_models import TreeQuery
from votary.errors import Remedy
from votary.service.query import Routes
from votary.support.text import spelled


@dataclass(frozen=True)
class RouteWording:
    """The wording of a route that takes these query parameters."""

    parameters: Collection[str]

    def __call__(self, remedy: Remedy) -> str | None:
        if remedy.option in self.parameters:
            return _as_parameter(remedy)
        if remedy.option == "encoding":
            return "the Content-Type's charset"
        return None


PREDICT_WORDING = RouteWording(fields_of(Routes.PREDICT))
PROTOCOL_WORDING = RouteWording(fields_of(Routes.PROTOCOLS))
TABLE_WORDING = RouteWording(TreeQuery.model_fields)

_BY_FIRST_SEGMENT = {
    "predict": PREDICT_WORDING,
    "explain": RouteWording(fields_of(Routes.EXPLAIN)),
    "combine": RouteWording(fields_of(Routes.COMBINE)),
    "invocations": PROTOCOL_WORDING,
    "v2": PROTOCOL_WORDING,
    "impurity": TABLE_WORDING,
    "playground": TABLE_WORDING,
}
_NO_PARAMETERS = RouteWording(())


def wording_for(path: str) -> RouteWording:
    """Return the wording of the route at a path."""
    first_segment, _, _ = path.removeprefix("/").partition("/")
    return _BY_FIRST_SEGMENT.get(first_segment, _NO_PARAMETERS)


def _as_parameter(remedy: Remedy) -> str:
    if not remedy.values:
        return f"`{remedy.option}`"
    return " or ".join(f"`{remedy.option}={spelled(value)}`" for value in remedy.values)
