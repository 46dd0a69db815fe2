"""Named keys: their scopes and models, and how a server follows them."""

import json
import re
import shutil
from pathlib import Path

import pytest
from starlette.testclient import TestClient

from tests.processes import wait_until
from votary.api.admission import OPEN, scopes_for
from votary.api.app import ROUTERS, create_app
from votary.service.catalog import Catalog
from votary.service.settings import Settings
from votary.store import Store
from votary.store.keys import KeyScope, digest
from votary.workflows.keys import add_key, revoke_key

ROW = {"instances": [[0.5, 0.1]]}
ROUTES = [
    (method, route.path)
    for router in ROUTERS
    for route in router.routes
    for method in route.methods
]


def url_of(route, model):
    return re.sub(r"{[\w:]+}", "1", route.replace("{name}", model))


@pytest.fixture(scope="module")
def guarded(models, tmp_path_factory):
    """A server, its store, and a key for each scope and one for all scopes of `houses`."""
    store = Store(shutil.copytree(models, tmp_path_factory.mktemp("keys") / "models"))
    keys = {scope: add_key(store, scope, [scope], []).secret for scope in map(str, KeyScope)}
    keys["houses"] = add_key(store, "houses", list(KeyScope), ["houses"]).secret
    settings = Settings(models=store.root, model="moons", database=str(store.root / "records.db"))
    with TestClient(create_app(settings)) as client:

        def ask(key, method, url, **options):
            headers = {"X-API-Key": keys.get(key, key)}
            return client.request(method, url, headers=headers, **options)

        yield ask, store


def test_every_route_has_a_scope_and_no_other_key_passes(guarded):
    ask, _ = guarded
    assert len(ROUTES) > 30
    for method, route in ROUTES:
        url = url_of(route, "absent")
        scopes = scopes_for(url)
        assert scopes is not None, f"give {route} a scope in ROUTE_SCOPES"
        assert (ask("", method, url).status_code == 401) == (scopes is not OPEN), route
        for scope in KeyScope:
            is_refused = ask(scope, method, url).status_code == 403
            assert is_refused == (scopes is not OPEN and scope not in scopes), (route, scope)
    assert ask("read", "GET", "/no/such/route").status_code == 403


def test_a_key_to_predict_reads_no_record_and_gives_no_outcome(guarded):
    ask, _ = guarded
    [id] = ask("predict", "POST", "/predict", json=ROW).json()["ids"]
    record = f"/models/moons/predictions/{id}"
    outcome = {"ids": [id], "targets": [1]}
    assert ask("predict", "GET", record).status_code == 403
    assert ask("predict", "POST", "/feedback", json=outcome).status_code == 403
    assert ask("feedback", "POST", "/feedback", json=outcome).status_code == 200
    assert wait_until(lambda: ask("read", "GET", record).json().get("key")) == "predict"


def test_a_key_for_one_model_reaches_and_sees_no_other(guarded):
    ask, _ = guarded
    by_query = ("/predict", "/explain", "/invocations", "/feedback")
    for method, route in ROUTES:
        if "{name}" in route or route in by_query:
            url = url_of(route, "moons") + "?model=moons" * (route in by_query)
            assert ask("houses", method, url, json=ROW).status_code == 403, route
    assert ask("houses", "POST", "/predict?version=1", json=ROW).status_code == 403
    ask("predict", "POST", "/predict", json=ROW).raise_for_status()
    assert "moons" in ask("metrics", "GET", "/metrics").text
    assert ask("houses", "GET", "/models/houses").status_code == 200
    for page in ("/models", "/openapi.json", "/metrics"):
        assert not re.search("moons|churn", ask("houses", "GET", page).text), page
    assert "houses" not in ask("metrics", "GET", "/openapi.json").text


def test_a_running_server_follows_a_new_key_and_its_revocation(guarded):
    ask, store = guarded
    key = add_key(store, "late", ["predict"], []).secret
    wait_until(lambda: ask(key, "GET", "/models").status_code == 200)
    revoke_key(store, "late")
    wait_until(lambda: ask(key, "GET", "/models").status_code == 401)


def test_the_commands(command, location, monkeypatch):
    monkeypatch.setenv("VOTARY_MODELS", location)
    catalog = Catalog(Store(location), None)
    catalog.refresh()
    assert not catalog.keys.are_required

    added = command("keys", "add", "app", "--scope=predict", "--scope=read", "--model=m", "--json")
    key = json.loads(added.out)["key"]
    assert ("first key" in added.err, "no model 'm' yet" in added.err) == (True, True)
    catalog.refresh()
    assert catalog.keys.callers[digest(key.encode())].models == ("m",)
    assert key not in repr(Store(location).backend.keys())
    [listed] = json.loads(command("keys", "list", "--json").out)["keys"]
    assert (listed["name"], listed["scopes"]) == ("app", ["predict", "read"])
    assert "predict, read" in command("keys", "list").out
    for mistake, reason in {
        "add app --scope=read": "already a key",
        "add other --scope=admin": "no scope 'admin'",
        "add ../other --scope=read": "cannot name a key",
        "revoke other": "Choose from 'app'",
    }.items():
        result = command("keys", *mistake.split())
        assert (result.status, result.out, reason in result.err) == (2, "", True)

    assert command("keys", "revoke", "app").status == 0
    restarted = Catalog(Store(location), None)
    restarted.refresh()
    assert (restarted.keys.are_required, restarted.keys.callers) == (True, {})
    assert command("keys", "add", "app", "--scope=read").out.strip() not in ("", key)


def test_neither_damage_nor_loss_opens_a_server(start, tmp_path):
    key = add_key(Store(tmp_path), "app", ["predict"], []).secret
    catalog = Catalog(Store(tmp_path), None)
    catalog.refresh()
    Path(tmp_path, "@keys", "keys.json").write_text("{")
    catalog.refresh()
    assert digest(key.encode()) in catalog.keys.callers

    restarted = start(models=tmp_path, api_keys="spare")
    statuses = [
        restarted.get("/combiners", headers={"X-API-Key": k}).status_code for k in (key, "spare")
    ]
    assert statuses == [503, 200]
    shutil.rmtree(tmp_path / "@keys")
    catalog.refresh()
    assert (catalog.keys.are_required, catalog.keys.callers) == (True, {})
