"""`compare`, `monitor` and `reweight` judge a model as its training did."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import votary
from tests.database_fixtures import recording, send
from tests.samples import customers, houses
from votary.evaluation.formatting import find_score
from votary.store import Store


def weighed(table):
    """The target stays last."""
    return table.select((1 + pl.int_range(pl.len()) % 5).alias("size"), pl.all())


@pytest.fixture(scope="module")
def versions(train):
    options = {"members": "linear", "metric": "f1", "positive": "no", "weight": "size"}
    table = weighed(customers(200))
    return train(table.drop("months", "spend"), **options), train(table, **options)


@pytest.fixture
def store(versions, command, tmp_path, monkeypatch):
    monkeypatch.setenv("VOTARY_MODELS", str(tmp_path / "store"))
    for model in versions:
        model.save("churn")
    return Store()


def f1_of(model, table, weights):
    said = model.predict(table).predictions
    return metrics.f1_score(table["churn"], said, pos_label="no", sample_weight=weights)


def test_compare_uses_the_metric_the_positive_class_and_the_weights(command, store, versions):
    (table := weighed(customers(400, seed=1))).write_csv("new.csv")
    result = json.loads(command("compare", "churn", 1, 2, "new.csv", "--json").out)
    assert (result["judged_by"], result["better"]) == ("f1", 2)
    expected = [f1_of(model, table, table["size"]) for model in versions]
    assert [score["f1"] for score in result["scores"]] == pytest.approx(expected)


@pytest.mark.parametrize("has_weights", [True, False])
def test_records_are_weighed_if_all_have_weights(command, store, versions, tmp_path, has_weights):
    table, database = weighed(customers(200, seed=1)), str(tmp_path / "records.db")
    if not has_weights:  # A request's weight is never checked.
        table = table.with_columns(pl.col("size").replace(5, -1))
    with recording(store.root, database) as http:
        send(http, table)
    expected = f1_of(versions[1], table, table["size"] if has_weights else None)
    report = json.loads(command("monitor", "churn", "--database", database, "--json").out)
    assert (report["judged_by"], report["worse"]) == ("f1", False)
    assert bool(report["notes"]) != has_weights
    live = find_score(report["leaderboard"], "combiner", report["combiner"])
    assert live["f1"] == pytest.approx(expected)
    assert report["leaderboard"][0]["f1"] == max(score["f1"] for score in report["leaderboard"])
    replayed = json.loads(command("compare", "churn", 1, 2, "--database", database, "--json").out)
    assert replayed["scores"][1]["f1"] == pytest.approx(expected)


def test_a_fall_is_worse_where_higher_is_better(command, store, tmp_path):
    table, database = weighed(customers(200, seed=1)), str(tmp_path / "records.db")
    with recording(store.root, database) as http:
        send(http, table.with_columns(pl.col("churn").shuffle(0)))
    assert json.loads(command("monitor", "churn", "--database", database, "--json").out)["worse"]


def test_a_reweighted_version_follows_the_weights_and_keeps_the_rest(command, store, train):
    options = {"members": "linear", "metric": "mae", "weight": "size"}
    train(weighed(houses()), "price", **options).save("price")
    # Prices have risen, but only in the rows that matter.
    heavy = pl.int_range(pl.len()) % 2 == 0
    new = houses(400, 1).with_columns(pl.col("price") + 1e5 * heavy, size=1 + 999 * heavy)
    new.write_csv("new.csv")
    result = command("reweight", "price", "new.csv")
    assert (result.status, "the MAE is" in result.out) == (0, True)
    before, after = (votary.load("price", version=version) for version in (1, 2))
    rise = after.predict(new).predictions - before.predict(new).predictions
    assert np.mean(rise) == pytest.approx(1e5, rel=0.1)
    for key in "metric", "weight", "importance", "increasing":
        assert after.describe()[key] == before.describe()[key]


def test_reweighting_and_retraining_keep_the_constraints(command, store, train):
    train(customers(200), members="linear,lightgbm", decreasing="months", cost="yes=2").save("safe")
    # The newest outcomes say the opposite of the constraint.
    customers(300, 1).with_columns(months=72 - pl.col("months")).write_csv("new.csv")
    command("reweight", "safe", "new.csv")
    reweighted = votary.load("safe", version=2)
    rows = customers(5, 2).drop("months").join(pl.DataFrame({"months": range(80)}), how="cross")
    chances = reweighted.predict(rows.sort("spend", "months")).probabilities[:, 1].reshape(5, -1)
    assert np.diff(chances).max() <= 1e-12
    assert "dynamic_selection" not in reweighted.describe()["combiners"]

    # "no" is now the rarer class, which must not reverse the constraint.
    later = customers(300, 3).filter((pl.col("churn") == "yes") | (pl.col("spend") > 65))
    again = votary.train(later, like="safe", members="linear", jobs=1).describe()
    assert (again["decreasing"], again["positive_class"]) == (["months"], "yes")
    with pytest.warns(UserWarning, match="lacks the decreasing constraint on the column 'months'"):
        train(customers(60), members="linear", cost="yes=2").save("safe")
