"""What a shadow and a canary do to requests."""

import json
import sqlite3
import threading
from contextlib import closing

import pytest

import votary
from tests.database_fixtures import recording
from tests.processes import wait_until
from tests.rollouts.versions import BETTER, CURRENT, NEEDS_AGE, ask, rows_of
from tests.samples import customers
from tests.service.scraping import scrape, total
from votary.ensemble.ensemble import Ensemble
from votary.records import Database, erase_ids
from votary.service.rollouts import shadow

TABLE = customers(60, seed=3)
ROWS = rows_of(TABLE)


def challenged(http, result):
    return total(scrape(http), "rollout_rows_total", result=result)


def untold(sqlite):
    query = "SELECT id, version, probabilities, refusal FROM votary_untold_answers ORDER BY key"
    with closing(sqlite3.connect(sqlite)) as connection:
        return connection.execute(query).fetchall()


def versions_by_id(http, ids):
    return {id: ask(http, ROWS[:1], [id])["version"] for id in ids}


def test_a_shadow_scores_what_is_recorded_and_changes_no_answer(start, server, store, sqlite):
    ids = list(range(60))
    before = ask(server, ROWS, ids, record=False)
    start(BETTER, shadow=True)
    ask(server, ROWS, record=False)
    ask(server, ROWS, version=BETTER)
    assert ask(server, ROWS, ids) == before
    ask(server, [list(ROWS[0].values())], ["as a list"])
    wait_until(lambda: challenged(server, "answered") == 61)

    expected = votary.load("churn", store, version=BETTER).predict([*ROWS, ROWS[0]]).probabilities
    stored = untold(sqlite)
    assert [row[:2] for row in stored] == [(str(id), BETTER) for id in [*ids, "as a list"]]
    assert [json.loads(row[2])[1] for row in stored] == pytest.approx(expected[:, 1])
    assert server.get("/models/churn/predictions/7").json()["version"] == CURRENT
    assert server.get("/models/churn/rollout").json()["race"]["shadowed"] == 61


def test_a_shadow_refuses_row_by_row_and_stores_no_cell(start, server, sqlite):
    start(NEEDS_AGE, shadow=True)
    rows = [ROWS[0] | {"age": 30}, ROWS[1] | {"age": "Ann's secret"}, ROWS[2]]
    assert ask(server, rows, ["a", "b", "c"])["version"] == CURRENT
    wait_until(lambda: challenged(server, "refused") == 2)
    refusals = {id: refusal for id, _, _, refusal in untold(sqlite)}
    assert refusals == {"a": None, "b": "bad cell 'age'", "c": "absent column 'age'"}


def test_a_shadow_that_hangs_is_shed_and_loses_no_record(start, server, sqlite, monkeypatch):
    start(BETTER, shadow=True)
    is_stuck = threading.Event()
    is_free = threading.Event()
    answer = shadow.Shadows._answer

    def hang(self, piece):
        is_stuck.set()
        is_free.wait(120)
        return answer(self, piece)

    monkeypatch.setattr(shadow.Shadows, "_answer", hang)
    monkeypatch.setattr(shadow, "MAX_WAITING_BYTES", 10_000)
    ask(server, ROWS[:2], ["kept", "erased"])
    assert is_stuck.wait(120)
    ask(server, ROWS)
    wait_until(lambda: challenged(server, "shed") == 60)
    assert total(scrape(server), "records_written_total") == 62

    with closing(Database(sqlite)) as database:
        erase_ids(database, "churn", ["erased"])
    is_free.set()
    wait_until(lambda: challenged(server, "answered") == 2)
    assert [row[0] for row in untold(sqlite)] == ["kept"]


def test_a_shadow_waits_while_its_worker_is_busy(start, server, monkeypatch):
    start(BETTER, shadow=True)
    monkeypatch.setattr(shadow, "BUSY_SHARE", -1)
    for written in (60, 120):
        ask(server, ROWS)
        wait_until(lambda n=written: total(scrape(server), "records_written_total") == n)
    assert challenged(server, "answered") == 0
    monkeypatch.undo()
    wait_until(lambda: challenged(server, "answered") == 120)


def test_a_canary_keeps_each_id_on_one_version(start, server, store):
    start(BETTER, share=0.25)
    versions = versions_by_id(server, range(120))
    chosen = [id for id, version in versions.items() if version == BETTER]
    assert 15 <= len(chosen) <= 45
    with recording(store, None) as replica:
        assert versions_by_id(replica, range(40)).items() <= versions.items()
    assert ask(server, ROWS[:2], [f"{chosen[0]}.0", "other"])["version"] == BETTER
    assert ask(server, ROWS[:1], chosen[:1], version=CURRENT)["version"] == CURRENT

    samples = scrape(server)
    for name in ("requests_total", "predictions_total"):
        assert total(samples, name, version="2") == len(chosen) + 1 + (name != "requests_total")
    record = server.get(f"/models/churn/predictions/{chosen[1]}").json()
    assert (record["version"], record["role"]) == (BETTER, "canary")

    start(BETTER, share=0.5)
    assert set(versions_by_id(server, chosen).values()) == {BETTER}
    assert {ask(server, ROWS[:1])["version"] for _ in range(30)} == {CURRENT, BETTER}


