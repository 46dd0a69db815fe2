"""Starting, stopping and deciding a rollout."""

import json

import polars as pl
import pytest

import votary
from tests.ledger import at, open_ledger
from tests.rollouts.versions import BETTER, CURRENT, NEEDS_AGE, OTHER_CLASSES, SHUFFLED
from tests.samples import customers
from tests.storing import promote
from votary.store import Challenger, Store
from votary.support.times import DAY, now
from votary.workflows.rollout import race, replay


@pytest.fixture
def run(command, store, sqlite):
    return lambda *words: command("rollout", "churn", *words, "--models", store)


@pytest.fixture
def traffic(store, sqlite):
    """Records a table's rows as the current version answers them, and their outcomes."""
    with open_ledger(sqlite) as ledger:
        ledger.database.ping()

        def record(table, ids=None, moment=None, *, is_run=True):
            ids = range(len(table)) if ids is None else ids
            moment = moment or now()
            ledger.serve(Store(store).load("churn"), table, ids, moment)
            ledger.label(ids, table["churn"], max(moment, now()))
            if is_run:
                run_challenger(ledger, store, table)

        yield record


def run_challenger(ledger, store, table):
    version = Store(store).state("churn").challenger.version
    ledger.shadow(Store(store).load("churn", version), table, now())


def events(store):
    return [event for event in Store(store).state("churn").events if event.action == "rollout"]


def test_a_better_challenger_is_promoted_once_there_is_evidence(run, traffic, store, sqlite):
    decide = ("--decide", "--database", sqlite)
    assert run(BETTER, "--shadow", "--reason", "More rows").status == 0
    assert run(*decide).status == 1
    traffic(customers(12, seed=1))
    thin = run(*decide)
    assert (thin.status, "too few to judge" in thin.out) == (1, True)
    assert len(events(store)) == 1

    traffic(customers(600, seed=2), range(100, 700))
    assert "Better. Log loss on 612 outcomes" in run("--database", sqlite).out
    assert Store(store).current("churn") == CURRENT
    decided = run(*decide, "--json")
    result = json.loads(decided.out)
    assert (decided.status, result["action"], result["current"]) == (0, "promoted", BETTER)
    assert result["race"]["gain"] > result["race"]["margin"] > 0
    started, promoted = events(store)
    assert (started.reason, started.detail) == ("More rows", "Started as a shadow.")
    assert (promoted.current, promoted.gate[:16]) == (BETTER, "Passed. Log loss")
    again = run(*decide)
    assert (again.status, again.out) == (1, "churn has no rollout.\n")


def test_a_worse_challenger_is_stopped(rollout, traffic, store):
    promote(Store(store), "churn", BETTER)
    rollout(CURRENT, share=0.5)
    traffic(customers(600, seed=2))
    result = rollout(decide=True)
    assert (result["action"], result["status"], result["current"]) == ("stopped", "worse", BETTER)
    assert Store(store).state("churn").challenger is None
    assert "worse, beyond noise" in events(store)[-1].gate


def test_outcomes_of_earlier_predictions_decide_nothing(rollout, traffic, store, sqlite):
    rollout(BETTER, shadow=True)
    first = customers(600, seed=2)
    with open_ledger(sqlite) as ledger:
        ledger.serve(Store(store).load("churn"), first, range(600), now() - DAY)
    others = customers(60, seed=3).with_columns(first["churn"][:60])
    traffic(pl.concat([others, first[60:]]))
    with pytest.raises(votary.VotaryError, match="earlier rows"):
        rollout(decide=True)
    assert Store(store).current("churn") == CURRENT


def test_a_better_challenger_that_would_break_callers_is_held_back(rollout, traffic):
    assert "only `votary promote`" in rollout(NEEDS_AGE, shadow=True)["warnings"][0]
    traffic(customers(600, seed=2).with_columns(age=40))
    result = rollout(decide=True)
    assert (result["action"], result["status"], result["current"]) == (None, "held_back", CURRENT)
    assert "better, beyond noise" in result["reason"]
    assert "needs the column 'age'" in result["reason"]


