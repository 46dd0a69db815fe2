import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from votary.api.bodies import Body
from votary.errors import InputError
from votary.service.callers import AcceptedKeys
from votary.service.settings import Settings

pytestmark = pytest.mark.slow

ROW = {"instances": [[0.5, 0.1]]}
PROBES = {"/health/live", "/health/ready", "/ping", "/v2/health/live", "/v2/health/ready"}


def test_every_route_but_the_probes_needs_a_key(start):
    client = start(api_keys="first, second")
    paths = client.get("/openapi.json").json()["paths"]
    assert {"/predict", "/metrics", "/invocations", "/v2", *PROBES} <= paths.keys()
    for path, operations in (paths | {"/v2/": ["get"], "/no/such/route": ["get"]}).items():
        url = re.sub(r"{\w+}", "1", path)
        for method in operations:
            for headers in ({}, {"X-API-Key": "firs"}):
                status = client.request(method, url, headers=headers).status_code
                assert status == (200 if path in PROBES else 401), path
            assert client.request(method, url, headers={"X-API-Key": "first"}).status_code != 401


def test_open_pages_hold_no_data(start):
    client = start(api_keys="key", model="absent")
    for path in ("/docs", "/openapi.json", *PROBES):
        response = client.get(path)
        assert response.status_code in (200, 503)
        assert not re.search("churn|months|premium", response.text), path
    assert "premium" in client.get("/openapi.json", headers={"X-API-Key": "key"}).text


def test_a_refusal_has_its_protocols_shape(start):
    client = start(api_keys="key")
    assert client.post("/predict").headers["www-authenticate"] == "Bearer"
    assert client.get("/v2").json().keys() == {"error"}
    assert client.post("/invocations").json()["error_code"] == "UNAUTHORIZED"


def test_the_ways_to_send_a_key(start):
    client = start(api_keys="one, two,,tré")
    for headers, status in [
        ({b"authorization": b"Bearer one"}, 200),
        ({b"authorization": b"bearer  two"}, 200),
        ({b"authorization": b"Bearer proxy", b"x-api-key": "tré".encode()}, 200),
        ({b"authorization": b"Bearer one", b"x-api-key": b"proxy"}, 200),
        ({b"authorization": b"Basic one"}, 401),
        ({b"authorization": b"Bearer "}, 401),
        ({b"x-api-key": b" "}, 401),
        ({b"x-api-key": b"one, two"}, 401),
        ({b"x-api-key": b"\xff"}, 401),
    ]:
        assert client.get("/combiners", headers=headers).status_code == status, headers


def test_a_list_without_keys_does_not_open_the_server():
    with pytest.raises(InputError, match="holds no key"):
        AcceptedKeys(" , ")


def test_a_full_queue_refuses_only_heavy_work(start, monkeypatch):
    client = start(max_queue=1)
    entered, release, read_rows = threading.Event(), threading.Event(), Body.rows

    def stall(body, schema):
        if not body.is_light:
            entered.set()
            release.wait(120)
        return read_rows(body, schema)

    monkeypatch.setattr(Body, "rows", stall)
    heavy = {"instances": ROW["instances"] * 3000}
    with ThreadPoolExecutor(1) as pool:
        admitted = pool.submit(client.post, "/predict", json=heavy)
        try:
            assert entered.wait(120)
            for path in ("/predict", "/invocations", "/v2/models/moons/infer"):
                refused = client.post(path, json=heavy)
                assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
            for path in (*PROBES, "/metrics"):
                assert client.get(path).status_code == 200
            for url in ("/predict", "/predict?version=1"):
                assert client.post(url, json=ROW).status_code == 200
        finally:
            release.set()
        assert admitted.result().status_code == 200
    assert client.post("/predict", json=heavy).status_code == 200


def test_an_option_beats_a_variable_which_beats_the_default(monkeypatch):
    monkeypatch.setenv("VOTARY_PORT", "8080")
    monkeypatch.setenv("VOTARY_WORKERS", "3")
    monkeypatch.setenv("VOTARY_MODEL", "")
    settings = Settings.parse({"workers": 2})
    assert (settings.port, settings.workers, settings.model) == (8080, 2, None)


def test_the_port_that_kubernetes_injects_is_ignored(monkeypatch):
    monkeypatch.setenv("VOTARY_PORT", "tcp://10.0.0.11:80")
    assert Settings.parse({}).port == 8000


def test_a_bad_setting_is_named_as_it_was_given(monkeypatch):
    with pytest.raises(InputError, match=r"cannot be 0: .* Correct `max_rows=`"):
        Settings.parse({"max_rows": 0})
    monkeypatch.setenv("VOTARY_LOG_FORMAT", "xml")
    with pytest.raises(InputError, match="VOTARY_LOG_FORMAT cannot be 'xml'"):
        Settings.parse({})
