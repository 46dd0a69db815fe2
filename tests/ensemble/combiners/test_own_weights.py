"""The caller's `weights`, through every door."""

import io

import numpy as np
import polars as pl
import pytest

import votary
from tests.samples import customers, houses
from votary.ensemble.combiners import COMBINERS, Validation
from votary.ensemble.combiners.own_weights import parse_weights
from votary.store import Store

ROWS = customers(5, seed=3).drop("churn")
QUERY = "model=churn&combiner=cawpe&weights=tree:3,linear:1"


def test_python_http_and_the_command_give_the_weighted_mean(models, client, predict):
    model = votary.load("churn", models)
    usual = model.predict(ROWS, "cawpe", detail="members")
    tree, linear = (usual.members[name].probabilities for name in ("tree", "linear"))
    expected = 0.75 * tree + 0.25 * linear

    own = model.predict(ROWS, "cawpe", weights={"tree": 3, "linear": 1}, detail="combiners")
    np.testing.assert_allclose(own.probabilities, expected)
    np.testing.assert_allclose(own.combiners["cawpe"].probabilities, expected)
    body = {"instances": ROWS.to_dicts()}
    for _ in range(2):  # On a thread, then from the cache on the event loop.
        answer = client.post(f"/predict?{QUERY}", json=body).json()
        np.testing.assert_allclose(answer["probabilities"], expected)
    reasons = client.post(f"/explain?{QUERY}", json=body).json()["explanations"]
    sums = [row["base"] + sum(row["contributions"].values()) for row in reasons]
    np.testing.assert_allclose(sums, expected.max(axis=1))
    why = model.explain(ROWS, "cawpe", weights="tree:3,linear:1")
    np.testing.assert_allclose(why.output, sums)
    ROWS.write_csv("rows.csv")
    out = predict("rows.csv", "--combiner", "cawpe", "--weights", "tree:3,linear:1").out
    np.testing.assert_allclose(pl.read_csv(io.StringIO(out))["probability_yes"], expected[:, 1])

    np.testing.assert_array_equal(model.predict(ROWS, "cawpe").probabilities, usual.probabilities)


@pytest.mark.parametrize(
    ("name", "default", "expected"),
    [
        ("churn", "stacking", "soft_vote"),
        ("churn", "greedy", "greedy"),
        ("houses", "median", "mean"),
    ],
)
def test_a_default_without_weights_gives_way_to_the_mean(models, name, default, expected):
    stored = Store(models).load(name)
    stored.ensemble.default_combiner = default
    weighted = stored.ensemble.with_weights(parse_weights("tree:1"), None)
    assert weighted.predict(stored.sample[:1]).combiner == expected


def test_calibration_and_review_follow_the_weights(costed, unseen):
    weights = costed.describe()["combiners"]["best_member"]["weights"]
    own = costed.predict(unseen, "soft_vote", weights=weights)
    same = costed.predict(unseen, "best_member")
    np.testing.assert_allclose(own.probabilities, same.probabilities, atol=1e-6)
    assert own.review.tolist() == same.review.tolist()
    assert own.predictions.tolist() == same.predictions.tolist()


def test_intervals_follow_the_weights(models):
    model, fresh = votary.load("houses", models), houses(2000, seed=1)
    widths = set()
    for member in ("tree", "linear"):
        low, high = model.predict(fresh, "mean", weights={member: 1}, coverage=0.8).intervals.T
        prices = fresh["price"].to_numpy()
        assert np.mean((low <= prices) & (prices <= high)) == pytest.approx(0.8, abs=0.07)
        widths.add(round(high[0] - low[0]))
    assert len(widths) == 2


def test_the_floor_holds():
    validation = Validation(np.full((3, 2, 1), -1.0), np.zeros(3), floor=0.0)
    fitted = COMBINERS["mean"].build({"weights": np.array([0.2, 0.8])}, validation)
    assert fitted.combine(validation.opinions).ravel().tolist() == [0, 0, 0]


def test_huge_weights_are_normalised():
    result = votary.combine({"a": [1], "b": [3]}, "mean", weights={"a": 1e308, "b": 1e308})
    assert result.predictions.tolist() == [2]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("weights=tree", "such as dt:2,svm:1"),
        ("weights=tree:1,", "such as dt:2,svm:1"),
        ("weights=tree:1,tree:2", "'tree' twice"),
        ("weights=tree:0", "a weight above 0"),
        *((f"weights=tree:{bad}", "0 or more") for bad in ("-1", "nan", "inf", "", "x")),
        ("weights=oak:1", "no member 'oak' to weigh. Choose from 'tree', 'rf'"),
        ("weights=tree:1&combiner=stacking", "'stacking' takes no weights. Those that do are"),
        ("weights=tree:1&combiner=vote", "no combiner 'vote'"),
    ],
)
def test_bad_weights_are_refused_with_the_cause(client, query, message):
    answer = client.post(f"/predict?model=churn&{query}", json={"instances": ROWS.to_dicts()})
    assert answer.status_code == 422
    assert message in answer.json()["detail"]


def test_only_remembered_weights_and_short_searches_stay_on_the_event_loop(models):
    ensemble, weights = Store(models).load("churn").ensemble, parse_weights("rf:1")
    assert not ensemble.combines_quickly(1, None, (), weights)
    ensemble.with_weights(weights, None)
    assert ensemble.combines_quickly(1, None, (), weights)
    assert ensemble.combines_quickly(1, "dynamic_selection", (), ())
    assert not ensemble.combines_quickly(5000, "dynamic_selection", (), ())
    assert not ensemble.combines_quickly(5000, None, ("combiners",), ())
