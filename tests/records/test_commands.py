"""Exporting, erasing and replaying records."""

import json
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest

import votary
from tests.database_fixtures import recording, send
from tests.samples import customers
from votary.records import Database, erasing, history

ROW = {"months": 3, "plan": "basic", "spend": 80.5, "region": "north"}


@pytest.fixture
def run(command, database, monkeypatch):
    monkeypatch.setenv("VOTARY_DATABASE", database)
    monkeypatch.setattr(history, "CHUNK_RECORDS", 40)
    return command


@pytest.mark.parametrize("name", ["rows.csv", "rows.parquet"])
def test_an_export_is_ready_for_training(models, database, run, name):
    table = customers(120, seed=5)
    with recording(models, database) as http:
        send(http, table[:60])
        text = table[60:].rename({"months": "Months"}).write_csv()
        ids = http.post("/predict", content=text, headers={"Content-Type": "text/csv"}).json()[
            "ids"
        ]
        http.post("/feedback", json={"ids": ids, "targets": table["churn"][60:].to_list()})
        http.post("/predict", json={"instances": [ROW | {"churn": "a guess"}]})
    assert json.loads(run("records", "churn", "-o", name, "--json").out)["rows"] == 121
    assert run("records", "churn", "-o", name, "--labelled").status == 0
    assert {path.stat().st_mode & 0o777 for path in Path().glob("r*") if path.is_file()} == {0o600}
    found = pl.read_csv(name) if name.endswith("csv") else pl.read_parquet(name)
    assert found.columns == ["id", *table.columns]
    assert found.drop("id").cast(table.schema).equals(table)
    columns = votary.train(name, "churn", members="linear", jobs=1).describe()["columns"]
    assert [(column["name"], column["type"]) for column in columns] == [
        ("months", "numeric"),
        ("plan", "categorical"),
        ("spend", "numeric"),
        ("region", "categorical"),
    ]


def test_an_export_keeps_text_as_text_and_late_columns(models, database, run):
    rows = [ROW | {"id": 0}] + [ROW] * 40 + [ROW | {"id": "other", "tags": [1], "note": "=1+1"}]
    with recording(models, database) as http:
        http.post("/predict", json={"instances": rows, "ids": [*range(41), "@last"]})
    lines = run("records", "churn").out.splitlines()
    assert lines[0] == "id,months,plan,spend,region,sent_id,tags,note,churn"
    assert lines[1] == "0,3,basic,80.5,north,,,,"
    assert lines[-1] == "'@last,3,basic,80.5,north,other,[1],'=1+1,"
    assert "no records with an outcome" in run("records", "churn", "--labelled").err


def test_an_export_never_replaces_the_database(command, sqlite):
    with closing(Database(sqlite, create=True)) as database:
        database.check()
    assert "is an input" in command("records", "churn", "--database", sqlite, "-o", sqlite).err


def test_erasing_by_id_and_by_date(models, database, run, monkeypatch):
    Path("empty").mkdir()
    monkeypatch.setenv("VOTARY_MODELS", "empty")  # Records may outlive their model.
    monkeypatch.setattr(erasing, "_ERASED_AT_ONCE", 3)

    def erase(*options, name="churn"):
        counts = json.loads(run("records", name, "--json", *options).out)
        return counts["records"], counts["outcomes"]

    with recording(models, database) as http:
        send(http, customers(10))
        http.post("/feedback", json={"ids": ["orphan"], "targets": ["no"]})
        cut = datetime.now(UTC).isoformat()
        http.post("/predict", json={"instances": [ROW | {"name": "Ada L."}] * 2, "ids": [8, 9]})
        http.post("/predict", json={"instances": [ROW], "ids": [7]})
        http.get("/models/churn/monitor")
        assert run("records", "churn", "--delete", 8, "--labelled").status == 2
        assert run("records", "churn", "--delete", 8, "--delete-before", "last week").status == 2
        for option in (("--delete", 8), ("--delete-before", cut)):
            mistyped = run("records", "chrun", *option)
            assert (mistyped.status, "Nothing was erased" in mistyped.err) == (2, True)
        assert erase("--delete", 8, "--models", models, name="houses") == (0, 0)
        assert erase("--delete", 8, "--delete", 9) == (4, 2)
        assert http.get("/models/churn/predictions/8").status_code == 404
        files = [path for path in Path().rglob("*") if path.is_file()]
        assert not any(b"Ada L." in path.read_bytes() for path in files)
        assert erase("--delete-before", cut) == (8, 9)
        report = http.get("/models/churn/monitor").json()
        assert (report["rows"], report["labelled"], report["unmatched"]) == (1, 0, 0)
        assert [erase("--delete", 7) for _ in range(2)] == [(1, 0), (0, 0)]


def test_replaying_records_is_comparing_their_file(own_models, database, run):
    table = customers(100, seed=3)
    with recording(own_models, database) as http:
        send(http, table)
    votary.train(customers(seed=9), "churn", members="tree", jobs=1).save("churn", own_models)
    table.write_parquet("rows.parquet")
    replayed, read = (
        json.loads(run("compare", "churn", 1, 2, *file, "--json", "--models", own_models).out)
        for file in ([], ["rows.parquet"])
    )
    assert replayed["scores"] == [pytest.approx(score) for score in read["scores"]]
    for key in ("rows", "labelled", "changes", "better"):
        assert replayed[key] == read[key]
    later = run("compare", "churn", 1, 2, "--since=2999-01-01", "--models", own_models)
    assert "no records to replay" in later.err
