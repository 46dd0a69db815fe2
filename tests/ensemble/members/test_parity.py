"""Every compiled member against the scikit-learn estimator that it came from."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import datasets, ensemble, linear_model, neighbors, neural_network, svm, tree
from sklearn.base import clone
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF
from sklearn.naive_bayes import GaussianNB

from votary.ensemble.members.distances import UNDERFLOW, Similarities, similarities
from votary.store.arrays import from_arrays, to_arrays
from votary.training.exporters import EXPORTERS, check_parity, check_supported, export
from votary.training.roster.specs import calibrated, on_logged_target, on_scaled_target

pytestmark = pytest.mark.slow

CLASSIFIERS = [
    tree.DecisionTreeClassifier(max_depth=5),
    tree.DecisionTreeClassifier(max_leaf_nodes=20, class_weight="balanced"),
    tree.ExtraTreeClassifier(),
    ensemble.RandomForestClassifier(11),
    ensemble.ExtraTreesClassifier(9, min_samples_leaf=2),
    ensemble.BaggingClassifier(n_estimators=7, max_features=0.6, bootstrap_features=True),
    ensemble.AdaBoostClassifier(tree.DecisionTreeClassifier(max_depth=2), n_estimators=9),
    ensemble.HistGradientBoostingClassifier(max_iter=12),
    linear_model.LogisticRegression(),
    linear_model.LogisticRegression(fit_intercept=False),
    linear_model.LogisticRegressionCV(Cs=2, cv=2),
    neural_network.MLPClassifier((8, 5), max_iter=20),
    neural_network.MLPClassifier(6, activation="logistic", max_iter=20),
    GaussianNB(),
    ensemble.GradientBoostingClassifier(n_estimators=6),
    LGBMClassifier(n_estimators=12, n_jobs=1, verbose=-1),
    calibrated(svm.SVC(gamma=1.0)),
    calibrated(svm.SVC(C=10, class_weight="balanced")),
    GaussianProcessClassifier(RBF(1.0)),
    GaussianProcessClassifier(30.0 * RBF(8.0), optimizer=None),
    neighbors.KNeighborsClassifier(3),
    neighbors.KNeighborsClassifier(7, weights="distance"),
]
REGRESSORS = [
    tree.DecisionTreeRegressor(),
    tree.ExtraTreeRegressor(),
    ensemble.RandomForestRegressor(11),
    ensemble.ExtraTreesRegressor(9),
    ensemble.BaggingRegressor(n_estimators=7, max_features=0.6),
    ensemble.AdaBoostRegressor(n_estimators=9),
    ensemble.HistGradientBoostingRegressor(max_iter=12),
    ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=12),
    ensemble.HistGradientBoostingRegressor(loss="quantile", quantile=0.8, max_iter=12),
    linear_model.LinearRegression(),
    linear_model.Ridge(),
    linear_model.RidgeCV(),
    linear_model.Lasso(),
    linear_model.ElasticNet(),
    linear_model.HuberRegressor(),
    linear_model.QuantileRegressor(alpha=0),
    linear_model.PoissonRegressor(),
    linear_model.GammaRegressor(),
    linear_model.TweedieRegressor(power=0),
    on_scaled_target(linear_model.TweedieRegressor(power=1.5), centred=False),
    neural_network.MLPRegressor(hidden_layer_sizes=(8, 5), activation="tanh", max_iter=20),
    on_scaled_target(neural_network.MLPRegressor(hidden_layer_sizes=8, max_iter=20)),
    on_scaled_target(neural_network.MLPRegressor("poisson", 8, max_iter=20), centred=False),
    on_logged_target(on_scaled_target(neural_network.MLPRegressor(max_iter=20))),
    on_logged_target(linear_model.Ridge()),
    on_scaled_target(tree.DecisionTreeRegressor()),
    on_scaled_target(ensemble.ExtraTreesRegressor(9)),
    on_scaled_target(ensemble.AdaBoostRegressor(n_estimators=9)),
    LGBMRegressor(n_estimators=12, extra_trees=True, n_jobs=1, verbose=-1),
    LGBMRegressor(n_estimators=3, min_child_samples=500, n_jobs=1, verbose=-1),  # No splits.
    on_scaled_target(LGBMRegressor(objective="tweedie", n_jobs=1, verbose=-1), centred=False),
    ensemble.GradientBoostingRegressor(loss="huber", n_estimators=6),
    svm.SVR(),
    on_scaled_target(svm.SVR(C=3)),
    neighbors.KNeighborsRegressor(4),
    neighbors.KNeighborsRegressor(4, weights="distance"),
]


def fit(estimator, features, targets):
    seeds = {name: 0 for name in estimator.get_params() if name.endswith("random_state")}
    with warnings.catch_warnings(action="ignore"):
        return clone(estimator).set_params(**seeds).fit(features, targets)


def classes_of(count):
    return datasets.make_classification(
        220, 7, n_informative=5, n_classes=count, flip_y=0.1, random_state=0
    )


def through_the_store(estimator):
    check_supported("member", estimator)
    return from_arrays(to_arrays(export(estimator), {}), {})


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=lambda e: type(e).__name__)
def test_probabilities_equal_scikit_learns(estimator, classes):
    features, targets = classes_of(classes)
    fitted = fit(estimator, features[:150], targets[:150])
    member = through_the_store(fitted)
    member.check(7, classes)
    rows = np.ascontiguousarray(np.vstack([features, 10 * features[:20]]))
    expected = fitted.predict_proba(rows)
    np.testing.assert_allclose(member.predict(rows), expected, rtol=0, atol=1e-7)
    np.testing.assert_allclose(member.predict(rows[-1:]), expected[-1:], rtol=0, atol=1e-7)


@pytest.mark.parametrize("estimator", REGRESSORS, ids=lambda e: type(e).__name__)
def test_values_equal_scikit_learns(estimator):
    features, targets = datasets.make_friedman1(220, 7, noise=1, random_state=0)
    fitted = fit(estimator, features[:150], 1000 + 50 * targets[:150])
    member = through_the_store(fitted)
    member.check(7, 1)
    np.testing.assert_allclose(member.predict(features)[:, 0], fitted.predict(features), rtol=1e-9)


def test_every_supported_type_is_compared():
    supported = {*EXPORTERS, LGBMClassifier, LGBMRegressor}
    assert {type(estimator) for estimator in CLASSIFIERS + REGRESSORS} == supported


@pytest.mark.parametrize(
    "estimator",
    [
        tree.DecisionTreeClassifier(),
        ensemble.RandomForestClassifier(5),
        ensemble.ExtraTreesClassifier(5),
        ensemble.HistGradientBoostingClassifier(max_iter=5),
    ],
    ids=lambda e: type(e).__name__,
)
def test_rows_at_and_around_thresholds_go_the_same_way(estimator):
    features, targets = classes_of(3)
    fitted = fit(estimator, features, targets)
    if hasattr(fitted, "_predictors"):
        nodes = np.concatenate([p.nodes for step in fitted._predictors for p in step])
        columns, thresholds = nodes["feature_idx"], nodes["num_threshold"]
    else:
        trees = [one.tree_ for one in getattr(fitted, "estimators_", [fitted])]
        columns = np.concatenate([one.feature.clip(0) for one in trees])
        thresholds = np.concatenate([one.threshold for one in trees])
    single = thresholds.astype(np.float32)
    halfway = [(single.astype(float) + np.nextafter(single, side)) / 2 for side in (-9e9, 9e9)]
    member = export(fitted)
    for edge in (thresholds, single.astype(float), *halfway):
        for cells in (edge, np.nextafter(edge, -np.inf), np.nextafter(edge, np.inf)):
            rows = np.repeat(features[None, :12], len(cells), axis=0)
            rows[np.arange(len(cells)), :, columns] = cells[:, None]
            rows = np.ascontiguousarray(rows.reshape(-1, 7))
            np.testing.assert_allclose(member.predict(rows), fitted.predict_proba(rows), atol=1e-12)


@pytest.mark.parametrize("categorical", [[], [0, 1]])
def test_lightgbm_routes_gaps_categories_and_thresholds_the_same_way(categorical):
    random = np.random.default_rng(0)
    features = np.column_stack([random.integers(0, 70, (900, 2)), random.normal(size=(900, 3))])
    targets = np.sin(features).sum(axis=1)
    features[random.random(900) < 0.2, 1:3] = np.nan  # The other columns meet a gap only later.
    fitted = LGBMRegressor(n_estimators=20, min_data_per_group=5, n_jobs=1, verbose=-1)
    member = through_the_store(fitted.fit(features, targets, categorical_feature=categorical))
    member.check(5, 1)
    assert len(member.sets) > 0 if categorical else len(member.sets) == 0

    thresholds = member.nodes["threshold"][np.isfinite(member.nodes["threshold"])]
    odd = [np.nan] * 100 + [-1, -0.5, 0, 69, 70, 1000, *thresholds, *np.nextafter(thresholds, 9e9)]
    rows = np.where(random.random(features.shape) < 0.5, features, random.choice(odd, (900, 5)))
    np.testing.assert_allclose(member.predict(rows)[:, 0], fitted.predict(rows), atol=1e-12)


def test_of_equidistant_neighbours_the_earlier_row_counts():
    points = np.array([[1.0, 0], [0, 1], [-1, 0], [0, -1]])
    origin = np.zeros((1, 2))
    for labels, expected in (([0, 0, 1, 1], [2 / 3, 1 / 3]), ([1, 1, 0, 0], [1 / 3, 2 / 3])):
        member = export(neighbors.KNeighborsClassifier(3).fit(points, labels))
        assert member.predict(origin)[0] == pytest.approx(expected)
        assert member.ambiguous_rows(origin).all()


def test_the_vectorised_exponential_holds_down_to_underflow():
    exponents = -np.concatenate([np.linspace(0, 800, 20_001), [1e30, 1e76]])
    points = np.sqrt(-exponents)[None, :]
    found = similarities(np.zeros((1, 1)), points, 1.0, UNDERFLOW)[0]
    np.testing.assert_allclose(found, np.exp(-(points[0] ** 2)), rtol=1e-12, atol=1e-323)


@pytest.mark.parametrize("offset", [0, 4, 1e6])
def test_similarities_keep_their_digits_wherever_the_points_lie(offset):
    points, rows = np.random.default_rng(0).normal(offset, 1, (2, 7, 7))
    expected = np.exp(-0.3 * np.square(rows[:, :, None] - points).sum(axis=1))
    np.testing.assert_allclose(Similarities(points, 0.3)(rows), expected, rtol=1e-12)


@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=lambda e: type(e).__name__)
def test_the_largest_accepted_numbers_give_probabilities(estimator):
    features, targets = classes_of(3)
    member = export(fit(estimator, features[:60], targets[:60]))
    probabilities = member.predict(3.4e38 * np.sign(np.ascontiguousarray(features[:9])))
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_an_export_that_disagrees_is_refused():
    features, targets = classes_of(2)
    fitted = fit(ensemble.RandomForestClassifier(5), features, targets)
    with pytest.raises(ValueError, match="differs from its estimator"):
        check_parity(replace(export(fitted), divisor=5.001), fitted, features, 2)


@pytest.mark.parametrize(("field", "value"), [("feature", 7), ("child", 0), ("child", 10**6)])
def test_a_tree_that_would_read_out_of_bounds_or_loop_fails_its_check(field, value):
    member = export(fit(tree.DecisionTreeClassifier(), *classes_of(2)))
    member.nodes[field][1] = value
    with pytest.raises(ValueError, match=r"outside|loop"):
        member.check(7, 2)
