"""Assembling the application."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from votary.api import protocols
from votary.api.gateway import Gateway
from votary.api.problems import install_handlers
from votary.api.protocols import mlflow
from votary.api.routes import (
    combine,
    docs,
    explain,
    health,
    impurity,
    member_tree,
    models,
    playground,
    predict,
    records,
    report,
    rollout,
)
from votary.service.service import Service
from votary.service.settings import Settings

ROUTERS = (
    predict.router,
    explain.router,
    combine.router,
    models.router,
    member_tree.router,
    report.router,
    records.router,
    rollout.router,
    impurity.router,
    *protocols.ROUTERS,
    health.router,
    docs.router,
    playground.router,
)


def create_app(settings: Settings | None = None) -> ASGIApp:
    """Return the ASGI application. With no settings, they are read from the environment."""
    return app_for(Service(settings or Settings.parse({})))


def app_for(
    service: Service,
    on_start: Callable[[], None] = lambda: None,
    on_unwritten: Callable[[], None] = lambda: None,
) -> ASGIApp:
    """Return the application that runs a service.

    `on_start` is called once the models are loaded, before the first request. `on_unwritten` is
    called if the application has stopped with records that it could not write.
    """
    if service.bookkeeper:
        service.bookkeeper.gauges.append(rollout.RolloutGauges(service.catalog, service.bookkeeper))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with service.running():
            on_start()
            yield
        if service.bookkeeper and service.bookkeeper.recorder.has_left_records:
            on_unwritten()

    app = FastAPI(
        title="Votary",
        summary="Predictions from an ensemble, and the impurity of tables.",
        version=version("votary"),
        lifespan=lifespan,
        openapi_url=None,  # `routes/docs.py` serves a document that follows the loaded models.
        redirect_slashes=False,  # The gateway ignores a last slash.
    )
    app.state.service = service
    install_handlers(app)
    for router in ROUTERS:
        app.include_router(router)
    app.mount("/static/swagger", docs.SWAGGER_FILES)
    app.mount("/static", playground.FILES)
    gateway = Gateway(app, service)
    if not service.settings.cors_origins:
        return gateway
    # CORS is outermost, since a preflight has no key, and errors need its headers too.
    return CORSMiddleware(
        gateway,
        allow_origins=service.settings.cors_origins,
        allow_methods=("GET", "HEAD", "POST"),
        allow_headers=("*",),
        expose_headers=("Retry-After", "X-Request-ID", *mlflow.HEADERS),
    )
