"""Erasing is complete, or says what remains."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import votary
from tests.ledger import day, open_ledger
from tests.samples import customers
from votary.records import erase_before, erase_ids, layout
from votary.store import Store
from votary.support.times import DAY, now


@pytest.fixture(scope="module")
def churn(models):
    return Store(models).load("churn")


@pytest.fixture
def erase(command, own_models):
    def run(database, *options):
        place = ("--database", database, "--models", own_models)
        return command("records", "churn", *place, "--json", *options)

    return run


def test_a_record_that_was_waiting_is_never_written(database, churn):
    table = customers(3, seed=1)
    with open_ledger(database) as ledger:
        old, _ = ledger.answer(churn, table, ["a", "b", "c"], now() - 10**7)
        recent, _ = ledger.answer(churn, table, ["a", "b", "c"], now())
        erase_ids(ledger.database, "churn", ["b"])
        erase_ids(ledger.database, "another model", ["c"])
        erase_before(ledger.database, "churn", now() - 10**6 * 5)
        ledger.write(old)
        ledger.write(recent)
        ledger.serve(churn, table[:1], ["b"], now())
        assert [record.id for record in ledger.records()] == ["a", "c", "b"]


def test_an_outcome_of_an_erased_prediction_is_not_stored(sqlite, churn):
    with open_ledger(sqlite) as ledger:
        ledger.serve(churn, customers(2), ["gone", "kept"], day(0))
        erase_ids(ledger.database, "churn", ["gone"])
        ledger.label(["gone", "kept"], ["yes", "no"], now() + DAY, about=day(1))
        with ledger.database.reading() as connection:
            assert [row.id for row in connection.execute(layout.outcomes.select())] == ["kept"]


def test_any_number_of_ids_go_with_all_that_belongs_to_them(database, churn):
    with open_ledger(database) as ledger:
        ledger.serve(churn, customers(3), [0, 69_999, "kept"], day(0))
        ledger.label([0, 0, 5], ["yes", "no", "no"], day(1))
        untold = {"model": "churn", "id": "0", "time": day(0), "key": 1, "version": 2}
        with ledger.database.writing() as connection:
            answer = layout.untold_answers.insert().values(origin=0, role="shadow", **untold)
            connection.execute(answer)
        erased = erase_ids(ledger.database, "churn", [str(id) for id in range(70_000)])
        assert (erased.records, erased.outcomes) == (2, 2)
        assert [record.id for record in ledger.records()] == ["kept"]
        with ledger.database.reading() as connection:
            for table in (layout.outcomes, layout.untold_answers):
                assert not connection.execute(table.select()).all()


def test_an_open_reader_is_named_until_the_bytes_are_gone(sqlite, churn, erase, monkeypatch):
    def is_on_disk():
        return any(b"ada@example" in path.read_bytes() for path in Path().glob("records.db*"))

    monkeypatch.setattr("votary.records.database.WAIT_SECONDS", 0.1)
    with open_ledger(sqlite) as ledger:
        ledger.serve(churn, customers(1, seed=1), ["ada@example.org"], now())
    with closing(sqlite3.connect(sqlite, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM votary_predictions").fetchall()
        blocked = erase(sqlite, "--delete", "ada@example.org")
        assert (blocked.status, "Another program is reading" in blocked.err) == (1, True)
        reader.execute("COMMIT")
        assert erase(sqlite, "--delete", "ada@example.org").status == 0
        assert not is_on_disk()


def test_a_version_that_learned_the_rows_is_named(sqlite, churn, erase, command, own_models):
    table = customers(150, seed=1)
    with open_ledger(sqlite) as ledger:
        ledger.serve(churn, table, range(150), day(0))
        ledger.label(range(120), table["churn"][:120], day(1))
    command("reweight", "churn", "--database", sqlite, "--models", own_models)

    assert erase(sqlite, "--delete", 149, "--reason", "She asked.").status == 0
    event = Store(own_models).state("churn").events[-1]
    assert (event.action, event.reason) == ("records", "She asked.")
    for options, count in ((["--delete", 119], 1), (["--delete-before", "2026-04-01"], 119)):
        result = erase(sqlite, *options)
        [remains] = json.loads(result.out)["remains"]
        assert result.status == 1
        assert f"Version 2 learned from at least {count} of" in remains

    again = erase(sqlite, "--delete", 119)
    assert (again.status, "Version 2 may still hold" in again.err) == (1, True)
    command("promote", "churn", 1, "--models", own_models)
    command("delete", "churn", 2, "--models", own_models)
    assert erase(sqlite, "--delete", 119).status == 0


def test_a_person_of_the_training_table_is_found_in_each_version_of_it(
    sqlite, churn, erase, own_models
):
    with open_ledger(sqlite) as ledger:
        ledger.serve(churn, customers()[:1], ["ada"], now() + DAY)
    astray = erase(sqlite, "--delete", "ada", "--models", "elsewhere")
    assert (astray.status, "Nothing was erased" in astray.err) == (2, True)
    assert "Version 1 learned from at least 1 of" in erase(sqlite, "--delete", "ada").err
    votary.load("churn", own_models).save("churn", own_models)
    assert "Version 2 may still hold" in erase(sqlite, "--delete", "ada").err


def test_a_version_with_a_column_that_the_records_lack_is_named(sqlite, churn, erase, own_models):
    table = customers(100, seed=1)
    with open_ledger(sqlite) as ledger:
        ledger.serve(churn, table[:99], range(99), day(0))
        ledger.serve(churn, table[99:], [99], day(5))
    derived = table.with_columns(total=pl.col("months") * pl.col("spend"))
    votary.train(derived, "churn", members="linear", jobs=1).save(
        "churn", own_models, promote=False
    )
    nightly = erase(sqlite, "--delete-before", "2026-03-03")
    [note] = json.loads(nightly.out)["notes"]
    assert (nightly.status, "Version 2 could not be searched for 99 of" in note) == (0, True)
    asked = erase(sqlite, "--delete", 99)
    assert (asked.status, "Version 2 could not be searched for 1 of" in asked.err) == (1, True)


def test_old_rows_that_only_look_like_a_versions_fail_no_night(sqlite, churn, erase, own_models):
    with open_ledger(sqlite) as ledger:
        ledger.serve(churn, customers(100, seed=1), range(100), day(0))
    coarse = customers(200, seed=2).select("plan", "region", "churn")
    votary.train(coarse, "churn", members="linear", jobs=1).save("churn", own_models, promote=False)
    assert erase(sqlite, "--delete-before", "2026-04-01").status == 0
