"""Column importance, on rows that the members did not see."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression

import votary
from tests.samples import customers, reviews
from votary.training import shuffles


def importance(model):
    return {one["name"]: one["importance"] for one in model.describe()["importance"]}


def known(rows=400, seed=0):
    """y is 3 strong + weak, and a little noise."""
    random = np.random.default_rng(seed)
    strong, weak, noise, rest = random.normal(size=(4, rows))
    codes = [f"c{code}" for code in random.integers(0, rows // 4, rows)]
    y = 3 * strong + weak + 0.5 * rest
    return pl.DataFrame({"noise": noise, "code": codes, "weak": weak, "strong": strong, "y": y})


def expected(slope):
    """The RMSE of the true model with that column shuffled, less its own."""
    return pytest.approx(np.sqrt(2 * slope**2 + 0.25) - 0.5, rel=0.15)


@pytest.mark.parametrize("member", [{"extra_trees": {"n_estimators": 20}}, "lightgbm"])
def test_noise_is_near_zero_though_a_member_can_memorise_it(train, member):
    found = importance(train(known(), "y", members=member, categorical="code"))
    assert list(found)[:2] == ["strong", "weak"]
    assert min(found["noise"], found["code"]) >= 0
    assert max(found["noise"], found["code"]) < 0.03 * found["strong"]


@pytest.mark.parametrize("options", [{}, {"validation": known(seed=1)}, {"time": "noise"}])
def test_it_is_the_rise_in_the_loss(train, options):
    found = importance(train(known(), "y", members="linear", ignore="code", **options))
    assert found == {
        "strong": expected(3),
        "weak": expected(1),
        "noise": pytest.approx(0, abs=0.01),
    }


def test_an_imported_model_has_it_too():
    table = known().drop("code")
    line = LinearRegression().fit(table.drop("y").to_numpy(), table["y"].to_numpy())
    found = importance(votary.from_fitted(line, known(seed=1).drop("code"), "y"))
    assert (found["strong"], found["weak"]) == (expected(3), expected(1))


def test_a_text_counts_as_one_column(train):
    found = importance(train(reviews(200), "happy", members="sparse_linear,linear"))
    assert found.keys() == {"review", "days", "shop"}
    assert found["review"] > 10 * (found["days"] + found["shop"])


def test_it_follows_the_weights_and_survives_a_metric_of_votes(train):
    table = customers(300).with_columns(twin=pl.col("churn").shuffle(0), w=np.tile([1, 0.01], 150))
    table = table.with_columns(churn=pl.when(pl.col("w") == 1).then("churn").otherwise("twin"))
    found = importance(train(table, weight="w", metric="error"))
    assert next(iter(found)) == "months"
    assert found["twin"] < 0.05 * found["months"]


def test_a_wide_tables_least_telling_columns_share_one_figure(train, monkeypatch):
    monkeypatch.setattr(shuffles, "_MAX_PARTS", 2)
    table = known().drop("code").with_columns(other=pl.col("noise").shuffle(0))
    found = importance(train(table, "y", members="linear"))
    assert (found["strong"], found["weak"]) == (expected(3), expected(1))
    assert found["noise"] == found["other"] < 0.01
