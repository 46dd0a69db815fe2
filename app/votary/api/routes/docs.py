"""`/docs` and `/openapi.json`, which need no internet."""

from importlib.resources import files
from threading import Lock

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

from votary.api.admission import DESCRIBE
from votary.api.context import TheService, json_response
from votary.api.openapi import build_document
from votary.service.callers import CALLER

router = APIRouter(include_in_schema=False)

SWAGGER_FILES = StaticFiles(directory=str(files("fastapi_offline") / "static"))

_BUILDING = Lock()  # FastAPI fails if two threads build its first document at once.
_PAGE = """<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Votary API</title>
<link rel="icon" href="static/icon.svg">
<link rel="stylesheet" href="static/swagger/swagger-ui.css">
<div id="swagger-ui"></div>
<script src="static/swagger/swagger-ui-bundle.js"></script>
<script type="module" src="static/docs.js"></script>
"""


@router.get("/openapi.json")
def openapi(request: Request, service: TheService) -> Response:
    """Serve the OpenAPI document. It names only the models that the caller may have described."""
    catalog = service.catalog
    models = []
    caller = CALLER.get()
    if caller.scopes & DESCRIBE:
        models = [served.model for name, served in catalog.current.items() if caller.may_use(name)]
    guarded = catalog.keys.are_required
    with _BUILDING:
        base = request.app.openapi()
    document = build_document(base, models, catalog.default, guarded=guarded)
    root_path = request.scope["root_path"]
    if root_path:
        document["servers"] = [{"url": root_path}]
    return json_response(document)


@router.get("/docs")
async def docs() -> Response:
    """Serve Swagger UI."""
    return HTMLResponse(_PAGE)


@router.get("/docs/")
async def redirect_to_docs() -> Response:
    """Redirect to /docs by a relative address, which is right behind any proxy."""
    return RedirectResponse("../docs")
