"""A record outlives the process that made it, or its answer says that there is none."""

import json
import os
import resource
import shutil
import stat
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock, patch

import httpx2
import pytest

from tests.database_fixtures import recording
from tests.ledger import at, day, open_ledger
from tests.processes import free_port, running_server, wait_until
from tests.service.scraping import scrape, total
from votary.records import (
    Database,
    Document,
    NewRecord,
    NewRecords,
    Spool,
    UntoldAnswer,
    erase_before,
    erase_ids,
    layout,
    open_records,
)
from votary.records.spool import leftovers
from votary.support.times import now

ONE_ROW = {"instances": [[3, "basic", 80, "north"]]}


def records(*ids, time=None, cells="{}"):
    time = time or now()
    made = [NewRecord("churn", id, time, 1, 1, None, "mean", cells, '"no"', "null") for id in ids]
    return NewRecords(made, set(), [])


def leave(address, *batches):
    """Leave a file in a database's spool, as a server does that dies."""
    with closing(Database(address, create=True)) as database:
        database.check()
        spool = Spool(database)
    for new in batches:
        spool.add(new)
    spool.release()
    return spool.files()[-1]


def stored_ids(address, opener=open_records):
    with closing(opener(address)) as database, database.reading() as connection:
        return sorted(row.id for row in connection.execute(layout.predictions.select()))


def folder_of(address):
    with closing(Database(address)) as database:
        return Spool(database).folder


@pytest.mark.slow
def test_every_id_that_a_caller_got_outlives_a_kill(models, database):
    ids = []

    def ask(_):
        with suppress(httpx2.TransportError):
            while True:
                ids.extend(server.http.post("/predict", json=ONE_ROW).json()["ids"])

    with (
        running_server(models, "--model=churn", f"--database={database}") as server,
        ThreadPoolExecutor(4) as pool,
    ):
        callers = pool.map(ask, range(4))
        try:
            wait_until(lambda: stored_ids(database, Database))
            # The last records cannot have been written, whenever the kill comes.
            with closing(Database(database)) as rival, rival.writing():
                goal = len(ids) + 30
                wait_until(lambda: len(ids) > goal)
                server.process.kill()
                server.process.wait()
        finally:
            server.process.kill()
        list(callers)
    assert not set(ids) <= set(stored_ids(database, Database))

    with recording(models, database) as http:
        http.post("/feedback", json={"ids": ids[-1:], "targets": ["yes"]}).raise_for_status()
        assert http.get(f"/models/churn/predictions/{ids[-1]}").json()["target"] == "yes"
    stored = stored_ids(database, Database)
    assert set(ids) <= set(stored)
    assert len(stored) == len(set(stored))
    assert not any(folder_of(database).iterdir())


def test_a_file_that_outlives_its_commit_is_stored_once(database):
    new = records("a", "b")
    new.documents.add(Document.of(["months"]))
    new.untold.append(UntoldAnswer(*new.records[0][:4], 2, 0, "canary", refusal="failed"))
    file = leave(database, new)
    content = file.read_bytes()
    assert stored_ids(database) == ["a", "b"]
    file.write_bytes(content)
    assert stored_ids(database) == ["a", "b"]
    with closing(Database(database)) as opened, opened.reading() as connection:
        for table in (layout.documents, layout.untold_answers):
            assert len(connection.execute(table.select()).all()) == 1


@pytest.mark.parametrize("missing", [2, 20, 45])
def test_a_torn_last_line_is_passed_over_in_silence(sqlite, caplog, missing):
    file = leave(sqlite, records("whole"), records("torn", cells='{"a": "ééééééééé"}'))
    os.truncate(file, file.stat().st_size - missing)
    assert (stored_ids(sqlite), file.exists(), caplog.text) == (["whole"], False, "")


def test_damage_or_a_later_format_is_named_and_blocks_nothing(sqlite, caplog):
    file = leave(sqlite, records("a", "damaged", "c"))
    file.write_bytes(file.read_bytes().replace(b'"damaged"', b"\0\xff"))
    later = file.with_name("0.2.jsonl")
    later.write_text("Who knows?")
    assert (stored_ids(sqlite), later.exists()) == (["a", "c"], True)
    assert "is damaged" in caplog.text
    assert "later format" in caplog.text


