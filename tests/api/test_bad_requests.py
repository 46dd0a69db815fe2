"""Each mistake gets a 4xx problem document that names its cause."""

import asyncio
import gzip

import httpx2
import pytest
from starlette.testclient import TestClient

import votary
from votary.api.app import create_app
from votary.ensemble.ensemble import Ensemble
from votary.service.settings import Settings

GOOD = b'{"instances": [[0.5, 0.1]]}'


def assert_problem(response, status, *words):
    problem = response.json()
    assert (response.status_code, problem["status"]) == (status, status), problem
    assert response.headers["content-type"] == "application/problem+json"
    for word in words:
        assert word in problem["detail"]


@pytest.mark.parametrize(
    ("body", "status", "word"),
    [
        (b"", 400, "empty"),
        (GOOD[:-3], 400, "not valid JSON"),
        (b"x1,x2\n1,2", 400, "text/csv"),
        (b'{"instances": [["\xff", 1]]}', 400, "UTF-8"),
        (b'{"instances": [{"\\ud800": 1}]}', 400, "surrogate"),
        (b'{"instances": ' + b"[" * 100_000 + b"]" * 100_000 + b"}", 400, "nested"),
        (b'{"instances": ' + b"[" * 900 + b"]" * 900 + b"}", 422, "Row 0"),
        (b'{"rows": [[1, 2]]}', 422, "'rows'"),
        (b'{"instances": [[1, 2]], "combiner": "cawpe"}', 422, "'combiner'"),
        (b"[[1, 2]]", 422, "instances"),
        (b"null", 422, "instances"),
        (b'{"instances": {"x1": 1, "x2": 2}}', 422, "list"),
        (b'{"instances": []}', 422, "no rows"),
        (b'{"instances": [1, 2]}', 422, "Row 0"),
        (b'{"instances": [[1, 2, 3]]}', 422, "Row 0"),
        (b'{"instances": [[1, 2], [1]]}', 422, "Row 1"),
        (b'{"instances": [{"x1": 1}]}', 422, "'x2'"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_body(client, body, status, word):
    assert_problem(client.post("/predict", content=body), status, word)


@pytest.mark.parametrize(
    "cell",
    [
        '"abc"',
        "true",
        "NaN",
        "Infinity",
        "-Infinity",
        "1e39",
        "1e999",
        "9" * 400,
        "9" * 5000,
        "[1]",
    ],
    ids=lambda cell: cell[:9],
)
def test_a_bad_number_is_named_by_row_and_column(client, cell):
    response = client.post("/predict", content=f'{{"instances": [[1, 2], [1, {cell}]]}}')
    assert_problem(response, 422, "Row 1", "'x2'")
    assert [(fault["row"], fault["column"]) for fault in response.json()["errors"]] == [(1, "x2")]


@pytest.mark.parametrize(
    ("query", "status", "word"),
    [
        ("combiner=best", 422, "'dempster_shafer'"),
        ("combiner=mean", 422, "classification"),
        ("combinr=cawpe", 422, "'combiner'"),
        ("combinr=", 422, "'combiner'"),
        ("strict", 422, "must be true or false"),
        ("version=", 422, "must be a whole number"),
        ("combiner=cawpe&combiner=greedy", 422, "more than one"),
        ("model=moon", 404, "'moons'"),
        ("model=..&version=1", 404, "'moons'"),
        ("version=7", 404, "Choose from 1"),
        ("version=latest", 422, "whole number"),
        ("detail=all", 422, "'members'"),
        ("strict=maybe", 422, "true or false"),
    ],
)
def test_bad_query(client, query, status, word):
    assert_problem(client.post(f"/predict?{query}", content=GOOD), status, word)


@pytest.mark.parametrize(
    ("headers", "body", "status"),
    [
        ({"content-type": "application/xml"}, GOOD, 415),
        ({"content-encoding": "br"}, GOOD, 415),
        ({"content-encoding": "gzip"}, GOOD, 400),
        ({"content-encoding": "gzip"}, gzip.compress(GOOD, mtime=0)[:-6], 400),
        ({"content-encoding": "gzip"}, gzip.compress(GOOD, mtime=0) + b"more", 400),
        ({"content-encoding": "gzip"}, (gzip.compress(GOOD, mtime=0) * 2)[:-6], 400),
        ({"content-encoding": "gzip"}, gzip.compress(b"", mtime=0) * 10_001, 413),
        ({"content-type": "text/csv"}, b"x1,x2\n", 422),
        ({"content-type": "text/csv"}, b"x1,x2\n1,2\n1,abc\n", 422),
        ({"content-type": "application/vnd.apache.parquet"}, b"x1,x2\n1,2\n", 400),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_format(client, headers, body, status):
    assert_problem(client.post("/predict", content=body, headers=headers), status)


def test_unknown_route_method_and_parameter(client):
    assert_problem(client.get("/nowhere"), 404, "/docs")
    assert_problem(client.get("/predict"), 405)
    assert_problem(client.get("/models/moons?version=x"), 422, "version")


@pytest.fixture(scope="module")
def small(models):
    settings = Settings(models=models, model="moons", max_body_mb=0.01, max_rows=3)
    with TestClient(create_app(settings)) as client:
        yield client


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (b'{"instances": [[1,2],[1,2],[1,2],[1,2]]}', {}),
        (b"x1,x2\n" + b"1,2\n" * 4, {"content-type": "text/csv"}),
        (gzip.compress(b" " * 10**6 + GOOD), {"content-encoding": "gzip"}),
        (gzip.compress(b"x1,x2\n1," + b"0" * 10**6), {"content-type": "text/csv"}),
    ],
    ids=["rows", "table rows", "compressed body", "compressed file"],
)
def test_past_a_limit(small, body, headers):
    assert_problem(small.post("/predict", content=body, headers=headers), 413, "limit")


@pytest.mark.parametrize(("headers", "reads"), [([(b"content-length", b"99999")], 0), ([], 11)])
def test_an_oversized_body_is_read_no_further_than_the_limit(small, headers, reads):
    received, sent = [], []

    async def receive():
        received.append(1)
        return {"type": "http.request", "body": b" " * 1000, "more_body": True}

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "method": "POST", "path": "/predict", "query_string": b""}
    small.portal.call(small.app, scope | {"headers": headers}, receive, send)
    assert (sent[0]["status"], len(received)) == (413, reads)


def test_requests_of_one_turn_are_scored_together_and_a_bad_one_fails_alone(models, monkeypatch):
    batches, predict = [], Ensemble.predict

    def counting(self, values, *options):
        batches.append(len(values))
        return predict(self, values, *options)

    monkeypatch.setattr(Ensemble, "predict", counting)
    rows = [[-1, 0.5], [1, "bad"], [2, 0], [0, 1]]

    async def together():
        transport = httpx2.ASGITransport(client.app)
        async with httpx2.AsyncClient(transport=transport, base_url="http://test") as http:
            posts = (http.post("/predict", json={"instances": [row]}) for row in rows)
            return await asyncio.gather(*posts)

    with TestClient(create_app(Settings(models=models, model="moons"))) as client:
        batches.clear()
        answers = [response.json().get("predictions") for response in client.portal.call(together)]
    assert answers == [[0], None, [1], [0]]
    assert batches == [3]


def test_each_front_end_names_the_option_that_settles_a_fault(client, tmp_path):
    table = "day,y\n01/02/2021,a\n03/04/2021,b\n"
    post = {"content": table, "headers": {"content-type": "text/csv"}}
    problem = client.post("/impurity/features?target=y", **post).json()
    assert problem["detail"].endswith("Give `day_first=true` or `day_first=false`.")
    assert (problem["code"], problem["option"]) == ("ambiguous_date", "day_first")
    assert problem["choices"] == [True, False]
    assert client.post("/impurity/features?target=y&day_first=true", **post).status_code == 200

    (tmp_path / "days.csv").write_text(table)
    with pytest.raises(
        votary.VotaryError, match=r"`day_first=True` or `day_first=False`"
    ) as caught:
        votary.train(tmp_path / "days.csv", "y")
    assert (caught.value.cause.code, caught.value.cause.column) == ("ambiguous_date", "day")
