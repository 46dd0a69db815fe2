"""Write the models of the stored format that is not released yet, with their answers.

python -m tests.compatibility.make_models
"""

import json
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import polars as pl
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import votary
from tests.samples import customers, houses, policies, reviews
from tests.text_model.tiny import calls, write_encoder
from votary.store.format import ESTIMATORS, FORMAT

RELEASED_FORMATS = (1, 2)
FIELDS = ("predictions", "probabilities", "intervals", "review", "quantiles")
FEW_ROUNDS = {"n_estimators": 5}


def classic():
    table = customers(60)
    return votary.train(
        table, "churn", members="dt,svm,gp,3nn,gnb", cost="yes=3", review=0.2
    ), table


def text():
    table = reviews(120)
    members = {"sparse_linear": {}, "lightgbm": FEW_ROUNDS}
    return votary.train(table, "happy", members=members), table


def regression():
    table = houses(300).with_columns(pl.col("price") * (1 + pl.col("age") / 30))
    members = {
        "lightgbm_tweedie": FEW_ROUNDS,
        "mlp": {"hidden_layer_sizes": [4]},
        "svc": {},
        "ada": AdaBoostRegressor(n_estimators=3),
    }
    return votary.train(table, "price", members=members), table


def imported():
    table = customers(100).drop_nulls("spend").select("months", "spend", "churn")
    old = customers(100, seed=1).drop_nulls("spend").to_pandas()
    columns = old[["months", "spend"]]
    respelled = old["churn"].replace("yes", "Yes")  # This sorts the classes the other way round.
    models = {
        "logistic": make_pipeline(StandardScaler(), LogisticRegression()).fit(
            columns, old["churn"]
        ),
        "calibrated": CalibratedClassifierCV(LogisticRegression(), cv=2).fit(columns, old["churn"]),
        "lgb": LGBMClassifier(verbose=-1, **FEW_ROUNDS).fit(columns, respelled),
    }
    return votary.from_fitted(models, table, "churn"), table


def reordered():
    """Its columns are in the order of an earlier version's, and it has groups and weights."""
    table = houses(100).with_columns(street=pl.int_range(100) // 2, share=1 + pl.col("age") % 3)
    options = {"members": "linear,tree", "group": "street", "weight": "share", "increasing": "area"}
    model = votary.train(table.select(table.columns[::-1]), "price", **options)
    with tempfile.TemporaryDirectory() as store:
        votary.train(table, "price", **options).save("earlier", store)
        model.save("earlier", store)
    return model, table


def tuned():
    table = customers(100)
    return votary.train(table, "churn", members="linear,tree", metric="f1"), table


def counts():
    table = policies(300)
    members = {"glm": {}, "lightgbm": FEW_ROUNDS}
    options = {"exposure": "years", "quantile": [0.5, 0.9], "increasing": "power"}
    return votary.train(table, "claims", members=members, **options), table


def sentences():
    table = calls(60)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        options = {"members": "linear", "text": "note", "text_model": write_encoder(Path("tiny"))}
        return votary.train(table, "left", **options), table


def as_lists(cells):
    if isinstance(cells, dict):
        return {level: values.tolist() for level, values in cells.items()}
    return cells.tolist()


def write(folder, name, model, table):
    version = model.save(name, folder)
    (folder / name / str(version) / ESTIMATORS).unlink()
    description = model.describe()
    rows = table.select(column["name"] for column in description["columns"]).head(4).to_dicts()
    coverage = None if description["classes"] else 0.8
    answers = {}
    for combiner in description["combiners"]:
        answer = model.predict(rows, combiner, coverage=coverage)
        fields = {field: getattr(answer, field) for field in FIELDS}
        answers[combiner] = {
            key: as_lists(cells) for key, cells in fields.items() if cells is not None
        }
    document = {"rows": rows, "coverage": coverage, "answers": answers}
    (folder / f"{name}.json").write_text(json.dumps(document))


def main():
    if FORMAT in RELEASED_FORMATS:
        raise SystemExit(f"Format {FORMAT} is released, so its models are never written again.")
    folder = Path(__file__).parent / f"format-{FORMAT}"
    shutil.rmtree(folder, ignore_errors=True)
    for make in (classic, text, regression, imported, reordered, tuned, counts, sentences):
        write(folder, make.__name__, *make())


if __name__ == "__main__":
    main()
