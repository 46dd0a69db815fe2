"""A store whose model `churn` has a weak current version, and challengers of several kinds."""

import shutil

import polars as pl
import pytest

import votary
from tests.database_fixtures import recording
from tests.processes import wait_until
from tests.rollouts.versions import train_weak
from tests.samples import customers


@pytest.fixture(scope="session")
def stored_challengers(tmp_path_factory):
    """The versions are in the order of their numbers in versions.py."""
    folder = tmp_path_factory.mktemp("challengers")
    table = customers(400)
    train_weak().save("churn", folder)
    with_age = table.with_columns(age=pl.int_range(400) * 37 % 60 + 18)
    shuffled = table.with_columns(pl.col("churn").shuffle(0))
    renamed = table.with_columns(pl.col("churn").replace("yes", "gone"))
    for rows in (table, with_age, shuffled, renamed):
        votary.train(rows, "churn", members="linear", jobs=1).save("churn", folder, promote=False)
    return folder


@pytest.fixture
def store(stored_challengers, tmp_path):
    return shutil.copytree(stored_challengers, tmp_path / "challengers")


@pytest.fixture
def rollout(store, sqlite):
    return lambda *version, **order: votary.rollout(
        "churn", *version, **{"models": store, "database": sqlite} | order
    )


@pytest.fixture
def server(store, sqlite):
    with recording(store, sqlite) as http:
        yield http


@pytest.fixture
def start(rollout, server):
    """Starts a rollout, and waits for the server to follow."""

    def start(version, **order):
        wanted = rollout(version, **order)

        def has_followed():
            seen = server.get("/models/churn/rollout").json()
            return seen["race"] and (seen["challenger"], seen["share"]) == (
                version,
                wanted["share"],
            )

        wait_until(has_followed)

    return start
