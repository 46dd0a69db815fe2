"""Jobs that give no window and no times. The benchmark has more runs."""

import json

import numpy as np
import polars as pl
import pytest

from benchmarks.late_outcomes import draw, train
from benchmarks.unattended import CUSTOMERS, record_week, score_repeatedly
from tests.ledger import at, day, open_ledger
from votary.errors import InputError
from votary.store import Store
from votary.support.times import SECOND
from votary.workflows.reweight import reweight_on_records


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unattended")
    train(1, 0, folder)
    return Store(folder)


@pytest.fixture
def run(command, store, sqlite):
    place = ("--database", sqlite, "--models", store.root)
    return lambda name, *options: command(name, "loans", *options, *place)


def test_a_long_good_past_hides_neither_a_bad_week_nor_its_wrong_ids(ledger, model):
    random = np.random.default_rng(0)
    record_week(ledger, model, 0, draw(2500, 1, 0, random), first_id=0)
    table = draw(100, 1, 2, random)
    ids = range(5000, 5100)
    ledger.serve(model, table, ids, day(20))
    assert ledger.report(model).status == "ok"

    ledger.label([f"loan {id}" for id in ids], table["bad"], day(21))
    assert ledger.report(model).status == "unreadable"
    ledger.label(ids, table["bad"], day(22))
    report = ledger.report(model)
    assert (report.status, report.rows, report.worse) == ("alarm", 2600, False)
    assert report.lately == "2026-03-17T00:00:01Z"
    assert ledger.report(model, since=day(-1)).status == "ok"


@pytest.mark.parametrize("is_late", [False, True])
def test_outcomes_of_earlier_predictions_are_noticed(database, model, is_late):
    with open_ledger(database, "loans") as ledger:
        score_repeatedly(ledger, model, "monthly", seed=0, is_late=is_late)
        report = ledger.report(model, since=day(0))
    assert (report.fit_earlier, "earlier rows" in report.headline) == (is_late, is_late)
    assert (report.status == "ok") != is_late


def test_nothing_learns_from_such_outcomes_until_they_have_times(ledger, model, store, run):
    tables = score_repeatedly(ledger, model, "monthly", seed=0, is_late=True)
    refused = run("records", "--labelled")
    assert (refused.status, "earlier rows" in refused.err, refused.out) == (2, True, "")
    with pytest.raises(InputError, match="earlier rows"):
        reweight_on_records(store, "loans", ledger.address)

    # The last round's outcomes are not known yet, and it has those of the round before.
    tables.pop()
    for number, table in enumerate(tables):
        ledger.label(range(CUSTOMERS), table["bad"], day(90), day(28 * number), withdraw=True)
    assert run("records", "--labelled", "-o", "rows.parquet").status == 0
    assert pl.read_parquet("rows.parquet").drop("id").equals(pl.concat(tables))


def test_times_confirm_the_pairs_of_rows_that_have_gone_bad(ledger, model, run):
    table = draw(200, 1, 0, np.random.default_rng(0))
    ledger.serve(model, table, range(200), day(0))
    ledger.serve(model, table.reverse(), range(200), day(30))
    ledger.label(range(200), table["bad"], day(31))
    assert "earlier rows" in run("records", "--labelled").err
    ledger.label(range(200), table["bad"], day(32), about=day(30))
    assert run("records", "--labelled").status == 0


def test_an_export_for_training_waits_for_the_slower_class(ledger, model, run):
    tables = [draw(200, 1, 0, np.random.default_rng(month)) for month in range(4)]
    for month, table in enumerate(tables):
        ids = 200 * month + np.arange(200)
        ledger.serve(model, table, ids.tolist(), day(30 * month))
        is_bad = (table["bad"] == "yes").to_numpy()
        ledger.label(ids[is_bad], table["bad"].filter(is_bad), day(30 * month + 5))
        if month < 2:
            ledger.label(ids[~is_bad], table["bad"].filter(~is_bad), day(30 * month + 45))
    with at(day(100)):
        result = run("records", "--labelled", "-o", "rows.parquet", "--json")
    assert json.loads(result.out)["waiting"] == (pl.concat(tables[2:])["bad"] == "yes").sum()
    assert pl.read_parquet("rows.parquet").drop("id").equals(pl.concat(tables[:2]))


def test_an_upload_that_is_sorted_by_class_waits_for_nothing(ledger, model, run):
    table = draw(300, 1, 0, np.random.default_rng(0)).with_row_index("id")
    ledger.serve(model, table.drop("id"), range(300), day(0))
    for seconds, part in enumerate(table[:200].partition_by("bad")):
        ledger.label(part["id"], part["bad"], day(20) + seconds * SECOND)
    with at(day(20.01)):
        result = run("records", "--labelled", "-o", "rows.parquet", "--json")
    assert json.loads(result.out)["rows"] == 200