def test_a_file_that_has_failed_is_kept_and_tried_again(sqlite, monkeypatch):
    monkeypatch.setattr("votary.records.spool.folder._REST_SECONDS", 0)
    file = leave(sqlite, records("a"))
    with closing(Database(sqlite)) as database:
        spool = Spool(database)
        with patch("votary.records.spool.folder.add_records", side_effect=MemoryError):
            assert list(spool.empty(Mock())) == []
        assert list(spool.empty(Mock())) == [file]
    assert stored_ids(sqlite, Database) == ["a"]


def test_a_file_is_private_and_is_not_taken_while_it_grows(database):
    with open_ledger(database) as ledger:
        ledger.database.check()
        spool = Spool(ledger.database)
    spool.add(records("a"))
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (spool.folder, *spool.files())]
    assert (modes, stored_ids(database)) == ([0o700, 0o600], [])
    spool.add(records("b"))
    spool.release()
    assert stored_ids(database) == ["a", "b"]


def test_a_backlog_takes_disk_and_not_memory(sqlite, monkeypatch):
    monkeypatch.setattr("votary.records.spool.lines.BATCH_BYTES", 200_000)
    leave(sqlite, records("first"))
    cells = json.dumps({"text": "x" * 20_000})
    tracemalloc.start()
    leave(sqlite, *(records(str(number), cells=cells) for number in range(500)))
    open_records(sqlite).close()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(stored_ids(sqlite)) == 501
    assert peak < 500 * len(cells) / 3


def test_a_late_record_takes_its_own_outcome_and_no_other(database):
    with open_ledger(database) as ledger:
        ledger.write(records("a", time=day(0)))
        leave(database, records("a", time=day(2)))
        for number, target in ((1, "yes"), (3, "no"), (9, "no")):
            ledger.label(["a"], [target], day(number))
        open_records(database).close()
        found = [(record.time, record.target) for record in ledger.records()]
    assert found == [(day(0), "yes"), (day(2), "no")]


