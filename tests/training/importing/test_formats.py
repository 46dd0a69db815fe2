"""Files that CatBoost, skops, ONNX's converter and MLflow wrote."""

import pickle
import sys
from importlib import import_module

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import sklearn
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.training.importing import own_code
from tests.training.importing.generated import one_hot, own
from tests.training.importing.light import Imported
from votary.errors import InputError

pytestmark = [pytest.mark.usefixtures("in_process"), pytest.mark.filterwarnings("ignore")]

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "floor area": RANDOM.normal(size=150).round(2),
        "kind": RANDOM.choice(["flat", "étage", "barn"], 150),
        "doors": RANDOM.integers(1, 4, 150),
    }
)
NUMBERS = X.drop(columns="kind")
VALUES = np.exp(X["floor area"] + (X["kind"] == "barn") - (X["doors"] == 2))
TWO = np.where(VALUES > 1, "dear", "cheap")
THREE = np.digitize(VALUES, [0.6, 1.6]) + 1
QUIET = {"iterations": 6, "depth": 3, "verbose": 0, "allow_writing_files": False, "thread_count": 1}


def as_csv(rows, targets):
    return rows.assign(y=targets).to_csv(index=False).encode()


def pipeline(estimator):
    columns = make_column_transformer((StandardScaler(), ["floor area"]), (one_hot(), ["kind"]))
    return make_pipeline(columns, estimator)


@pytest.mark.parametrize(
    ("targets", "settings", "compiled"),
    [
        (TWO, {"one_hot_max_size": 3}, True),
        (THREE, {"one_hot_max_size": 3, "grow_policy": "Lossguide", "nan_mode": "Max"}, True),
        (VALUES, {"one_hot_max_size": 3, "loss_function": "Poisson"}, True),
        (TWO, {}, False),
    ],
    ids=["two classes", "nested trees", "Poisson", "statistics"],
)
def test_catboost(targets, settings, compiled, tmp_path):
    rows = X.assign(**{"floor area": X["floor area"].mask(X.index % 9 == 0)})
    kind = catboost.CatBoostRegressor if targets is VALUES else catboost.CatBoostClassifier
    original = kind(cat_features=["kind", "doors"], **settings, **QUIET).fit(rows, targets)
    if targets is TWO:
        original.set_probability_threshold(0.45)
    original.save_model(str(tmp_path / "model.cbm"))
    imported = Imported(tmp_path / "model.cbm", as_csv(rows, targets))
    assert imported.is_compiled == compiled, imported.warnings
    rows.loc[:3, "kind"], rows.loc[2:5, "doors"] = "new", 9
    imported.check(rows, getattr(original, "predict_proba", original.predict)(rows))
    if targets is not VALUES:
        assert imported.labels(rows) == original.predict(rows).ravel().tolist()


@pytest.mark.parametrize("kind", ["ranker", "sum of values", "sum of classes"])
def test_catboost_that_is_neither_one_classifier_nor_one_regressor(kind, tmp_path):
    targets = TWO if kind == "sum of classes" else VALUES
    if kind == "ranker":
        groups = np.arange(len(X)) // 10
        original = catboost.CatBoostRanker(**QUIET).fit(NUMBERS, VALUES, group_id=groups)
        expected = original.predict(NUMBERS)
    else:
        make = catboost.CatBoostClassifier if targets is TWO else catboost.CatBoostRegressor
        original = catboost.sum_models([make(**QUIET).fit(NUMBERS, targets)] * 2)
        expected = original.predict(NUMBERS, "Probability" if targets is TWO else "RawFormulaVal")
    original.save_model(str(tmp_path / "model.cbm"))
    Imported(tmp_path / "model.cbm", as_csv(NUMBERS, targets)).check(NUMBERS, expected)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost", "catboost's JSON"])
