"""The network that stops early: its gradients, and that it is an ordinary estimator in the end."""

import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

import votary
from votary.training.learners.adam import Perceptron

LOSSES = {
    "identity": lambda outputs, targets: (outputs - targets) ** 2 / 2,
    "exp": lambda outputs, targets: outputs - targets * np.log(outputs),
    "logistic": lambda outputs, targets: -np.log(np.where(targets, outputs, 1 - outputs)),
    "softmax": lambda outputs, targets: -targets * np.log(outputs),
}


@pytest.mark.parametrize(
    ("activation", "link"), list(zip(["relu", "tanh", "logistic", "identity"], LOSSES, strict=True))
)
def test_the_gradient_is_the_slope_of_the_weighted_loss(activation, link):
    random = np.random.default_rng(0)
    width = 3 if link == "softmax" else 1
    network = Perceptron([4, 5, 3, width], activation, link, random)
    features = random.normal(size=(9, 4))
    targets = np.eye(3)[np.arange(9) % 3, :width]
    shares = random.random((9, 1))
    network.find_gradient(features, targets, shares)

    def loss():
        outputs = network._forward(network.layers, features)[-1]
        return np.sum(shares * LOSSES[link](outputs, targets))

    for index in range(len(network._parameters)):
        network._parameters[index] += 1e-4
        higher = loss()
        network._parameters[index] -= 2e-4
        slope = (higher - loss()) / 2e-4
        network._parameters[index] += 1e-4
        assert network._gradient[index] == pytest.approx(slope, abs=2e-3)


def prices(rows, seed, wild_share=0.0):
    random = np.random.default_rng(seed)
    size, grade = random.lognormal(0, 0.5, rows), random.random(rows)
    price = 1000 * size**1.7 * np.exp(np.sin(5 * grade) / 2 + random.normal(0, 0.03, rows))
    recorded = np.where(random.random(rows) < wild_share, 999_999, size)
    return pl.DataFrame({"size": recorded, "grade": grade, "price": price})


@pytest.mark.parametrize("member", ["stopped_mlp", "lightgbm"])
def test_smooth_prices_are_learned_despite_wild_outliers(member):
    model = votary.train(prices(800, 0, wild_share=0.004), "price", members=member)
    unseen = prices(500, 1)
    misses = model.predict(unseen).predictions / unseen["price"].to_numpy() - 1
    assert np.median(np.abs(misses)) < 0.1


def test_wild_values_cost_a_smooth_member_next_to_nothing():
    unseen = prices(500, 1)
    errors = []
    for wild_share in (0.0, 0.01):
        table = prices(600, 0, wild_share)
        model = votary.train(table, "price", members="stopped_mlp", quality="fast")
        errors.append(np.std(model.predict(unseen).predictions - unseen["price"].to_numpy()))
    assert errors[1] < 1.3 * errors[0]


def test_the_fitted_network_is_scikit_learns_own():
    model = votary.train(prices(100, 0), "price", members="stopped_mlp", quality="fast")
    estimator = model.estimators["stopped_mlp"]
    assert b"votary" not in pickle.dumps(estimator)
    assert clone(estimator).regressor.max_iter == estimator.regressor_.n_iter_


def network_with(table, **settings):
    members = {"stopped_mlp": {"hidden_layer_sizes": [8], "learning_rate_init": 0.02, **settings}}
    return votary.train(table, "price", members=members, quality="fast")


@pytest.mark.parametrize("settings", [{"early_stopping": True}, {"tol": 1e3}])
def test_the_settings_of_scikit_learns_own_training_are_followed(settings):
    model = network_with(prices(100, 0), **settings)
    network = model.estimators["stopped_mlp"].regressor_
    assert len(network.loss_curve_) == network.n_iter_ > 1


def test_poisson_loss_is_the_same_in_any_unit_and_refuses_negative_amounts():
    table = prices(100, 0)
    in_small_units = table.with_columns(pl.col("price") * 1024)
    usual = network_with(table, loss="poisson").predict(table).predictions
    large = network_with(in_small_units, loss="poisson").predict(table).predictions
    np.testing.assert_allclose(large, 1024 * usual, rtol=0.01)
    with pytest.raises(votary.VotaryError, match="never negative"):
        network_with(table.with_columns(pl.col("price") - 500), loss="poisson")
