"""Members and combiners fit the objective, and a user's own choice of loss trains."""

import numpy as np
import polars as pl
import pytest
from sklearn import linear_model

import votary
from tests.objectives.conftest import QUICK
from tests.samples import policies
from votary.errors import InputError
from votary.schema import NumericColumn, Schema, Target, Values
from votary.training.encoding.base import EncodingRows
from votary.training.encoding.crosses import _CrossSearch


def skewed(rows, seed=0):
    """A target whose median is `size`, and whose mean is 1.65 times that."""
    random = np.random.default_rng(seed)
    size = random.uniform(1, 10, rows)
    return pl.DataFrame({"size": size, "amount": size * random.lognormal(0, 1, rows)})


def share_below(predictions, table):
    return np.mean(table["amount"].to_numpy() <= predictions)


@pytest.mark.parametrize("increasing", [None, "size"])
def test_mae_fits_medians(increasing):
    members = {"linear": {}, "lightgbm": QUICK | {"learning_rate": 0.1}}
    options = {"members": members, "metric": "mae", "increasing": increasing, "jobs": 1}
    new = skewed(4000, seed=1)
    model = votary.train(skewed(800), "amount", validation=skewed(800, seed=2), **options)
    answer = model.predict(new, detail="members")
    assert list(answer.members) == list(members)
    for opinion in (answer, *answer.members.values()):
        assert share_below(opinion.predictions, new) == pytest.approx(0.5, abs=0.05)


def test_stacking_finds_the_median_where_the_only_member_cannot():
    members = {"stump": {"kind": "tree", "max_depth": 1}}
    model = votary.train(skewed(800), "amount", members=members, metric="mae", jobs=1)
    new = skewed(4000, seed=1)
    assert share_below(model.predict(new).predictions, new) == pytest.approx(0.5, abs=0.05)


def test_a_loss_that_the_user_chooses_trains():
    members = {
        "poisson": {"kind": "lightgbm", "objective": "poisson", **QUICK},
        "high": {"kind": "lightgbm", "objective": "quantile", "alpha": 0.8, **QUICK},
        "power": {"kind": "lightgbm_tweedie", "tweedie_variance_power": 1.2, **QUICK},
        "network": {"kind": "mlp", "loss": "poisson", "hidden_layer_sizes": [3], "max_iter": 20},
        "counts": linear_model.PoissonRegressor(),
        "gamma": linear_model.GammaRegressor(),
        "identity": linear_model.TweedieRegressor(power=0),
        "huber": linear_model.HuberRegressor(),
    }
    validation = skewed(200, seed=2)
    model = votary.train(skewed(400), "amount", members=members, validation=validation, jobs=1)
    new = skewed(4000, seed=1)
    opinions = model.predict(new, detail="members").members
    assert list(opinions) == list(members)
    assert share_below(opinions["high"].predictions, new) == pytest.approx(0.8, abs=0.05)
    assert opinions["counts"].predictions.mean() == pytest.approx(new["amount"].mean(), rel=0.15)


def test_any_roster_has_the_floor():
    table = skewed(200).with_columns(amount=pl.col("size") ** 3)
    model = votary.train(table, "amount", members="linear", jobs=1)
    assert model.predict([[1]], coverage=0.9).predictions[0] == 0
    answer = model.predict([[1], [8]], "mean", detail="members")
    assert answer.predictions.tolist() == answer.members["linear"].predictions.tolist()


@pytest.mark.parametrize(
    ("task", "plain"), [("regression", "mean"), ("classification", "soft_vote")]
)
def test_a_lone_member_is_recalibrated_only_if_that_surely_helps(task, plain):
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    y = x + noise if task == "regression" else x + noise > 0
    shrunk = {"alpha": 1000} if task == "regression" else {"C": 0.002}

    def default(settings):
        members = {"linear": settings}
        model = votary.train(pl.DataFrame({"x": x, "y": y}), "y", members=members, jobs=1)
        return model.describe()["default_combiner"]

    assert (default({}), default(shrunk)) == (plain, "stacking")


@pytest.mark.parametrize("way", [{"metric": "poisson_deviance"}, {"metric": "mae"}])
def test_an_option_that_needs_a_quantity_makes_small_counts_one(way):
    table = policies().filter(pl.col("claims") < 3)
    model = votary.train(table, "claims", members="tree", jobs=1, **way)
    assert model.describe()["task"] == "regression"


def test_a_metric_of_the_other_task_points_the_way():
    with pytest.raises(InputError, match="To use it, give `task='regression'`"):
        votary.train(policies(), "claims", task="classification", metric="mae")


def test_the_bands_of_right_medians_are_near_one_despite_a_long_tail():
    random = np.random.default_rng(0)
    size = random.uniform(1, 10, 1500)
    table = pl.DataFrame({"size": size, "price": size * random.lognormal(0, 1, 1500)})
    model = votary.train(table, "price", metric="mae", members="linear", jobs=1)
    bands = pl.DataFrame(model.actual_against_expected())
    assert bands["actual_to_expected"].mean() == pytest.approx(1, abs=0.08)
    # The median of 150 such ratios has a standard error of 1.25 / sqrt(150).
    assert bands["actual_to_expected_se"].mean() == pytest.approx(0.1, abs=0.03)


def test_crosses_are_chosen_by_weight():
    random = np.random.default_rng(0)
    numbers = random.integers(0, 4, (3000, 4)).astype(float)
    is_heavy = np.arange(3000) % 5 == 0
    matches = np.where(is_heavy, numbers[:, 0] == numbers[:, 1], numbers[:, 2] == numbers[:, 3])
    responses = (matches + 0.2 * numbers.sum(axis=1))[:, None]
    columns = tuple(NumericColumn(name=name) for name in "abcd")
    schema = Schema(columns, Target("y", "regression"))
    places = np.arange(3000)

    def best_pair(weights):
        values = Values(numbers)
        rows = EncodingRows(places, values, responses, ["y"], False, places, weights)
        return set(_CrossSearch(schema, rows, candidates=8).best_pairs()[0])

    assert best_pair(None) == {2, 3}
    assert best_pair(np.where(is_heavy, 4.8, 0.05)) == {0, 1}
