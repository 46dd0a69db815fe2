"""Each outcome belongs to one prediction, whatever the order in which they reach the database."""

import io
import random
from decimal import Decimal

import polars as pl
import pytest

from tests.database_fixtures import recording
from tests.ledger import at, day, open_ledger
from votary.records import History, NewRecord, add_records
from votary.support.times import DAY, HOUR, MINUTE, SECOND, read_last_moment, read_time, show_time

ROW = {"months": 3, "plan": "basic", "spend": 80.5, "region": "north"}
CSV = {"Content-Type": "text/csv"}


def new_record(id, time, key):
    return NewRecord("churn", id, time, key, 1, None, "mean", "{}", '"no"', "null")


def by_the_rule(records, outcomes):
    """Pair plainly. Outcomes are in the order of their arrival."""
    targets = dict.fromkeys(record.key for record in records)
    unmatched = set()
    for id, target, arrival, given in outcomes:
        own = [record for record in records if record.id == id]
        earlier = [record for record in own if record.time <= (given or arrival)]
        if own and not earlier and given is None:
            first = min(record.time for record in own)
            earlier = [record for record in own if record.time == first]
        if earlier:
            targets[max((record.time, record.key) for record in earlier)[1]] = target
        else:
            unmatched.add((id, given))
    return targets, len(unmatched)


def test_pairs_follow_the_rule_however_late_each_record_is_written(database):
    draw = random.Random(0)
    ids = [str(number) for number in range(40)]
    records = [new_record(draw.choice(ids), draw.randrange(1, 30), key) for key in range(90)]
    outcomes = []
    waiting = list(records)
    with open_ledger(database) as ledger:
        for arrival in range(2, 32):
            given = draw.choice([None, None, draw.randrange(1, arrival)])
            labelled = draw.choices(ids, k=4)
            targets = [f"outcome {len(outcomes) + place}" for place in range(4)]
            ledger.label(labelled, targets, arrival, given)
            outcomes += [(*pair, arrival, given) for pair in zip(labelled, targets, strict=True)]
            add_records(ledger.database, [waiting.pop() for _ in range(3)])
        targets, unmatched = by_the_rule(records, outcomes)
        assert {record.key: record.target for record in ledger.records()} == targets
        with ledger.database.reading() as connection:
            history = History(connection, "churn")
            assert history.count_unmatched() == unmatched > 0
            assert history.count_labelled() == sum(map(bool, targets.values())) > 30


def test_a_batch_that_is_written_twice_is_stored_once(database):
    batch = [new_record("same", 5, key) for key in range(3)]
    with open_ledger(database) as ledger:
        add_records(ledger.database, batch)
        ledger.label(["same"], ["yes"], 6)
        add_records(ledger.database, batch)
        assert [record.target for record in ledger.records()] == [None, None, "yes"]


@pytest.mark.parametrize(("target", "kept"), [("day {}", 9), ("day 11", 3)])
def test_outcomes_that_are_sent_every_day_do_not_pile_up(database, target, kept):
    with open_ledger(database) as ledger:
        add_records(ledger.database, [new_record("a", day(0), 0)])
        for number in range(1, 12):
            ledger.label(["a"], [target.format(number)], day(number))
        assert ledger.records()[0].target == "day 11"
        with ledger.database.reading() as connection:
            count = connection.exec_driver_sql("SELECT count(*) FROM votary_outcomes").scalar()
    assert count == kept


def test_work_grows_in_proportion_to_the_rows_of_one_id(sqlite):
    def steps(id, rows):
        """Count SQLite's instructions, in hundreds."""
        counted = []
        with open_ledger(f"{sqlite}{id}") as ledger:
            add_records(ledger.database, [new_record(id, 5, key) for key in range(rows)])
            with ledger.database.reading() as connection:
                raw = connection.connection.driver_connection
                raw.set_progress_handler(lambda: counted.append(1), 100)
                history = History(connection, "churn")
                assert history.latest(id).key == rows - 1
                assert [len(chunk) for chunk in history.labelled_or_latest()] == [1]
        return len(counted)

    assert steps("many", 2000) < 15 * steps("few", 200)


