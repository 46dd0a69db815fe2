"""What is recorded of a request, and how outcomes join it."""

import asyncio
import io
import json
from datetime import UTC, datetime
from itertools import pairwise
from urllib.parse import quote

import polars as pl
import pytest

from tests.database_fixtures import recording
from tests.service.scraping import scrape, total
from votary.api.bodies import as_body
from votary.api.routes.predict import to_document
from votary.errors import InputError, NotFoundError
from votary.records import labelled_rows
from votary.service.job import Job
from votary.service.query import Query
from votary.service.service import Service
from votary.service.settings import Settings

ROW = {"months": 3, "plan": "Basic ", "spend": 80.5, "region": None}
CSV = {"Content-Type": "text/csv"}


def record(http, id, model="churn"):
    return http.get(f"/models/{model}/predictions/{quote(str(id), safe='')}")


def predict(http, ids, query="", row=ROW):
    return http.post(f"/predict{query}", json={"instances": [row] * len(ids), "ids": ids})


def test_a_record_holds_the_row_as_sent_and_the_answer(http):
    before, row = datetime.now(UTC), ROW | {"note": "'); DROP TABLE x; -- %s \0"}
    answer = http.post("/predict?combiner=majority_vote", json={"instances": [row]}).json()
    found = record(http, answer["ids"][0]).json()
    assert before <= datetime.fromisoformat(found.pop("time")) <= datetime.now(UTC)
    assert found == {
        "id": answer["ids"][0],
        "version": 1,
        "combiner": "majority_vote",
        "row": row,
        "prediction": answer["predictions"][0],
        "probabilities": answer["probabilities"][0],
        "target": None,
    }


def test_a_record_keeps_the_options_and_the_reasons(http):
    query = "?threshold=0.9&weights=rf:2,tree:1&class=no"
    answer = http.post(f"/explain{query}", json={"instances": [ROW], "ids": [1]}).json()
    found = record(http, 1).json()
    assert (found["threshold"], found["weights"]) == (0.9, {"rf": 2, "tree": 1})
    assert found["explained_class"] == "no"
    assert answer["explanations"][0].items() <= found.items()


def test_made_up_ids_are_random_and_every_route_returns_them(models, sqlite):
    tensor = {"name": "rows", "shape": [2, 2], "datatype": "FP64", "data": [0, 1, 2, 3]}
    with recording(models, sqlite, model="moons") as http:
        few, many = ({"instances": [[row, 0] for row in range(rows)]} for rows in (3, 101))
        native = http.post("/predict", json=few).json()["ids"]
        listed = http.post("/invocations", json=few).headers["X-Record-IDs"].split(",")
        prefix = http.post("/invocations", json=many).headers["X-Record-ID-Prefix"]
        inferred = http.post("/v2/models/moons/infer", json={"inputs": [tensor]}).json()
        last_ids = [native[2], listed[2], f"{prefix}2", inferred["parameters"]["ids"].split(",")[1]]
        assert [record(http, id, "moons").json()["row"]["x1"] for id in last_ids] == [2] * 4
        assert "X-Record-IDs" not in http.post("/invocations?record=false", json=few).headers
    for first, second in pairwise(native + listed):
        assert sum(a != b for a, b in zip(first, second, strict=True)) > 10


def test_plain_rows_are_recorded_as_they_were_sent_in_any_layout(models, sqlite):
    body = b'{"ids": ["a", "b"], "instances": [\n  [1, 0.25] ,\n  {"x2": 5e-1,\n "x1": null}\n]}'
    with recording(models, sqlite, model="moons") as http:
        assert http.post("/predict", content=body).is_success
        rows = [record(http, id, "moons").json()["row"] for id in "ab"]
    assert json.dumps(rows) == '[{"x1": 1, "x2": 0.25}, {"x2": 0.5, "x1": null}]'


