import json

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss

import votary
from tests.samples import customers, houses
from votary.batch import scoring


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Versions of `m`: 1 is poor, 2 is good, 3 has a third class, 4 costs, 5 and 6 regress."""
    folder = tmp_path_factory.mktemp("versions")
    rows = customers()
    paused = pl.when(pl.col("months") > 60).then(pl.lit("maybe")).otherwise("churn").alias("churn")
    for table, target, options in [
        (rows.drop("months", "spend"), "churn", {}),
        (rows, "churn", {}),
        (rows.with_columns(paused), "churn", {}),
        (rows, "churn", {"cost": {"yes": 10}}),
        (houses().drop("area"), "price", {}),
        (houses(), "price", {}),
    ]:
        model = votary.train(table, target, members="linear", jobs=1, **options)
        model.save("m", folder, promote=True)
    return folder


@pytest.fixture
def compare(command, store, monkeypatch):
    monkeypatch.setattr(scoring, "CHUNK_ROWS", 128)

    def run(old, new, frame, *arguments):
        frame.write_csv("in.csv")
        return command("compare", "m", old, new, "in.csv", "--models", store, *arguments)

    return run


def answers(store, rows, *versions):
    return [votary.load("m", store, version=version).predict(rows) for version in versions]


def test_changes_and_scores_match_an_independent_count(compare, store):
    rows = customers(300, seed=1)
    report = json.loads(compare(1, 2, rows, "--json").out)
    old, new = answers(store, rows, 1, 2)
    truth = rows["churn"].to_numpy()

    assert (report["rows"], report["labelled"], report["better"]) == (300, 300, 2)
    assert report["changed"] == np.sum(old.predictions != new.predictions) > 0
    for change in report["changes"]:
        moved = (old.predictions == change["from"]) & (new.predictions == change["to"])
        assert change["rows"] == moved.sum()
    for score, answer in zip(report["scores"], (old, new), strict=True):
        assert score["error"] == pytest.approx(np.mean(answer.predictions != truth))
        assert score["log_loss"] == pytest.approx(log_loss(truth, answer.probabilities), rel=1e-4)
    assert "Log loss: version 2 is better beyond noise." in compare(2, 1, rows).out


def test_a_version_equals_itself_and_no_target_gives_no_scores(compare):
    result = compare(2, 2, customers(40).drop("churn"))
    assert result.status == 0
    assert "0 of 40 predictions changed" in result.out
    assert "there are no scores" in result.out
    assert "neither version is better" in compare(2, 2, customers(40)).out


def test_a_class_that_one_version_lacks_lines_up(compare, store):
    rows = customers(100, seed=1)
    rows[0, "churn"] = "maybe"
    report = json.loads(compare(2, 3, rows, "--json").out)
    old, new = answers(store, rows, 2, 3)
    assert report["changed"] == np.sum(old.predictions != new.predictions)
    assert report["changes"][0] | {"rows": 0} == {"from": "no", "to": "maybe", "rows": 0}
    error = np.mean(new.predictions != rows["churn"].to_numpy())
    assert report["scores"][1]["error"] == pytest.approx(error)


def test_with_costs_the_cheaper_version_is_better(compare, store):
    rows = customers(1000, seed=1)
    report = json.loads(compare(2, 4, rows, "--json").out)
    truth = rows["churn"].to_numpy()
    for score, answer in zip(report["scores"], answers(store, rows, 2, 4), strict=True):
        wrong = answer.predictions != truth
        assert score["error"] == pytest.approx(wrong.mean())
        assert score["cost"] == pytest.approx(np.mean(wrong * np.where(truth == "yes", 10, 1)))
    assert (report["judged_by"], report["better"]) == ("cost", 4)


def test_regression_reports_how_far_predictions_moved(compare, store):
    rows = houses(100, seed=1)
    report = json.loads(compare(5, 6, rows, "--json").out)
    old, new = (answer.predictions for answer in answers(store, rows, 5, 6))
    assert report["mean_change"] == pytest.approx(np.abs(new - old).mean())
    assert (report["changed"], report["changes"], report["better"]) == (100, None, 6)
    assert "RMSE: version 6 is better" in compare(5, 6, rows).out


def test_a_row_that_either_version_cannot_read_is_left_out_of_both(compare):
    rows = customers(200).cast({"months": pl.String})
    rows[150, "months"], rows[3, "churn"] = "soon", None
    result = compare(1, 2, rows, "--json")
    report = json.loads(result.out)
    assert (result.status, report["rows"], report["labelled"]) == (1, 199, 198)
    assert "Row 150, column 'months'" in result.err


def test_mistakes_are_named(compare):
    rows = customers(200)
    assert "has no version 9" in compare(1, 9, rows).err
    assert "cannot be compared" in compare(1, 5, rows).err
    rows[150, "churn"] = "perhaps"
    result = compare(1, 2, rows)
    assert result.status == 2
    assert "Row 150, column 'churn': 'perhaps' is not one of the model's classes" in result.err
