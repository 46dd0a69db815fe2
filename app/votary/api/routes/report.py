"""The route that serves a model's report."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from typing import Annotated

from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.responses import HTMLResponse

from votary.api.context import TheService
from votary.api.problems import MODEL_FAULTS, problem_responses
from votary.api.routes.models import VersionQuery
from votary.report.renderer import Press


@asynccontextmanager
async def _keep_a_press(app: FastAPI) -> AsyncIterator[None]:
    with closing(Press(app.state.service.catalog.store.root)) as app.state.press:
        yield


router = APIRouter(tags=["Models"], lifespan=_keep_a_press)


@router.get(
    "/models/{name}/report",
    response_class=HTMLResponse,
    responses=problem_responses(*MODEL_FAULTS),
)
async def show_report(
    request: Request, service: TheService, name: str, query: Annotated[VersionQuery, Query()]
) -> Response:
    """One self-contained page on how good a model is and how it decides.

    The first request for a version takes some seconds; later ones get the same page at once.
    """
    press: Press = request.app.state.press
    served = await service.find(name, query.version)
    return HTMLResponse(await press.report(served.model))
