"""`--weight`: in members, encoders, combiners, calibration and scores."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import votary
from tests.samples import customers, houses
from votary.ensemble.combiners import COMBINERS, Validation, combiners_for
from votary.ensemble.decisions.calibration import calibrate
from votary.errors import InputError
from votary.training.weights import resample


def at_odds(rows=400, seed=0):
    """Heavy rows say that y is x, and as many light ones that it is -x."""
    random = np.random.default_rng(seed)
    x, heavy = random.uniform(-1, 1, rows), np.arange(rows) % 2 == 0
    y = np.where(heavy, x, -x) + random.normal(0, 0.05, rows)
    return pl.DataFrame({"x": x, "w": np.where(heavy, 50.0, 1.0), "y": y})


def weighed(table, seed=0):
    return table.with_columns(w=np.random.default_rng(seed).uniform(0.1, 3, len(table)))


def test_every_sort_of_member_follows_the_heavy_rows(train):
    members = "linear,tree,lightgbm,stopped_mlp,svc,knn"
    model = train(at_odds(), "y", weight="w", members=members)
    answer = model.predict([{"x": 0.8}, {"x": 0.8, "w": 7}], detail=["members"])
    assert {name: said.predictions[0] > 0.5 for name, said in answer.members.items()} == (
        dict.fromkeys(members.split(","), True)
    )
    assert (answer.predictions[0], answer.warnings) == (answer.predictions[1], [])
    described = model.describe()
    assert ([c["name"] for c in described["columns"]], described["weight"]) == (["x"], "w")
    assert [note.split()[1] for note in described["notes"]] == ["'knn'"]


def test_deep_trees_learn_the_weighted_share(train):
    random = np.random.default_rng(0)
    table = pl.DataFrame(
        {"x": random.random(400), "y": np.tile([0, 1], 200), "w": np.tile([9, 1], 200)}
    )
    model = train(table, "y", weight="w", members={"extra_trees": {"n_estimators": 20}})
    chances = model.predict(pl.DataFrame({"x": random.random(200)}), "soft_vote").probabilities
    assert chances[:, 1].mean() == pytest.approx(0.1, abs=0.05)


def test_the_means_of_many_categories_are_weighted(train):
    table = at_odds(800).with_columns(x=pl.format("c{}", (pl.col("x") * 45).floor()))
    model = train(table, "y", weight="w", members="linear", categorical="x")
    (encoder,) = model._stored.ensemble.pipelines["linear"].preprocessor.encoders
    assert encoder.entries[:, 0].std() > 0.3  # Unweighted, they all cancel to about 0.


def test_scores_and_the_baseline_are_weighted_and_survive_the_store(train, tmp_path):
    table, test = weighed(customers(300)), weighed(customers(300, seed=1), seed=1)
    train(table, weight="w", test=test, cost={"yes": 3}).save("m", tmp_path)
    model = votary.load("m", models=tmp_path)
    described, answer, truth = model.describe(), model.predict(test), test["churn"].to_numpy()
    lines = {line["name"]: line for line in described["leaderboard"]}
    line, weights = lines[described["default_combiner"]], test["w"].to_numpy()
    paid = (answer.predictions != truth) * np.where(truth == "yes", 3, 1)
    assert line["test_cost"] == pytest.approx(np.average(paid, weights=weights))
    assert line["test_log_loss"] == pytest.approx(
        metrics.log_loss(truth, answer.probabilities, sample_weight=weights), rel=1e-5
    )
    share = np.average(table["churn"] == "yes", weights=table["w"])
    entropy = -share * np.log(share) - (1 - share) * np.log(1 - share)
    assert lines["baseline"]["log_loss"] == pytest.approx(entropy, rel=1e-5)


def test_neither_the_unit_nor_rows_of_no_weight_change_the_model(train):
    table = weighed(customers(150))
    junk = customers(30, seed=2).with_columns(churn=pl.lit("gone"), w=pl.lit(0.0))
    other = pl.concat([junk, table.with_columns(pl.col("w") * 1e7 / 3)])
    one, two = (train(t, weight="w", members="tree,linear,knn") for t in (table, other))
    assert one.describe()["leaderboard"] == two.describe()["leaderboard"]


@pytest.mark.parametrize("cell", ["-1", "", "inf", "heavy"])
@pytest.mark.parametrize("role", ["table", "validation", "test"])
def test_a_bad_weight_is_refused_with_its_row(cell, role):
    sound = weighed(houses(40)).with_columns(pl.col("w").cast(pl.String))
    tables = {"table": sound, role: sound.with_columns(sound["w"].scatter(7, cell))}
    with pytest.raises(InputError, match="Row 7, column 'w': A weight must be a number"):
        votary.train(**tables, target="price", weight="w")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weight": "price"}, "is the target"),
        ({"weight": "kind"}, "A weight must be a number"),
        ({"weight": "none"}, "Every weight .* is 0"),
        ({"weight": "age", "validation": houses(20).drop("age")}, "validation table: .*'age'"),
    ],
)
def test_a_column_that_cannot_weigh_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        votary.train(houses(40).with_columns(none=0), "price", **options)


def test_uneven_weights_and_a_test_table_without_any_draw_warnings(train):
    table = houses(60).with_columns(w=np.append(1e4, np.ones(59)))
    model = train(table, "price", weight="w", members="linear", test=houses(20, seed=1))
    said = " ".join(model.describe()["warnings"])
    assert "as much as about 1 equal" in said
    assert "no column 'w', so all rows weigh the same" in said


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_to_a_combiner_a_weight_is_as_so_many_copies(task):
    random = np.random.default_rng(0)
    targets, opinions = random.integers(0, 3, 90), random.random((90, 3, 3))
    opinions += np.eye(3)[targets, None] * random.random((90, 3, 1))
    opinions /= opinions.sum(axis=2, keepdims=True)
    if task == "regression":
        targets, opinions = 1.0 * (targets == 0), opinions[:, :, :1].copy()
    counts = np.tile([1, 1, 4], 30)
    copied = Validation(opinions, targets)[np.repeat(np.arange(90), counts)]
    # Twice over, so that both have as many rows to set against a penalty.
    weighted = Validation(opinions, targets, weights=counts / 2)[np.tile(np.arange(90), 2)]
    for name in set(combiners_for(task)) - {"dynamic_selection"}:  # It counts its neighbours.
        one, two = (COMBINERS[name].fit(rows).combine(opinions) for rows in (copied, weighted))
        assert one == pytest.approx(two, abs=1e-5), name


def test_calibration_learns_the_weighted_share():
    targets, outputs = np.arange(2000) % 2, np.full((2000, 2), 0.5)
    calibration = calibrate(outputs, targets, np.where(targets, 1.0, 9.0))
    assert calibration(outputs)[0, 1] == pytest.approx(0.1, abs=0.01)


def test_resampling_keeps_to_the_weights():
    weights = np.random.default_rng(0).exponential(5, 500)
    copies = np.bincount(resample(weights, seed=0), minlength=500)
    assert np.abs(copies - weights / weights.mean()).max() < 1