def test_every_route_gives_an_id_the_same_version(start, server, store):
    start(BETTER, share=0.5)
    for version, id in {v: id for id, v in versions_by_id(server, range(12)).items()}.items():
        table = TABLE[:1].drop("churn").with_columns(ref=id)
        rows = table.to_dicts()
        chances = votary.load("churn", store, version=version).predict(rows).probabilities

        def post(path, **body):
            return server.post(path, params={"id": "ref"}, **body).raise_for_status().json()

        as_csv = post("/predict", content=table.write_csv(), headers={"content-type": "text/csv"})
        explained = post("/explain", json={"instances": rows})
        tensors = [
            {"name": name, "shape": [1], "datatype": "BYTES", "data": [str(cell)]}
            for name, cell in rows[0].items()
        ]
        inferred = post("/v2/models/churn/infer", json={"inputs": tensors})
        assert as_csv["version"] == explained["version"] == version
        assert inferred["model_version"] == str(version)
        options = {"predict_method": "predict_proba"}
        invoked = post("/invocations", json={"dataframe_records": rows, "params": options})
        assert invoked["predictions"][0] == pytest.approx(chances[0])


def test_a_canary_leaves_what_it_cannot_read_and_that_counts_against_it(start, server, rollout):
    start(NEEDS_AGE, share=1)
    assert ask(server, [ROWS[0] | {"age": 30}])["version"] == NEEDS_AGE
    assert ask(server, ROWS[:3], [1, 2, 3])["version"] == CURRENT
    headers = {"content-type": "text/csv"}
    as_csv = server.post("/predict", content=TABLE.write_csv(), headers=headers)
    assert as_csv.json()["version"] == CURRENT
    invoked = server.post("/invocations", json={"dataframe_records": ROWS[:1]})
    [id] = invoked.headers["x-record-ids"].split(",")
    assert server.get(f"/models/churn/predictions/{id}").json()["version"] == CURRENT
    # A request that neither version can answer is no fault of the canary's.
    assert server.post("/predict", json={"instances": [{"age": 30}]}).status_code == 422

    assert (challenged(server, "answered"), challenged(server, "refused")) == (1, 64)
    state = rollout()
    assert (state["status"], state["race"]["refused"]) == ("held_back", 64)
    assert "no answer to 64 rows" in state["reason"]


def test_a_canary_that_crashes_fails_no_request(start, server, rollout, monkeypatch):
    start(BETTER, share=1)
    predict = Ensemble.predict

    def crash(self, *arguments):
        if "linear" in self.pipelines:
            raise ZeroDivisionError
        return predict(self, *arguments)

    monkeypatch.setattr(Ensemble, "predict", crash)
    assert ask(server, ROWS[:1])["version"] == CURRENT
    seen = server.get("/models/churn/rollout").json()
    assert (seen["status"], seen["race"]["refused"]) == ("held_back", 1)


def test_a_challenger_that_cannot_be_loaded_takes_no_part(rollout, store, sqlite):
    rollout(BETTER, share=1)
    (store / "churn" / "2" / "manifest.json").write_text("{")
    with recording(store, sqlite) as http:
        assert ask(http, ROWS[:1])["version"] == CURRENT
        assert http.get("/health/ready").is_success
        assert "cannot load it" in http.get("/models/churn/rollout").json()["warnings"][0]


def test_the_gauges_show_the_race_until_it_ends(start, server, rollout):
    start(BETTER, share=0.1)
    ask(server, ROWS, list(range(60)))
    server.post("/feedback", json={"ids": list(range(60)), "targets": TABLE["churn"].to_list()})
    wait_until(lambda: total(scrape(server), "rollout_scored", version="2") == 60)
    samples = scrape(server)
    race = rollout()["race"]
    assert total(samples, "rollout_share") == 0.1
    assert total(samples, "rollout_gain") == pytest.approx(race["gain"])
    assert total(samples, "rollout_margin") == pytest.approx(race["margin"])
    score = total(samples, "rollout_score", side="challenger", measure="log_loss")
    assert score == pytest.approx(race["scores"][1]["log_loss"])
    rollout(stop=True)
    wait_until(lambda: not total(scrape(server), "rollout_share"))
