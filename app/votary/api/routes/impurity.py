"""The routes that measure nodes, rank columns and grow trees. They need no model."""

from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, Query, Response

from votary.api.bodies import Body
from votary.api.context import TheBody, TheService, json_response
from votary.api.openapi import as_csv
from votary.api.problems import BODY_FAULTS, problem_responses
from votary.api.protocols.openapi import CELL
from votary.api.query_models import NodeQuery, TableQuery, TreeFormat, TreeQuery
from votary.api.wording import TABLE_WORDING
from votary.impurity import Ranking, Tree, node_measures
from votary.impurity.from_table import ranking_of, tree_of
from votary.impurity.options import Pruning, StoppingRules

if TYPE_CHECKING:
    from votary.tables import Dataset

router = APIRouter(prefix="/impurity", tags=["Impurity"])

TREE_SECONDS = 30  # A wide table could otherwise hold a place in the queue for many minutes.

# The `responses` of a route that answers with `tree_response`, besides its JSON.
_TEXT_CONTENT = {"schema": {"type": "string"}}
TREE_FORMATS: dict[int | str, dict[str, Any]] = {
    200: {"content": {"image/svg+xml": _TEXT_CONTENT, "text/plain": _TEXT_CONTENT}}
}


def _object_with(key: str, items: dict[str, Any], **limits: int) -> dict[str, Any]:
    """Return the schema of an object that holds one list."""
    return {
        "title": key.capitalize(),
        "type": "object",
        "required": [key],
        "additionalProperties": False,
        "properties": {key: {"type": "array", "minItems": 1, "items": items, **limits}},
    }


def _takes(schema: dict[str, Any], example: object, csv: str | None = None) -> dict[str, Any]:
    """Return a route's `openapi_extra`. FastAPI cannot describe a body that is read raw."""
    content = {"application/json": {"schema": schema, "example": example}}
    if csv:
        content["text/csv"] = {"schema": {"type": "string"}, "example": csv}
    return {"requestBody": {"required": True, "content": content}}


_SIZED_NODES = [
    _object_with("labels", {"type": ["string", "number", "boolean"]}),
    _object_with("counts", {"type": "number", "minimum": 0}),
    _object_with("values", {"type": "number"}),
]
_PROBABILITIES = _object_with("probabilities", {"type": "number", "minimum": 0})
_TAKES_NODE = _takes({"oneOf": [*_SIZED_NODES, _PROBABILITIES]}, {"counts": [4, 3, 3]})
_TAKES_SPLIT = _takes(
    _object_with("children", {"oneOf": _SIZED_NODES}, maxItems=node_measures.MAX_CHILDREN),
    {"children": [{"counts": [3, 1]}, {"counts": [0, 4]}]},
)

_EXAMPLE_HEADER = ("carrier", "km", "late")
_EXAMPLE_ROWS = [
    ("bike", 2, "no"),
    ("bike", 9, "yes"),
    ("bike", 14, "yes"),
    ("van", 3, "no"),
    ("van", 16, "no"),
    ("post", 1, "yes"),
]
_EXAMPLE_OBJECTS = [dict(zip(_EXAMPLE_HEADER, row, strict=True)) for row in _EXAMPLE_ROWS]
_TAKES_TABLE = _takes(
    _object_with("instances", {"type": "object", "additionalProperties": CELL}),
    {"instances": _EXAMPLE_OBJECTS},
    csv=as_csv(_EXAMPLE_OBJECTS),
)
_FAULTS = problem_responses(*BODY_FAULTS)


@router.post(
    "",
    response_model=node_measures.ClassImpurity | node_measures.ValueImpurity,
    responses=_FAULTS,
    openapi_extra=_TAKES_NODE,
)
async def measure_node(
    service: TheService, body: TheBody, query: Annotated[NodeQuery, Query()]
) -> Response:
    """The Gini impurity, entropy and classification error of a node, or its variance."""

    def measure() -> Response:
        form, items = node_measures.read_node(body.json())
        body.check_rows(len(items))
        return json_response(node_measures.measure_node((form, items), query.base))

    if body.is_light:
        return measure()
    return await service.heavy.run(measure)


@router.post(
    "/gain",
    response_model=node_measures.SplitImpurity,
    responses=_FAULTS,
    openapi_extra=_TAKES_SPLIT,
)
async def measure_split(
    service: TheService, body: TheBody, query: Annotated[NodeQuery, Query()]
) -> Response:
    """What a split gains by each measure, with its split information and gain ratio."""

    def measure() -> Response:
        children = node_measures.read_children(body.json())
        body.check_rows(sum(len(items) for _, items in children))
        return json_response(node_measures.measure_split(children, query.base))

    return await service.heavy.run(measure)


@router.post("/features", response_model=Ranking, responses=_FAULTS, openapi_extra=_TAKES_TABLE)
async def rank_features(
    service: TheService, body: TheBody, query: Annotated[TableQuery, Query()]
) -> Response:
    """Every column's best split, best first."""

    def rank() -> Response:
        dataset = _read_dataset(body, query)
        return json_response(ranking_of(dataset, query.split_options(), TABLE_WORDING))

    return await service.heavy.run(rank)


@router.post(
    "/tree", response_model=Tree, responses=TREE_FORMATS | _FAULTS, openapi_extra=_TAKES_TABLE
)
async def grow_tree(
    service: TheService, body: TheBody, query: Annotated[TreeQuery, Query()]
) -> Response:
    """A decision tree of the table, as nodes, as a picture or as rules in text."""
    return await service.heavy.run(lambda: tree_response(_grow(body, query), query.format))


def _read_dataset(body: Body, query: TableQuery) -> "Dataset":
    from votary.tables import learn

    options = query.read_options()
    table = body.table(options, target=query.target)
    return learn(table, query.target, options, task=query.task, for_trees=True)


def _grow(body: Body, query: TreeQuery) -> Tree:
    stopping = StoppingRules(
        max_depth=query.max_depth,
        min_samples_split=query.min_samples_split,
        min_gain=query.min_gain,
        max_seconds=TREE_SECONDS,
    )
    shows_errors = query.format == "json"  # Only JSON has the table of errors by size.
    pruning = Pruning(cp=query.cp, prune=query.prune, with_errors=shows_errors)
    dataset = _read_dataset(body, query)
    return tree_of(dataset, query.split_options(), stopping, pruning, TABLE_WORDING)


def tree_response(tree: Tree, format: TreeFormat) -> Response:
    """Return a tree as nodes, as rules in text or as a picture."""
    if format == "json":
        return json_response(tree)
    if format == "text":
        return Response(f"{tree.rules}\n", media_type="text/plain")
    # The picture holds users' text. The text is escaped, and the policy is a second guard.
    policy = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}
    return Response(tree.svg(), media_type="image/svg+xml", headers=policy)
