"""Databases that are locked, absent, too new or wrongly named, and servers that share one."""

import json
import logging
import os
import secrets
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import polars as pl
import psycopg
import pytest

from tests.database_fixtures import recording, send
from tests.processes import free_port, running_server, wait_until, with_constant
from tests.samples import customers
from tests.service.scraping import scrape, total
from votary.errors import DatabaseError, StoreError
from votary.records import Database, History, NewOutcome, add_outcomes, labelled_rows, migrations
from votary.service import recorder

ONE_ROW = {"instances": [[3, "basic", 80, "north"]]}


@pytest.fixture(autouse=True)
def impatient(monkeypatch, tmp_path):
    monkeypatch.setenv("VOTARY_SPOOL", str(tmp_path / "spools"))
    monkeypatch.setattr("votary.records.database.WAIT_SECONDS", 0.1)
    monkeypatch.setattr(recorder, "RETRY_SECONDS", 0.05)


@contextmanager
def locked(address):
    is_postgres = address.startswith("postgresql")
    with closing(psycopg.connect(address) if is_postgres else sqlite3.connect(address)) as other:
        tables = "votary_predictions, votary_outcomes"
        other.execute(f"LOCK {tables} IN EXCLUSIVE MODE" if is_postgres else "BEGIN IMMEDIATE")
        yield


def recording_gauges(http):
    samples = scrape(http)
    return [total(samples, name) for name in ("database_up", "records_waiting")]


def stored_ids(address):
    with closing(Database(address)) as database, database.reading() as connection:
        return [one.id for chunk in History(connection, "churn").chunks() for one in chunk]


def test_an_outage_of_many_files_costs_no_record(http, database, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "votary")
    monkeypatch.setattr("votary.records.spool.folder.FILE_BYTES", 2000)
    monkeypatch.setattr(recorder, "PACED_BYTES", 0)
    assert http.get("/models/churn/monitor").json()["rows"] == 0
    with locked(database):
        ids = [http.post("/predict", json=ONE_ROW).json()["ids"][0] for _ in range(20)]
        refusal = http.post("/feedback", json={"ids": [1], "targets": ["no"]})
        assert (refusal.status_code, refusal.json()["code"]) == (503, "database_failed")
        ids += http.post("/explain", json=ONE_ROW).json()["ids"]
        wait_until(lambda: recording_gauges(http) == [0, 21])
        assert http.get(f"/models/churn/predictions/{ids[0]}").status_code == 503
        assert "records wait on disk" in caplog.text
    wait_until(lambda: "Recording has resumed" in caplog.text)
    ids += http.post("/predict", json=ONE_ROW).json()["ids"]
    wait_until(lambda: stored_ids(database) == ids)
    wait_until(lambda: recording_gauges(http) == [1, 0])
    assert total(scrape(http), "records_dropped_total", model="churn") == 0


def test_a_database_that_can_only_be_read_is_not_up(database):
    with closing(Database(database, create=True)) as opened:
        opened.ping()
        with opened.writing(), pytest.raises(DatabaseError, match="lock"):
            opened.ping()


def test_large_requests_are_recorded_whole_however_long_their_names(models, sqlite, monkeypatch):
    # The names alone would pass the limit many times.
    monkeypatch.setattr(recorder, "MAX_REQUEST_CHARACTERS", 200_000)
    monkeypatch.setattr("votary.records.spool.folder._MANY_RECORDS", 100)
    monkeypatch.setattr(recorder, "FLUSH_SECONDS", 1000)
    table = customers(400).with_columns(pl.lit(1).alias(f"{n}" * 150) for n in range(9))
    csv = {"content": table.write_csv(), "headers": {"Content-Type": "text/csv"}}
    with recording(models, sqlite) as http:
        ids = [id for _ in range(3) for id in http.post("/predict", **csv).json()["ids"]]
        row = http.get(f"/models/churn/predictions/{ids[-1]}").json()["row"]
        too_long = [3, "basic", 80, "x" * 200_000]
        assert http.post("/predict", json={"instances": [too_long]}).status_code == 413
    assert stored_ids(sqlite) == ids
    assert (list(row), row["8" * 150]) == (table.columns, "1")


