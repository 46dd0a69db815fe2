import pytest

import votary
from tests.report.odd_names import TARGET, odd_table
from tests.samples import customers
from votary.store import Store


@pytest.fixture(autouse=True)
def coarse_grids(monkeypatch):
    monkeypatch.setattr("votary.report.plots.predictors.MAX_GRID_CELLS", 48)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Trains a model, and gives it back as a server would load it."""

    def train(table, target, members="tree", **options):
        folder = tmp_path_factory.mktemp("store")
        votary.train(table, target, members=members, jobs=1, **options).save("made", folder)
        return Store(folder).load("made")

    return train


@pytest.fixture(scope="session")
def moons(models):
    return Store(models).load("moons")


@pytest.fixture(scope="session")
def churn(models):
    return Store(models).load("churn")


@pytest.fixture(scope="session")
def houses(models):
    return Store(models).load("houses")


@pytest.fixture(scope="session")
def costly(trained):
    return trained(customers(), "churn", "tree,linear", cost=["yes=5"], review=0.2)


@pytest.fixture(scope="session")
def odd(trained):
    return trained(odd_table(), TARGET)
