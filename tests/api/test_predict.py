import gzip
import io
import json

import numpy as np
import polars as pl
import pytest

import votary
from tests.samples import customers
from votary.ensemble.combiners import combiners_for

ROW = {"months": 3, "plan": "basic", "spend": 80.5, "region": None}
CHURN = "/predict?model=churn"


def predict(client, rows, url=CHURN):
    response = client.post(url, json={"instances": rows})
    assert response.status_code == 200, response.text
    return response.json()


def test_the_answer_has_exactly_the_documented_fields(client):
    answer = predict(client, [{"x2": 1.0, "x1": 0.0}, [1.2, -0.4]], "/predict?combiner=soft_vote")
    probabilities = answer.pop("probabilities")
    assert answer == {
        "model": "moons",
        "version": 1,
        "combiner": "soft_vote",
        "classes": [0, 1],
        "predictions": [0, 1],
        "warnings": [],
    }
    assert np.sum(probabilities, axis=1) == pytest.approx([1, 1])


def test_soft_vote_is_the_mean_of_the_scikit_learn_estimators(client, models):
    rows = np.random.default_rng(0).normal(0.5, 0.7, (700, 2))
    estimators = votary.load("moons", models).estimators.values()
    expected = np.mean([estimator.predict_proba(rows) for estimator in estimators], axis=0)
    answer = predict(client, rows.tolist(), "/predict?combiner=soft_vote")
    np.testing.assert_allclose(answer["probabilities"], expected, atol=1e-9)


def test_regression_has_values_and_no_classes(client):
    answer = predict(client, [[100, "villa", 10]], "/predict?model=houses&detail=members")
    values = [member["predictions"][0] for member in answer["members"].values()]
    assert answer.keys().isdisjoint({"classes", "probabilities"})
    assert answer["predictions"][0] == pytest.approx(280_000, rel=0.1)
    assert answer["disagreement"] == pytest.approx([np.std(values)])


def test_detail_gives_every_member_and_combiner(client):
    rows = [[0.5, 0.25], [-1, 0.5]]
    answer = predict(client, rows, "/predict?detail=members&detail=combiners")
    assert list(answer["members"]) == ["dt", "svm", "gp", "3nn", "rf", "gnb"]
    assert list(answer["combiners"]) == combiners_for("classification")
    ones = np.mean([member["predictions"] for member in answer["members"].values()], axis=0)
    assert answer["disagreement"] == pytest.approx(2 * ones * (1 - ones))
    for name, opinion in answer["combiners"].items():
        alone = predict(client, rows, f"/predict?combiner={name}")
        np.testing.assert_allclose(opinion["probabilities"], alone["probabilities"], atol=1e-12)


def as_parquet(table):
    buffer = io.BytesIO()
    table.write_parquet(buffer)
    return buffer.getvalue()


TABLE = customers(40, seed=5)
JSON = json.dumps({"instances": TABLE.to_dicts()}).encode()
AS_TEXT = json.dumps({"instances": TABLE.cast(pl.String).to_dicts()}).encode()
SHOUTED = TABLE[::-1, ::-1][::-1].rename(lambda name: f" {name.upper()} ")


@pytest.mark.parametrize(
    ("content", "headers"),
    [
        (JSON, {}),
        (JSON, {"content-type": "application/x-www-form-urlencoded"}),
        (b"\xef\xbb\xbf" + JSON, {"content-type": "application/json; charset=utf-8"}),
        (gzip.compress(JSON), {"content-encoding": "gzip"}),
        (b"".join(map(gzip.compress, (JSON[:9], b"", JSON[9:]))), {"content-encoding": "gzip"}),
        (AS_TEXT, {}),
        (json.dumps({"instances": SHOUTED.to_dicts()}), {}),
        (json.dumps({"instances": TABLE.drop("churn").rows()}), {}),
        (TABLE.write_csv(), {"content-type": "text/csv"}),
        (TABLE.write_csv().encode("utf-16"), {"content-type": "text/csv; charset=UTF-16"}),
        (SHOUTED.write_csv(separator=";", decimal_comma=True), {"content-type": "text/csv"}),
        (as_parquet(TABLE), {"content-type": "application/vnd.apache.parquet"}),
        (as_parquet(TABLE), {}),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "body",
)
def test_every_spelling_of_the_same_rows_gets_the_same_answer(client, models, content, headers):
    expected = votary.load("churn", models).predict(TABLE)
    answer = client.post(CHURN, content=content, headers=headers).json()
    assert answer["predictions"] == expected.predictions.tolist()
    np.testing.assert_allclose(answer["probabilities"], expected.probabilities, atol=1e-12)
    assert answer["warnings"] == []


def test_an_unseen_category_counts_as_missing_and_suggests_the_nearest(client):
    answer = predict(client, [ROW | {"plan": None}, ROW | {"plan": "premum"}])
    (warning,) = answer["warnings"]
    assert (warning["row"], warning["column"]) == (1, "plan")
    assert "premium" in warning["message"]
    assert answer["probabilities"][0] == pytest.approx(answer["probabilities"][1])


@pytest.mark.parametrize("change", [{"plan": "gold"}, {"colour": "red"}, {"spend": 1e9}])
def test_strict_makes_a_warning_an_error(client, change):
    (warning,) = predict(client, [ROW | change])["warnings"]
    response = client.post(f"{CHURN}&strict=true", json={"instances": [ROW | change]})
    assert (response.status_code, response.json()["errors"]) == (422, [warning])
