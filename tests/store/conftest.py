import pytest

from tests.storing import publish
from votary.store import Store


@pytest.fixture(scope="session")
def model(models):
    return Store(models).load("houses")


@pytest.fixture
def store(tmp_path, model):
    """One model, `m`, whose versions 1, 2 and 3 became current in turn."""
    store = Store(tmp_path / "store")
    for _ in range(3):
        publish(store, "m", model, {"stand-in": list(range(100))})
    return store
