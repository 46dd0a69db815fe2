"""The routes that measure nodes, rank columns and grow trees. They need no model."""

from dataclasses import fields
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from votary.api.bodies import Body
from votary.api.context import TheBody, TheService, json_response
from votary.api.problems import BODY_FAULTS, as_parameters, problem_responses
from votary.api.protocols.openapi import CELL
from votary.impurity import Ranking, Tree, node_measures
from votary.impurity.from_table import ranking_of, tree_of
from votary.impurity.options import (
    Base,
    Criterion,
    Missing,
    Prune,
    Pruning,
    SplitOptions,
    Splits,
    StoppingRules,
)
from votary.schema import Task

if TYPE_CHECKING:
    from votary.tables import Dataset, ReadOptions

router = APIRouter(prefix="/impurity", tags=["Impurity"])

TREE_SECONDS = 30  # A wide table could otherwise hold a place in the queue for many minutes.

Absent: TypeAlias = SkipJsonSchema[None]  # A query can leave a parameter out, but has no null.
Format: TypeAlias = Literal["json", "svg", "text"]

# For the `responses` of a route that answers with `tree_response`.
TREE_FORMATS: dict[int | str, dict[str, Any]] = {
    200: {
        "content": {
            kind: {"schema": {"type": "string"}} for kind in ("image/svg+xml", "text/plain")
        }
    }
}


class NodeQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")  # Ignoring a misspelt option would be a wrong answer.

    base: Base = Field("2", description="Of entropy: bits, nats or hartleys.")


class FileQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    categorical: tuple[str, ...] = Field((), description="Columns to read as categories.")
    numeric: tuple[str, ...] = Field((), description="Columns to read as numbers.")
    ignore: tuple[str, ...] = Field((), description="Columns to leave out.")
    separator: str | Absent = Field(None, description="One character, or 'tab'.")
    encoding: str | Absent = Field(None, description="Such as utf-8 or cp1250.")
    header: bool | Absent = Field(None, description="Whether a row names the columns.")
    decimal: Literal[".", ","] | Absent = Field(None, description="The decimal mark.")
    day_first: bool | Absent = Field(None, description="How to read 01/02/2024.")
    sheet: str | Absent = Field(None, description="The sheet of a workbook.")

    def read_options(self) -> "ReadOptions":
        from votary.tables import ReadOptions

        return ReadOptions(**self.model_dump(include=set(FileQuery.model_fields)))


class TableQuery(FileQuery, NodeQuery):
    target: str = Field(description="The column to explain.", json_schema_extra={"example": "late"})
    task: Task | Absent = Field(None, description="Otherwise inferred from the target.")
    criterion: Criterion | Absent = Field(None, description="Entropy, or variance for regression.")
    splits: Splits = Field("multiway", description="For categories: a branch each, or two sides.")
    missing: Missing = Field("category", description="Give gaps a branch, or score without them.")

    def search(self) -> SplitOptions:
        return SplitOptions(**self.model_dump(include={f.name for f in fields(SplitOptions)}))

    def read(self, body: Body) -> "Dataset":
        from votary.tables import learn

        options = self.read_options()
        table = body.table(options, target=self.target)
        return learn(table, self.target, options, task=self.task, for_trees=True)


class TreeQuery(TableQuery):
    max_depth: int | Absent = Field(None, ge=0, description="Splits on the way to a leaf, at most.")
    min_samples_leaf: int = Field(1, ge=1, description="Rows in a leaf, at least.")
    min_samples_split: int = Field(2, ge=2, description="Rows in a node that splits, at least.")
    min_gain: float = Field(0, ge=0, description="The gain of a split, at least.")
    cp: float | Absent = Field(
        None, ge=0, le=1, description="Prune splits that remove at most this share of the error."
    )
    prune: Prune | Absent = Field(None, description="Choose the size by cross-validation.")
    format: Format = "json"

    def grow(self, body: Body) -> Tree:
        stopping = StoppingRules(
            max_depth=self.max_depth,
            min_samples_split=self.min_samples_split,
            min_gain=self.min_gain,
            max_seconds=TREE_SECONDS,
        )
        # Only JSON shows the table.
        pruning = Pruning(cp=self.cp, prune=self.prune, with_errors=self.format == "json")
        return tree_of(self.read(body), self.search(), stopping, pruning, as_parameters)


def _object_with(key: str, items: dict[str, Any], **limits: int) -> dict[str, Any]:
    """The schema of an object that holds one list."""
    return {
        "title": key.capitalize(),
        "type": "object",
        "required": [key],
        "additionalProperties": False,
        "properties": {key: {"type": "array", "minItems": 1, "items": items, **limits}},
    }


def _takes(schema: dict[str, Any], example: object, csv: str | None = None) -> dict[str, Any]:
    """A route's `openapi_extra`, since a body that is read raw cannot describe itself."""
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

_HEADER = ("carrier", "km", "late")
_ROWS = [
    ("bike", 2, "no"),
    ("bike", 9, "yes"),
    ("bike", 14, "yes"),
    ("van", 3, "no"),
    ("van", 16, "no"),
    ("post", 1, "yes"),
]
_TAKES_TABLE = _takes(
    _object_with("instances", {"type": "object", "additionalProperties": CELL}),
    {"instances": [dict(zip(_HEADER, row, strict=True)) for row in _ROWS]},
    csv="".join(",".join(map(str, row)) + "\n" for row in (_HEADER, *_ROWS)),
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

    return measure() if body.is_light else await service.heavy.run(measure)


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
    return await service.heavy.run(
        lambda: json_response(ranking_of(query.read(body), query.search(), as_parameters))
    )


@router.post(
    "/tree", response_model=Tree, responses=TREE_FORMATS | _FAULTS, openapi_extra=_TAKES_TABLE
)
async def grow_tree(
    service: TheService, body: TheBody, query: Annotated[TreeQuery, Query()]
) -> Response:
    """A decision tree of the table, as nodes, as a picture or as rules in text."""
    return await service.heavy.run(lambda: tree_response(query.grow(body), query.format))


def tree_response(tree: Tree, format: Format) -> Response:
    if format == "json":
        return json_response(tree)
    if format == "text":
        return Response(f"{tree.rules}\n", media_type="text/plain")
    # The picture holds users' text, escaped; the policy is a second guard.
    policy = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}
    return Response(tree.svg(), media_type="image/svg+xml", headers=policy)
