"""Explaining one class for every row."""

import io

import numpy as np
import polars as pl
import pytest

import votary
from tests.samples import customers


def test_every_row_explains_the_class_and_keeps_its_prediction(costed, unseen):
    rows = unseen.head(8)
    own, yes, answer = (
        costed.explain(rows),
        costed.explain(rows, for_class="yes"),
        costed.predict(rows),
    )
    assert set(answer.predictions) == {"no", "yes"}
    assert yes.predictions.tolist() == answer.predictions.tolist()
    assert yes.output == pytest.approx(answer.probabilities[:, 1])
    assert yes.base + yes.contributions.sum(axis=1) == pytest.approx(yes.output)
    signs = np.where(answer.predictions == "yes", 1, -1)[:, None]
    assert yes.contributions == pytest.approx(signs * own.contributions)


@pytest.mark.parametrize(
    ("labels", "spellings"),
    [
        ((False, True), [False, "false", "False", np.False_]),
        ((0, 1), [0, "0", "0.0", 0.0]),
        ((0.5, 2.0), [0.5, "0.50"]),
    ],
)
def test_a_class_is_named_as_it_would_be_typed(train, labels, spellings):
    table = customers(60).with_columns(
        pl.col("churn").replace_strict(dict(zip(("no", "yes"), labels, strict=True)))
    )
    model, rows = train(table, members="linear"), table.head(2)
    first = model.predict(rows).probabilities[:, 0]
    for spelling in spellings:
        assert model.explain(rows, for_class=spelling).output == pytest.approx(first)


def test_the_route_and_the_command_agree_with_python(client, predict, models):
    rows = customers(4, seed=2)
    expected = votary.load("churn", models).explain(rows, "soft_vote", for_class="no")
    query = "?model=churn&class=no&combiner=soft_vote"
    answer = client.post(f"/explain{query}", json={"instances": rows.to_dicts()}).json()
    assert [one["output"] for one in answer["explanations"]] == pytest.approx(expected.output)
    rows.write_csv("rows.csv")
    written = predict("rows.csv", "--explain", "--class", "no", "--combiner", "soft_vote").out
    shares = pl.read_csv(io.StringIO(written)).select("^contribution_.*$").to_numpy()
    assert shares == pytest.approx(expected.contributions)


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("/explain?class=2", "The classes are 0, 1."),
        ("/explain?class=0&class=1", "more than one value"),
        ("/explain?class=1&model=houses", "'price' is a quantity"),
        ("/predict?class=1", "no query parameter 'class'"),
    ],
)
def test_the_route_refuses(client, address, message):
    response = client.post(address, json={"instances": [[0, 0]]})
    assert response.status_code == 422
    assert message in response.json()["detail"]


def test_the_command_refuses(predict):
    customers(2).write_csv("rows.csv")
    assert "needs --explain" in predict("rows.csv", "--class", "no").err
    refused = predict("rows.csv", "--explain", "--class", "maybe")
    assert (refused.status, refused.out) == (2, "")
    assert "The classes are 'no', 'yes'." in refused.err
