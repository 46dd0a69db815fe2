"""`votary evaluate` and `Model.evaluate`."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import votary
from tests.samples import customers, houses
from votary.errors import InputError
from votary.evaluation import breakdown
from votary.evaluation.formatting import find_score


@pytest.fixture(scope="module")
def churn(models):
    return votary.load("churn", models)


@pytest.fixture(scope="module")
def rows():
    """`branch` is not a feature."""
    branches = np.random.default_rng(0).choice(["9", "10", "Hull", None], 300).tolist()
    return customers(300, seed=5).with_columns(branch=pl.Series(branches))


def in_use(result):
    return find_score(result["leaderboard"], "combiner", result["combiner"])


def test_each_group_has_its_size_its_measures_and_their_noise(command, churn, rows):
    rows.write_csv("rows.csv")
    arguments = "evaluate", "churn", "rows.csv", "--by", "Branch", "--combiner", "soft_vote"
    result = json.loads(command(*arguments, "--json").out)
    assert (result["rows"], result["warnings"]) == (300, [])
    assert list(result["groups"]) == ["9", "10", "Hull", ""]
    for value, group in result["groups"].items():
        part = rows.filter(pl.col("branch").fill_null("") == value)
        answer = churn.predict(part, "soft_vote")
        wrong = answer.predictions != part["churn"].to_numpy()
        assert group["rows"] == len(part)
        assert group["error"] == pytest.approx(wrong.mean())
        assert group["error_se"] == pytest.approx(wrong.std() / len(part) ** 0.5)
        assert group["auc"] == pytest.approx(
            metrics.roc_auc_score(part["churn"], answer.probabilities[:, 1])
        )
    assert result == churn.evaluate(rows, "soft_vote", by="branch")
    assert "(blank)" in command(*arguments).out


def test_costs_and_review_are_scored_as_training_scored_its_test_table(costed, unseen):
    result, trained = costed.evaluate(unseen), costed.describe()["leaderboard"]
    assert (result["judged_by"], result["flagged"]) == ("cost", ["yes"])
    for line in result["leaderboard"]:
        expected = find_score(trained, line["kind"], line["name"])
        measures = {key: value for key, value in line.items() if key not in ("name", "kind")}
        assert "kept_cost" in measures
        assert measures == pytest.approx({key: expected[f"test_{key}"] for key in measures})


def test_groups_that_are_tiny_or_of_one_class_claim_no_more_than_they_show(command, churn, rows):
    by_class = churn.evaluate(rows, by="churn")["groups"]
    assert [group["auc"] for group in by_class.values()] == [None, None]
    rows.with_row_index("id").write_csv("rows.csv")
    shown = command("evaluate", "churn", "rows.csv", "--by", "id").out
    assert "the 30 largest of 300 groups" in shown
    assert "too few to trust" in shown
    lone = churn.evaluate("rows.csv", by="id")["groups"]["7"]
    assert (lone["rows"], lone["log_loss_se"]) == (1, None)


def test_too_many_groups_are_refused(churn, rows, monkeypatch):
    monkeypatch.setattr(breakdown, "MAX_GROUPS", 100)
    with pytest.raises(InputError, match=r"'spend' has 2\d\d different values"):
        churn.evaluate(rows, by="spend")


def test_groups_keep_their_rows_past_bad_rows_gaps_and_new_classes(command, churn, rows):
    spoilt = rows.with_columns(
        months=pl.when(pl.col("branch") == "9").then(pl.lit("soon")).otherwise("months"),
        churn=pl.when(pl.col("branch").is_null())
        .then(None)
        .when(pl.col("branch") == "10")
        .then(pl.lit("maybe"))
        .otherwise("churn"),
    )
    spoilt.write_csv("rows.csv")
    ran = command("evaluate", "churn", "rows.csv", "--by", "branch", "--json")
    found, sound = json.loads(ran.out)["groups"], churn.evaluate(rows, by="branch")["groups"]
    assert (ran.status, list(found)) == (1, ["10", "Hull"])
    assert found["10"]["error"] == 1
    own = [key for key in sound["Hull"] if not key.endswith("_ratio")]
    assert [found["Hull"][key] for key in own] == pytest.approx([sound["Hull"][key] for key in own])
    for words in "'soon' is not a number", "no class 'maybe'", "with no target":
        assert words in ran.err


def test_rows_are_weighed_as_in_training_if_they_can_be(train):
    def weighed(seed):
        return houses(200, seed).with_columns(share=pl.col("age") // 10)

    model, new = train(weighed(0), "price", members="linear", weight="share"), weighed(1)
    misses = np.abs(model.predict(new).predictions - new["price"].to_numpy())
    result = model.evaluate(new)
    assert in_use(result)["mae"] == pytest.approx(np.average(misses, weights=new["share"]))
    assert result["rows"] == (new["share"] > 0).sum()
    without = model.evaluate(new.drop("share"))
    assert in_use(without)["mae"] == pytest.approx(misses.mean())
    assert [warning["column"] for warning in without["warnings"]] == ["share"]
    with pytest.raises(InputError, match="Row 0, column 'share': A weight must be"):
        model.evaluate(new.with_columns(share=-1))


def test_training_rows_are_recognised(churn):
    [warning] = churn.evaluate(customers())["warnings"]
    assert "its scores are too good" in warning["message"]


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (customers(9).drop("churn"), (), "No row has a value of the target 'churn'"),
        (customers(9).drop("plan"), (), "'plan'"),
        (customers(9).with_columns(churn=1), (), "not one of the model's classes"),
        (customers(9).with_columns(months=pl.lit("soon")), (), "No row can be read"),
        (customers(9), ("--by", "town"), "no column 'town'"),
        (customers(9), ("--combiner", "mean"), "no combiner 'mean'"),
        (customers(9), ("--version", "9"), "no version 9"),
    ],
)
def test_a_mistake_is_named(command, table, options, cause):
    table.write_csv("rows.csv")
    result = command("evaluate", "churn", "rows.csv", *options)
    assert (result.status, result.out) == (2, "")
    assert cause in result.err
