"""Other servers' protocols, as adapters over `Service.submit`. One module a protocol."""

from typing import Any

from votary.api.protocols import mlflow, open_inference
from votary.store import StoredModel

ROUTERS = (open_inference.router, mlflow.router)


def add_examples(paths: dict[str, Any], model: StoredModel) -> None:
    """Give the protocols' routes, in an OpenAPI document, requests that work for this model."""
    for protocol in (open_inference, mlflow):
        protocol.add_examples(paths, model)
