from contextlib import ExitStack

import pytest
from starlette.testclient import TestClient

from votary.api.app import create_app
from votary.service.settings import Settings


@pytest.fixture
def start(models):
    """Start an application of the test's own, in process, with the given settings."""
    with ExitStack() as running:

        def start(**settings):
            app = create_app(Settings(**{"models": models, "model": "moons"} | settings))
            return running.enter_context(TestClient(app))

        yield start
