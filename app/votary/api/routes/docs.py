"""`/docs` and `/openapi.json`, which need no internet."""

from importlib.resources import files

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles

from votary.api.context import AUTHORISED, TheService, json_response
from votary.api.openapi import build_document

router = APIRouter(include_in_schema=False)

SWAGGER_FILES = StaticFiles(directory=str(files("fastapi_offline") / "static"))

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
    catalog, guarded = service.catalog, bool(service.settings.api_keys)
    visible = catalog.current.values() if request.scope[AUTHORISED] else []
    models = [served.model for served in visible]
    document = build_document(request.app.openapi(), models, catalog.default, guarded=guarded)
    if prefix := request.scope["root_path"]:
        document["servers"] = [{"url": prefix}]
    return json_response(document)


@router.get("/docs")
async def docs() -> Response:
    return HTMLResponse(_PAGE)


@router.get("/docs/")
async def redirect_to_docs() -> Response:
    return RedirectResponse("../docs")  # Relative, and so right behind any proxy.
