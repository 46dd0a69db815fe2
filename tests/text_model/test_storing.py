"""A text model in a store, and in a server."""

import threading

import numpy as np
import pytest
from starlette.testclient import TestClient

import votary
from tests.text_model.tiny import WIDTH, calls, write_encoder
from votary.api.app import create_app
from votary.ensemble.text_model import TextModel
from votary.errors import StoreError
from votary.options import ReadOptions
from votary.service.settings import Settings
from votary.store import Store
from votary.store.shared_files import delete_unused, sharing
from votary.workflows.copy import copy_store
from votary.workflows.reweight import reweight_on_file

NEW = calls(3, seed=1).drop("left")


def save(stored, name, location):
    votary.Model(stored, {}).save(name, location, promote=True)
    return Store(location)


def answers(model):
    return model.predict(NEW).probabilities.tolist()


def test_the_files_are_kept_once_and_go_with_the_last_version(trained, models, location, tmp_path):
    plain = Store(models).load("houses")
    for name in ("a", "b"):
        save(trained, name, location)
        store = save(plain, name, location)
    assert sorted(store.backend.shared_files()) == sorted(trained.text_model.files)

    copy_store(store, Store(tmp_path / "copy"))
    store.delete("a", 1)
    expected = answers(votary.Model(trained, {}))
    assert answers(votary.load("b", location, version=1)) == expected
    store.delete("b", 1)
    assert store.backend.shared_files() == []
    assert answers(votary.load("a", tmp_path / "copy", version=1)) == expected


def test_a_damaged_or_lost_file_is_refused_and_the_next_version_mends_it(trained, location):
    store = save(trained, "m", location)
    store.backend.write_shared(trained.text_model.recipe.graph, b"other")
    with pytest.raises(StoreError, match=r"damaged text model: .* fails its checksum"):
        store.load("m")
    store.backend.delete_shared(trained.text_model.recipe.graph)
    with pytest.raises(StoreError, match=r"damaged text model: .*No such file"):
        store.load("m")
    save(trained, "m", location)
    assert store.load("m", 1).text_model is store.load("m", 2).text_model


def test_a_deleter_and_a_writer_at_once_lose_no_file(trained, folder):
    backend = Store(folder).backend
    files = trained.text_model.files
    with sharing(backend, files):  # The deleter comes and goes before the version is stored.
        delete_unused(backend, lambda _: False)
    assert set(backend.shared_files()) == files.keys()
    looks = iter([False, True] * len(files))  # The version is stored after the deleter's look.
    delete_unused(backend, lambda _: next(looks))
    assert set(backend.shared_files()) == files.keys()


def test_a_version_is_refused_if_its_text_model_cannot_run_as_it_did(trained, folder, monkeypatch):
    store = save(trained, "m", folder)
    monkeypatch.setitem(vars(trained.text_model), "probe", -trained.text_model.probe)
    with pytest.raises(StoreError, match="no longer gives its stored embedding"):
        store.load("m")
    monkeypatch.setattr("votary.ensemble.text_model.find_spec", lambda _: None)
    with pytest.raises(StoreError, match=r"cannot be loaded. .* its extra `text`"):
        store.load("m")


def test_the_sample_keeps_no_text_and_no_embedding_yet_scores_as_it_did(
    trained, embedded, tmp_path
):
    stored = save(trained, "m", tmp_path).load("m")
    assert not any(b"secret0" in path.read_bytes() for path in tmp_path.glob("*/*/*"))
    kept = [along for text in stored.sample.texts.values() for along in text.coordinates.values()]
    assert {len(along) for along in kept} == {1}  # Two classes give one direction.
    expected = trained.ensemble.opinions(trained.sample)
    np.testing.assert_allclose(stored.ensemble.opinions(stored.sample), expected, rtol=1e-12)
    assert embedded == []


def test_very_many_classes_keep_a_small_part_of_each_embedding(train, tmp_path):
    table = calls().with_columns(left=np.arange(120) % 12)
    train(table, task="classification").save("m", tmp_path)
    for text in Store(tmp_path).load("m").sample.texts.values():
        assert [len(along) for along in text.coordinates.values()] == [WIDTH // 4]


def test_another_encoder_a_new_order_of_columns_and_reweighting(train, trained, tmp_path):
    store = save(trained, "m", tmp_path / "store")
    other = write_encoder(tmp_path / "other", seed=1)
    model = train(calls().select("note", "age", "left"), text_model=other)
    expected = answers(model)
    model.save("m", store.root, promote=True)
    assert len(store.backend.shared_files()) == 3  # The two have one tokenizer.
    assert answers(votary.load("m", store.root)) == expected

    calls(300, seed=2, synonyms=(2, 3)).write_csv(tmp_path / "new.csv")
    reweight_on_file(store, "m", tmp_path / "new.csv", ReadOptions())
    reweighted = store.load("m", 3)
    opinions = reweighted.ensemble.opinions(reweighted.sample)
    np.testing.assert_allclose(opinions, reweighted.ensemble.validation.opinions[: len(opinions)])


def test_a_server_embeds_each_text_once_off_the_loop_and_within_a_limit(
    trained, folder, embedded, monkeypatch
):
    save(trained, "m", folder)
    threads = set()
    embed = TextModel.embed

    def noting_thread(model, text):
        threads.add(threading.current_thread().name.partition("_")[0])
        return embed(model, text)

    monkeypatch.setattr(TextModel, "embed", noting_thread)
    monkeypatch.setattr("votary.service.text_size.MAX_TOKENS", 30)
    rows = NEW.to_dicts()
    with TestClient(create_app(Settings(models=folder))) as client:
        for path, sent in {
            "/predict": rows[:1],
            "/predict?detail=members": rows * 200,
            "/explain": rows,
        }.items():
            answer = client.post(path, json={"instances": sent}).raise_for_status().json()
            assert {embedded.count(row["note"]) for row in sent} == {1}
            embedded.clear()
        too_much = client.post("/predict", json={"instances": calls(4).drop("left").to_dicts()})
    assert ["words" in reasons for reasons in answer["explanations"]] == [True, False, False]
    assert threads == {"votary-heavy"}
    assert (too_much.status_code, embedded) == (413, [])
    assert "30 tokens, or about 3 such texts" in too_much.text