def test_a_booster_is_known_by_its_content(library, tmp_path):
    path = tmp_path / "model.bin"
    if library == "lightgbm":
        original = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1).fit(NUMBERS, VALUES).booster_
    elif library == "xgboost":
        original = xgboost.XGBRegressor(n_estimators=3, n_jobs=1).fit(NUMBERS, VALUES)
    else:
        original = catboost.CatBoostRegressor(**QUIET).fit(NUMBERS, VALUES)
    original.save_model(str(path), **{"format": "json"} if "JSON" in library else {})
    Imported(path, as_csv(NUMBERS, VALUES)).check(NUMBERS, original.predict(NUMBERS), 1e-5)


def test_lightgbm_text_may_have_other_line_ends_but_must_be_whole(tmp_path):
    rows = X.astype({"doors": "category", "kind": "category"})
    original = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1).fit(rows, VALUES)
    text = original.booster_.model_to_string()
    path = tmp_path / "model.txt"
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    Imported(path, as_csv(X, VALUES)).check(X, original.predict(rows))
    for end in ("leaf_value", "Tree=2", "feature_importances", "[num_leaves", "barn"):
        path.write_text(text[: text.index(end)], encoding="utf-8")
        with pytest.raises(InputError, match="is not a model that can be opened"):
            Imported(path, as_csv(X, VALUES))


def test_skops_opens_only_the_types_of_known_libraries(tmp_path):
    skops = import_module("skops.io")
    original = pipeline(RandomForestClassifier(3)).fit(X, TWO)
    skops.dump(original, tmp_path / "model.skops")
    imported = Imported(tmp_path / "model.skops", as_csv(X, TWO))
    imported.check(X, original.predict_proba(X))
    skops.dump(own(own_code.unchanged, original), tmp_path / "model.skops")
    with pytest.raises(InputError, match=r"own_code\.unchanged', which skops does not trust"):
        Imported(tmp_path / "model.skops", as_csv(X, TWO))


@pytest.mark.parametrize("kind", ["named", "no zipmap", "one matrix"])
def test_onnx(kind, tmp_path):
    convert = import_module("skl2onnx").to_onnx
    if kind == "one matrix":
        rows, targets, original = NUMBERS, VALUES, Ridge().fit(NUMBERS.to_numpy(), VALUES)
        graph = convert(original, NUMBERS.to_numpy("float32"))
    else:
        rows, targets, original = X, THREE, pipeline(LogisticRegression()).fit(X, THREE)
        example = X.astype({"floor area": "float32", "kind": object})[:1]
        graph = convert(original, example, options={"zipmap": kind == "named"})
    (tmp_path / "model.onnx").write_bytes(graph.SerializeToString())
    imported = Imported(tmp_path / "model.onnx", as_csv(rows, targets))
    imported.check(rows, getattr(original, "predict_proba", original.predict)(rows), 1e-5)
    if targets is THREE:
        assert imported.labels(rows) == original.predict(rows).tolist()


def coded_model(library, codes, folder):
    """Return rows whose kinds are three codes, and a model of them with its file."""
    rows = X[["floor area"]].assign(kind=np.array(codes)[X["doors"] - 1])
    path = folder / f"model.{library}"
    if library == "onnx":
        original = pipeline(Ridge()).fit(rows, X["doors"] ** 2)
        example = rows.astype({"floor area": "float32", "kind": object})[:1]
        path.write_bytes(import_module("skl2onnx").to_onnx(original, example).SerializeToString())
    else:
        original = catboost.CatBoostRegressor(cat_features=["kind"], **QUIET)
        original.fit(rows, X["doors"] ** 2).save_model(str(path))
    return rows, original, path


@pytest.mark.parametrize("library", ["cbm", "onnx"])
def test_categories_that_pandas_takes_for_gaps_stay_words(library, tmp_path):
    rows, original, path = coded_model(library, ["None", "NA", "Low"], tmp_path)
    Imported(path, as_csv(rows, VALUES)).check(rows, original.predict(rows), 1e-5)


