"""Drift and live scores, from the records."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss

import votary
from tests.database_fixtures import recording, send
from tests.ledger import day, open_ledger
from tests.processes import wait_until
from tests.samples import customers, houses, tickets
from tests.service.scraping import scrape, total
from votary.evaluation.formatting import find_score
from votary.monitoring.assessment import context
from votary.store import Store


def backdate(address, model, table, days):
    """Serve and label an equal part of a table on each day. Its last column is the target."""
    size = len(table) // len(days)
    with open_ledger(address, model.name) as ledger:
        for index, part in enumerate(table.iter_slices(size)):
            ids = range(index * size, (index + 1) * size)
            ledger.serve(model, part, ids, day(days[index]))
            ledger.label(ids, part[:, -1], day(days[index]))


def test_scores_are_those_of_the_answers_and_steady_data_is_quiet(http, database, command):
    table = customers(300, seed=4)
    http.post("/predict", json={"instances": table[:5].to_dicts(), "ids": [*range(5)]})
    answer = send(http, table)
    http.post("/predict", json={"instances": table[:10].to_dicts()})
    report, model = http.get("/models/churn/monitor").json(), http.get("/models/churn").json()
    assert (report["rows"], report["labelled"], report["scored"]) == (315, 300, 300)
    assert (report["drift"], report["worse"]) == ([], False)
    assert report["expected"] == model["leaderboard"]
    names = [score["name"] for score in report["leaderboard"]]
    assert sorted(names) == sorted([*model["members"], *model["combiners"]])
    live = find_score(report["leaderboard"], "combiner", answer["combiner"])
    assert live["log_loss"] == pytest.approx(log_loss(table["churn"], answer["probabilities"]))
    assert live["error"] == pytest.approx(
        (table["churn"] != pl.Series(answer["predictions"])).mean()
    )
    result = command("monitor", "churn", "--check", "--json", "--database", database)
    assert (result.status, json.loads(result.out)) == (0, report)


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_drift_is_what_a_file_of_the_same_rows_shows(http, database, command, predict):
    table = customers(300, seed=4).with_columns(pl.col("spend") + 30, plan=pl.lit("\x1b[2Jgold"))
    http.post("/predict", json={"instances": table.to_dicts()})
    table.write_parquet("rows.parquet")
    expected = json.loads(predict("rows.parquet", "-o", "out.csv", "--json").out)
    drift = http.get("/models/churn/monitor").json()["drift"]
    assert drift == expected.get("files", [expected])[0]["drift"]
    assert {"spend", "plan"} <= {finding["column"] for finding in drift}
    result = command("monitor", "churn", "--check", "--database", database)
    assert (result.status, "'spend'" in result.out, "\x1b" in result.out) == (1, True, False)
    assert command("monitor", "churn", "--database", database).status == 0
    samples = wait_until(lambda: total(found := scrape(http), "monitor_rows") and found)
    assert total(samples, "monitor_drift", model="churn", column="spend") == 1
    assert total(samples, "monitor_drift", model="churn", column="months") == 0


def test_a_worse_score_fails_the_check_without_any_drift(models, sqlite, command):
    with recording(models, sqlite, model="houses") as http:
        send(http, houses(200, seed=2).with_columns(pl.col("price") + 25_000), "price")
        report = http.get("/models/houses/monitor").json()
        samples = wait_until(lambda: total(found := scrape(http), "monitor_rows") and found)
    assert (report["drift"], report["worse"]) == ([], True)
    assert total(samples, "monitor_worse", model="houses") == 1
    best = report["leaderboard"][0]
    scores = [one for one in samples if one.labels.get("name") == best["name"]]
    assert total(scores, "monitor_score", measure="rmse") == best["rmse"]
    result = command("monitor", "houses", "--check", "--database", sqlite)
    assert (result.status, "scores worse than in validation" in result.out) == (1, True)


def test_periods_and_windows(http, models, database):
    backdate(database, Store(models).load("churn"), customers(120), [0, 1, 20])
    periods = http.get("/models/churn/monitor").json()["periods"]
    assert [(one["start"], one["rows"], one["scored"]) for one in periods] == [
        (f"2026-03-{date}T00:00:00Z", 40, 40) for date in ("02", "03", "22")
    ]
    window = "/models/churn/monitor?since=2026-03-03T01:00:00+01:00&until=2026-03-22"
    report = http.get(window).json()
    assert (report["rows"], report["labelled"]) == (40, 40)
    assert find_score(report["leaderboard"], "member", "rf") in periods[1]["leaderboard"]
    for query in ("since=soon", "since=2026-03-02&until=2026-03-02", "from=2026-03-02"):
        assert http.get(f"/models/churn/monitor?{query}").status_code == 422


def test_many_records_are_counted_exactly_and_sampled_evenly(http, models, database, monkeypatch):
    monkeypatch.setattr(context, "SAMPLED_ROWS", 200)
    monkeypatch.setattr(context, "SCORED_ROWS", 200)
    table = customers(2000, seed=1)
    tenth = pl.when(pl.int_range(2000) % 10 == 0).then(500).otherwise("months").alias("months")
    backdate(database, Store(models).load("churn"), table.with_columns(tenth), [0, 1])
    report = http.get("/models/churn/monitor").json()
    assert (report["rows"], report["labelled"]) == (2000, 2000)
    assert [one["scored"] for one in report["periods"]] == pytest.approx([100, 100], abs=5)
    assert all(finding["share"] < 0.2 for finding in report["drift"])
    assert len(report["notes"]) == 2


def test_a_new_version_is_not_scored_on_rows_that_it_may_have_learned(own_models, sqlite):
    with recording(own_models, sqlite) as http:
        send(http, table := customers(100, seed=7))
    grown = table.with_columns(age=pl.int_range(100) % 7)
    unseen = customers(30, seed=8).with_columns(age=pl.int_range(30) % 7)
    votary.train(grown, "churn", members="tree", jobs=1).save("churn", own_models)
    with recording(own_models, sqlite) as http:
        send(http, pl.concat([grown[:20], unseen]), first_id=100)
        new, old = (http.get(f"/models/churn/monitor?version={n}").json() for n in (2, 1))
    assert (new["labelled"], new["scored"], old["scored"]) == (150, 30, 150)
    assert "cannot read 100 of 150 rows" in new["notes"][0]
    assert "leaves out 100 rows that version 2 may have learned from" in new["notes"][1]
    assert "leave out 20 rows that version 2 learned from" in new["notes"][2]


def test_text_dates_and_gaps_are_replayed(odd_models, sqlite):
    table = tickets(100, seed=3).with_columns(pl.col("opened").cast(pl.String))
    with recording(odd_models, sqlite, model="tickets") as http:
        answers = [
            send(http, table[:90], "urgent"),
            send(http, table[90:].with_columns(note=None), "urgent", 90),
        ]
        report = http.get("/models/tickets/monitor").json()
    live = find_score(report["leaderboard"], "combiner", report["combiner"])
    said = [shares for answer in answers for shares in answer["probabilities"]]
    assert live["log_loss"] == pytest.approx(log_loss(table["urgent"], said), rel=1e-3)


def test_many_steady_columns_stay_quiet(tmp_path):
    def steady(rows, seed):
        random = np.random.default_rng(seed)
        numbers = {f"x{i}": random.normal(size=rows) for i in range(20)}
        kinds = ["usual", "other", "rare"]
        words = {f"c{i}": random.choice(kinds, rows, p=[0.6, 0.397, 0.003]) for i in range(20)}
        return pl.DataFrame(numbers | words | {"y": numbers["x0"] > random.normal(size=rows)})

    votary.train(steady(300, 0), "y", members="linear", jobs=1).save("wide", tmp_path)
    model, address = Store(tmp_path).load("wide"), str(tmp_path / "records.db")
    backdate(address, model, steady(1600, 1), range(8))
    with open_ledger(address, "wide") as ledger:
        reports = [ledger.report(model, day(number), day(number + 1)) for number in range(8)]
    assert {report.scored for report in reports} == {200}
    assert {report.status for report in reports} == {"ok"}
