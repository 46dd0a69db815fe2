"""What proxies, browsers, monitors and tracers expect of any HTTP server."""

import pytest
from opentelemetry import trace
from starlette.testclient import TestClient

from votary.api.app import create_app
from votary.cli import flags
from votary.errors import InputError
from votary.service.settings import Settings

ROW = {"instances": [[0, 1]]}
ORIGIN = {"Origin": "https://app.example"}


@pytest.fixture(scope="module")
def proxied(models):
    options = {"root_path": "models/", "cors_origins": ["HTTPS://App.example:443/"]}
    settings = Settings(models=models, model="moons", api_keys="key", **options)
    with TestClient(create_app(settings), headers={"X-API-Key": "key"}) as client:
        yield client


@pytest.mark.parametrize(
    "path", ["/", "/docs", "/metrics", "/ping", "/models/moons", "/v2", "/static/icon.svg"]
)
def test_head_works_wherever_get_does(client, path):
    head, refusal = client.head(path), client.post(path)
    assert (head.status_code, head.content) == (200, b"")
    assert head.headers["content-type"] == client.get(path).headers["content-type"]
    assert (refusal.status_code, refusal.headers["allow"]) == (405, "GET, HEAD")


def test_head_does_not_work_where_get_does_not(client):
    refusal = client.head("/predict")
    assert (refusal.status_code, refusal.headers["allow"]) == (405, "POST")


def test_no_redirect_names_a_scheme_or_a_host(proxied):
    for path in ("/predict/", "/invocations/"):
        assert proxied.post(path, json=ROW, follow_redirects=False).json()["predictions"] == [0]
    assert proxied.get("/docs/", follow_redirects=False).headers["location"] == "../docs"
    assert proxied.get("/static", follow_redirects=False).status_code == 404


def test_the_root_path_is_published_and_never_taken_off_twice(proxied):
    assert proxied.get("/openapi.json").json()["servers"] == [{"url": "/models"}]
    assert proxied.get("/models/moons").json()["name"] == "moons"
    assert proxied.get("/static/icon.svg").status_code == 200
    assert proxied.get("/models/moons", headers={"X-API-Key": ""}).status_code == 401


def test_a_listed_origin_may_call_and_read_errors(proxied, client):
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "content-type,x-api-key",
        "X-API-Key": "",
    }
    answers = [
        proxied.options("/predict", headers=ORIGIN | asking),
        proxied.post("/predict", json=ROW, headers=ORIGIN),
        proxied.post("/predict", json=ROW, headers=ORIGIN | {"X-API-Key": "wrong"}),
    ]
    assert [answer.status_code for answer in answers] == [200, 200, 401]
    assert {answer.headers["access-control-allow-origin"] for answer in answers} == {
        ORIGIN["Origin"]
    }
    for stranger in (
        proxied.options("/predict", headers={"Origin": "https://other.example"} | asking),
        client.post("/predict", json=ROW, headers=ORIGIN),
    ):
        assert "access-control-allow-origin" not in stranger.headers


def test_workers_find_the_same_origins(monkeypatch):
    settings = Settings.parse({"cors_origins": ["http://a.example:3000", "https://b.example"]})
    for name, value in settings.to_environment().items():
        monkeypatch.setenv(name, value)
    assert Settings.parse({}) == settings


@pytest.mark.parametrize(
    ("given", "flag"),
    [
        ({"cors_origins": ["app.example"]}, "--cors-origin"),
        ({"cors_origins": ["https://app.example/page"]}, "--cors-origin"),
        ({"root_path": "https://app.example/api"}, "--root-path"),
        ({"read_timeout": 0}, "--read-timeout"),
        ({"keep_alive": float("nan")}, "--keep-alive"),
    ],
)
def test_a_setting_that_could_not_work_is_refused(given, flag):
    with pytest.raises(InputError, match=r"must be|cannot be") as caught:
        Settings.parse(given)
    assert flags.worded(caught.value).endswith(f"Correct {flag}.")
    assert "--" not in str(caught.value)


def test_predict_has_a_span_when_tracing_is_on(models, monkeypatch):
    names = []

    class Span(trace.NonRecordingSpan):
        def update_name(self, name):
            names.append(name)

    class Tracer(trace.NoOpTracer):
        def start_span(self, *_, **__):
            return Span(trace.INVALID_SPAN_CONTEXT)

    class Provider(trace.TracerProvider):
        def get_tracer(self, *_, **__):
            return Tracer()

    monkeypatch.setattr(trace, "_TRACER_PROVIDER", Provider())
    with TestClient(create_app(Settings(models=models, model="moons"))) as client:
        assert client.post("/predict", json=ROW).json()["predictions"] == [0]
    assert "POST /predict" in names
