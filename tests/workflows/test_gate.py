"""What the gate holds back, and what it lets through."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression

import votary
from tests.samples import customers
from votary.store import Store
from votary.workflows.own_validation import gain_in_validation
from votary.workflows.pairs import Pair

LIKE = "--like", "churn", "--jobs", "1", "--json"


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    table = customers(300).with_columns(group=pl.int_range(300) % 2)
    votary.train(table, "churn", members="linear", ignore="group", jobs=1).save("churn", folder)
    return folder


@pytest.fixture
def store(first, command, tmp_path, monkeypatch):
    monkeypatch.setenv("VOTARY_MODELS", str(shutil.copytree(first, tmp_path / "store")))
    return Store()


def retrain(command, table, *options):
    table.write_csv("new.csv")
    result = command("train", "new.csv", *LIKE, *options)
    return result.status, json.loads(result.out)


def with_leak(table):
    is_filled = (pl.col("churn") == "yes") & (pl.int_range(len(table)) % 10 > 0)
    return table.with_columns(refund=pl.when(is_filled).then(pl.col("months") * 2.5))


def test_shuffled_labels_are_stored_but_are_current_only_if_asked_for(command, store):
    shuffled = customers(300).with_columns(pl.col("churn").shuffle(0))
    status, described = retrain(command, shuffled)
    assert (status, store.versions("churn"), store.current("churn")) == (1, [1, 2], 1)
    assert "no better than chance" in described["promotion"]["reason"]
    assert retrain(command, shuffled, "--promote")[0] == 0
    assert retrain(command, shuffled)[0] == 0  # The current version has no skill to lose.
    assert store.current("churn") == 4


def test_a_new_leak_is_held_back_until_a_person_accepts_it(command, store):
    status, described = retrain(command, with_leak(customers(300)))
    assert (status, store.current("churn")) == (1, 1)
    assert "train with --ignore refund" in described["promotion"]["reason"]
    command("promote", "churn", 2)
    assert retrain(command, with_leak(customers(300, seed=1)))[0] == 0


def test_a_leak_in_both_tables_wins_the_trial_and_is_still_held_back(command, store):
    with_leak(customers(300, seed=1)).write_csv("test.csv")
    options = "--test", "test.csv", "--promote-if-better"
    status, described = retrain(command, with_leak(customers(300)), *options)
    reason = described["promotion"]["reason"]
    assert (status, store.current("churn")) == (1, 1)
    assert "better, beyond noise" in reason
    assert "likely leak" in reason
    assert "needs the column 'refund'" in reason


def test_a_new_column_only_draws_a_warning_when_a_person_trains(command, store):
    status, described = retrain(command, customers(300).with_columns(age=pl.int_range(300) % 7))
    assert (status, store.current("churn")) == (0, 2)
    assert "needs the column 'age'" in described["promotion"]["warnings"][0]


def test_swapped_columns_keep_the_current_order(store):
    swapped = customers(300).select("spend", "region", "months", "plan", "churn")
    model = votary.train(swapped, "churn", members="linear,tree", jobs=1)
    row = {"months": 3, "plan": "basic", "spend": 80.0, "region": "north"}
    expected = model.predict(row).probabilities
    features = model.features(row, "linear")
    model.save("churn")

    loaded = votary.load("churn")
    assert [column["name"] for column in loaded.describe()["columns"]] == list(row)
    for version in (model, loaded):
        np.testing.assert_array_equal(version.predict([list(row.values())]).probabilities, expected)
        np.testing.assert_array_equal(version.features(row, "linear"), features)
    assert loaded.evaluate(customers(300))["seen"] == 300


def test_another_column_in_a_known_ones_place_is_held_back(command, store):
    status, described = retrain(command, customers(300).rename({"months": "visits"}))
    assert (status, store.current("churn")) == (1, 1)
    assert "'visits' in the place of 'months'" in described["promotion"]["reason"]


def test_the_positive_class_does_not_flip_with_the_rarer_class(store):
    table = customers(300, seed=1)
    mostly_yes = pl.concat([table.filter(churn="yes"), table.filter(churn="no")[:60]])
    votary.train(mostly_yes, "churn", members="linear", jobs=1).save("churn")
    assert votary.load("churn").describe()["positive_class"] == "yes"


def test_a_test_of_few_rows_of_the_rarer_class_decides_nothing(command, store):
    table = customers(300, seed=2)
    pl.concat([table.filter(churn="no"), table.filter(churn="yes")[:5]]).write_csv("test.csv")
    options = "--test", "test.csv", "--promote-if-better"
    status, described = retrain(command, customers(1000, seed=1), *options)
    assert status == 1
    assert "5 rows outside the commonest class" in described["promotion"]["reason"]


def test_what_was_ignored_stays_ignored_until_it_is_unset(command, store):
    table = customers(300).with_columns(group=pl.int_range(300) % 2)
    assert retrain(command, table, "--ignore", "region")[1]["left_out"] == ["region", "group"]
    assert retrain(command, table.drop("group"))[1]["left_out"] == ["region"]
    assert retrain(command, table)[1]["left_out"] == ["region", "group"]
    assert retrain(command, table, "--unset", "ignore")[1]["left_out"] == []
    assert "No option 'colour'" in command("train", "new.csv", *LIKE, "--unset", "colour").err


def test_training_rows_that_were_rounded_do_not_pass_for_a_test(store):
    table = customers(300, seed=1).drop_nulls("spend")
    memoriser = votary.train(
        table, "churn", members={"tree": {"min_samples_leaf": 1, "max_depth": 30}}, jobs=1
    )
    with pytest.warns(UserWarning, match="far better on these rows than in its own validation"):
        memoriser.save("churn", promote_if_better=table.with_columns(pl.col("spend") + 0.001))
    assert store.current("churn") == 1


def test_an_import_does_not_win_on_the_rows_that_it_was_fitted_on(command, store):
    random = np.random.default_rng(0)
    x = random.normal(size=2400)
    table = pl.DataFrame({"x": x, "y": x + random.normal(size=len(x))})
    book = table[:600]
    fitted = (book.select("x").to_numpy(), book["y"].to_numpy())
    forest = ExtraTreesRegressor(3, random_state=0).fit(*fitted)
    validation = table[600:1200]
    mostly_book = pl.concat([book, table[2000:]]).sample(fraction=1, shuffle=True, seed=0)

    votary.train(table[1200:2000], "y", members="linear", jobs=1).save("book")
    memoriser = votary.from_fitted({"forest": forest}, validation, "y")
    both = (votary.load("book"), memoriser)
    with pytest.warns(UserWarning, match="The new version does far better on these rows"):
        memoriser.save("book", promote_if_better=mostly_book)
    assert store.current("book") == 1
    in_validation = gain_in_validation(Pair(store.load("book", 1), store.load("book", 2)), 1)
    misses = (model.predict(validation.drop("y")).predictions - validation["y"] for model in both)
    line_loss, forest_loss = (np.sqrt(np.square(miss).mean()) for miss in misses)
    assert in_validation.value == pytest.approx(line_loss - forest_loss)

    members = {"forest": forest, "line": LinearRegression().fit(*fitted)}
    votary.from_fitted(members, validation, "y").save("both")
    book.write_csv("book.csv")
    result = command("reweight", "both", "book.csv")
    assert (result.status, "Member 'forest' does far better" in result.out) == (1, True)
