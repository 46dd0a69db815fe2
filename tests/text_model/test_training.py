"""Training with a text model."""

import pickle
import re
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import votary
from tests.text_model.tiny import ANGRY, CALM, calls, word_vectors
from votary.ensemble.text_model import TextModel
from votary.errors import InputError
from votary.options.parsing import parse_train_options
from votary.support.parallel import LocalExecutor
from votary.training.data import read_training_data
from votary.training.text_member import with_embeddings


def test_words_that_training_never_saw_are_understood(trained):
    new = calls(100, seed=1, synonyms=(2, 3))
    members = votary.Model(trained, {}).predict(new, detail=["members"]).members
    right = {
        name: np.mean(said.predictions == new["left"].to_numpy()) for name, said in members.items()
    }
    assert right["text_linear"] > 0.9
    assert right["linear"] < 0.7


def test_a_text_gets_one_answer_alone_and_in_a_batch(trained):
    model = votary.Model(trained, {})
    notes = ["livid", "the caller was glad about the bill " * 30, None, "東京", "livid"]
    rows = [{"age": 30, "note": note} for note in notes]
    alone = [model.predict(row).probabilities[0] for row in rows]
    np.testing.assert_allclose(model.predict(rows).probabilities, alone, rtol=1e-12)


def test_each_text_is_embedded_once_from_training_to_saving(train, embedded, tmp_path):
    table = calls()
    test = pl.concat([calls(30, seed=1), table[:9].with_columns(pl.col("age") + 1)])
    train(table, test=test).save("m", tmp_path)
    assert sorted(embedded) == sorted({*table["note"], *test["note"]})


def test_a_worker_is_sent_no_text_model(train, monkeypatch):
    def as_elsewhere(_, tasks):
        for task in tasks:
            sent = pickle.dumps(task)
            assert word_vectors().tobytes() not in sent
            yield pickle.loads(sent)()

    monkeypatch.setattr(LocalExecutor, "run", as_elsewhere)
    model = train(members="sparse_linear")
    assert list(model._stored.ensemble.pipelines) == ["text_linear", "sparse_linear"]
    copy = pickle.loads(pickle.dumps(model))  # A user's pickle is whole.
    rows = calls(3, seed=1)
    assert copy.predict(rows).probabilities.tolist() == model.predict(rows).probabilities.tolist()


@pytest.mark.parametrize("options", [{}, {"metric": "poisson_deviance", "increasing": "age"}])
def test_a_quantity_is_learned_from_the_names_of_categories(train, options, tmp_path):
    moods = [*ANGRY[:2], *CALM[:2]]
    titles = [f"{moods[row % 4]} caller {row % 80}" for row in range(240)]
    table = pl.DataFrame({"title": titles, "age": np.arange(240) % 7 + 20})
    table = table.with_columns(wait=pl.Series([9, 9, 2, 2] * 60) + 0.01 * pl.col("age"))
    train(table, "wait", text=[], categorical="title", **options).save("m", tmp_path)
    rows = [{"title": title, "age": 23} for title in ("furious caller 0", "serene caller 999")]
    said = votary.load("m", tmp_path).predict(rows, detail=["members"]).members["text_linear"]
    np.testing.assert_allclose(said.predictions, [9.2, 2.2], atol=1.5)


def test_a_first_fold_in_time_may_have_one_class(train):
    table = calls().with_row_index("day").with_columns(pl.col("left") & (pl.col("day") > 70))
    assert "text_linear" in train(table, time="day").describe()["members"]


def test_a_table_with_no_text_is_refused_before_any_download(train):
    with pytest.raises(InputError, match="the table has none"):
        train(calls().drop("note"), text=[], text_model="./nowhere")


def test_a_time_limit_that_is_too_short_leaves_the_text_model_out(encoder, monkeypatch):
    given = {"target": "left", "text": "note", "text_model": encoder, "jobs": 1, "time_limit": 60}
    options = parse_train_options(given)
    data = read_training_data(calls(), options)
    reports = []
    whole = with_embeddings(data, options, time.time(), lambda *report: reports.append(report))
    assert whole.job.embeddings is not None
    assert reports == [(done, 120) for done in range(0, 120, 8)]

    clock = [0.0]

    def slowly(model, _):
        clock[0] += 1
        return model.probe

    monkeypatch.setattr(TextModel, "embed", slowly)
    monkeypatch.setattr("votary.training.text_member.time.time", lambda: clock[0])
    cut = with_embeddings(data, options, started=None)
    assert cut.job.embeddings is None
    assert "left out the text model. It needs about 120 s for the 120 texts" in cut.warnings[-1]
    assert clock[0] < 10


def test_a_config_file_names_a_folder_beside_it_and_like_needs_only_the_store(
    command, encoder, tmp_path
):
    shutil.copytree(encoder, tmp_path / "job/tiny")
    (tmp_path / "job/c.toml").write_text('text-model = "tiny"\ntext = "note"\nmembers = "linear"')
    calls().write_csv("calls.csv")
    usual = ("train", "calls.csv", "--models", "store", "--jobs", 1)
    assert command(*usual, "--target", "left", "--config", "job/c.toml").status == 0
    shutil.rmtree(tmp_path / "job")
    assert "text_linear" in command(*usual, "--like", "calls").out
    refused = command(*usual, "--like", "calls", "--text-model", "./job/tiny")
    assert "There is no folder './job/tiny'" in refused.err


def test_without_the_option_no_library_of_text_models_is_imported(train, tmp_path, monkeypatch):
    libraries = ("onnxruntime", "tokenizers", "huggingface_hub")
    at_the_top = re.compile(rf"^(from|import) ({'|'.join(libraries)})", re.MULTILINE)
    package = Path(votary.__file__).parent
    eager = [path for path in package.rglob("*.py") if at_the_top.search(path.read_text())]
    assert {path.parent.name for path in eager} <= {"onnx_export"}
    for library in libraries:
        monkeypatch.setitem(sys.modules, library, None)  # An import of it now fails.
    train(text_model=None).save("m", tmp_path)
    assert len(votary.load("m", tmp_path).predict(calls(2)).predictions) == 2
