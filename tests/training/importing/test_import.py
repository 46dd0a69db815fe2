"""Importing as a user does: files, mistakes, and models that run as they are."""

import json
import pickle
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, linear_model
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, PolynomialFeatures
from starlette.testclient import TestClient

import votary
from tests.samples import reviews
from tests.training.importing import own_code
from tests.training.importing.light import in_this_process
from votary.api.app import create_app
from votary.errors import InputError, StoreError
from votary.report.page import render_report
from votary.service.settings import Settings

ROW = {"months": 3, "plan": "basic", "spend": 80.5}


def forest(frame, *first):
    columns = make_column_transformer(
        (SimpleImputer(), ["months", "spend"]), (OneHotEncoder(), ["plan"])
    )
    pipeline = make_pipeline(*first, columns, ensemble.RandomForestClassifier(20, random_state=0))
    return pipeline.fit(frame.drop(columns="churn"), frame["churn"])


@pytest.fixture(scope="module")
def saved(frames, tmp_path_factory):
    """A folder of models and tables. The booster's 1 is "no", against the order of the names."""
    folder = tmp_path_factory.mktemp("saved")
    old, validation, _ = frames
    joblib.dump(forest(old), folder / "forest.joblib")
    stays = lightgbm.Dataset(old[["spend", "months"]], old["churn"] == "no")
    booster = lightgbm.train({"objective": "binary", "verbose": -1, "num_threads": 1}, stays, 20)
    booster.save_model(folder / "booster.txt")
    old.to_csv(folder / "old.csv", index=False)
    validation.to_csv(folder / "valid.csv", index=False)
    return folder


@pytest.fixture
def files(command, saved):
    """Those files in the command's folder, and the flags that name the validation table."""
    shutil.copytree(saved, ".", dirs_exist_ok=True)
    return ["--validation", "valid.csv", "--target", "churn", "--models", "store"]


def test_files_become_an_ensemble_that_serves_without_their_libraries(command, files):
    result = command(
        "import",
        "forest.joblib",
        "booster.txt",
        *files,
        "--name",
        "churn",
        "--cost",
        "yes=3",
        "--json",
    )
    described = json.loads(result.out)
    assert described["compiled"] == {"forest": True, "booster": True}
    assert [column["name"] for column in described["columns"]] == ["months", "plan", "spend"]
    assert "0 is 'yes', 1 is 'no'" in described["notes"][-1]
    assert (described["costs"], described["warnings"]) == ([1, 3], [])
    assert "forest" in render_report(votary.load("churn", "store")._stored)
    script = (
        "import sys, votary; sys.modules.update(sklearn=None, lightgbm=None, pandas=None); "
        f"print(votary.load('churn', 'store').explain({ROW}).predictions)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "['yes']\n"


def test_train_adds_fitted_members(command, files, frames, no_references):
    flags = ["--members", "linear", "--jobs", "1", "--fitted", "forest.joblib"]
    assert "Give one with --validation" in command("train", "old.csv", *files[2:], *flags).err
    assert command("train", "old.csv", *files, *flags).status == 0
    rows = frames[2].drop(columns="churn")
    members = votary.load("old", "store").predict(rows, detail="members").members
    assert list(members) == ["linear", "forest"]
    np.testing.assert_allclose(
        members["forest"].probabilities, joblib.load("forest.joblib").predict_proba(rows)
    )


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("m.joblib", b"a,b\n1,2\n", "is not a model"),
        ("m.txt", b"Dear all,", "is not a model"),
        ("m.json", b"{}", "is not a model"),
        ("m.pkl", pickle.dumps({"a": 1}), "is a dict, not a fitted model"),
        ("m.pkl", pickle.dumps(make_pipeline(linear_model.Ridge())), "is not fitted"),
        ("m.pkl", b"cno_such_library\nModel\n.", "needs the module 'no_such_library'"),
        ("m.pkl", b"c__main__\nMyStep\n.", "Move it into a module"),
        (
            "m.pkl",
            pickle.dumps(linear_model.Ridge().fit(pd.DataFrame({"age": [1, 2]}), [1, 2])),
            "needs the column 'age'",
        ),
        ("m.pkl", pickle.dumps(linear_model.Ridge().fit([[1], [2]], [1, 2])), "takes 1 columns"),
    ],
    ids=range(9),
)
def test_a_mistake_is_named_and_nothing_is_stored(command, files, name, content, cause):
    Path(name).write_bytes(content)
    result = command("import", name, *files)
    assert (result.status, cause in result.err) == (2, True), result.err
    assert not Path("store").exists()


def test_classes_that_cannot_be_matched_are_refused(frames):
    old, validation, _ = frames
    noise = np.random.default_rng(0).integers(0, 2, len(old))
    for labels, cause in (
        (noise, "do not show which"),
        (np.array(["y", "n"])[noise], "Spell them alike"),
    ):
        model = ensemble.RandomForestClassifier(5, random_state=0).fit(old[["doors"]], labels)
        with pytest.raises(InputError, match=cause):
            votary.from_fitted(model, validation, "churn")


