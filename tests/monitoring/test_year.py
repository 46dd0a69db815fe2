"""A simulated year, in which one real decay must be the only alarm."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import votary
from tests.ledger import day, open_ledger
from votary.store import Store
from votary.support.times import show_time

CUSTOMERS = 800  # A quarter of them is scored each week, so each one every 28 days.
NEW_COLUMN_WEEK = 20
DECAY_WEEKS = range(36, 40)
DELAY = 29  # Days. So an outcome arrives after its customer has been scored again.


def month_of(customers, seed, *, has_decayed=False):
    """One month of some customers, who keep much of their habits from month to month."""
    habits = np.random.default_rng(1).normal(size=(10_000, 3))[customers]
    random = np.random.default_rng(seed)
    use, spend, complaints = (0.8 * habits + 0.6 * random.normal(size=habits.shape)).round(4).T
    risk = (0.5 if has_decayed else -1.5) * use + spend + 2 * complaints - 1
    churn = np.where(risk > random.logistic(size=len(risk)), "yes", "no")
    return pl.DataFrame({"use": use, "spend": spend, "complaints": complaints, "churn": churn})


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Two models without the telling column `complaints`, and two with it."""
    folder = tmp_path_factory.mktemp("year")
    for number in range(4):
        table = month_of(np.arange(1000) + 1000 * (number + 1), seed=100 + number)
        table = table.drop("complaints") if number < 2 else table
        votary.train(table, "churn", members="linear", jobs=1).save(f"model {number}", folder)
    return [Store(folder).load(f"model {number}") for number in range(4)]


def version_of_night(trained, night):
    model = trained[2 * (night >= 7 * NEW_COLUMN_WEEK) + night % 2]
    record = model.record | {"created": show_time(day(night - 0.1))}
    return replace(model, name="churn", version=night + 1, record=record)


def test_the_decay_is_the_only_alarm(trained, database):
    random = np.random.default_rng(0)
    pending = []
    reports = {}
    with open_ledger(database) as ledger:
        for week in range(53):
            today = 7 * week
            model = version_of_night(trained, today)
            while pending and pending[0][2] < day(today):
                ledger.label(*pending.pop(0))
            if week and week % 4 == 0:
                reports[week] = ledger.report(model, day(today - 28), day(today))

            ids = np.arange(week % 4, CUSTOMERS, 4)
            table = month_of(ids, seed=week, has_decayed=week in DECAY_WEEKS)
            sent = table.drop("complaints") if week < NEW_COLUMN_WEEK else table
            ledger.serve(model, sent, ids.tolist(), day(today))
            known = random.random(len(ids)) < 0.7
            pending.append(
                (ids[known], table["churn"].filter(known), day(today + DELAY), day(today))
            )
        year = ledger.report(model)

    statuses = {week: report.status for week, report in reports.items() if report.status != "ok"}
    assert statuses == {NEW_COLUMN_WEEK: "unreadable", 44: "alarm"}
    assert all(report.served["rows"] > 500 for week, report in reports.items() if week > 4)
    assert (reports[44].worse, reports[44].drift, reports[44].estimated_worse) == (True, [], False)
    assert reports[44].delay.median == DELAY * 86_400

    # Each answer is held to its own version, although the new column has made the model far better.
    assert (year.rows, year.unmatched, year.served["rows"]) == (53 * 200, 0, year.labelled)
    first, last = year.periods[0], year.periods[23]
    assert (first.versions, last.versions) == ([1, 8], [323, 330])
    assert first.promised["log_loss"] > 1.25 * last.promised["log_loss"]
    for period in (first, last):
        assert period.served["log_loss"] == pytest.approx(period.promised["log_loss"], rel=0.2)
        assert period.estimated["log_loss"] == pytest.approx(period.promised["log_loss"], rel=0.1)
