"""A column of free text, wherever a column can be."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from starlette.testclient import TestClient

import votary
from tests.samples import reviews
from votary.api.app import create_app
from votary.errors import InputError
from votary.report.page import render_report
from votary.service.settings import Settings

MEMBERS = "linear,sparse_linear,lightgbm,tree"
SHOP = reviews()["shop"][0]
ROW = {"days": 5.0, "shop": SHOP}
GOOD, BAD = "a lovely kettle, it works well", "the lamp was broken, awful"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    votary.train(reviews(), "happy", members=MEMBERS, jobs=1).save("reviews", folder)
    return folder


@pytest.fixture(scope="module")
def model(store):
    return votary.load("reviews", store)


@pytest.fixture(scope="module")
def http(store):
    with TestClient(create_app(Settings(models=store))) as client:
        yield client


def accuracy(model, table):
    return np.mean(model.predict(table).predictions == table["happy"].to_numpy())


def test_text_is_found_and_keeps_its_place(model):
    columns = model.describe()["columns"]
    assert [(c["name"], c["type"]) for c in columns][::2] == [
        ("review", "text"),
        ("shop", "categorical"),
    ]
    assert accuracy(model, reviews(seed=1)) > 0.97


@pytest.mark.parametrize(
    ("praise", "blame", "filler", "space"),
    [
        ("отлично супер", "сломан ужасно", "это был мой новый чайник дома", " "),
        ("很好 满意", "坏了 退货", "这个 水壶 今天 到了 我的 家里 真的", ""),
        ("ดีมาก ชอบ", "พัง แย่", "กาน้ำ วันนี้ มาถึง ที่บ้าน ของฉัน จริง", ""),
    ],
)
def test_a_table_of_text_alone_in_any_script(praise, blame, filler, space):
    words = praise.split(), blame.split(), filler.split()
    old, new = (reviews(150, seed, *words, space).drop("days", "shop") for seed in (0, 1))
    model = votary.train(old, "happy", members="linear,sparse_linear", jobs=1)
    assert accuracy(model, new) > 0.95
    assert "only free text" in render_report(model._stored)
    with pytest.raises(InputError, match="absent"):
        model.predict({"reveiw": "x"})


def test_the_option_forces_text():
    table = pl.DataFrame(
        {"tag": ["red hat", "red cap", "blue hat", "blue cap"] * 9, "y": [1, 1, 0, 0] * 9}
    )
    model = votary.train(table, "y", text="tag", members="sparse_linear", jobs=1)
    assert model.predict([["red sock"], ["blue sock"]]).predictions.tolist() == [1, 0]
    with pytest.raises(InputError, match="target"):
        votary.train(table, "y", text="y")


def test_a_text_with_nothing_in_common_with_any_other_trains():
    table = reviews(12).with_columns(review=pl.Series([chr(0x4E00 + n) * 9 for n in range(12)]))
    assert votary.train(table, "happy", members=MEMBERS, jobs=1).describe()[
        "members"
    ] == MEMBERS.split(",")


def test_odd_texts_are_scored_and_a_huge_one_is_refused(model):
    texts = [None, "", "  ", "完全不同的文字", "🙂", 7, "lovely " * 30_000]
    chances = model.predict([ROW | {"review": text} for text in texts]).probabilities[:, 1]
    assert chances[0] == chances[1] == chances[2]
    assert np.isfinite(chances).all()
    assert chances[-1] > 0.5
    with pytest.raises(InputError, match="limit is 1,000,000"):
        model.predict(ROW | {"review": "x" * 1_000_001})


def test_a_row_that_lacks_the_text_is_refused_and_null_is_a_gap(model, http):
    tensor = {"name": "x", "datatype": "BYTES", "shape": [1, 2], "data": ["5.0", SHOP]}
    csv = {"headers": {"content-type": "text/csv"}}
    for answer in (
        http.post("/predict", json={"instances": [ROW]}),
        http.post("/predict", json={"instances": [list(ROW.values())]}),
        http.post("/predict", content=f"days,shop\n5.0,{SHOP}\n", **csv),
        http.post("/invocations", json={"dataframe_records": [ROW]}),
        http.post("/v2/models/reviews/infer", json={"inputs": [tensor]}),
    ):
        assert answer.status_code in (400, 422)
    blank = ROW | {"review": None}
    answer = http.post("/predict?strict=true", json={"instances": [blank]})
    assert answer.json()["probabilities"] == model.predict(blank).probabilities.tolist()


def test_the_protocols_take_text(http):
    rows = [ROW | {"review": text} for text in (GOOD, BAD)]
    inputs = [
        {"name": name, "datatype": "BYTES", "shape": [2], "data": [str(row[name]) for row in rows]}
        for name in rows[0]
    ]
    inferred = http.post("/v2/models/reviews/infer", json={"inputs": inputs}).json()
    invoked = http.post("/invocations", json={"dataframe_records": rows}).json()
    assert inferred["outputs"][0]["data"] == invoked["predictions"] == ["yes", "no"]


def test_a_text_has_one_contribution(http):
    answer = http.post("/explain", json={"instances": [ROW | {"review": GOOD}]}).json()
    [reasons] = answer["explanations"]
    assert max(reasons["contributions"], key=reasons["contributions"].get) == "review"
    assert reasons["base"] + sum(reasons["contributions"].values()) == pytest.approx(
        reasons["output"]
    )


def test_a_file_with_long_texts_is_scored_and_its_drift_is_told(command, store, model, tmp_path):
    table = reviews(seed=1).with_columns(pl.col("review") + " and then\nsome more words")
    table[0, "review"] = "works well\n" + "lovely " * 30_000
    table.write_csv(tmp_path / "new.csv")
    result = command("predict", "new.csv", "-o", "out.csv", "--json", "--models", store)
    assert (
        pl.read_csv("out.csv")["prediction"].to_list() == model.predict(table).predictions.tolist()
    )
    [finding] = [
        one for one in json.loads(result.out)["files"][0]["drift"] if one["kind"] == "shift"
    ]
    assert (finding["column"], "characters long" in finding["message"]) == ("review", True)


def test_the_report_ranks_the_text_first_and_a_tree_names_its_score(model, http):
    assert model._stored.record["ranking"][0]["name"] == "review"
    assert "Predicted happy by days" in render_report(model._stored)
    assert "by review" in http.get("/models/reviews/members/tree/tree").json()["rules"]


def test_estimators_take_the_features(model):
    rows = reviews(20, seed=2)
    members = model.predict(rows, detail="members").members
    for name, estimator in model.estimators.items():
        expected = estimator.predict_proba(model.features(rows, name))
        np.testing.assert_allclose(members[name].probabilities, expected, atol=1e-6)


@pytest.mark.slow
def test_serving_text_needs_neither_scikit_learn_nor_lightgbm(store):
    script = (
        "import sys, votary; sys.modules.update(sklearn=None, lightgbm=None); "
        f"model = votary.load('reviews', {str(store)!r}); "
        f"print(model.predict({ROW | {'review': GOOD}}).predictions)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "['yes']\n"


def test_punctuation_in_a_lone_column_of_text_is_no_separator(tmp_path):
    model = votary.train(reviews(60).drop("days", "shop"), "happy", members="linear", jobs=1)
    texts = [GOOD, "awful; broken", "a | b"]
    pl.DataFrame({"review": texts}).write_csv(tmp_path / "new.csv")
    expected = model.predict([[text] for text in texts]).probabilities
    np.testing.assert_array_equal(model.predict(tmp_path / "new.csv").probabilities, expected)
