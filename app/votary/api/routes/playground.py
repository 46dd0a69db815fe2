"""The playground at `/`: static files, which use the public routes as any client would."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.staticfiles import StaticFiles
from starlette.types import Scope

from votary.api.context import TheBody, TheService, json_response
from votary.api.routes.impurity import FileQuery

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
    "Cache-Control": "no-cache",  # Or an upgrade could leave a browser with modules of two ages.
}


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        if path.endswith(".js"):  # The system's own table of types is often wrong on Windows.
            response.headers["Content-Type"] = "text/javascript; charset=utf-8"
        return response


FILES = _Files(directory=Path(__file__).parents[1] / "static")


@router.get("/")
async def show_page(request: Request) -> Response:
    return await FILES.get_response("index.html", request.scope)


@router.post("/playground/columns")
async def list_columns(
    service: TheService, body: TheBody, query: Annotated[FileQuery, Query()]
) -> Response:
    """A file's columns, so that the page needs no reader of its own. Not a public route."""

    def read() -> Response:
        from votary import tables

        options = query.read_options()
        return json_response(tables.inspect(body.table(options), options).to_json())

    return await service.heavy.run(read)