@pytest.mark.parametrize(
    ("library", "ending", "written_as", "is_file"),
    [("onnx", "", float, True), ("onnx", "", float, False), ("cbm", ".0", int, True)],
)
def test_codes_reach_a_model_in_its_own_spelling(library, ending, written_as, is_file, tmp_path):
    rows, original, path = coded_model(
        library, [f"{code}{ending}" for code in (1, 2, 10)], tmp_path
    )
    written = rows.assign(kind=rows["kind"].astype(float).astype(written_as))
    table = written.assign(y=VALUES)[X["doors"] < 3]  # It lacks the last code.
    imported = Imported(path, table.to_csv(index=False).encode() if is_file else table)
    for sent in (rows, written):
        imported.check(sent, original.predict(rows), 1e-5)


@pytest.mark.parametrize("flavour", ["sklearn", "lightgbm", "xgboost", "catboost"])
def test_an_mlflow_folder_names_and_types_its_columns(flavour, tmp_path):
    rows = NUMBERS
    settings = {}
    if flavour == "sklearn":  # Only the signature says that these digits are text.
        rows = pd.DataFrame({"code": "0" + X["doors"].astype(str)})
        original = own(own_code.hashed, Ridge()).fit(rows, VALUES)
        settings = {"serialization_format": "cloudpickle"}
    elif flavour == "lightgbm":  # Only the signature has its columns' names.
        data = lightgbm.Dataset(rows.to_numpy(), VALUES)
        original = lightgbm.train({"verbose": -1, "num_threads": 1}, data, 3)
    elif flavour == "xgboost":
        original = xgboost.XGBRegressor(n_estimators=3, n_jobs=1).fit(rows, VALUES)
    else:
        original = catboost.CatBoostRegressor(**QUIET).fit(rows, VALUES)
    signature = import_module("mlflow.models").infer_signature(rows)
    import_module(f"mlflow.{flavour}").save_model(
        original, str(tmp_path / "model"), signature=signature, pip_requirements=[], **settings
    )
    imported = Imported(tmp_path / "model", as_csv(rows.iloc[:, ::-1], VALUES))
    imported.check(rows, original.predict(rows), 1e-5)


@pytest.mark.parametrize(
    ("suffix", "library"), [("cbm", "catboost"), ("onnx", "onnxruntime"), ("skops", "skops")]
)
def test_a_missing_library_is_named(suffix, library, tmp_path, monkeypatch):
    (tmp_path / f"model.{suffix}").write_bytes(b"?")
    for module in (library, "skops.io"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=f"needs the module '{library}', which is not installed"):
        Imported(tmp_path / f"model.{suffix}", X)


@pytest.mark.parametrize(
    ("description", "cause"),
    [
        (None, "not an MLflow model's"),
        ("flavors: [", "is damaged"),
        ("flavors: {pytorch: {}}", "has the flavours 'pytorch'"),
    ],
)
def test_a_folder_that_cannot_be_imported_says_why(description, cause, tmp_path):
    if description:
        (tmp_path / "MLmodel").write_text(description)
    with pytest.raises(InputError, match=cause):
        Imported(tmp_path, X)


def test_a_pickle_of_another_scikit_learn_names_both_versions(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sklearn.base, "__version__", "1.5.2")
        content = pickle.dumps(pipeline(Ridge()).fit(X, VALUES))
    both = f"saved by scikit-learn 1.5.2, and {sklearn.__version__} is installed"
    (tmp_path / "model.pkl").write_bytes(content)
    assert both in Imported(tmp_path / "model.pkl", as_csv(X, VALUES)).warnings
    for name in (b"Ridge", b"Pipeline", b"scale_"):
        (tmp_path / "model.pkl").write_bytes(content.replace(name, name[:-1] + b"x"))
        with pytest.raises(InputError, match=both):
            Imported(tmp_path / "model.pkl", as_csv(X, VALUES))
