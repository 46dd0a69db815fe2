"""A model gets its rows in the types that it was fitted on, or the import says why not."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import votary
from votary.errors import InputError

CODES = {
    "words with gaps": lambda f: f["plan"].where(f["doors"] > 0),
    "None for a gap": lambda f: f["plan"].astype(object).where(f["doors"] > 0, None),
    "booleans with gaps": lambda f: f["vip"].astype(object).where(f["doors"] > 0),
    "digits as text": lambda f: "0" + (f["months"] // 20).astype(str),
    "integers past a float's precision": lambda f: f["months"] // 20 + 10**17,
}


def encoded():
    columns = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["code"]))
    return make_pipeline(columns, LogisticRegression())


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("kind", CODES)
def test_categories_keep_their_types_through_a_file(kind, compiled, frames, tmp_path):
    old, validation, new = (f.assign(code=CODES[kind](f))[["code", "churn"]] for f in frames)
    original = encoded() if compiled else CalibratedClassifierCV(encoded(), cv=2)
    original.fit(old[["code"]], old["churn"])
    validation.to_csv(tmp_path / "valid.csv", index=False)
    new.to_csv(tmp_path / "new.csv", index=False)
    model = votary.from_fitted({"own": original}, tmp_path / "valid.csv", "churn")
    assert model.describe()["compiled"] == {"own": compiled and "precision" not in kind}
    np.testing.assert_allclose(
        model.predict(tmp_path / "new.csv", "best_member").probabilities,
        original.predict_proba(new[["code"]]),
        atol=1e-6,
    )


def test_a_threshold_of_its_own_draws_a_warning(frames):
    old, validation, _ = (f.assign(code=f["plan"])[["code", "churn"]] for f in frames)
    eager = FixedThresholdClassifier(encoded(), threshold=0.01).fit(old[["code"]], old["churn"])
    warnings = votary.from_fitted({"eager": eager}, validation, "churn").describe()["warnings"]
    assert any("a threshold of its own" in warning for warning in warnings)


def test_categories_that_xgboost_lost_are_refused_unless_they_were_sorted(frames):
    def imported(order):
        old, validation, _ = (
            f[["churn"]].assign(code=pd.Categorical.from_codes(f["months"] // 25 % 3, order))
            for f in frames
        )
        booster = xgboost.XGBClassifier(n_estimators=5, n_jobs=1, enable_categorical=True)
        booster.fit(old[["code"]], old["churn"] == "yes")
        coded = validation.assign(churn=(validation["churn"] == "yes").astype(int))
        return votary.from_fitted({"booster": booster}, coded, "churn")

    assert imported(["b", "é", "ü"]).describe()["compiled"] == {"booster": True}
    with pytest.raises(InputError, match="has not kept the names of the 3 categories of 'code'"):
        imported(["ü", "b", "é"])