def test_a_class_that_the_table_lacks_is_kept(frames, no_references):
    old, validation, _ = frames
    labels = old["churn"].mask(old["months"] > 69, "paused")
    model = votary.from_fitted(
        linear_model.LogisticRegression(max_iter=999).fit(old[["months"]], labels),
        validation,
        "churn",
    )
    assert model.describe()["classes"] == ["no", "paused", "yes"]
    assert model.predict({"months": 2}).predictions.tolist() == ["yes"]


def test_a_model_that_saw_the_validation_rows_is_refused(frames):
    with pytest.raises(InputError, match=r"'forest' .* fitted on rows of the .*trust_valid"):
        votary.from_fitted({"forest": forest(frames[1])}, frames[1], "churn")


def test_the_owner_can_vouch_for_validation_rows_that_a_model_seems_to_know(frames):
    model = votary.from_fitted(forest(frames[1]), frames[1], "churn", trust_validation=True)
    assert model.describe()["rows"]["validation"] == len(frames[1])


def test_a_small_linear_model_with_better_features_draws_no_such_warning():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
    rows["y"] = rows["a"] * rows["b"]
    original = make_pipeline(PolynomialFeatures(), Ridge()).fit(
        rows[["a", "b"]][:100], rows.y[:100]
    )
    with in_this_process():
        warnings = votary.from_fitted(original, rows[100:], "y").describe()["warnings"]
    assert "far outdoes" not in " ".join(warnings)


def test_a_custom_step_runs_as_it_is_and_its_libraries_are_checked(
    frames, tmp_path, monkeypatch, in_process
):
    pipeline = forest(frames[0], FunctionTransformer(own_code.add_ratio))
    votary.from_fitted({"mine": pipeline}, frames[1].head(29), "churn").save("own", tmp_path)
    model, rows = votary.load("own", tmp_path), frames[2].drop(columns="churn")
    assert model.describe()["compiled"] == {"mine": False}
    [warning] = (one for one in model.describe()["warnings"] if "'mine'" in one)
    assert "FunctionTransformer(add_ratio)" in warning
    assert f"scikit-learn {metadata.version('scikit-learn')}" in warning
    np.testing.assert_array_equal(
        model.predict(rows, "soft_vote").probabilities, pipeline.predict_proba(rows)
    )

    monkeypatch.setattr(metadata, "version", lambda library: "0.1.0")
    with pytest.raises(StoreError, match=r"needs \S+ \S+ but 0\.1\.0 is installed"):
        votary.load("own", tmp_path)


def test_text_and_dates_reach_a_model_as_it_knew_them(tmp_path, in_process):
    old, new = (reviews(29 + 99 * s, s).to_pandas() for s in (1, 0))
    for frame in old, new:
        frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(frame.index * 9, "D")
    parts = (TfidfVectorizer(), "review"), (FunctionTransformer(own_code.month_of), ["day"])
    pipeline = make_pipeline(
        make_column_transformer(*parts), linear_model.LogisticRegression(max_iter=999)
    )
    pipeline.fit(old.drop(columns="happy"), old["happy"])
    new.to_csv(tmp_path / "new.csv", index=False)
    model = votary.from_fitted(pipeline, tmp_path / "new.csv", "happy")
    found = model.predict(old, "soft_vote").probabilities
    np.testing.assert_allclose(found, pipeline.predict_proba(old))


def test_code_that_a_server_could_not_import_is_refused(frames, monkeypatch):
    monkeypatch.setattr(own_code.Rule, "__module__", "__main__")
    monkeypatch.setattr(sys.modules["__main__"], "Rule", own_code.Rule, raising=False)
    for model in own_code.Rule(), forest(frames[0], FunctionTransformer(lambda frame: frame)):
        with pytest.raises(InputError, match="Move it into a module"):
            votary.from_fitted(model, frames[1], "churn")


def test_a_failure_fails_only_its_request(frames, tmp_path, no_references):
    table = frames[1][["months", "churn"]]
    with in_this_process():
        votary.from_fitted({"rule": own_code.Rule()}, table, "churn").save("rule", tmp_path)
    with TestClient(app := create_app(Settings(models=tmp_path))) as client:
        bad, good = (client.post("/predict", json={"instances": [[m]]}) for m in (13.5, 3))
        assert app._service.catalog.find(None).inline_rows == 0
    assert (bad.status_code, "an unlucky row" in bad.json()["detail"]) == (422, True)
    assert good.json()["predictions"] == ["yes"]


def test_the_table_may_have_a_category_that_is_new_to_the_model():
    random = np.random.default_rng(0)
    shops = [f"shop {number}" for number in random.integers(0, 5, 120)]
    rows = pd.DataFrame({"size": random.normal(size=120), "shop": pd.Categorical(shops)})
    targets = rows["size"] + random.normal(size=120)
    is_known = rows["shop"] != "shop 4"
    known = rows[is_known].assign(shop=lambda frame: frame["shop"].cat.remove_unused_categories())
    booster = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1).fit(known, targets[is_known])
    model = votary.from_fitted({"booster": booster}, rows.assign(y=targets), "y")
    np.testing.assert_allclose(model.predict(rows).predictions, booster.predict(rows))