def test_requests_of_one_batch_get_their_own_records_though_one_fails(models, sqlite):
    service = Service(Settings(models=models, database=str(sqlite)))

    def refuse(*_):
        raise InputError("No.")

    async def ask(id, x1, encode=to_document):
        content = json.dumps({"instances": [[x1, 0.25]], "ids": [id]}).encode()
        body = as_body(content, {}, service.settings)
        job = Job(await service.find("moons"), Query(), body.rows, encode, True, key_name=id)
        return await service.answer(job)

    async def check():
        sound = await asyncio.gather(ask("a", -1), ask("b", 2))
        *mixed, refusal = await asyncio.gather(
            ask("c", 0), ask("d", 1), ask("e", 1, refuse), return_exceptions=True
        )
        assert isinstance(refusal, InputError)
        with pytest.raises(NotFoundError):
            await service.bookkeeper.find("moons", "e", None)
        for id, answer in zip("abcd", sound + mixed, strict=True):
            found = await service.bookkeeper.find("moons", id, None)
            assert (found.key_name, found.probabilities) == (
                id,
                answer["probabilities"][0].tolist(),
            )

    with service.running():
        asyncio.run(check())


def test_a_cell_too_deep_to_write_costs_only_itself(http):
    for depth in range(250, 258):
        deep = json.loads("[" * depth + "]" * depth)
        predict(http, [depth], row=ROW | {"deep": deep}).raise_for_status()
        assert record(http, depth).json()["row"] in (ROW | {"deep": deep}, ROW | {"deep": None})


def test_every_route_records(http):
    row, cells = ROW | {"region": "north"}, [3, "Basic ", 80.5, "north"]
    tensors = [
        {"name": name, "shape": [1], "data": [cell]}
        | {"datatype": "BYTES" if isinstance(cell, str) else "FP64"}
        for name, cell in (row | {"key": "tensor"}).items()
    ]
    parquet = io.BytesIO()
    pl.DataFrame([row | {"key": "parquet"}]).write_parquet(parquet)
    split = {"columns": [*row, "key"], "data": [[*cells, "split"]]}
    requests = {
        "explain": ("/explain", {"json": {"instances": [row | {"key": "explain"}]}}),
        "parquet": ("/predict", {"content": parquet.getvalue()}),
        "split": ("/invocations", {"json": {"dataframe_split": split}}),
        "records": ("/invocations", {"json": {"dataframe_records": [row | {"key": "records"}]}}),
        "tensor": ("/v2/models/churn/infer", {"json": {"inputs": tensors}}),
    }
    for key, (path, body) in requests.items():
        assert not http.post(f"{path}?id=key&strict=true", **body).json().get("warnings")
        assert record(http, key).json()["row"] == row | {"key": key}
    for path in ("/predict", "/invocations"):
        text = f"Key,months,plan,spend,region\n00{len(path)},3,basic,80.50,north\n"
        http.post(f"{path}?id=key", content=text, headers=CSV).raise_for_status()
        assert record(http, f"00{len(path)}").json()["row"]["spend"] == "80.50"
    predict(http, ["array"], row=cells)
    assert record(http, "array").json()["row"] == row
    assert total(scrape(http), "records_written_total") == 8


def test_an_id_is_its_text_belongs_to_one_model_and_finds_the_latest(http):
    assert predict(http, [7, "a/b/", "a/b", "é ?#%"]).json()["ids"] == [7, "a/b/", "a/b", "é ?#%"]
    predict(http, ["7"], row=ROW | {"months": 50})
    assert record(http, 7).json()["row"]["months"] == 50
    for id in ("a/b/", "a/b", "é ?#%"):
        assert record(http, id).json()["id"] == id
    assert record(http, 7, "houses").status_code == 404


def test_a_request_that_opts_out_or_fails_leaves_nothing(http):
    assert "ids" not in http.post("/predict?record=false", json={"instances": [ROW]}).json()
    assert predict(http, [1], "?record=false").json()["ids"] == [1]
    assert total(scrape(http), "predictions_total") == 0
    assert predict(http, [1], "?strict=true", ROW | {"plan": "gold"}).status_code == 422
    assert http.get("/models/churn/monitor").json()["rows"] == 0