@pytest.mark.parametrize("part", [{"shadow": True}, {"share": 0.5}])
def test_a_challenger_that_no_server_has_run_is_held_back(rollout, traffic, part):
    rollout(BETTER, **part)
    traffic(customers(300, seed=2), is_run=False)
    result = rollout(decide=True)
    assert (result["status"], result["current"]) == ("held_back", CURRENT)
    assert "No server has run it" in result["reason"]


def test_a_challenger_does_not_choose_its_own_yardstick(rollout, traffic, store):
    table = customers(400)
    for cost, is_current in ((10, True), (0.2, False)):
        model = votary.train(table, "churn", members="linear", cost={"yes": cost}, jobs=1)
        version = model.save("churn", store, promote=is_current)
    rollout(version, shadow=True)
    traffic(customers(600, seed=2))
    result = rollout(decide=True)
    assert (result["status"], result["action"]) == ("held_back", None)
    assert "It leads by its own costs" in result["reason"]
    assert f"those of version {version} judge" in result["warnings"][0]
    with pytest.warns(UserWarning, match="own costs|version judge") as caught:
        model.save("churn", store, promote_if_better=customers(600, seed=2))
    assert "It leads by its own costs" in str(caught[0].message)


def test_versions_that_name_their_classes_differently_are_not_judged(rollout, traffic, store):
    rollout(OTHER_CLASSES, shadow=True)
    traffic(customers(100, seed=2))
    assert "only one class in common" in rollout(decide=True)["reason"]
    as_flags = customers(100).with_columns(pl.col("churn").replace({"no": "stay", "yes": "go"}))
    model = votary.train(as_flags, "churn", members="linear", jobs=1)
    with pytest.raises(votary.VotaryError, match="cannot be compared"):
        rollout(model.save("churn", store, promote=False), shadow=True)


def test_outcomes_of_rows_that_the_challenger_cannot_read_are_not_denied(rollout, traffic):
    rollout(NEEDS_AGE, shadow=True)
    traffic(customers(50, seed=2), is_run=False)
    assert "can be scored by both versions" in rollout()["reason"]


def test_only_new_rows_since_the_start_are_evidence(rollout, traffic):
    rollout(BETTER, shadow=True)
    traffic(customers(600, seed=2), moment=now() - DAY)
    assert rollout(decide=True)["race"]["labelled"] == 0
    traffic(customers(400), range(1000, 1400))
    result = rollout(decide=True)
    assert (result["action"], "trained on" in result["reason"]) == (None, True)


@pytest.mark.parametrize("named_by", ["id", "column"])
def test_a_customer_counts_once(rollout, traffic, named_by):
    rollout(BETTER, shadow=True)
    people = customers(20, seed=4)
    for visit in range(8):
        table = people.with_columns(pl.col("months").shuffle(visit), pl.col("spend") + visit)
        if named_by == "id":
            traffic(table)
        else:
            orders = range(20 * visit, 20 * visit + 20)
            traffic(table.with_columns(customer_id=pl.int_range(20)), orders)
    assert "160 rows, which by their groups count as 20" in rollout(decide=True)["reason"]


def test_a_few_shops_do_not_group_the_rows(rollout, traffic):
    rollout(BETTER, shadow=True)
    traffic(customers(600, seed=2).with_columns(shop_id=pl.int_range(600) % 5, tenant_id=1))
    assert rollout()["status"] == "better"


def test_outcomes_that_come_first_wait_for_the_rest(rollout, store, sqlite):
    rollout(BETTER, shadow=True)
    start = now()
    with open_ledger(sqlite) as ledger:
        for day in range(6):
            table = customers(100, seed=20 + day).with_row_index("id", offset=100 * day)
            ledger.serve(Store(store).load("churn"), table, table["id"], start + day * DAY)
            for label, delay in (("yes", 0), ("no", 3)):
                known = table.filter(churn=label)
                if day + delay < 6:
                    ledger.label(known["id"], known["churn"], start + (day + delay) * DAY)
        run_challenger(ledger, store, table)
    with at(start + 5 * DAY):
        result = rollout()
    assert (result["race"]["scored"], result["status"]) == (300, "better")
    assert "must wait for the rest" in result["reason"]


