"""Models with and without costs, shared by the tests of decisions and of reasons."""

import pytest
from starlette.testclient import TestClient

import votary
from tests.samples import customers
from votary.api.app import create_app
from votary.service.settings import Settings


@pytest.fixture(scope="session")
def train():
    def train(table=None, target="churn", **options):
        table = customers(400) if table is None else table
        return votary.train(table, target, **{"members": "tree,linear,gnb", "jobs": 1} | options)

    return train


@pytest.fixture(scope="session")
def plain(train):
    return train()


@pytest.fixture(scope="session")
def costed(train):
    """Missing "yes" costs 5, and a fifth of rows go to review. Its test table is `unseen`."""
    return train(cost={"yes": 5}, review=0.2, test=customers(2000, seed=1))


@pytest.fixture(scope="session")
def unseen():
    return customers(2000, seed=1)


@pytest.fixture(scope="session")
def costed_client(costed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("costed")
    costed.save("churn", folder)
    with TestClient(create_app(Settings(models=folder))) as client:
        yield client
