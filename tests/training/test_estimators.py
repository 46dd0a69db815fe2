"""`VotaryClassifier` and `VotaryRegressor`, as scikit-learn's tools use them."""

import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import votary
from tests.samples import customers, houses
from votary import VotaryClassifier, VotaryRegressor

CHEAP = {"members": "linear", "jobs": 1}
NOT_PASSED = {"check_array_api_input": "scikit-learn skips it unless SCIPY_ARRAY_API is set"}
HOURS = np.arange(60.0)[:, None]


def split(table, target):
    return table.drop(target), table[target]


@pytest.mark.slow
@pytest.mark.parametrize("kind", [VotaryClassifier, VotaryRegressor])
def test_scikit_learns_checks(kind):
    results = check_estimator(kind(**CHEAP), on_skip=None)
    assert {r["check_name"] for r in results if r["status"] != "passed"} <= NOT_PASSED.keys()
    assert len(results) > 40


@pytest.mark.parametrize("kind", [VotaryClassifier, VotaryRegressor])
def test_the_parameters_are_the_options_of_train(kind):
    options = inspect.signature(votary.train).parameters.keys() - {"table", "flags"}
    assert kind().get_params() == dict.fromkeys([*options, "combiner"])


@pytest.mark.parametrize("convert", [lambda part: part, lambda part: part.to_pandas()])
def test_a_frame_gives_the_model_that_train_does(convert, train):
    features, labels = map(convert, split(customers(), "churn"))
    options = {"members": "tree,linear", "jobs": 1, "cost": {"yes": 5}}
    fitted = VotaryClassifier(combiner="soft_vote", **options).fit(features, labels)
    expected = train(customers(), **options).predict(features, "soft_vote")
    copy = pickle.loads(pickle.dumps(fitted))
    assert copy.predict(features).tolist() == expected.predictions.tolist()
    np.testing.assert_allclose(copy.predict_proba(features), expected.probabilities)
    assert list(features.columns) == fitted.feature_names_in_.tolist()
    assert fitted.model_.describe()["target"] == "churn"


def test_a_search_over_a_pipeline():
    steps = make_pipeline(StandardScaler(), VotaryClassifier(**CHEAP))
    grid = {"votaryclassifier__combiner": ["soft_vote", "majority_vote"]}
    labels = (HOURS[:, 0] > 30) ^ (np.arange(60) % 9 == 0)
    search = GridSearchCV(steps, grid, cv=2, scoring="neg_log_loss", error_score="raise")
    assert search.fit(HOURS, labels).best_params_ == {"votaryclassifier__combiner": "soft_vote"}


def test_cross_validating_a_regression():
    features, prices = split(houses(), "price")
    scores = cross_val_score(clone(VotaryRegressor(**CHEAP)), features.to_pandas(), prices, cv=2)
    assert scores.min() > 0.9


@pytest.mark.parametrize(
    "labels", [("b", "A", "c"), ("10", "9", "1.0"), (3.0, -1.0, 2.0), (2**60, 2**60 + 1, 5)]
)
def test_labels_come_back_as_they_went_in(labels):
    given = np.repeat(labels, 20)
    fitted = VotaryClassifier(members="tree", jobs=1).fit(HOURS, given)
    rows = HOURS[[5, 30, 55]]
    assert fitted.predict(rows).tolist() == list(labels)
    assert fitted.classes_[fitted.predict_proba(rows).argmax(axis=1)].tolist() == list(labels)


def test_a_class_with_one_row_keeps_its_column():
    fitted = VotaryClassifier(**CHEAP).fit(HOURS, ["a"] * 30 + ["c"] * 29 + ["b"])
    assert fitted.predict_proba(HOURS[[0, 50]]).argmax(axis=1).tolist() == [0, 2]


def test_mixed_rows_with_gaps_and_a_column_named_like_the_target():
    features, labels = split(customers(), "churn")
    fitted = VotaryClassifier(**CHEAP).fit(features.rows(), labels.to_list())
    types = [column["type"] for column in fitted.model_.describe()["columns"]]
    assert types == ["numeric", "categorical", "numeric", "categorical"]
    named = features.rename({"months": "Target", "spend": "target_"})
    twin = clone(fitted).fit(named, labels.to_list())
    np.testing.assert_allclose(twin.predict_proba(named), fitted.predict_proba(features.rows()))


@pytest.mark.parametrize(
    ("options", "labels", "message"),
    [
        ({"combiner": "mean"}, "ab", "no combiner 'mean' for classification"),
        ({"task": "regression"}, "ab", "cannot do the task 'regression'"),
        ({"target": "0"}, "ab", "X has a column '0'"),
        ({"seed": -1}, "ab", "Option 'seed'"),
        ({}, ("a", "b", "b "), "y has the labels 'a', 'b', 'b ', but they read as"),
    ],
)
def test_refusals_are_value_errors_too(options, labels, message):
    with pytest.raises(ValueError, match=message) as caught:
        VotaryClassifier(**CHEAP, **options).fit(HOURS, np.resize(list(labels), 60))
    assert isinstance(caught.value, votary.VotaryError)


def test_combining_loads_no_scikit_learn():
    code = "import sys, votary; votary.combine; print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
