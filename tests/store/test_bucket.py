"""What only a bucket does: polls that cost money, answers that get lost, and outages."""

import socket
from datetime import timedelta
from pathlib import Path

import pytest
from obstore.exceptions import GenericError, PreconditionError

from tests.samples import houses
from tests.storing import publish, rollback
from votary.errors import StoreError, UnreachableError
from votary.service.catalog import Catalog
from votary.store import Act, Store
from votary.store import bucket as bucket_module
from votary.workflows.promote import save


class Spy:
    """Stands between a store and its bucket. It counts requests, and may tamper with them."""

    def __init__(self, store, **replacements):
        self.real = store.backend._objects
        self.replacements = replacements
        self.calls = []
        store.backend._objects = self

    def __getattr__(self, name):
        self.calls.append(name)
        return self.replacements.get(name) or getattr(self.real, name)


def fail(*_, **__):
    raise GenericError("Connection refused")


def version_files(store):
    return [entry["path"] for entry in store.backend._list("versions")]


@pytest.fixture
def store(bucket, model):
    store = Store(bucket)
    for _ in range(3):
        publish(store, "m", model, None)
    return store


def test_a_poll_is_one_request_however_many_models_there_are(store, model):
    for name in "abc":
        publish(store, name, model, None)
    catalog = Catalog(Store(store.root), None)
    catalog.refresh()
    catalog.pin("m", 1)
    spy = Spy(catalog.store)
    catalog.refresh()
    assert catalog.versions(catalog.find("m")) == [1, 2, 3]
    assert spy.calls == ["list"]


def test_a_server_keeps_its_models_through_an_outage_and_then_follows(store):
    catalog = Catalog(Store(store.root), None)
    catalog.refresh()
    pinned = catalog.pin("m", 1)
    spy = Spy(catalog.store, list=fail, get=fail)
    rollback(store, "m")
    with pytest.raises(UnreachableError):
        catalog.refresh()
    assert (catalog.find("m").model.version, catalog.loaded("m", 1)) == (3, pinned)
    spy.calls.clear()
    with pytest.raises(UnreachableError):
        catalog.pin("m", 2)
    assert spy.calls == []
    spy.replacements = {}
    catalog.refresh()
    assert catalog.find("m").model.version == 2


def test_a_change_whose_answer_is_lost_is_made_once(store):
    def put(*arguments, **options):
        spy.real.put(*arguments, **options)
        raise PreconditionError("The retry found the first try's document.")

    spy = Spy(store, put=put)
    assert rollback(store, "m") == 2
    assert (store.current("m"), len(store.state("m").events)) == (2, 4)


@pytest.mark.parametrize("puts", range(4))
def test_a_writer_that_stops_leaves_no_version_and_is_cleared_up(store, model, monkeypatch, puts):
    def put(*arguments, **options):
        return spy.real.put(*arguments, **options) if spy.calls.count("put") <= puts else fail()

    before = store.state("m")
    spy = Spy(store, put=put)
    with pytest.raises(UnreachableError):
        publish(store, "m", model, None)
    assert (store.state("m"), len(version_files(store))) == (before, 9 + puts)
    store = Store(store.root)
    store.delete("m", 1)
    assert len(version_files(store)) == 6 + puts, "they may be a living rival's"
    monkeypatch.setattr(bucket_module, "_ABANDONED_AFTER", timedelta(seconds=-5))
    store.delete("m", 2)
    assert (len(version_files(store)), store.load("m").version) == (3, 3)


def test_an_outage_does_not_open_the_gate(store, model):
    spy = Spy(store, get=lambda path: fail() if "members" in path else spy.real.get(path))
    with pytest.raises(UnreachableError):
        save(store, "m", model, None, Act("train"))
    assert store.current("m") == 3


def test_a_server_that_ignores_conditions_is_refused(store):
    store.check_writable()
    spy = Spy(store, put=lambda path, content, mode: spy.real.put(path, content))
    with pytest.raises(StoreError, match="ignores conditional writes"):
        store.check_writable()


def test_commands_read_a_bucket(command, store):
    houses(5).write_csv("new.csv")
    result = command("predict", "new.csv", "-o", "out.csv", "--models", store.root)
    assert (result.status, len(Path("out.csv").read_text().splitlines())) == (0, 6)
    assert "current" in command("models", "--models", f"{store.root}/").out
    Path("votary.toml").write_text(f'models = "{store.root}"\nlike = "absent"')
    assert f"in {store.root}." in command("train", "new.csv", "--config", "votary.toml").err


def test_a_wrong_secret_is_named_and_not_shown(command, bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    result = command("models", "--models", bucket)
    assert (result.status, "signature" in result.err, "mistyped" in result.err) == (2, True, False)


def test_a_server_that_is_down_is_no_empty_store(command, monkeypatch):
    monkeypatch.setitem(bucket_module._RETRIES, "max_retries", 0)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{unheard.getsockname()[1]}")
        result = command("models", "--models", "s3://models/x")
    assert (result.status, "Cannot use the store s3://models/x" in result.err) == (2, True)
