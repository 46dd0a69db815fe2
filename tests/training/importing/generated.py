"""Generated Pipelines, column types and files, each imported and held to its original's answers.

The tests run a few cases, and benchmarks/imported_answers.py runs many.
"""

import pickle
import re
import warnings
from importlib import import_module

import catboost
import joblib
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn import ensemble, linear_model, svm
from sklearn import preprocessing as pre
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline

from tests.training.importing import own_code
from tests.training.importing.light import Imported, answers_of, as_json
from votary.errors import InputError

FEW = {"n_estimators": 6, "n_jobs": 1}
TRAINING = slice(0, 200)
VALIDATION = slice(200, 290)
NEW = slice(290, 320)
LEVELS = 6  # The last is never among the validation rows.


def own(function, *steps):
    return make_pipeline(pre.FunctionTransformer(function), *steps)


def one_hot():
    return pre.OneHotEncoder(handle_unknown="ignore")


def ordinal():
    unknown = {"handle_unknown": "use_encoded_value", "unknown_value": -1}
    return pre.OrdinalEncoder(encoded_missing_value=-2, **unknown)


NUMBERS = [
    lambda: make_pipeline(SimpleImputer(add_indicator=True), pre.StandardScaler()),
    lambda: make_pipeline(SimpleImputer(strategy="median"), pre.MinMaxScaler(clip=True)),
    lambda: SimpleImputer(strategy="constant", fill_value=0),
    lambda: make_pipeline(SimpleImputer(), pre.PolynomialFeatures(2), pre.StandardScaler()),
]
ENCODERS = [one_hot, ordinal, lambda: own(own_code.unchanged, one_hot())]
CODES = [*ENCODERS, lambda: own(own_code.as_text, one_hot()), lambda: own(own_code.hashed)]
WORDS = [
    *CODES,
    lambda: make_pipeline(SimpleImputer(strategy="most_frequent"), one_hot()),
    lambda: own(own_code.lengths),
]
HOURS = [lambda: own(own_code.hours, SimpleImputer())]


def of(*cells, dtype=None):
    return lambda levels, random: pd.Series([cells[level] for level in levels], dtype=dtype)


def noisy(scale, dtype="float64"):
    return lambda levels, random: pd.Series(
        (levels + random.normal(size=len(levels))) * scale, dtype=dtype
    )


def times(zone, write=lambda times: times):
    def make(levels, random):
        hours = 24 * random.integers(0, 360, len(levels)) + 3 * levels + 4
        local = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h"))
        return write(local.dt.tz_localize(zone))

    return make


def texts(levels, random):
    words = ["a  b", "a b", " c", "c\td", "Null ", "é"]
    return pd.Series([f"{words[level]} {random.integers(300)}" for level in levels])


# For each type of column: how to make it of levels, whether it may have gaps, and its steps.
COLUMNS = {
    "float": (noisy(1), True, NUMBERS),
    "tiny": (noisy(1e-7), True, NUMBERS),
    "float32": (noisy(0.1, "float32"), True, NUMBERS),
    "int": (of(3, 0, -1, 12, 7, 40), False, NUMBERS + CODES),
    "whole floats": (of(1.0, 2.0, 3.0, 4.0, 5.0, 6.0), True, NUMBERS + CODES),
    "fractions": (of(0.1, 0.2, 0.3, 0.4, 0.5, 0.6, dtype="float32"), False, ENCODERS[:2]),
    "long ints": (of(*(10**17 + step for step in range(LEVELS))), False, CODES),
    "bool": (of(True, False, True, False, True, False), False, [*CODES, lambda: "passthrough"]),
    "words": (of("red", "Red", " red", "Genève", "?", "a,b"), True, WORDS),
    "gap words": (of("NA", "None", "x", "null", "-", "y"), False, ENCODERS),
    "blanks": (of("", "x", "y", "z", "w", "v"), False, [*ENCODERS, WORDS[-1]]),
    "digits": (of("01", "1", "20", "007", "5", "09"), False, CODES),
    "text": (texts, False, [lambda: CountVectorizer(analyzer="char", ngram_range=(1, 2))]),
    "time": (times(None), True, HOURS),
    "tokyo": (times("Asia/Tokyo"), True, HOURS),
    "berlin": (times("Europe/Berlin"), False, HOURS),
    "iso text": (
        times("-05:00", lambda times: times.map(pd.Timestamp.isoformat)),
        False,
        [lambda: own(own_code.written_hours)],
    ),
    "day first": (
        times(None, lambda times: times.dt.strftime("%d/%m/%Y")),
        False,
        [lambda: own(own_code.parsed_months)],
    ),
}
BOOSTED_NUMBERS = ["float", "tiny", "float32", "int", "whole floats", "bool"]
BOOSTED_CATEGORIES = ["int", "words", "digits", "blanks"]


