"""The route that shows a served tree."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from votary.api.context import TheService
from votary.api.problems import MODEL_FAULTS, problem_responses
from votary.api.query_models import Absent, TreeFormat, VersionQuery
from votary.api.routes.impurity import TREE_FORMATS, tree_response
from votary.impurity import Tree
from votary.inspection.member_tree import member_tree

router = APIRouter(tags=["Models"])


class MemberTreeQuery(VersionQuery):
    """The query of the route that shows a member's tree."""

    max_depth: int | Absent = Field(None, ge=0, description="Show only the top.")
    format: TreeFormat = "json"


@router.get(
    "/models/{name}/members/{member}/tree",
    response_model=Tree,
    responses=TREE_FORMATS | problem_responses(*MODEL_FAULTS),
)
async def show_member_tree(
    service: TheService, name: str, member: str, query: Annotated[MemberTreeQuery, Query()]
) -> Response:
    """A member that is a single tree, with its splits in the model's own units and categories."""
    served = await service.find(name, query.version)

    def show() -> Response:
        tree = member_tree(served.model.ensemble, member, query.max_depth)
        return tree_response(tree, query.format)

    return await service.heavy.run(show)
