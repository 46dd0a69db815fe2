"""The routes that describe models and combiners."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field

from votary.api.context import TheService
from votary.api.problems import MODEL_FAULTS, problem_responses
from votary.api.query_models import VersionQuery
from votary.ensemble.combiners import COMBINERS
from votary.inspection.summary import describe
from votary.schema import Label, Task
from votary.service.callers import CALLER

router = APIRouter(tags=["Models"])


class ModelSummary(BaseModel):
    name: str
    version: int
    task: Task


class ModelList(BaseModel):
    models: list[ModelSummary]
    default: str | None = Field(description="The model of requests that name none, if set.")
    problems: dict[str, str] = Field(description="Why a model's current version was refused.")


class ColumnDescription(BaseModel):
    """Also `categories`, or `low` and `high`, by its type; and `optional` if a row may lack it.

    Rare categories that may be personal are not listed, and `rare_categories` counts them.
    """

    model_config = ConfigDict(extra="allow")

    name: str
    type: Literal["numeric", "categorical", "date", "text"]
    typical: int | float | str | None


class CombinerWeights(BaseModel):
    weights: dict[str, float] | None


class ModelDescription(ModelSummary):
    model_config = ConfigDict(extra="allow")

    versions: list[int]
    created: str
    target: str
    classes: list[Label] | None
    columns: list[ColumnDescription]
    left_out: list[str]
    members: list[str]
    default_combiner: str
    combiners: dict[str, CombinerWeights]
    rows: dict[str, int]
    leaderboard: list[dict[str, Any]]
    verdict: list[str]
    notes: list[str]
    warnings: list[str]


class CombinerDescription(BaseModel):
    name: str
    tasks: list[Task]
    description: str


class CombinerList(BaseModel):
    combiners: list[CombinerDescription]


@router.get("/models", responses=problem_responses())
async def list_models(service: TheService) -> ModelList:
    """The models being served, of those that the key is for."""
    catalog = service.catalog
    may_use = CALLER.get().may_use
    models = []
    for name, served in catalog.current.items():
        if may_use(name):
            task = served.model.ensemble.schema.target.task
            models.append(ModelSummary(name=name, version=served.model.version, task=task))
    default = catalog.default if catalog.default and may_use(catalog.default) else None
    problems = {name: problem for name, problem in catalog.problems.items() if may_use(name)}
    return ModelList(models=models, default=default, problems=problems)


@router.get("/models/{name}", responses=problem_responses(*MODEL_FAULTS))
async def describe_model(
    service: TheService, name: str, query: Annotated[VersionQuery, Query()]
) -> ModelDescription:
    """A model's columns, members, combiners' weights and leaderboard."""
    served = await service.find(name, query.version)
    versions = service.catalog.versions(served)
    return ModelDescription(**describe(served.model, versions))


@router.get("/combiners", responses=problem_responses())
async def list_combiners() -> CombinerList:
    """Every combiner, with the tasks that it serves."""
    combiners = [
        CombinerDescription(name=name, tasks=list(combiner.tasks), description=combiner.description)
        for name, combiner in COMBINERS.items()
    ]
    return CombinerList(combiners=combiners)
