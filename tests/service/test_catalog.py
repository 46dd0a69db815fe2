"""Following the store, one refresh at a time."""

import shutil
import weakref

import pytest

from tests.damage import DAMAGE, truncate
from tests.storing import publish
from votary.errors import InputError, NotFoundError, NotReadyError, StoreError, UnreachableError
from votary.service import catalog as catalog_module
from votary.service.catalog import PINNED_VERSIONS, Catalog
from votary.store import Store


@pytest.fixture(scope="module")
def model(models):
    return Store(models).load("houses")


@pytest.fixture
def store(tmp_path, model):
    store = Store(tmp_path / "store")
    publish(store, "m", model, {})
    return store


@pytest.fixture
def catalog(store):
    catalog = Catalog(store, None)
    catalog.refresh()
    return catalog


@pytest.fixture
def loads(store, monkeypatch):
    """The versions that have been read from disk."""
    versions, load = [], store.load
    monkeypatch.setattr(store, "load", lambda name, n: versions.append(n) or load(name, n))
    return versions


@pytest.fixture(autouse=True)
def log(monkeypatch):
    lines = []
    monkeypatch.setattr(catalog_module.logger, "error", lambda text, *a: lines.append(text % a))
    return lines


def served_version(catalog):
    catalog.refresh()
    return catalog.find("m").model.version


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_bad_version_is_refused_once_and_the_old_one_stays(
    catalog, store, model, loads, log, kind
):
    damage, reason = DAMAGE[kind]
    publish(store, "m", model, {})
    damage(store.root / "m" / "2")
    assert [served_version(catalog) for _ in range(3)] == [1, 1, 1]
    assert reason in catalog.problems["m"]
    assert log == [f"{catalog.problems['m']} Still serving version 1."]
    with pytest.raises(StoreError, match=reason):
        catalog.pin("m", 2)
    assert loads == [2]


def test_a_version_is_taken_once_it_has_been_copied_in(catalog, store):
    home = store.root / "m"
    (home / "CURRENT").write_text("2")
    assert served_version(catalog) == 1
    truncate("members.joblib", shutil.copytree(home / "1", home / "2"))
    assert served_version(catalog) == 1
    shutil.copy(home / "1" / "members.joblib", home / "2")
    assert (served_version(catalog), catalog.problems) == (2, {})


def test_a_refusal_is_tried_again_in_time(catalog, store, model, monkeypatch):
    def fail(*_):
        raise StoreError("Input/output error.")

    publish(store, "m", model, {})
    monkeypatch.setattr(catalog_module, "RETRY_SECONDS", 0)
    with monkeypatch.context() as outage:
        outage.setattr(store, "load", fail)
        assert served_version(catalog) == 1
    assert served_version(catalog) == 2


def test_a_refused_models_requests_do_not_go_to_the_other(catalog, store, model):
    publish(store, "other", model, {})
    truncate("members.joblib", store.root / "other" / "1")
    catalog.refresh()
    catalog.check_ready()
    with pytest.raises(InputError, match="several models"):
        catalog.find(None)
    with pytest.raises(NotReadyError, match=r"members\.joblib"):
        catalog.find("other")


def test_a_deleted_model_goes_but_a_vanished_store_changes_nothing(catalog, store, model):
    publish(store, "other", model, {})
    catalog.refresh()
    catalog.pin("other", 1)
    shutil.rmtree(store.root / "other")
    catalog.refresh()
    assert (list(catalog.current), catalog.loaded("other", 1)) == (["m"], None)
    shutil.rmtree(store.root)
    with pytest.raises(UnreachableError, match="has vanished"):
        catalog.refresh()
    assert catalog.find("m").model.version == 1


def test_the_only_model_goes_with_its_folder(catalog, store):
    shutil.rmtree(store.root / "m")
    catalog.refresh()
    with pytest.raises(NotReadyError, match="No model is loaded"):
        catalog.find(None)


def test_a_model_deleted_and_trained_again_is_not_mistaken_for_the_old(catalog, store, models):
    catalog.pin("m", 1)
    shutil.rmtree(store.root / "m")
    publish(store, "m", Store(models).load("churn"), {})
    catalog.refresh()
    assert catalog.find("m") is catalog.pin("m", 1)
    assert catalog.find("m").model.ensemble.schema.target.name == "churn"


def test_a_version_in_use_by_number_is_not_loaded_twice(catalog, store, model, loads):
    first = catalog.loaded("m", 1)
    publish(store, "m", model, {})
    assert served_version(catalog) == 2
    assert catalog.loaded("m", 1) is first
    (store.root / "m" / "CURRENT").write_text("1")
    assert (served_version(catalog), loads) == (1, [2])


def test_a_stray_file_is_no_version(catalog, store):
    (store.root / "m" / "2").touch()
    with pytest.raises(StoreError, match="Cannot read"):
        catalog.pin("m", 2)
    with pytest.raises(NotFoundError, match="no version 3"):
        catalog.pin("m", 3)


def test_old_models_are_freed(catalog, store, model):
    ensembles = weakref.WeakSet()
    for _ in range(12):
        assert publish(store, "m", model, None) == served_version(catalog)
        ensembles.add(catalog.find("m").model.ensemble)
    assert len(ensembles) == 1
    for version in store.versions("m")[:-1]:
        ensembles.add(catalog.pin("m", version).model.ensemble)
    assert len(ensembles) == 1 + PINNED_VERSIONS
