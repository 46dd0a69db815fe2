"""`/docs` and `/openapi.json`, which need no internet."""

from importlib.resources import files

from fastapi import APIRouter, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.staticfiles import StaticFiles

from votary.api.context import AUTHORISED, TheService, json_response
from votary.api.openapi import build_document

router = APIRouter(include_in_schema=False)

SWAGGER_FILES = StaticFiles(directory=str(files("fastapi_offline") / "static"))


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
    return get_swagger_ui_html(
        title="Votary API",
        openapi_url="openapi.json",
        swagger_js_url="static/swagger/swagger-ui-bundle.js",
        swagger_css_url="static/swagger/swagger-ui.css",
        swagger_favicon_url="static/swagger/favicon.png",
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
    )