def test_a_stop_writes_all_that_waits(models, database, monkeypatch):
    monkeypatch.setattr(recorder, "FLUSH_SECONDS", 1000)
    monkeypatch.setattr("votary.records.spool.lines.BATCH_BYTES", 20_000)
    with recording(models, database) as http:
        body = {"instances": ONE_ROW["instances"] * 300}
        ids = [id for _ in range(3) for id in http.post("/predict", json=body).json()["ids"]]
    assert stored_ids(database) == ids


def test_a_server_that_is_down_costs_no_prediction_and_shows_no_password(
    models, monkeypatch, caplog
):
    monkeypatch.setattr(recorder, "STOP_SECONDS", 0.3)
    with recording(models, f"postgresql://me:hunter2@127.0.0.1:{free_port()}/db") as http:
        wait_until(lambda: recording_gauges(http) == [0, 0])
        assert http.post("/predict", json=ONE_ROW).is_success
        refusal = http.get("/models/churn/monitor")
    assert (refusal.status_code, "refused" in refusal.text) == (503, True)
    assert "Records remain in" in caplog.text
    assert "hunter2" not in caplog.text + refusal.text


def test_a_deleted_file_is_made_again(models, sqlite):
    with recording(models, sqlite) as http:
        http.get("/models/churn/monitor")
        Path(sqlite).unlink()
        ids = http.post("/predict", json=ONE_ROW).json()["ids"]
    assert stored_ids(sqlite) == ids


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://me:hunter2@127.0.0.1:{port}/db",
        "postgres://me@127.0.0.1:{port}/db?password=hunter2",
        "postgresql://me:a@hunter2@127.0.0.1:{port}/db",
        "postgresql://me:hunter2/db",
        "postgresql://me:hunter2@127.0.0.1:{port},127.0.0.1:{port}/db",
        "postgresql://me:hunter2,127.0.0.1:{port}/db",
        "mysql://me:hunter2@127.0.0.1:{port}/db",
        "host=127.0.0.1 password=hunter2",
    ],
)
def test_a_password_is_never_shown(command, monkeypatch, address):
    monkeypatch.setattr("votary.api.server.run", lambda _: None)
    option = f"--database={address.format(port=free_port())}"
    monitor, serve = command("monitor", "churn", option), command("serve", "--json", option)
    assert monitor.status == 2
    assert "hunter2" not in monitor.err + serve.out + serve.err


def test_a_url_may_list_several_hosts(postgres):
    with closing(Database(postgres.replace("@", f"@127.0.0.1:{free_port()},"))) as database:
        assert database.check() is None


def test_a_database_that_is_not_utf_8_is_refused_at_start(postgres, command):
    server = os.environ["TEST_POSTGRES_URL"]
    name = f"test_{secrets.token_hex(6)}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
        address = f"{server.rpartition('/')[0]}/{name}"
        result = command("serve", "--database", address, "--port", free_port())
        connection.execute(f"DROP DATABASE {name}")
    assert (result.status, "has the encoding LATIN1" in result.err) == (2, True)


def test_a_wrong_file_is_refused(command):
    Path("notes.txt").write_text("Not a database. " * 100)
    for path, words in (("notes.txt", "not a database"), ("no/such.db", "unable to open")):
        result = command("serve", "--database", path, "--port", free_port())
        assert (result.status, words in result.err) == (2, True)
    assert "There is no database" in command("monitor", "churn", "--database", "typo.db").err
    assert not Path("typo.db").exists()


