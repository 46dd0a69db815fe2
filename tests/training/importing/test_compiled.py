"""Imported models that compile, against the real libraries."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble, linear_model
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import votary

pytestmark = [
    pytest.mark.usefixtures("no_references"),
    pytest.mark.filterwarnings("ignore:X does not have valid feature names"),
]

WORDS, NUMBERS = ["plan", "region"], ["months", "spend"]
FEW = {"n_estimators": 8, "n_jobs": 1}


def one_hot(**settings):
    return pre.OneHotEncoder(handle_unknown="ignore", **settings)


def filled(*steps, **settings):
    return make_pipeline(SimpleImputer(**settings), *steps)


def by_column(numbers, words, estimator, codes="drop", **settings):
    parts = (numbers, NUMBERS), (words, WORDS), (codes, ["doors", "vip"])
    return make_pipeline(make_column_transformer(*parts, **settings), estimator)


def ordinal():
    return pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)


PIPELINES = {
    "usual": by_column(
        filled(pre.StandardScaler(), add_indicator=True),
        filled(one_hot(), strategy="most_frequent"),
        ensemble.RandomForestClassifier(**FEW),
        one_hot(),
    ),
    "scalers": by_column(
        filled(pre.RobustScaler(), pre.MinMaxScaler(clip=True), pre.MaxAbsScaler()),
        pre.OneHotEncoder(max_categories=2, handle_unknown="infrequent_if_exist"),
        ensemble.GradientBoostingClassifier(n_estimators=8),
        "passthrough",
    ),
    "target": by_column(
        filled(strategy="median"),
        make_pipeline(pre.TargetEncoder(), pre.StandardScaler()),
        linear_model.LogisticRegression(max_iter=500),
        pre.OneHotEncoder(drop="if_binary", handle_unknown="ignore"),
    ),
    "gaps": by_column(
        "passthrough", ordinal(), ensemble.HistGradientBoostingClassifier(max_iter=8)
    ),
    "tree gaps": by_column("passthrough", ordinal(), ensemble.ExtraTreesClassifier(**FEW)),
    "lightgbm": by_column("passthrough", one_hot(), lightgbm.LGBMClassifier(verbose=-1, **FEW)),
    "sparse xgboost": by_column(
        "passthrough", one_hot(), xgboost.XGBClassifier(**FEW), "passthrough", sparse_threshold=1
    ),
}


def awkward(frame):
    frame = frame.drop(columns="churn").copy()
    frame.loc[:5, "plan"], frame.loc[4:9, "spend"], frame.loc[8:12, "doors"] = "new", np.nan, 7
    frame.loc[11:15, "plan"] = np.nan
    return frame


def own_outputs(model, rows):
    [opinion] = model.predict(rows, detail="members").members.values()
    return opinion.predictions if opinion.probabilities is None else opinion.probabilities


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize("name", PIPELINES)
def test_a_pipeline_answers_as_it_did(name, frames):
    old, validation, new = frames
    pipeline = PIPELINES[name].fit(old.drop(columns="churn"), (old["churn"] == "yes") * 1)
    model = votary.from_fitted({"mine": pipeline}, validation.head(29), "churn")
    assert model.describe()["compiled"] == {"mine": True}, model.describe()["warnings"]
    rows = awkward(new)
    np.testing.assert_allclose(own_outputs(model, rows), pipeline.predict_proba(rows), atol=1e-6)


def as_categories(frame, like):
    kinds = {
        name: pd.CategoricalDtype(sorted(like[name].dropna().unique())) for name in ("kind", "band")
    }
    return frame.assign(
        **{n: frame[n].where(frame[n].isin(k.categories)).astype(k) for n, k in kinds.items()}
    )


@pytest.mark.parametrize(
    ("booster", "suffix"),
    [
        (lightgbm.LGBMRegressor(min_data_per_group=5, verbose=-1, **FEW), None),
        (
            lightgbm.LGBMRegressor(objective="tweedie", min_data_per_group=5, verbose=-1, **FEW),
            "txt",
        ),
        (xgboost.XGBRegressor(enable_categorical=True, max_cat_to_onehot=1, **FEW), None),
        (xgboost.XGBRegressor(enable_categorical=True, objective="reg:gamma", **FEW), "json"),
        (
            xgboost.XGBRegressor(enable_categorical=True, tree_method="approx", gamma=1e9, **FEW),
            "ubj",
        ),
    ],
)
def test_a_booster_with_gaps_and_categories(booster, suffix, house_frames, tmp_path):
    old, validation, new = (
        frame.assign(
            band=frame["area"].astype(int) // 20,
            kind=frame["kind"].replace("flat", "étage").mask(frame["age"] < 9),
        ).rename(columns={"area": "floor area"})
        for frame in house_frames
    )
    given = booster.fit(as_categories(old.drop(columns="price"), old), old["price"])
    if suffix:
        given = tmp_path / f"booster.{suffix}"
        (booster.booster_ if suffix == "txt" else booster).save_model(given)
    model = votary.from_fitted(given, validation, "price")
    assert all(model.describe()["compiled"].values()), model.describe()["warnings"]
    rows = new.drop(columns="price")
    rows.loc[:5, "kind"], rows.loc[4:9, "floor area"], rows.loc[8:12, "band"] = "new", np.nan, 77
    np.testing.assert_allclose(
        own_outputs(model, rows), booster.predict(as_categories(rows, old)), rtol=1e-5
    )


@pytest.mark.parametrize(
    "model",
    [
        xgboost.XGBClassifier(early_stopping_rounds=2, learning_rate=1, **FEW),
        lightgbm.LGBMClassifier(verbose=-1, **FEW),
        ensemble.GradientBoostingClassifier(n_estimators=5),
    ],
    ids=lambda model: type(model).__name__,
)
def test_codes_of_several_classes_are_matched_by_the_answers(model):
    x = np.random.default_rng(0).normal(size=(400, 2))
    codes = np.digitize(x[:, 0] + x[:, 1] / 3, [-0.5, 0.5])
    stopping = {"eval_set": [(x[300:], codes[300:])], "verbose": False}
    model.fit(x[:300], codes[:300], **stopping if hasattr(model, "early_stopping_rounds") else {})
    table = pd.DataFrame(x[300:], columns=["a", "b"]).assign(
        y=np.array(["low", "mid", "high"])[codes[300:]]
    )
    imported = votary.from_fitted({"mine": model}, table, "y")
    assert "0 is 'low', 1 is 'mid', 2 is 'high'" in imported.describe()["notes"][-1]
    assert imported.describe()["compiled"] == {"mine": True}
    np.testing.assert_allclose(
        own_outputs(imported, x), model.predict_proba(x)[:, [2, 0, 1]], atol=1e-6
    )


def test_a_booster_that_splits_just_below_zero_is_compiled():
    x = np.arange(300) % 3 - 1.0
    booster = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1).fit(x[:, None], x**2)
    assert "-1.0000000180025095e-35" in booster.booster_.model_to_string()
    model = votary.from_fitted({"booster": booster}, pd.DataFrame({"x": x, "y": x**2}), "y")
    assert model.describe()["compiled"] == {"booster": True}
