"""People's names appear on no page, and their notes are in no stored file."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from starlette.testclient import TestClient

import votary
from tests.tables.made_up import trained_on
from tests.training.importing.light import in_this_process
from votary import tables
from votary.api.app import create_app
from votary.ensemble.encoders.terms import hash_text, opening_terms, terms_of
from votary.ensemble.members.external import ExternalModel
from votary.errors import MemberError, as_keywords
from votary.report.plots.scales import scale_for
from votary.schema import CategoricalColumn, Schema
from votary.service.settings import Settings
from votary.store import Store

PRIVATE = re.compile(r"(?i)person ?\d|secret\d")


def visits(rows=600, seed=0):
    random = np.random.default_rng(seed)
    people = random.integers(150, size=rows)
    is_angry = random.random(rows) < 0.2 + 0.6 * (people % 2)
    moods = np.where(is_angry, "furious and shouting", "calm and pleased")
    names = [f"{'person' if row % 50 == 0 else 'Person'} {n}" for row, n in enumerate(people)]
    return pd.DataFrame(
        {
            "name": names,
            "town": np.where(random.random(rows) < 0.3, "Leeds", [f"person{n}ton" for n in people]),
            "note": [f"The caller was {mood} about secret{n}" for n, mood in enumerate(moods)],
            "left": is_angry ^ (random.random(rows) < 0.2),
        }
    )


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("private")
    model = votary.train(visits(), "left", members="tree,sparse_linear", text="note", jobs=1)
    in_memory = model._stored
    model.save("m", folder)
    return folder, in_memory


def test_rare_categories_are_on_no_page(trained):
    with TestClient(create_app(Settings(models=trained[0]))) as client:
        paths = ["/models/m", "/openapi.json", "/models/m/members/tree/tree", "/v2/models/m"]
        pages = [client.get(path).raise_for_status().text for path in paths]
        columns = json.loads(pages[0])["columns"]
        example = {column["name"]: column["typical"] for column in columns}
        known = example | {"name": "Person 7"}
        answer = client.post("/predict?strict=true", json={"instances": [example, known]})
    assert [PRIVATE.findall(page) for page in pages] == [[]] * 4
    assert [column.get("categories") for column in columns] == [[], ["Leeds"], None]
    assert (example["name"], example["town"], answer.status_code) == (None, "Leeds", 200)


def test_a_plot_names_only_common_categories(trained):
    model = Store(trained[0]).load("m")
    scale = scale_for(model.ensemble.schema.columns[1], model.sample.numbers[:, 1])
    names = [scale.column.show(value) for value in scale.shown]
    assert [name for name in names if not name.startswith("(rare ")] == ["Leeds"]


def test_an_older_column_learns_its_common_values_from_the_sample_and_suggests_no_other():
    column = CategoricalColumn(
        name="c", categories=tuple(map("person{}".format, range(99))), typical=0
    )
    column = column.knowing_common(np.array([*range(99), *[5] * 30, np.nan, -7.0]))
    assert column.shown == ("person5",)
    assert column.masked.categories[4:6] == ("(rare 5)", "person5")
    few = replace(column, categories=column.categories[:64], common=None)
    assert few.knowing_common(np.array([*range(64), *[5.0] * 4])).shown == ("person5",)


@pytest.mark.parametrize("people", [1, 4, 5, 40])
def test_a_name_that_occurs_once_or_twice_is_not_shown(people):
    names = [f"Person {number}" for number in range(people)]
    schema = trained_on([*names, *names[::2], *["shop"] * 5, *["nobody"] * 200]).schema
    column = Schema.from_json(schema.to_json()).columns[0]
    assert column.shown == ("nobody", "shop")
    assert column.read("Person 0") == (column.categories.index("Person 0"), None)
    assert not PRIVATE.search(column.read("Persona")[1].describe())


@pytest.mark.parametrize("cells", [["basic", "plus", "pro"] * 3, ["No"] * 8 + ["Yes"]])
def test_a_fixed_list_in_a_small_table_is_shown_whole(cells):
    column = trained_on(cells).schema.columns[0].knowing_common(np.zeros(1))
    assert column.describe()["categories"] == sorted(set(cells))


def test_no_note_is_stored_and_the_sample_scores_as_it_did(trained):
    folder, in_memory = trained
    for file in (folder / "m" / "1").iterdir():
        assert not re.search(rb"secret\d|caller was \w+ and", file.read_bytes()), file.name
    stored = Store(folder).load("m")
    expected = in_memory.ensemble.opinions(in_memory.sample)
    np.testing.assert_array_equal(stored.ensemble.opinions(stored.sample), expected)
    rows = visits(2, seed=1).drop(columns="left")
    before = votary.Model(in_memory, {}).explain(rows).contributions
    np.testing.assert_allclose(votary.load("m", folder).explain(rows).contributions, before)


@pytest.mark.parametrize("text", ["", "a", "Ünï ünï, 東京!", "many words " * 99 + "last"])
def test_a_hashed_text_has_its_texts_terms(text):
    hashed = hash_text(text, "")
    assert (terms_of(hashed).tolist(), len(hashed)) == (terms_of(text).tolist(), len(text))
    assert opening_terms(hashed).tolist() == np.unique(opening_terms(text)).tolist()


@pytest.fixture(scope="module")
def imported():
    old = visits(100, seed=2)
    words = make_column_transformer((CountVectorizer(token_pattern="[a-z]{4,}"), "note"))
    pipeline = make_pipeline(words, LogisticRegression()).fit(old[["note"]], old["left"])
    with in_this_process():  # It lasts through the tests, each of which loads the model again.
        yield votary.from_fitted({"own": pipeline}, visits(200)[["note", "left"]], "left")._stored


def test_a_member_that_runs_as_it_is_gets_only_common_words(imported, tmp_path):
    votary.Model(imported, {}).save("m", tmp_path)
    assert not re.search(rb"secret\d", (tmp_path / "m/1/validation.joblib").read_bytes())
    stored = Store(tmp_path).load("m")
    expected = imported.ensemble.outputs(imported.sample)
    np.testing.assert_allclose(stored.sample_outputs(None), expected)
    assert votary.load("m", tmp_path).explain({"note": "furious"}).contributions[0, 0] > 0


def test_a_member_that_needs_whole_texts_keeps_them_and_says_so(imported, tmp_path, monkeypatch):
    def fail_once(*_):
        monkeypatch.undo()
        raise MemberError("It cannot parse that.")

    monkeypatch.setattr(ExternalModel, "predict", fail_once)
    votary.Model(imported, {}).save("m", tmp_path)
    assert "as they were written" in votary.load("m", tmp_path).describe()["warnings"][-1]


def test_a_rare_stray_word_is_shown_to_whoever_trains_but_not_in_the_record():
    amounts = [*map(str, range(5, 300, 3)), "ask person 7", "unknown", "unknown", "unknown"]
    table = tables.read_table(pd.DataFrame({"amount": amounts, "y": np.arange(103) % 2}))
    reading = tables.learn(table, "y").reading
    stored = json.dumps(reading.to_json())
    assert "'unknown'" in stored
    assert not PRIVATE.search(stored)
    assert PRIVATE.search(json.dumps(reading.to_json(as_keywords)))
