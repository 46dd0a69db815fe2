"""The playground at `/`: static files, which use the public routes as any client would."""

import asyncio
from math import nan
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

from votary.api.context import TheBody, TheService, json_response
from votary.api.query_models import FileQuery, VersionQuery
from votary.api.wording import TABLE_WORDING
from votary.ensemble.ensemble import Ensemble
from votary.inspection.summary import tuned_threshold
from votary.schema import Column, NumericColumn
from votary.schema.columns import OrderedColumn
from votary.support.arrays import Floats

router = APIRouter(include_in_schema=False)

_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "connect-src 'self'",
    "img-src 'self' blob:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'self'",
    "require-trusted-types-for 'script'",  # The browser refuses to parse any string as HTML.
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # After an upgrade, a browser must not mix old and new modules.
}


class _Files(StaticFiles):
    """Static files, served with the playground's security headers."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        if path.endswith(".js"):  # The system's own table of types is often wrong on Windows.
            response.headers["Content-Type"] = "text/javascript; charset=utf-8"
        return response


FILES = _Files(directory=Path(__file__).parents[1] / "static")


@router.get("/")
async def show_page(request: Request) -> Response:
    """Serve the playground's page."""
    return await FILES.get_response("index.html", request.scope)


@router.post("/playground/columns")
async def list_columns(
    service: TheService, body: TheBody, query: Annotated[FileQuery, Query()]
) -> Response:
    """Describe a file's columns, so that the page needs no reader. This route is not public."""

    def read() -> Response:
        from votary import tables

        options = query.read_options()
        summary = tables.inspect(body.table(options), options)
        return json_response(summary.to_json(TABLE_WORDING))

    return await service.heavy.run(read)


@router.get("/playground/models/{name}")
async def describe_for_page(
    service: TheService, name: str, query: Annotated[VersionQuery, Query()]
) -> Response:
    """Give what the page needs of a model besides its description. This route is not public."""
    served = await service.find(name, query.version)
    model = served.model
    samples = zip(model.ensemble.schema.columns, model.sample.numbers.T, strict=True)
    formats = [_number_format(column, sample) for column, sample in samples]
    thresholds = await asyncio.to_thread(_review_thresholds, model.ensemble)
    cuts = {name: tuned_threshold(model.ensemble, name) for name in thresholds}
    return json_response({"columns": formats, "review_thresholds": thresholds, "cuts": cuts})


@router.post("/playground/models/{name}/places")
async def place_cells(
    service: TheService, body: TheBody, name: str, query: Annotated[VersionQuery, Query()]
) -> Response:
    """Say where the cells of a row lie in their training ranges. This route is not public."""
    served = await service.find(name, query.version)
    schema = served.model.ensemble.schema

    def place() -> Response:
        row = body.rows(schema).values.numbers[0].tolist()
        return json_response({"places": list(map(_place, schema.columns, row))})

    if body.is_light:
        return place()
    return await service.heavy.run(place)


def _place(column: Column, value: float) -> float:
    """Return 0 for training's lowest value and 1 for its highest, or else NaN, which is null."""
    if not isinstance(column, OrderedColumn):
        return nan
    return (value - column.low) / (column.high - column.low or 1)


def _number_format(column: Column, sample: Floats) -> dict[str, Any]:
    """Return how the page should write a column's numbers."""
    if not isinstance(column, NumericColumn):
        return {}
    numbers = np.append(sample, [column.low, column.high])
    whole = not np.any(numbers % 1 > 0)
    return {
        "whole": whole,
        "suffix": column.suffix,
        "duration": column.duration is not None,
        "percent": column.unit == "%",
        "typical": column.show(float(column.typical)),  # The description may add a sign.
    }


def _review_thresholds(ensemble: Ensemble) -> dict[str, float | None]:
    """Return the threshold for review of each combiner."""
    if ensemble.policy is None:
        return {}
    fitted = dict(ensemble.combiners)  # This fits every combiner, which gives each its rule.
    return {name: ensemble.combiners.rules[name].threshold for name in fitted}