def test_a_migration_runs_once_and_whole_and_an_older_votary_refuses(database, monkeypatch):
    def store(key):
        with closing(Database(database, create=True)) as opened:
            add_outcomes(opened, "churn", [NewOutcome(key, "yes")])

    def add_column(connection):
        connection.exec_driver_sql("ALTER TABLE votary_outcomes ADD COLUMN source TEXT")

    released = migrations.MIGRATIONS
    store("first")
    monkeypatch.setattr("votary.records.database.WAIT_SECONDS", 60)
    monkeypatch.setattr(migrations, "MIGRATIONS", [*released, add_column, lambda _: 1 / 0])
    with pytest.raises(ZeroDivisionError):
        store("second")
    monkeypatch.setattr(migrations, "MIGRATIONS", [*released, add_column])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(store, "abcd"))
    with closing(Database(database)) as opened, opened.reading() as connection:
        assert len(connection.exec_driver_sql("SELECT source FROM votary_outcomes").all()) == 5
    monkeypatch.setattr(migrations, "MIGRATIONS", released)
    with pytest.raises(StoreError, match=r"format 3.*Upgrade Votary"):
        store("third")


# FastAPI hides this warning in a way that fails when several applications start on threads.
@pytest.mark.filterwarnings("ignore::pydantic.warnings.UnsupportedFieldAttributeWarning")
def test_replicas_share_a_database(models, database, monkeypatch):
    monkeypatch.setattr("votary.records.database.WAIT_SECONDS", 60)

    def replica(number):
        with recording(models, database) as http:
            send(http, customers(50, number), first_id=50 * number)
            return http.post("/predict", json=ONE_ROW).json()["ids"][0]

    with ThreadPoolExecutor(3) as pool:
        made_up = list(pool.map(replica, range(3)))
    assert sorted(stored_ids(database)) == sorted([*map(str, range(150)), *made_up])
    assert len(labelled_rows(database, "churn", 1000)) == 150


@pytest.mark.slow
def test_two_workers_lose_nothing_at_sigterm(models, sqlite):
    with running_server(models, "--model=churn", "--workers=2", f"--database={sqlite}") as server:

        def ask(_):
            answer = server.http.post("/predict", json=ONE_ROW, headers={"Connection": "close"})
            return answer.json()["ids"][0]

        with ThreadPoolExecutor(4) as pool:
            ids = list(pool.map(ask, range(200)))
    assert server.process.returncode == 0
    assert sorted(stored_ids(sqlite)) == sorted(ids)


@pytest.mark.slow
def test_a_stop_that_leaves_records_is_a_failure(models, tmp_path):
    address = f"--database=postgresql://me@127.0.0.1:{free_port()}/db"
    env = with_constant(tmp_path, "votary.service.recorder", "STOP_SECONDS", 0.3)
    with running_server(models, "--model=churn", "--workers=2", address, env=env) as server:
        assert server.http.post("/predict", json=ONE_ROW).is_success
        wait_until(lambda: recording_gauges(server.http) == [0, 1])
    assert server.process.returncode == 1


@pytest.mark.slow
def test_a_server_imports_no_library_that_it_does_not_need(models):
    script = (
        "import json, sys, votary.cli, votary.api.server, votary.api.app\n"
        "from votary.service.service import Service, Settings\n"
        "service = Service(Settings(models=sys.argv[1]))\n"
        "votary.api.app.app_for(service)\n"
        "service.catalog.refresh()\n"
        "assert service.catalog.current and not service.catalog.problems\n"
        "loaded = list(sys.modules)\n"
        "import votary.workflows.compare\n"
        "print(json.dumps([loaded, list(sys.modules)]))"
    )
    serving, comparing = json.loads(subprocess.check_output([sys.executable, "-c", script, models]))
    assert "sqlalchemy" not in comparing
    unneeded = {"joblib", "matplotlib", "pandas", "polars", "sklearn"}
    unneeded |= {"scipy.optimize", "scipy.sparse", "scipy.special"}
    assert unneeded.isdisjoint(serving)
