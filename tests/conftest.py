import fcntl
import os
import shutil
from pathlib import Path

import polars as pl
import pytest
from hypothesis import settings
from starlette.testclient import TestClient

import votary
from tests.samples import customers, houses, tickets
from votary.api.app import create_app
from votary.service.settings import Settings

pytest_plugins = [
    "tests.bucket_fixtures",
    "tests.command_fixtures",
    "tests.database_fixtures",
    "tests.decision_fixtures",
]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

for variable in [name for name in os.environ if name.startswith("VOTARY_")]:
    del os.environ[variable]


@pytest.fixture(scope="session")
def shared():
    """The folder of public tables, which is not part of the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public tables are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """A store that no test may change: `moons`, `churn` (text labels) and `houses` (regression)."""
    from votary.training.demos import moons

    folder = tmp_path_factory.mktemp("models")
    with Path(__file__).open() as lock:
        # Workers take turns, so that one compiles the kernels and the others find them cached.
        fcntl.flock(lock, fcntl.LOCK_EX)
        votary.train(**moons()).save("moons", folder)
        churn = votary.train(customers(), "churn", members="tree,rf,linear,knn", jobs=1)
        churn.save("churn", folder)
        votary.train(houses(), "price", members="tree,linear,svc", jobs=1).save("houses", folder)
    return folder


@pytest.fixture
def own_models(models, tmp_path):
    """A copy of that store, to change at will."""
    return shutil.copytree(models, tmp_path / "models")


@pytest.fixture(scope="session")
def client(models):
    """The application over that store, in process, with `moons` as the default."""
    with TestClient(create_app(Settings(models=models, model="moons"))) as client:
        yield client


@pytest.fixture(scope="session")
def odd_models(tmp_path_factory):
    """Models with dates and text (`tickets`), only categories (`plans`), one column (`area`) and
    columns named by number (`numbered`).
    """
    folder = tmp_path_factory.mktemp("odd-models")
    numbered = customers().select(**{"0": pl.col("months") % 2, "1": "spend", "y": "months"})
    tables = {
        "tickets": (tickets(), "urgent"),
        "plans": (customers().select("plan", "region", "months"), "months"),
        "area": (houses().select("area", "price"), "price"),
        "numbered": (numbered, "y"),
    }
    for name, (table, target) in tables.items():
        votary.train(table, target, members="linear,tree", jobs=1).save(name, folder)
    return folder


@pytest.fixture(scope="session")
def odd_client(odd_models):
    with TestClient(create_app(Settings(models=odd_models))) as client:
        yield client
