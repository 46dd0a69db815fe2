"""Each objective against scikit-learn's own losses and solvers."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.linear_model import QuantileRegressor

from votary.objectives import MEAN, MEDIAN, POISSON, TWEEDIE, Pinball

ORACLES = {
    MEAN: metrics.mean_squared_error,
    Pinball(0.9): lambda *pair: metrics.mean_pinball_loss(*pair, alpha=0.9),
    POISSON: metrics.mean_poisson_deviance,
    TWEEDIE: lambda *pair: metrics.mean_tweedie_deviance(*pair, power=1.5),
}


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    values = random.lognormal(size=(300, 3))
    targets = values @ [1, 2, 0] * random.gamma(2, size=300) * (random.random(300) < 0.8)
    return values, targets, random.uniform(0.2, 1.8, 300)


@pytest.mark.parametrize("objective", ORACLES, ids=str)
def test_the_loss_is_the_usual_one_and_the_baseline_minimises_it(objective, rows):
    values, targets, weights = rows
    loss = objective.losses(values[:, 0], targets).mean()
    assert loss == pytest.approx(ORACLES[objective](targets, values[:, 0]))
    best = objective.baseline(targets, weights)
    losses = [weights @ objective.losses(best * scale, targets) for scale in (0.98, 1, 1.02)]
    assert np.argmin(losses) == 1


@pytest.mark.parametrize("level", [0.02, 0.5, 0.9])
def test_the_quantile_regression_is_as_good_as_the_exact_one(level, rows):
    values, targets, weights = rows
    objective = Pinball(level)
    no_prior = np.zeros(3), np.full(3, 1e-6)
    slopes, intercept = objective.regress(values, targets, weights, *no_prior, non_negative=False)
    exact = QuantileRegressor(quantile=level, alpha=0).fit(values, targets, weights).predict(values)
    loss = weights @ objective.losses(values @ slopes + intercept, targets)
    assert loss == pytest.approx(weights @ objective.losses(exact, targets), rel=0.005)


@pytest.mark.parametrize("objective", [MEAN, MEDIAN, POISSON, TWEEDIE], ids=str)
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_a_stack_is_the_same_in_any_unit_and_copes_with_twins_and_perfection(objective, unit, rows):
    values, targets, weights = rows
    usual = objective.stack(values, targets, weights).coefficients
    in_unit = objective.stack(values * unit, targets * unit, weights).coefficients
    np.testing.assert_allclose(in_unit, usual, atol=1e-3)
    assert usual[1] > usual[2] >= 0

    perfect = np.repeat(values[:, :1] * unit, 2, axis=1)
    slopes, intercept = objective.stack(perfect, perfect[:, 0], weights)
    np.testing.assert_allclose(perfect @ slopes + intercept, perfect[:, 0], rtol=1e-6)
