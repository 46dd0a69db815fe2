"""Probes and metrics."""

import re

from fastapi import APIRouter, Depends
from fastapi.responses import PlainTextResponse

from votary.api.context import TheService, check_ready
from votary.api.problems import problem_responses
from votary.service.callers import CALLER, Caller

router = APIRouter(tags=["Operations"])

# A quote within a label's value is escaped, so no class or column can pass for this label.
_MODEL_LABEL = re.compile(r'[{,]model="([^"]+)"')


@router.get("/health/live")
async def live() -> dict[str, bool]:
    """The process is answering."""
    return {"live": True}


@router.get("/health/ready", responses=problem_responses(503))
async def ready(service: TheService) -> dict[str, bool]:
    """A model is loaded and warm."""
    check_ready(service)
    return {"ready": True}


async def _count_latest(service: TheService) -> None:
    """Bring the counts up to date. That is for the event loop, and the route runs on a thread."""
    service.tally.flush()


@router.get(
    "/metrics",
    response_class=PlainTextResponse,
    responses=problem_responses(),
    dependencies=[Depends(_count_latest)],
)
def metrics(service: TheService) -> PlainTextResponse:
    """Prometheus metrics, summed over all workers."""
    text = service.metrics.render()
    if service.bookkeeper:
        text += b"".join(gauges.render() for gauges in service.bookkeeper.gauges)
    return PlainTextResponse(
        _of_own_models(text, CALLER.get()), media_type="text/plain; version=0.0.4"
    )


def _of_own_models(text: bytes, caller: Caller) -> bytes:
    """Leave out the series of the models that a caller's key is not for."""
    if caller.models is None:
        return text
    lines = text.decode().split("\n")
    kept = [line for line in lines if all(map(caller.may_use, _MODEL_LABEL.findall(line)))]
    return "\n".join(kept).encode()
