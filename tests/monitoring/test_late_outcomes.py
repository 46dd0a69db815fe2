"""The monitor when outcomes come late, by class, or never. The benchmark has more runs."""

import numpy as np
import pytest

from benchmarks.late_outcomes import REPORTINGS, STRENGTHS, draw, simulate, train
from tests.ledger import at, day, open_ledger
from votary.evaluation.late_outcomes import Arrivals
from votary.support.times import DAY


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return {
        kind: train(strength, 0, tmp_path_factory.mktemp(kind))
        for kind, strength in STRENGTHS.items()
    }


def run(models, kind, name, sqlite, decay_day, asked):
    place = (models[kind], STRENGTHS[kind], REPORTINGS[name], sqlite)
    return simulate(
        *place, seed=0, decay_day=decay_day, days=max(asked) + 1, is_asked=asked.__contains__
    )


def test_a_decay_is_found_though_some_outcomes_never_come(models, sqlite):
    reports = run(models, "strong", "bad first, 5 % lost", sqlite, 28, [48, 76])
    # On day 48 the first month is settled and sound, but the second already looks bad.
    assert [report.status for report in reports.values()] == ["alarm", "alarm"]
    assert reports[76].served["rows"] == pytest.approx(0.95 * 800, abs=20)
    assert "records of 2026-03-30" in reports[76].headline
    with open_ledger(sqlite, "loans") as ledger, at(day(77)):
        assert ledger.report(models["strong"]).worse


@pytest.mark.parametrize("name", ["bad sooner, 30 % lost", "good sooner, 5 % lost"])
def test_a_weak_sound_model_gets_no_verdict_until_its_outcomes_are_in(models, sqlite, name):
    reports = run(models, "weak", name, sqlite, 999, [20, 90])
    assert [report.status for report in reports.values()] == ["too_few", "ok"]


@pytest.mark.parametrize(("name", "worse"), [("most good lost", False), ("alike, 60 % lost", True)])
def test_reporting_by_class_is_told_from_a_weak_model_s_decay(models, sqlite, name, worse):
    reports = run(models, "weak", name, sqlite, 28 if worse else 999, [34, 69])
    assert any(report.worse for report in reports.values()) == worse


def test_a_model_that_has_turned_round_is_not_excused_by_missing_outcomes(models, sqlite):
    table = draw(2000, -2, 0.5, np.random.default_rng(0))
    with open_ledger(sqlite, "loans") as ledger:
        ledger.serve(models["weak"], table, range(2000), day(0))
        ledger.label(range(400), table["bad"][:400], day(1))
        assert ledger.report(models["weak"]).worse


@pytest.mark.parametrize(("bad_days", "least", "most"), [(40, 0, 3), (30, 95, 100)])
def test_delays_are_seldom_taken_to_depend_on_the_class_when_they_do_not(bad_days, least, most):
    found = 0
    for seed in range(100):
        random = np.random.default_rng(seed)
        made = np.sort(random.integers(100 * DAY, size=2000))
        # The class becomes commoner, and of the young records only short delays are known.
        is_bad = random.random(2000) < np.linspace(0.1, 0.5, 2000)
        arrived = made + random.integers(np.where(is_bad, bad_days, 40) * DAY)
        arrivals = Arrivals(made, arrived, is_bad.astype(float), are_classes=True)
        found += arrivals[arrived < 100 * DAY].depend_on_outcome()
    assert least <= found <= most


@pytest.mark.parametrize(
    ("target", "name", "asked"),
    [
        ("values", "bad first, 5 % lost", 13),
        ("values", "most good lost", 6),
        ("three classes", "good sooner, 5 % lost", 13),
    ],
)
def test_the_first_kind_of_outcome_to_come_is_no_alarm(tmp_path, sqlite, target, name, asked):
    strength = STRENGTHS["weak"]
    place = (train(strength, 0, tmp_path, target), strength, REPORTINGS[name], sqlite)
    reports = simulate(
        *place, seed=0, decay_day=999, days=asked + 1, is_asked=asked.__eq__, target=target
    )
    assert reports[asked].status == "too_few"