@pytest.mark.parametrize(
    ("query", "ids", "words"),
    [
        ("", [1, 2], "2 ids for 1 row"),
        ("", "a", "must be a list"),
        ("", [True], "cannot be an id"),
        ("", [1.5], "cannot be an id"),
        ("", ["a\0"], "cannot be an id"),
        ("", ["a" * 201], "cannot be an id"),
        ("?id=region", None, "The id is missing"),
        ("?id=key", None, "column of ids is absent"),
        ("?id=months", [1], "Give one of the two"),
    ],
)
def test_bad_ids_are_refused(client, query, ids, words):
    path = f"/predict{query or '?'}&model=churn"
    answer = client.post(path, json={"instances": [ROW], "ids": ids})
    assert (answer.status_code, words in answer.json()["detail"]) == (422, True)


def test_without_a_database_ids_are_only_echoed(client):
    assert "ids" not in client.post("/predict", json={"instances": [[0, 1]]}).json()
    assert predict(client, ["a"], row=[0, 1]).json()["ids"] == ["a"]
    refusal = client.post("/feedback", json={"ids": ["a"], "targets": [1]})
    assert (refusal.status_code, refusal.json()["code"]) == (404, "no_database")


def test_an_outcome_may_come_first_and_a_later_one_replaces_it(http, database):
    outcomes = {"ids": [1, 2, "2"], "targets": ["YES", "yes", "no"]}
    assert http.post("/feedback", json=outcomes).json() == {"accepted": 3}
    predict(http, ["1", 2, 3, 4])
    assert [record(http, id).json()["target"] for id in (1, 2, 3)] == ["yes", "no", None]
    table = "churn,key\nno,1\nyes,3\n,4\n"
    assert http.post("/feedback?id=key", content=table, headers=CSV).json() == {"accepted": 2}
    newest = labelled_rows(database, "churn", 2)
    assert [(one["id"], one["target"], one["row"]) for one in newest] == [
        ("2", "no", ROW),
        ("3", "yes", ROW),
    ]


def test_one_bad_outcome_refuses_them_all(http):
    predict(http, [1, 2])
    faults = {
        "not one of the model's classes": {"ids": [1, 2], "targets": ["yes", "maybe"]},
        "is no outcome": {"ids": [1, 2], "targets": ["yes", None]},
        "single number, text or null": {"ids": [1, 2], "targets": ["yes", ["no"]]},
        "1 id for 2 targets": {"ids": [1], "targets": ["yes", "no"]},
        "must be like": {"ids": [1], "labels": ["yes"]},
    }
    for words, body in faults.items():
        assert words in http.post("/feedback", json=body).json()["detail"]
    for text in ("id,churn\n1,yes\n2,maybe\n", "id,churn\n1,yes\n,no\n", "id,other\n1,yes\n"):
        assert http.post("/feedback", content=text, headers=CSV).status_code == 422
    assert record(http, 1).json()["target"] is None


def test_outcomes_of_regression_are_numbers(http):
    predict(http, [1], "?model=houses", {"area": 80, "kind": "flat", "age": 3})
    for target, status in (("dear", 422), (True, 422), (150_000, 200)):
        body = {"ids": [1], "targets": [target]}
        assert http.post("/feedback?model=houses", json=body).status_code == status
    found = record(http, 1, "houses").json()
    assert (found["target"], found["probabilities"]) == (150_000, None)


def test_records_are_behind_the_key(models, sqlite):
    with recording(models, sqlite, api_keys="secret") as http:
        assert record(http, "health/live").status_code == 401
        assert http.get("/models/churn/monitor").status_code == 401
        assert http.post("/feedback", json={"ids": [1], "targets": ["no"]}).status_code == 401
