"""A model can be pickled and copied, as notebooks, Spark and process pools expect."""

import copy
import io
import pickle

import joblib
import numpy as np
import pytest

import votary
from tests.samples import customers, houses, tickets


def through_joblib(model):
    joblib.dump(model, file := io.BytesIO())
    return joblib.load(io.BytesIO(file.getvalue()))


@pytest.fixture(scope="module", params=["costs", "regression", "text"])
def case(request, models, odd_models):
    if request.param == "regression":
        return votary.load("houses", models), houses(20), {"coverage": 0.9}
    if request.param == "text":
        return votary.load("tickets", odd_models), tickets(20), {}
    options = {"cost": {"yes": 4}, "review": 0.2, "members": "linear,tree", "jobs": 1}
    return votary.train(customers(), "churn", **options), customers(20), {}


@pytest.mark.parametrize(
    "duplicate", [lambda model: pickle.loads(pickle.dumps(model)), through_joblib, copy.deepcopy]
)
def test_a_copy_gives_the_same_answers(case, duplicate):
    model, rows, options = case
    expected = model.predict(rows, detail="combiners", **options)
    twin = duplicate(model)
    found = twin.predict(rows, detail="combiners", **options)
    for field in ("predictions", "probabilities", "review", "intervals"):
        np.testing.assert_array_equal(getattr(found, field), getattr(expected, field))
    for name, opinion in expected.combiners.items():
        np.testing.assert_array_equal(found.combiners[name].probabilities, opinion.probabilities)
    assert (twin.describe(), list(twin.estimators)) == (model.describe(), list(model.estimators))