def test_a_time_picks_an_earlier_prediction(models, database):
    def target(time):
        found = http.get("/models/churn/predictions/7", params={"time": time}).json()
        return found["row"]["months"], found["target"]

    with recording(models, database) as http:
        for month in range(3):
            with at(day(30 * month + 0.5)):
                body = {"instances": [ROW | {"months": month}], "ids": [7]}
                http.post("/predict", json=body).raise_for_status()
        body = {"ids": [7, 7], "targets": ["yes", "no"], "times": [show_time(day(0.5)), None]}
        http.post("/feedback", json=body).raise_for_status()
        table = "id,churn,scored\n7,yes,2026-04-01\n7,no,2026-03-01\n"
        http.post("/feedback?time=scored", content=table, headers=CSV).raise_for_status()
        assert [target(date) for date in ("2026-03-02", "2026-04-30", "2026-05-01")] == [
            (0, "yes"),
            (1, "yes"),
            (2, "no"),
        ]
        assert http.get("/models/churn/monitor").json()["unmatched"] == 1
        assert http.get("/models/churn/predictions/7?time=2026-03-01").status_code == 404

        # Only an outcome with no time is withdrawn, and the one that it replaced stands again.
        with at(day(31)):
            http.post("/feedback", json={"ids": [7], "targets": ["no"]}).raise_for_status()
        assert target("2026-04-30") == (1, "no")
        body = {"ids": [7], "targets": ["no"], "times": ["2026-03-02"]}
        http.post("/feedback?withdraw=true", json=body).raise_for_status()
        assert [target(date) for date in ("2026-03-02", "2026-04-30", "2026-05-01")] == [
            (0, "no"),
            (1, "yes"),
            (2, None),
        ]


@pytest.mark.parametrize(
    ("query", "times", "words"),
    [
        ("", ["2026-03-02"], "a list of 2 times"),
        ("", ["2026-03-02", "March"], "Row 1: An outcome's time must be a date"),
        ("", [None, 1772409600], "must be a date"),
        ("", [None, [1]], "single number, text or null"),
        ("?time=scored", None, "the times go in 'times'"),
    ],
)
def test_a_bad_time_is_refused(models, sqlite, query, times, words):
    with recording(models, sqlite) as http:
        body = {"ids": [1, 2], "targets": ["yes", "no"], "times": times}
        answer = http.post(f"/feedback{query}", json=body)
    assert (answer.status_code, words in answer.json()["detail"]) == (422, True)


def test_a_whole_number_is_one_id_in_every_format(models, sqlite):
    def parquet(id):
        file = io.BytesIO()
        pl.DataFrame({"id": [id], "churn": ["yes"]}).write_parquet(file)
        return {"content": file.getvalue()}

    with recording(models, sqlite) as http:
        ids = [17, 18, 19, 20, "21.0", "22.10", "023"]
        http.post("/predict", json={"instances": [ROW] * len(ids), "ids": ids})
        table = "id,churn\n17.0,yes\n21,yes\n22.1,yes\n023.0,yes\n"
        http.post("/feedback", content=table, headers=CSV).raise_for_status()
        http.post("/feedback", json={"ids": ["18.00"], "targets": ["yes"]}).raise_for_status()
        for id in (19.0, Decimal("20.00")):
            http.post("/feedback", **parquet(id)).raise_for_status()
        report = http.get("/models/churn/monitor").json()
    assert (report["labelled"], report["unmatched"]) == (5, 2)


@pytest.mark.parametrize(
    ("text", "length"),
    [
        ("2026-03-02", DAY),
        ("2026-03-02T09+01:00", HOUR),
        ("2026-03-02 09:00", MINUTE),
        ("2026-03-02T09:00-05:00", MINUTE),
        ("2026-03-02T09:00:00Z", SECOND),
        ("20260302T090000", SECOND),
        ("2026-03-02T09:00:00.075Z", 1000),
        ("2026-03-02T09:00:00.075882123Z", 1),
    ],
)
def test_a_time_takes_in_all_that_it_names(text, length):
    assert read_last_moment(text, "") == read_time(text, "") + length - 1


def test_an_outcome_that_is_sent_again_keeps_its_arrival(database):
    def standing():
        return [(record.target, record.arrived) for record in ledger.records()]

    with open_ledger(database) as ledger:
        add_records(ledger.database, [new_record("a", day(0), 0)])
        for number, target in enumerate(["no", "no", "yes", "yes", "no", "no", "no", "no"]):
            ledger.label(["a", "a"], [target] * 2, day(2 * number + 1))
            assert standing() == [(target, day(min(4 * (number // 2), 8) + 1))]

        # The last was no repeat after all, but the outcome of a prediction that was still waiting.
        add_records(ledger.database, [new_record("a", day(14), 1)])
        assert standing() == [("no", day(9)), ("no", day(15))]
