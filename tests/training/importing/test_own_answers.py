"""A lone imported model gives its own probabilities, classes and values."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble, linear_model, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import votary
from tests.training.importing import own_code
from tests.training.importing.light import Imported
from votary.errors import InputError

pytestmark = pytest.mark.usefixtures("in_process")

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(300, 2)), columns=["a", "b"])
SIGNAL = X["a"] + RANDOM.normal(size=300)
RARE = np.where(SIGNAL > 1.3, "bad", "good")
FEW = {"n_estimators": 4, "n_jobs": 1}


def logistic(**settings):
    return linear_model.LogisticRegression(**settings)


def test_its_probabilities_and_threshold_are_stored_and_others_remain_a_choice(tmp_path):
    balanced = logistic(class_weight="balanced")
    original = FixedThresholdClassifier(balanced, threshold=0.3, pos_label="bad").fit(X, RARE)
    table = X.assign(y=RARE)[:29]
    votary.from_fitted(original, table, "y").save("own", tmp_path)
    model = votary.load("own", tmp_path)
    answer = model.predict(X)
    np.testing.assert_allclose(answer.probabilities, original.predict_proba(X))
    assert answer.predictions.tolist() == original.predict(X).tolist()
    stacked = model.predict(X, "stacking")
    assert np.all((stacked.predictions == "bad") == (stacked.probabilities[:, 0] > 0.5))

    with_costs = Imported(original, table, cost={"bad": 5})
    assert with_costs.policy.own_threshold is None
    assert "a threshold of its own" in with_costs.warnings


def test_a_quantile_is_not_centred_or_floored():
    amounts = np.exp(SIGNAL)
    original = linear_model.QuantileRegressor(quantile=0.9, alpha=0).fit(X, amounts)
    model = votary.from_fitted(original, X.assign(y=amounts)[:29], "y")
    assert original.predict(X).min() < 0
    np.testing.assert_allclose(model.predict(X).predictions, original.predict(X))


@pytest.mark.parametrize(
    "make",
    [
        lambda: TunedThresholdClassifierCV(logistic(), cv=2, thresholds=9).fit(X, RARE),
        lambda: FixedThresholdClassifier(
            logistic(), threshold=1, response_method="decision_function"
        ).fit(X, RARE),
        lambda: FixedThresholdClassifier(FrozenEstimator(logistic().fit(X, RARE)), threshold=0.8),
        lambda: own_code.Eager(logistic().fit(X, RARE), 0.8137),
        lambda: own_code.Eager(logistic().fit(X, RARE), 0.503),
    ],
    ids=["tuned", "on scores", "frozen", "own code", "unseen in the table"],
)
def test_any_threshold_is_kept(make):
    original = make()
    imported = Imported(original, X.assign(y=RARE)[:60])
    assert imported.is_compiled != isinstance(original, own_code.Eager)
    line = pd.DataFrame({"a": np.linspace(-3, 3, 2000), "b": 0.0})
    assert imported.labels(line) == original.predict(line).tolist()


def test_classes_that_do_not_follow_the_probabilities_are_refused():
    original = own_code.Eager(logistic().fit(X, RARE), 0.5)
    original.predict = logistic().fit(X, np.where(X["b"] > 0, "bad", "good")).predict
    with pytest.raises(InputError, match="do not follow from its probabilities"):
        Imported(original, X.assign(y=RARE))


def test_answers_of_a_kind_that_cannot_be_served_are_named():
    two_targets = linear_model.Ridge().fit(X, X)
    with pytest.raises(InputError, match="since it gives 2 numbers a row, not 1"):
        Imported(two_targets, X.assign(y=SIGNAL))
    raw_scores = xgboost.XGBClassifier(objective="binary:logitraw", **FEW).fit(X, SIGNAL > 0)
    with pytest.raises(InputError, match="since its answers are not probabilities"):
        Imported(raw_scores, X.assign(y=SIGNAL > 0))


@pytest.mark.parametrize(
    ("estimator", "method", "cuts"),
    [
        (make_pipeline(StandardScaler(), svm.LinearSVC()), "sigmoid", [-1, 1]),
        (svm.SVC(), "isotonic", [0]),
        (ensemble.RandomForestClassifier(**FEW), "isotonic", [-1, 1]),
        (ensemble.RandomForestClassifier(**FEW), "temperature", [0]),
        (ensemble.AdaBoostClassifier(n_estimators=3), "sigmoid", [0]),
        (ensemble.AdaBoostClassifier(n_estimators=3), "temperature", [-1, 1]),
        (ensemble.GradientBoostingClassifier(n_estimators=3, loss="exponential"), "sigmoid", [0]),
        (lightgbm.LGBMClassifier(verbose=-1, **FEW), "temperature", [0]),
        (xgboost.XGBClassifier(**FEW), "sigmoid", [0]),
    ],
    ids=range(9),
)
def test_a_calibration_is_compiled(estimator, method, cuts):
    classes = np.digitize(SIGNAL, cuts)
    original = CalibratedClassifierCV(estimator, method=method, cv=2).fit(X, classes)
    imported = Imported(original, X.assign(y=classes)[:60])
    assert imported.is_compiled, imported.warnings
    np.testing.assert_allclose(imported.outputs(X), original.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"zero_as_missing": True}, "zero_as_missing"),
        ({"linear_tree": True}, "linear_tree"),
        ({"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1}, "'rf'"),
        ({"reg_sqrt": True}, "sqrt"),
    ],
)
def test_a_setting_is_found_by_rule_however_small_the_target(settings, cause):
    booster = lightgbm.LGBMRegressor(verbose=-1, **settings, **FEW)
    original = make_pipeline(SimpleImputer(), booster).fit(X, SIGNAL * 1e-7)
    assert cause in Imported(original, X.assign(y=SIGNAL * 1e-7)[:30]).warnings


def test_codes_that_only_look_like_the_labels_are_refused():
    codes = np.digitize(X["a"], [-0.7, 0, 0.7])
    original = xgboost.XGBClassifier(**FEW).fit(X, codes)
    with pytest.raises(InputError, match="codes for other labels"):
        Imported(original, X.assign(y=codes + 1)[codes < 3])
    for absent in (0, 3):
        imported = Imported(original, X.assign(y=codes)[codes != absent])
        assert imported.labels(X) == original.predict(X).tolist()
