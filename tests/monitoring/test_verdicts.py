"""The monitor's status, where the truth is known."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import votary
from benchmarks import levels
from tests.ledger import at, day, open_ledger
from tests.samples import houses
from votary.evaluation.fair_sample import Sampling
from votary.monitoring.assessment.selection import Selection, find_selection
from votary.store import Store
from votary.support.times import DAY, now, show_time

IDS = np.arange(1500)


def loans(rows=1500, seed=1, effect=1.5):
    random = np.random.default_rng(seed)
    debt, income = random.normal(size=(2, rows)).round(4)
    defaults = random.random(rows) < expit(effect * debt - 0.5 * income - 1.5)
    return pl.DataFrame({"debt": debt, "income": income, "bad": np.where(defaults, "yes", "no")})


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loans")
    votary.train(loans(seed=0), "bad", members="linear", jobs=1).save("loans", folder)
    return Store(folder)


@pytest.fixture
def check(command, store, sqlite):
    place = ("--database", sqlite, "--models", store.root)
    return lambda *options: command("monitor", "loans", "--check", *place, *options)


def test_bad_outcomes_that_come_late_fail_last_week_s_check(ledger, model, check):
    table = loans(effect=0)
    ledger.serve(model, table, IDS.tolist(), now() - 30 * DAY)
    quiet = check("--since", "7d")
    assert (quiet.status, quiet.out.startswith("No verdict")) == (0, True)

    ledger.label(IDS, table["bad"], now() - 1)
    brief, full = check("--since", "7d"), check("--since", "7d", "--full")
    assert (brief.status, brief.out.startswith("Alarm")) == (1, True)
    assert all(words in brief.out for words in ("Precision", "Recall", "within 30 days"))
    assert (len(brief.out.splitlines()) < 10, "linear" in full.out) == (True, True)


def test_a_class_that_grows_rarer_is_an_alarm_although_the_loss_falls(ledger, model):
    table = loans()
    outcomes = np.where(IDS % 2, "no", table["bad"])
    ledger.serve(model, table, IDS.tolist(), day(0))
    ledger.label(IDS, outcomes.tolist(), day(1))
    report = ledger.report(model)
    assert (report.status, report.worse) == ("alarm", False)
    assert report.level_off.actual == pytest.approx(np.mean(outcomes == "yes"))
    assert "gives 'yes' is too high" in report.headline


@pytest.mark.parametrize("kind", levels.KINDS)
def test_how_often_a_level_is_called_off(kind):
    assert levels.Case(kind, rows=2000).alarms(runs=100) <= 0.01
    assert levels.Case(kind, rows=2000, factor=0.5).alarms(runs=50) >= 0.9


def test_a_threshold_is_scored_as_it_was_served(ledger, model):
    table = loans()
    for number, threshold in enumerate((0.2, 0.999)):
        said = ledger.serve(model, table, IDS.tolist(), day(number), threshold=threshold)
        ledger.label(IDS, table["bad"], day(number))
        report = ledger.report(model, day(number))
        recall = np.mean(said.predictions[table["bad"] == "yes"] == "yes")
        assert report.served["recall"] == pytest.approx(recall)
        assert report.status == ("ok" if recall else "alarm")
    assert recall == 0


def test_served_quantiles_are_recorded_and_scored(sqlite, tmp_path):
    options = {"members": "linear", "quantile": 0.9, "jobs": 1}
    votary.train(houses(), "price", **options).save("houses", tmp_path)
    model = Store(tmp_path).load("houses")
    table = houses(200, seed=1)
    with open_ledger(sqlite, "houses") as ledger:
        high = ledger.serve(model, table, range(200), day(0)).quantiles["0.9"]
        ledger.label(range(200), table["price"], day(1))
        assert ledger.records()[0].to_json()["quantiles"] == {"0.9": high[0]}
        share_below = np.mean(table["price"].to_numpy() <= high)
        assert ledger.report(model).served["below_0.9"] == share_below


def test_there_is_no_all_clear_without_evidence(ledger, model, check):
    table = loans()
    assert ledger.report(model).status == "too_few"
    ledger.serve(model, table[:29], range(29), day(0))
    assert ledger.report(model).status == "too_few"
    assert "No drift" not in check().out
    ledger.serve(model, table, IDS.tolist(), day(0))
    report = ledger.report(model)
    assert (report.status, report.served, "no outcomes" in report.headline) == ("ok", None, True)
    assert report.estimated["log_loss"] == pytest.approx(report.expected[0]["log_loss"], rel=0.1)
    ledger.label([f"loan {id}" for id in IDS], table["bad"], day(1))
    report = ledger.report(model)
    assert (report.status, report.unmatched) == ("unreadable", 1500)
    assert check().status == 2


def test_rows_that_the_version_cannot_read_fail_the_check(ledger, model, check):
    new, _ = ledger.answer(model, loans(40), range(40), day(0))
    new.records[:] = [record._replace(cells='{"debt": 1}') for record in new.records]
    ledger.write(new)
    result = check()
    assert (result.status, "cannot read 40 of 40" in result.out) == (2, True)
    assert "No drift" not in result.out


def test_harder_cases_raise_the_alarm_without_outcomes(ledger, model):
    table = loans(4000).filter((pl.col("debt") - 1).abs() < 0.7)
    ledger.serve(model, table, range(len(table)), day(0))
    report = ledger.report(model)
    assert (report.status, report.estimated_worse, report.worse) == ("alarm", True, False)


def test_a_number_that_is_given_again_is_another_version(ledger, model):
    table = loans()
    ledger.serve(model, table, IDS.tolist(), day(0))
    ledger.label(IDS, table["bad"], day(1))
    again = replace(model, record=model.record | {"created": show_time(day(2))})
    old, new = ledger.report(model), ledger.report(again)
    assert (old.scored, new.scored, new.served) == (1500, 0, old.served)


def test_training_rows_neither_flatter_a_version_nor_hide_its_decay(ledger, model):
    table = loans(seed=0)
    ledger.serve(model, table, IDS.tolist(), day(0))
    ledger.label(IDS, table["bad"], day(0))
    assert ledger.report(model).served is None
    ledger.label(IDS, table["bad"].shuffle(0), day(1))
    assert ledger.report(model).worse


@pytest.mark.parametrize(("effect", "status"), [(1.5, "ok"), (0, "alarm")])
def test_outcomes_of_only_the_approved_are_judged_by_calibration(ledger, model, effect, status):
    table = loans(effect=effect)
    approved = ledger.serve(model, table, IDS.tolist(), day(0)).probabilities[:, 1] < 0.2
    ledger.label(IDS[approved], table["bad"].filter(approved), day(1))
    report = ledger.report(model)
    assert (report.fair_sample, report.status) == (False, status)


def test_defaults_that_come_first_decide_nothing_until_some_records_are_settled(ledger, model):
    table = loans()
    ledger.serve(model, table, IDS.tolist(), day(30))
    known = (table["bad"] == "yes").to_numpy() | (IDS % 7 == 0)
    ledger.label(IDS[known], table["bad"].filter(known), day(31))
    report = ledger.report(model)
    assert (report.status, "no fair sample" in report.headline) == ("too_few", True)

    older = loans(500, seed=2)
    ledger.serve(model, older, range(2000, 2500), day(0))
    ledger.label(range(2000, 2500), older["bad"], day(31))
    with at(day(32)):
        report = ledger.report(model)
    assert (report.status, report.served["rows"]) == ("ok", 500)
    assert "records of 2026-03-02" in report.headline

    # The old records do not stand for the later ones, once those have had as long.
    with at(day(70)):
        report = ledger.report(model)
    assert (report.status, "a random sample" in report.headline) == ("too_few", True)


@pytest.mark.parametrize(("effect", "status"), [(1.5, "ok"), (0, "alarm")])
def test_last_week_is_judged_though_defaults_are_known_sooner(ledger, model, effect, status):
    for week in range(5):
        table = loans(300, seed=week + 1, effect=effect)
        ids = IDS[:300] + 300 * week
        is_bad = (table["bad"] == "yes").to_numpy()
        ledger.serve(model, table, ids.tolist(), day(7 * week))
        ledger.label(ids[is_bad], table["bad"].filter(is_bad), day(7 * week + 1))
        ledger.label(ids[~is_bad], table["bad"].filter(~is_bad), day(7 * week + 15))
    report = ledger.report(model, day(28), day(35))
    assert (report.status, report.served["rows"] >= 290) == (status, True)


@pytest.mark.parametrize(("all_are_known", "status"), [(True, "alarm"), (False, "too_few")])
def test_outcomes_of_one_class_are_no_all_clear(ledger, model, all_are_known, status):
    table = loans(400)
    ledger.serve(model, table, range(400), day(0))
    known = np.flatnonzero((table["bad"] == "yes").to_numpy() | all_are_known)
    ledger.label(known, ["yes"] * len(known), day(1))
    assert ledger.report(model).status == status


@pytest.mark.parametrize("spread", [1, 3])
def test_the_kind_of_selection_is_seldom_mistaken(spread):
    found = {kind: Counter() for kind in Selection}
    for seed in range(100):
        random = np.random.default_rng(seed)
        chances = expit(spread * (random.normal(size=2000) - 1))
        defaults, luck = random.random((2, 2000))
        labelled = {
            Selection.FAIR: luck < 0.4,
            Selection.BY_ANSWER: (chances < 0.3) & (luck < 0.8),
            Selection.UNKNOWN: (defaults < chances) | (luck < 0.15),
        }
        outputs = np.column_stack([1 - chances, chances])
        for kind, is_labelled in labelled.items():
            found[kind][find_selection(Sampling(outputs, is_labelled))] += 1
    assert all(found[kind][kind] >= 96 for kind in Selection), found


def test_groups_are_those_of_evaluate_and_need_no_outcomes(ledger, model, store, check):
    table = loans().with_columns(sex=pl.when(pl.col("debt") > 0.5).then(pl.lit("m")))
    said = ledger.serve(model, table, IDS.tolist(), day(0)).predictions == "yes"
    is_male = table["sex"].is_not_null().to_numpy()
    groups = ledger.report(model, by="Sex").groups
    assert (groups["m"]["rows"], groups["m"]["scored"]) == (is_male.sum(), 0)
    assert groups[""]["flag_rate_ratio"] == pytest.approx(
        said[~is_male].mean() / said[is_male].mean()
    )

    ledger.label(IDS, table["bad"], day(1))
    groups = json.loads(check("--by", "sex", "--json").out)["groups"]
    evaluated = votary.load("loans", store.root).evaluate(table, by="sex")["groups"]
    for value, group in evaluated.items():
        assert groups[value] == pytest.approx(group | {"scored": group["rows"]})
    is_good = (table["bad"] == "no").to_numpy()
    assert groups["m"]["false_positive_rate"] == pytest.approx(said[is_male & is_good].mean())
    assert "(1.00)" in check("--by", "sex").out
    assert "No record has the column 'age'" in check("--by", "age").err


def test_times_that_just_miss_their_predictions_decide_nothing(ledger, model):
    for month in (0, 30):
        table = loans(300, seed=month + 1)
        ledger.serve(model, table, range(300), day(month + 0.4))
        ledger.label(range(300), table["bad"], day(month + 20), about=day(month))
        report = ledger.report(model, day(month + 14))
        assert (report.status, report.mistimed) == ("unreadable", 1)
        assert "just before a prediction" in report.headline
    ledger.label(range(300), loans(300)["bad"], day(60), about=day(1))
    ledger.label(range(300), table["bad"], day(60), about=day(31))
    assert ledger.report(model).served["rows"] == 600
    assert (ledger.report(model, day(59)).status, ledger.report(model).mistimed) == ("ok", 0)


def test_outcomes_that_mostly_match_nothing_are_no_all_clear(ledger, model):
    table = loans(600)
    ledger.serve(model, table, range(600), day(0))
    ledger.label([id if id % 4 == 0 else f"loan {id}" for id in range(600)], table["bad"], day(1))
    report = ledger.report(model)
    assert (report.status, "450 outcomes matched no record" in report.headline) == (
        "unreadable",
        True,
    )

    # A whole file that is sent again has few strays, though they alone are new.
    for number in (2, 9):
        ledger.label([*range(600), "stray"], [*table["bad"], "no"], day(number))
    report = ledger.report(model, day(7))
    assert (report.labelled, report.unmatched, report.mostly_unmatched) == (0, 1, False)


def test_a_surplus_of_outcomes_is_no_fault_if_the_records_get_theirs(ledger, model):
    table = loans(200)
    ledger.serve(model, table, range(200), day(0))
    ledger.serve(model, loans(300, seed=2), range(1000, 1300), day(29))
    ledger.label(range(700), [*table["bad"], *["no"] * 500], day(30))
    report = ledger.report(model, day(25))
    assert (report.status, report.labelled, report.unmatched) == ("ok", 200, 500)
