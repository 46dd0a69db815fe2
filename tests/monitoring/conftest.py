"""The model `loans` and its records, for the modules that have a `store` of it."""

import pytest

from tests.ledger import open_ledger


@pytest.fixture(scope="module")
def model(store):
    return store.load("loans")


@pytest.fixture
def ledger(sqlite):
    with open_ledger(sqlite, "loans") as opened:
        yield opened
