"""The route that serves a model's report."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from typing import Annotated

from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.responses import HTMLResponse

from votary.api.context import TheService
from votary.api.problems import MODEL_FAULTS, problem_responses
from votary.api.query_models import VersionQuery
from votary.report.renderer import ReportRenderer


@asynccontextmanager
async def _renderer_lifespan(app: FastAPI) -> AsyncIterator[None]:
    """Give the application a renderer of reports for as long as it runs."""
    store = app.state.service.catalog.store
    with closing(ReportRenderer(store)) as renderer:
        app.state.renderer = renderer
        yield


router = APIRouter(tags=["Models"], lifespan=_renderer_lifespan)


@router.get(
    "/models/{name}/report", response_class=HTMLResponse, responses=problem_responses(*MODEL_FAULTS)
)
async def show_report(
    request: Request, service: TheService, name: str, query: Annotated[VersionQuery, Query()]
) -> Response:
    """One self-contained page on how good a model is and how it decides.

    The first request for a version takes some seconds; later ones get the same page at once.
    """
    renderer: ReportRenderer = request.app.state.renderer
    served = await service.find(name, query.version)
    return HTMLResponse(await renderer.report(served.model))
