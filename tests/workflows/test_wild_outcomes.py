"""One mistyped outcome neither hides a decay nor decides between versions."""

import numpy as np
import polars as pl
import pytest

import votary
from benchmarks import wild_targets
from tests.ledger import day, open_ledger
from tests.samples import houses
from votary.evaluation.outcomes import Outcomes
from votary.evaluation.wild_targets import find_wild_outcomes
from votary.options import ReadOptions
from votary.store import Store
from votary.support.times import now
from votary.workflows.reweight import reweight_on_file
from votary.workflows.trial import TableTrial

LEFT_OUT = "The scores leave out 1 outcome so far beyond the others"


def priced(factor, wild_price=None, seed=1):
    table = houses(200, seed).with_columns(pl.col("price") * factor)
    if wild_price is not None:
        table[190, "price"] = wild_price
    return table


@pytest.mark.parametrize(
    ("factor", "wild_price", "status"),
    [(1, 999_999_999_999, "ok"), (1, 9e12, "too_few"), (1.3, 9e12, "alarm")],
)
def test_the_monitor_judges_by_the_other_outcomes(models, sqlite, factor, wild_price, status):
    model = Store(models).load("houses")
    table = priced(factor, wild_price)
    with open_ledger(sqlite, "houses") as ledger:
        ledger.serve(model, table, [f"h{row}" for row in range(200)], day(0))
        ledger.label([f"h{row}" for row in range(200)], table["price"], day(1))
        report = ledger.report(model)
    assert (report.status, report.served["rows"], report.scored) == (status, 199, 199)
    assert any(LEFT_OUT in note and "'h190'" in note for note in report.notes)


@pytest.fixture(scope="module")
def too_high():
    return votary.train(priced(1.3, seed=2), "price", members="linear", jobs=1)


def test_a_version_does_not_win_by_answering_higher(models, too_high):
    current = Store(models).load("houses")
    evidence = TableTrial(priced(1, 9e12), ReadOptions())(current, too_high._stored)
    assert not evidence.is_better
    assert "worse, beyond noise" in evidence.statement
    [warning] = evidence.warnings
    assert warning.statement.startswith(LEFT_OUT)
    assert warning.statement.endswith("counting from 0: 190.")


@pytest.mark.parametrize(("price", "is_better"), [(999_999_999_999, True), (9e12, False)])
def test_many_large_outcomes_that_may_be_real_bar_the_lower_version(
    models, too_high, price, is_better
):
    table = priced(1)
    table[list(range(18)), "price"] = price
    evidence = TableTrial(table, ReadOptions())(too_high._stored, Store(models).load("houses"))
    assert (evidence.is_better and not evidence.objections) == is_better


def test_a_rollout_is_not_won_by_answering_higher(own_models, sqlite, too_high):
    place = {"models": own_models, "database": sqlite}
    version = too_high.save("houses", own_models, promote=False)
    votary.rollout("houses", version, shadow=True, **place)
    table = priced(1, 9e12)
    with open_ledger(sqlite, "houses") as ledger:
        ledger.serve(Store(own_models).load("houses"), table, range(200), now())
        ledger.label(range(200), table["price"], now())
    result = votary.rollout("houses", decide=True, **place)
    assert (result["status"], result["race"]["scored"]) == ("worse", 199)
    assert any(LEFT_OUT in warning for warning in result["warnings"])


def test_reweighting_learns_from_the_other_outcomes(own_models, tmp_path):
    priced(1.3, 9e12).write_csv(tmp_path / "new.csv")
    result = reweight_on_file(Store(own_models), "houses", tmp_path / "new.csv", ReadOptions())
    assert result.is_better
    assert LEFT_OUT in result.rows.warnings[-1].statement


def test_evaluating_names_the_row(models):
    [warning] = votary.load("houses", models).evaluate(priced(1, 9e12))["warnings"]
    assert (warning["row"], warning["column"]) == (190, "price")


def test_an_outcome_that_a_version_foresaw_is_not_wild():
    outcomes = Outcomes(priced(1, 9e12)["price"].to_numpy())
    assert find_wild_outcomes(outcomes, np.array([3e5])).sum() == 1
    assert find_wild_outcomes(outcomes, np.array([3e5, 2e12])).sum() == 0


@pytest.mark.parametrize("name", wild_targets.TARGETS)
def test_real_outcomes_are_seldom_left_out(name):
    draw = wild_targets.TARGETS[name]
    random = np.random.default_rng(0)
    runs = [find_wild_outcomes(Outcomes(draw(random, 500)), draw(random, 500)) for _ in range(100)]
    assert np.any(runs, axis=1).mean() <= (0.1 if "no mean" in name else 0.01)