def test_many_records_are_sampled(rollout, store, database, monkeypatch):
    monkeypatch.setattr(replay, "MAX_LABELLED", 300)
    monkeypatch.setattr(replay, "MAX_UNLABELLED", 100)
    rollout(BETTER, shadow=True)
    table = customers(1200, seed=2)
    with open_ledger(database) as ledger:
        ledger.serve(Store(store).load("churn"), table, range(1200), now())
        ledger.label(range(0, 1200, 2), table["churn"][::2], now())
        run_challenger(ledger, store, table)
    result = rollout(database=database)
    assert (result["race"]["rows"], result["race"]["labelled"]) == (1200, 600)
    assert (result["status"], result["race"]["scored"]) == ("better", pytest.approx(300, abs=10))


def test_a_decision_gives_way_to_a_stop_that_comes_first(rollout, traffic, store, monkeypatch):
    rollout(BETTER, shadow=True)
    traffic(customers(600, seed=2))
    judge = race.judge_race

    def judge_while_someone_stops(*arguments):
        rollout(stop=True)
        return judge(*arguments)

    monkeypatch.setattr(race, "judge_race", judge_while_someone_stops)
    assert rollout(decide=True)["action"] is None
    assert Store(store).current("churn") == CURRENT


@pytest.mark.parametrize(
    ("version", "why"), [(SHUFFLED, "no better than chance"), (OTHER_CLASSES, "lacks the class")]
)
def test_the_gate_keeps_a_harmful_version_from_answering(run, rollout, store, version, why):
    assert run(version, "--shadow").status == 0
    refused = run(version, "--share", 0.1)
    assert (refused.status, why in refused.out, "--force" in refused.out) == (1, True, True)
    with pytest.warns(UserWarning, match=f"{why}.*force=True"):
        assert rollout(version, share=0.1)["action"] == "refused"
    assert Store(store).state("churn").challenger.role == "shadow"
    assert events(store)[-1].gate.startswith("Held back.")
    assert run(version, "--share", 0.1, "--force").status == 0
    assert Store(store).state("churn").challenger.share == 0.1


def test_new_terms_keep_the_evidence_and_another_version_does_not(rollout, store):
    long_ago = "2020-01-01T00:00:00+00:00"
    shadow = Challenger(BETTER, since=long_ago)
    Store(store).change("churn", lambda state: state.with_challenger(shadow))
    assert rollout(BETTER, share=0.2)["since"] == long_ago
    assert rollout(BETTER, share=0.2)["action"] is None
    assert rollout(SHUFFLED, shadow=True)["since"] > long_ago
    assert [rollout(stop=True)["action"] for _ in range(2)] == ["stopped", None]
    assert [event.detail for event in events(store)] == [
        "Started as a canary for 20 % of requests.",
        "Started as a shadow. That ends the rollout of version 2.",
        "Stopped.",
    ]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("2", "only to start"),
        ("2 --decide", "only to start"),
        ("--shadow", "Name the version"),
        ("2 --shadow --share 0.1", "one thing"),
        ("2 --share 10", "give --share 0.1"),
        ("2 --share 0", "above 0"),
        ("2 --share nan", "above 0"),
        ("--stop --force", "Leave out --force"),
        ("1 --shadow", "is current"),
        ("9 --shadow", "no version 9"),
        ("--decide", "--database"),
    ],
)
def test_a_bad_order_changes_nothing(run, store, words, message):
    result = run(*words.split())
    assert (result.status, message in result.err) == (2, True)
    assert events(store) == []


def test_a_version_of_another_target_is_refused(own_models):
    version = votary.load("houses", own_models).save("churn", own_models, promote=False)
    with pytest.raises(votary.VotaryError, match="cannot be compared"):
        votary.rollout("churn", version, shadow=True, models=own_models)
