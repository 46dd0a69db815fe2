"""How often the monitor is wrong when nobody gives it a window, or the outcomes' times.

    python -m benchmarks.unattended weeks [--runs 40]
    python -m benchmarks.unattended pairs [--runs 40]

`weeks` records half a sound year, and then a week in which 1.5 is added to the true log odds.
`pairs` scores the same customers again and again, and sends their outcomes without times.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

from benchmarks.late_outcomes import DECAY, draw, train
from tests.ledger import Ledger, day, open_ledger
from votary.monitoring.assessment.earlier import fit_earlier_rows
from votary.records import History
from votary.store import StoredModel

SOUND_WEEKS = 26
WEEKLY_ROWS = 150
CUSTOMERS = 400
# The times that each customer is scored, the correlation of one row with the next, and by how many
# scorings a late outcome is late.
SCHEDULES = {"monthly": (4, 0.8, 1), "monthly, steady rows": (4, 0.97, 1), "weekly": (8, 0.95, 4)}


def record_week(
    ledger: Ledger, model: StoredModel, week: int, table: pl.DataFrame, first_id: int
) -> None:
    ids = range(first_id, first_id + len(table))
    ledger.serve(model, table, ids, day(7 * week))
    ledger.label(ids, table["bad"], day(7 * week + 0.5))


def count_alarms(ledger: Ledger, model: StoredModel, seed: int) -> Counter[str]:
    """Count the alarms before and after a bad week, with no window and with one over everything."""
    random = np.random.default_rng([seed, 1])
    counts: Counter[str] = Counter()
    for week in range(SOUND_WEEKS + 1):
        is_bad = week == SOUND_WEEKS
        table = draw(WEEKLY_ROWS, 1, DECAY * is_bad, random)
        record_week(ledger, model, week, table, week * WEEKLY_ROWS)
        if week >= SOUND_WEEKS - 1:
            report = ledger.report(model)
            when = "after the bad week" if is_bad else "before it"
            counts[f"{when}, in all"] += report.status == "alarm"
            counts[f"{when}, by the whole"] += report.status == "alarm" and not report.lately
    return counts


def score_repeatedly(
    ledger: Ledger, model: StoredModel, schedule: str, seed: int, *, is_late: bool
) -> list[pl.DataFrame]:
    """Score customers whose rows wander, and return each round's rows with their true outcomes."""
    rounds, likeness, lateness = SCHEDULES[schedule]
    random = np.random.default_rng([seed, 2])
    habits = random.normal(size=(2, CUSTOMERS))
    tables = []
    for number in range(rounds):
        habits = likeness * habits + np.sqrt(1 - likeness**2) * random.normal(size=habits.shape)
        debt, income = habits.round(4)
        is_bad = random.random(CUSTOMERS) < expit(1.3 * debt - income - 1.6)
        table = pl.DataFrame({"debt": debt, "income": income, "bad": np.where(is_bad, "yes", "no")})
        tables.append(table)
        ledger.serve(model, table, range(CUSTOMERS), day(28 * number))
        known = number - lateness * is_late
        if known >= 0:
            ledger.label(range(CUSTOMERS), tables[known]["bad"], day(28 * number + 1))
    return tables


def count_mispaired(folder: str, model: StoredModel, seed: int) -> Counter[str]:
    """Count the schedules whose outcomes are said to fit earlier rows."""
    counts: Counter[str] = Counter()
    for schedule in SCHEDULES:
        for is_late in (False, True):
            case = f"{schedule}, {'late' if is_late else 'in time'}"
            with open_ledger(f"{folder}/{case}.db", model.name) as ledger:
                score_repeatedly(ledger, model, schedule, seed, is_late=is_late)
                with ledger.database.reading() as connection:
                    counts[case] += fit_earlier_rows(History(connection, model.name), model)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["weeks", "pairs"])
    parser.add_argument("--runs", type=int, default=40)
    arguments = parser.parse_args()
    total: Counter[str] = Counter()
    for seed in range(arguments.runs):
        with tempfile.TemporaryDirectory() as folder:
            model = train(1, seed, Path(folder))
            if arguments.study == "pairs":
                total.update(count_mispaired(folder, model, seed))
                continue
            with open_ledger(f"{folder}/records.db", model.name) as ledger:
                total.update(count_alarms(ledger, model, seed))
    for case, count in total.items():
        print(f"{case}: {count} of {arguments.runs}")


if __name__ == "__main__":
    main()
