"""Probes and metrics."""

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

from votary.api.context import TheService, check_ready
from votary.api.problems import problem_responses

router = APIRouter(tags=["Operations"])


@router.get("/health/live")
async def live() -> dict[str, bool]:
    """The process is answering."""
    return {"live": True}


@router.get("/health/ready", responses=problem_responses(503))
async def ready(service: TheService) -> dict[str, bool]:
    """A model is loaded and warm."""
    check_ready(service)
    return {"ready": True}


@router.get("/metrics", response_class=PlainTextResponse, responses=problem_responses())
def metrics(service: TheService) -> PlainTextResponse:
    """Prometheus metrics, summed over all workers."""
    text = service.metrics.render()
    if service.bookkeeper:
        text += service.bookkeeper.gauges.render()
    return PlainTextResponse(text, media_type="text/plain; version=0.0.4")