def pick(random, choices):
    return list(choices)[random.integers(len(choices))]


def make_table(random, kinds, task, gaps_in):
    """Make rows whose target depends on every column."""
    columns = {}
    signal = random.normal(size=NEW.stop) / 3
    for place, kind in enumerate(kinds):
        make, may_have_gaps, _ = COLUMNS[kind]
        levels = random.integers(0, LEVELS, NEW.stop)
        levels[VALIDATION] %= LEVELS - 1
        signal += random.permutation(LEVELS)[levels] / 2
        cells = make(levels, random)
        if may_have_gaps and place in gaps_in and random.random() < 0.6:
            is_gap = random.random(NEW.stop) < 0.12
            is_gap[VALIDATION] &= random.random() < 0.5
            cells = cells.mask(is_gap)
        columns[f"c{place}"] = cells
    if task == 0:
        return pd.DataFrame(columns), signal * pick(random, [1, 1e-7, 1e4])
    cuts = np.quantile(signal, [0.7] if task == 2 else [0.3, 0.7])
    return pd.DataFrame(columns), np.digitize(signal, cuts)


def booster(random, library, task, **settings):
    name = "Classifier" if task else "Regressor"
    if library == "lightgbm":
        odd = [{"zero_as_missing": True}, {"linear_tree": True}, {"boosting_type": "dart"}]
        odd.append({"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1})
        odd.append({"sigmoid": 2} if task else {"reg_sqrt": True})
        settings = pick(random, [{}] * 7 + odd) | {"min_data_per_group": 5, "verbose": -1}
        return getattr(lightgbm, f"LGBM{name}")(min_child_samples=5, **settings, **FEW)
    if library == "xgboost":
        return getattr(xgboost, f"XGB{name}")(enable_categorical=True, max_depth=3, **FEW)
    settings |= pick(random, [{}, {"grow_policy": "Depthwise"}, {"nan_mode": "Max"}])
    settings |= {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return getattr(catboost, f"CatBoost{name}")(iterations=8, depth=3, **settings)


def estimator(random, task):
    library = pick(random, ["sklearn"] * 3 + ["lightgbm", "xgboost", "catboost"])
    if library != "sklearn":
        return booster(random, library, task)
    if task == 0:
        boosted = ensemble.GradientBoostingRegressor(n_estimators=6, loss="quantile")
        return pick(random, [linear_model.Ridge(), boosted, ensemble.ExtraTreesRegressor(**FEW)])
    choices = [
        linear_model.LogisticRegression(class_weight="balanced", max_iter=20),
        ensemble.RandomForestClassifier(**FEW),
        ensemble.GradientBoostingClassifier(n_estimators=4),
        ensemble.AdaBoostClassifier(n_estimators=5),
        CalibratedClassifierCV(svm.LinearSVC(), cv=2),
    ]
    return pick(random, choices)


def wrapped(random, model, task):
    if task and random.random() < 0.3:
        method = pick(random, ["sigmoid", "isotonic", "temperature"])
        model = CalibratedClassifierCV(model, method=method, cv=2, ensemble=random.random() < 0.7)
    if task == 2 and random.random() < 0.4:
        model = FixedThresholdClassifier(model, threshold=0.27, pos_label=pick(random, [0, 1]))
    return model


def pipeline_case(random, task):
    kinds = [pick(random, COLUMNS) for _ in range(random.integers(1, 4))]
    rows, targets = make_table(random, kinds, task, gaps_in=range(3))
    parts = [
        (pick(random, COLUMNS[kind][2])(), name if kind == "text" else [name])
        for kind, name in zip(kinds, rows, strict=True)
    ]
    if kinds[0] != "text" and random.random() < 0.3:  # Two steps may take one column.
        parts.append((pick(random, COLUMNS[kinds[0]][2])(), ["c0"]))
    columns = make_column_transformer(*parts, sparse_threshold=pick(random, [0, 1]))
    if random.random() < 0.5:
        model = make_pipeline(columns, wrapped(random, estimator(random, task), task))
    else:
        model = wrapped(random, make_pipeline(columns, estimator(random, task)), task)
    return rows, targets, model, kinds


def booster_case(random, task):
    library = pick(random, ["lightgbm", "xgboost", "catboost"])
    is_category = random.random(3) < 0.5
    kinds = [pick(random, BOOSTED_CATEGORIES if it else BOOSTED_NUMBERS) for it in is_category]
    gaps_in = np.flatnonzero(~is_category) if library == "catboost" else range(3)
    rows, targets = make_table(random, kinds, task, gaps_in)
    names = list(rows.columns[is_category])
    if library == "catboost":
        settings = {"cat_features": tuple(names), "one_hot_max_size": pick(random, [2, 10])}
        return rows, targets, booster(random, library, task, **settings), kinds
    for name in names:
        order = random.permutation(rows[name].dropna().unique().tolist()).tolist()
        rows[name] = pd.Categorical(rows[name], order, ordered=random.random() < 0.3)
    model = booster(random, library, task)
    if random.random() < 0.2:
        model = own(own_code.unchanged, model)
    return rows, targets, wrapped(random, model, task), kinds


def saved_by_mlflow(model, library, rows, folder):
    settings = {"pip_requirements": []}
    if library in ("sklearn", "lightgbm"):
        settings["serialization_format"] = "cloudpickle"
    mlflow = import_module("mlflow")
    with warnings.catch_warnings(action="ignore"):
        signature = mlflow.models.infer_signature(rows)
        getattr(mlflow, library).save_model(
            model, folder / "model", signature=signature, **settings
        )
    return folder / "model"


def saved_model(random, model, rows, folder):
    library = type(model).__module__.partition(".")[0]
    writer = pick(random, ["mlflow", "skops", *["its own"] * 6])
    if writer == "mlflow":
        return saved_by_mlflow(model, library, rows, folder)
    # skops cannot write CatBoost's models, and Votary refuses a user's own code in its files.
    if writer == "skops" and not re.search(b"catboost|own_code", pickle.dumps(model)):
        import_module("skops.io").dump(model, folder / "model.skops")
        return folder / "model.skops"
    suffix = {"lightgbm": "txt", "xgboost": "ubj", "catboost": "cbm"}.get(library)
    if suffix and random.random() < 0.7:
        getattr(model, "booster_", model).save_model(str(folder / f"model.{suffix}"))
        return folder / f"model.{suffix}"
    joblib.dump(model, folder / "model.joblib")
    return folder / "model.joblib"


def saved_table(table, form, folder):
    if form == "csv":
        table.to_csv(folder / "table", index=False)
    elif form == "parquet":
        table.to_parquet(folder / "table", index=False)
    else:
        return table if form == "frame" else as_json(table)
    return folder / "table"


def run_case(seed, folder):
    """Return "compiled", "as it is" or "refused", or raise if any answer differs."""
    random = np.random.default_rng(seed)
    task = pick(random, [0, 2, 3])  # The number of classes.
    make_case = pick(random, [pipeline_case, pipeline_case, booster_case])
    rows, targets, model, kinds = make_case(random, task)
    np.random.seed(seed)  # noqa: NPY002 (the estimators draw from NumPy's own generator)
    with warnings.catch_warnings(action="ignore"):
        model.fit(rows[TRAINING], targets[TRAINING])
        labels = np.ravel(model.predict(rows[NEW]))
    form = pick(random, ["csv", "csv", "parquet", "frame", "json"])
    table = saved_table(rows.assign(y=targets)[VALIDATION], form, folder)
    file = saved_model(random, model, rows[TRAINING], folder)
    try:
        imported = Imported(file, table)
    except InputError as error:
        return "refused", f"{kinds} {form} {file.name}: {error}"
    try:
        expected = answers_of(model, rows[NEW])
        imported.check(rows[NEW], expected, tolerance=1e-4 if "XGB" in repr(model) else 2e-6)
        if task:
            is_clear = np.diff(np.sort(expected)[:, -2:]).ravel() > 1e-4
            assert (imported.labels(rows[NEW]) == labels)[is_clear].all()
    except Exception as error:
        error.add_note(f"{kinds} {form} {file.name} {model} {imported.warnings}")
        raise
    return "compiled" if imported.is_compiled else "as it is", imported.warnings