@contextmanager
def full_disk(monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
        yield


def test_an_answer_says_so_if_its_rows_cannot_be_kept(models, sqlite, monkeypatch, caplog):
    with recording(models, sqlite) as http:
        with full_disk(monkeypatch):
            for route in ("/predict", "/explain"):
                answer = http.post(route, json=ONE_ROW).json()
                [warning] = answer["warnings"]
                assert "were not recorded" in warning["message"]
                assert (len(answer["predictions"]), "ids" in answer) == (1, False)
            own = http.post("/predict", json=ONE_ROW | {"ids": [7]}).json()
            assert (own["ids"], own["warnings"]) == ([7], [warning])
            headers = http.post("/invocations", json=ONE_ROW).headers
            assert (headers["X-Warnings"], "X-Record-IDs" in headers) == ("not recorded", False)
            refusal = http.post("/predict?strict=true", json=ONE_ROW)
            assert (refusal.status_code, "disk is nearly full" in refusal.text) == (503, True)
        assert total(scrape(http), "records_dropped_total", model="churn") == 4
        ids = http.post("/predict", json=ONE_ROW).json()["ids"]
    assert stored_ids(sqlite) == ids
    assert "disk is nearly full" in caplog.text


def test_a_write_that_fails_halfway_keeps_none_of_its_rows(sqlite):
    with open_ledger(sqlite) as ledger:
        ledger.database.check()
        spool = Spool(ledger.database)
    spool.add(records("before"))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            spool.add(records(*"abcdefghij"))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    spool.add(records("after"))
    spool.release()
    assert stored_ids(sqlite) == ["after", "before"]


def test_erasing_clears_the_spool_or_names_the_file(database, command, tmp_path, monkeypatch):
    def erase():
        place = ("--database", database, "--models", tmp_path)
        return command("records", "churn", *place, "--delete", "ada")

    monkeypatch.setattr(leftovers, "WAIT_SECONDS", 0.1)
    leave(database, records("ada", "bob"))
    with closing(Database(database)) as opened:
        frozen = Spool(opened)
    frozen.add(records("ada", "cy"))
    blocked = erase()
    [file] = frozen.files()
    assert (blocked.status, file.name in blocked.err) == (1, True)
    assert "Erased 1 record" in blocked.out
    frozen.release()
    assert (erase().status, frozen.files()) == (0, [])
    assert stored_ids(database, Database) == ["bob", "cy"]


def test_an_old_spool_brings_back_everyone_but_the_erased(database):
    def count_hashes():
        with opened.reading() as connection:
            return sum(bool(row.id_digest) for row in connection.execute(layout.erasures.select()))

    leave(database, records("old", time=day(0)), records("ada", "bob", time=day(2)))
    with closing(Database(database)) as opened:
        for number, id in ((3, "ada"), (40, "cy")):
            with at(day(number)):
                erase_ids(opened, "churn", [id])
                erase_before(opened, "churn", day(1))
        assert (stored_ids(database), count_hashes()) == (["bob"], 2)
        with at(day(50)):
            erase_before(opened, "churn", day(4))
        assert count_hashes() == 1
    leave(database, records("ada", time=day(2)), records("cy", "di", time=day(39)))
    assert stored_ids(database) == ["di"]


def test_each_postgres_database_has_a_folder_of_its_own(monkeypatch, tmp_path):
    for variable in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(variable)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    folder = folder_of("postgresql://me:old@127.0.0.1/db")
    assert folder == tmp_path / "votary/spool/2c0797af17726567"  # Later releases must find it.
    assert folder_of("postgres://me:new@127.0.0.1/db?sslmode=require&password=x") == folder
    others = ["me@127.0.0.1/other", "me@127.0.0.1:1/db", "you@127.0.0.1/db", "me@127.0.0.2/db"]
    others += ["me@127.0.0.1/db?options=-csearch_path%3Dx", "me@127.0.0.1"]
    folders = {folder, *(folder_of(f"postgresql://{other}") for other in others)}
    monkeypatch.setenv("PGDATABASE", "third")
    assert len(folders | {folder_of("postgresql://me@127.0.0.1")}) == len(others) + 2

    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(os, "access", lambda path, mode: mode == os.F_OK and Path(path).exists())
    homeless = folder_of("postgresql://me@127.0.0.1/db")
    assert homeless == tmp_path / f"votary-spool-{os.geteuid()}" / folder.name
    monkeypatch.setenv("VOTARY_SPOOL", "/records/spool")
    assert folder_of("postgresql://me@127.0.0.1/db") == Path("/records/spool", folder.name)


def test_a_user_with_no_home_gets_a_folder_that_outlasts_a_reboot(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", "~nobody-at-all")
    monkeypatch.setattr("votary.records.spool.place._LASTING_TEMPORARY", str(tmp_path))
    assert folder_of("postgresql://me@127.0.0.1/db").parent.parent == tmp_path


def test_a_server_that_can_never_record_refuses_to_start(database, command, monkeypatch):
    with closing(Database(database, create=True)) as opened:
        spool = Spool(opened)
    with full_disk(monkeypatch):
        spool.check()
    spool.folder.rmdir()
    spool.folder.symlink_to("unmounted/spool")
    result = command("serve", "--database", database, "--port", free_port())
    assert (result.status, "Records cannot be kept in" in result.err) == (2, True)


def test_no_record_goes_to_a_deleted_file(sqlite):
    with open_ledger(sqlite) as ledger:
        ledger.database.check()
        spool = Spool(ledger.database)
    spool.add(records("before"))
    shutil.rmtree(spool.folder)
    spool.add(records("after"))
    spool.release()
    assert stored_ids(sqlite) == ["after"]


def test_a_stop_that_leaves_a_failed_file_says_so(models, sqlite, caplog):
    file = leave(sqlite, records("a"))
    file.rename(file.with_name("0.2.jsonl"))
    with recording(models, sqlite):
        pass
    assert "Records remain in" in caplog.text


def test_records_that_wait_for_an_old_address_are_named(postgres, command, own_models, caplog):
    def erase(id):
        return command(
            "records", "churn", "--database", moved, "--models", own_models, "--delete", id
        )

    moved = f"{postgres}%20-cstatement_timeout%3D60s"
    file = leave(postgres, records("ada", "bob"))
    with recording(own_models, moved):
        assert f"{file.parent} wait for" in caplog.text
        assert f"move the files into {folder_of(moved)}" in caplog.text
    assert erase("cy").status == 0
    blocked = erase("ada")
    assert (blocked.status, "holds copies" in blocked.err) == (1, True)
    file.parent.rename(folder_of(moved))
    assert (erase("ada").status, stored_ids(moved)) == (0, ["bob"])
