"""`votary reweight`, on files and on records."""

import json
import shutil

import numpy as np
import polars as pl
import pytest

import votary
from tests.database_fixtures import recording, send
from tests.samples import customers, houses


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    store = tmp_path_factory.mktemp("trained")
    members = {"linear": {}, "extra_trees": {"n_estimators": 20}}
    for name, table in ("churn", customers(600)), ("price", houses(600)):
        votary.train(table, name, members=members, jobs=1).save(name, store)
    return store


@pytest.fixture
def store(trained, command, tmp_path, monkeypatch):
    monkeypatch.setenv("VOTARY_MODELS", str(shutil.copytree(trained, tmp_path / "store")))
    return tmp_path / "store"


def dearer(rows, seed):
    return houses(rows, seed).with_columns(pl.col("price") * 1.3)


def test_prices_that_have_risen_are_followed_until_a_rollback(command, store):
    dearer(400, 1).write_csv("new.csv")
    result = command("reweight", "price", "new.csv", "--json")
    figures = json.loads(result.out)
    assert (result.status, figures["version"], figures["better"]) == (0, 2, True)

    later = dearer(200, 2)
    old, new = votary.load("price", version=1), votary.load("price")
    before, after = (
        np.sqrt(np.mean((model.predict(later).predictions - later["price"].to_numpy()) ** 2))
        for model in (old, new)
    )
    assert after < 0.5 * before
    np.testing.assert_array_equal(*(m.predict(later, "mean").predictions for m in (old, new)))
    assert new.estimators.keys() == old.estimators.keys()
    assert command("report", "price", "-o", "report.html").status == 0
    assert command("reweight", "price", "new.csv").status == 1  # There is no more to gain.
    assert command("rollback", "price").status == 0
    assert votary.load("price").describe()["version"] == 1


def test_steady_rows_leave_the_current_version(command, store):
    customers(400, 1).write_csv("new.csv")
    result = command("reweight", "churn", "new.csv")
    assert result.status == 1
    assert "no gain beyond noise" in result.out
    assert votary.load("churn").describe()["version"] == 1
    assert votary.load("churn", version=2).describe()["version"] == 2


@pytest.mark.parametrize("added", [0, 150])
def test_rows_of_the_training_table_are_recognised(command, store, added):
    pl.concat([customers(600), customers(150, 1)[:added]]).write_csv("all.csv")
    result = command("reweight", "churn", "all.csv")
    assert result.status == 1
    assert "were in its training table" in result.out


def test_a_reweighted_version_still_knows_its_members_rows(command, store):
    dearer(400, 1).write_csv("new.csv")
    houses(600).write_csv("old.csv")
    assert command("reweight", "price", "new.csv").status == 0
    assert votary.load("price")._stored.skill == votary.load("price", version=1)._stored.skill
    result = command("reweight", "price", "old.csv")
    assert result.status == 1
    assert "600 of the rows were in its training table" in result.out


def test_outcomes_that_came_mostly_for_one_class_are_no_fair_sample(command, store):
    is_known = (pl.col("churn") == "yes") | (pl.int_range(1000) % 7 == 0)
    customers(1000, 1).with_columns(churn=pl.when(is_known).then("churn")).write_csv("new.csv")
    result = command("reweight", "churn", "new.csv")
    assert (result.status, votary.load("churn").describe()["version"]) == (1, 1)
    assert "no fair sample" in result.out


def test_a_level_that_only_the_chosen_rows_have_is_not_followed(command, store):
    table = houses(1000, 1)
    is_dear = table["price"].to_numpy() > votary.load("price").predict(table).predictions
    table.with_columns(price=pl.when(pl.Series(is_dear)).then("price")).write_csv("new.csv")
    result = command("reweight", "price", "new.csv")
    assert (result.status, votary.load("price").describe()["version"]) == (1, 1)
    assert "with no outcome could reverse the result" in result.out


def test_a_steep_rise_is_followed_although_half_the_outcomes_are_missing(command, store):
    is_known = pl.int_range(800) % 2 == 0
    dearer(800, 1).with_columns(price=pl.when(is_known).then("price")).write_csv("new.csv")
    assert command("reweight", "price", "new.csv").status == 0


def test_recorded_outcomes_are_used(command, store, database):
    table = customers(400, 1)
    with recording(store, database) as http:
        send(
            http,
            table.with_columns(
                churn=pl.when(pl.col("months") < 45).then(pl.lit("yes")).otherwise("churn")
            ),
        )
    assert command("reweight", "churn", "--database", database).status == 0
    assert votary.load("churn").describe()["version"] == 2


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (customers(50, 1), "needs 100 labelled rows, and has 50"),
        (customers(200, 1).drop("churn"), "needs 100 labelled rows, and has 0"),
        (customers(200, 1).with_columns(churn=pl.lit("maybe")), "'maybe' is not one of"),
        (customers(200, 1).drop("plan"), "'plan'"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_stored(command, store, table, cause):
    table.write_csv("new.csv")
    result = command("reweight", "churn", "new.csv")
    assert result.status == 2
    assert cause in result.err
    assert not (store / "churn" / "2").exists()
