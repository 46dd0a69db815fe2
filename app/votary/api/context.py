"""What a route needs from the application, and what it leaves for the gateway."""

from collections.abc import Awaitable
from typing import Annotated, Any, TypeAlias

from fastapi import Depends, Request, Response
from starlette.types import Scope

from votary.api.bodies import Body, read_body
from votary.api.json_writing import to_json
from votary.errors import NotReadyError
from votary.service.catalog import LoadedModel
from votary.service.job import Job
from votary.service.logs import ModelLabels
from votary.service.query import Query
from votary.service.service import Service

# Votary adds this key to a request's ASGI scope.
MODEL_LABELS = "votary.model_labels"  # The labels for the metrics and the log.


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


TheService: TypeAlias = Annotated[Service, Depends(_service)]


async def _body(request: Request, service: TheService) -> Body:
    return await read_body(request.scope, request.receive, service.settings)


TheBody: TypeAlias = Annotated[Body, Depends(_body)]


async def find_model(service: Service, query: Query, scope: Scope) -> LoadedModel:
    """Find the model and combiner that a query names, and note them for the metrics and log."""
    served = await service.find(query.model, query.version)
    scope[MODEL_LABELS] = model_labels(served, query)
    return served


async def labelled(answer: Awaitable[bytes], job: Job[bytes], scope: Scope) -> bytes:
    """Wait for a job's answer, and give the metrics and the log the version that gave it."""
    asked = job.served
    body = await answer
    if job.served is not asked:
        scope[MODEL_LABELS] = model_labels(job.served, job.query)
    return body


def model_labels(served: LoadedModel, query: Query) -> ModelLabels:
    """Return the model, version and combiner that will answer a query."""
    model = served.model
    # An unknown combiner is refused here, before a request's own text can become a label.
    combiner = model.ensemble.combiner_name(query.combiner, weighted=bool(query.weights))
    return model.name, model.version, combiner


def json_response(document: Any) -> Response:
    """Return the response for a document, or for the bytes that `to_json` has made of one."""
    content = document if isinstance(document, bytes) else to_json(document)
    return Response(content, media_type="application/json")


def check_ready(service: TheService) -> None:
    """Raise `NotReadyError` for a probe, which needs no key and so must not name guarded models."""
    try:
        service.catalog.check_ready()
    except NotReadyError:
        if service.catalog.keys.are_required:
            raise NotReadyError("No model is ready. The server's log says why.") from None
        raise
