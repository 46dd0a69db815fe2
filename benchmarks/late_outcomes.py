"""How often the monitor is wrong when outcomes come late, by class, or never.

    python -m benchmarks.late_outcomes [--runs 3] [--only NAME ...] [--target KIND]

Each run trains a model, scores 800 new rows every 28 days, and asks the monitor each week about
the last 7 days. From the fifth month on, 1.5 is added to the true log odds. A target of
values is those log odds plus noise, and its values above 0 are reported as the bad class is.
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit, logit

import votary
from tests.ledger import at, day, open_ledger
from votary.monitoring.report import Report
from votary.store import Store, StoredModel
from votary.support.arrays import Booleans, Floats

ROWS = 800
MONTH = 28
DECAY = 1.5
STRENGTHS = {"strong": 1.0, "weak": 0.3}  # Their AUCs are about 0.8 and 0.6.
LONGEST_DELAY = 60
TARGETS = ("two classes", "three classes", "values")


@dataclass(frozen=True)
class Reporting:
    """The least and most days that each class takes to be known, and the share that never is."""

    bad: tuple[int, int]
    good: tuple[int, int]
    bad_lost: float = 0.0
    good_lost: float = 0.0

    def delays(self, is_bad: Booleans, random: np.random.Generator) -> Floats:
        """Draw each outcome's delay in days, which is infinite if it never comes."""
        bad = random.integers(*self.bad, len(is_bad), endpoint=True)
        good = random.integers(*self.good, len(is_bad), endpoint=True)
        is_lost = random.random(len(is_bad)) < np.where(is_bad, self.bad_lost, self.good_lost)
        return np.where(is_lost, np.inf, np.where(is_bad, bad, good))


REPORTINGS = {
    "bad first, 5 % lost": Reporting((2, 24), (45, 45), 0.05, 0.05),
    "bad sooner, 30 % lost": Reporting((2, 24), (5, 60), 0.3, 0.3),
    "good sooner, 5 % lost": Reporting((5, 60), (2, 24), 0.05, 0.05),
    "alike, 60 % lost": Reporting((10, 40), (10, 40), 0.6, 0.6),
    "most good lost": Reporting((3, 3), (3, 3), 0.4, 0.85),
}


def draw(
    rows: int, strength: float, shift: float, random: np.random.Generator, target: str = TARGETS[0]
) -> pl.DataFrame:
    debt, income = random.normal(size=(2, rows)).round(4)
    log_odds = strength * (1.3 * debt - income) - 1.6 + shift
    luck = random.random(rows)
    outcomes = np.where(luck < expit(log_odds), "yes", "no")
    if target == "three classes":
        outcomes = np.where(luck > expit(log_odds + 2.5), "early", outcomes)
    elif target == "values":
        outcomes = (log_odds - logit(luck)).round(4)
    return pl.DataFrame({"debt": debt, "income": income, "bad": outcomes})


def are_bad(outcomes: pl.Series) -> Booleans:
    return (outcomes > 0 if outcomes.dtype.is_float() else outcomes == "yes").to_numpy()


def train(strength: float, seed: int, folder: Path, target: str = TARGETS[0]) -> StoredModel:
    table = draw(3000, strength, 0, np.random.default_rng([seed, 0]), target)
    votary.train(table, "bad", members="linear", jobs=1).save("loans", folder)
    return Store(folder).load("loans")


def simulate(
    model: StoredModel,
    strength: float,
    reporting: Reporting,
    database: str,
    *,
    seed: int,
    decay_day: int,
    days: int,
    is_asked: Callable[[int], bool] = lambda _: True,
    target: str = TARGETS[0],
) -> dict[int, Report]:
    """Return the monitor's report at the end of each week, by the day's number."""
    random = np.random.default_rng([seed, 1])
    pending = pl.DataFrame()
    reports = {}
    with open_ledger(database, model.name) as ledger:
        for today in range(days):
            if today % MONTH == 0:
                table = draw(ROWS, strength, DECAY * (today >= decay_day), random, target)
                ids = ROWS * today + np.arange(ROWS)
                ledger.serve(model, table, ids.tolist(), day(today))
                due = today + reporting.delays(are_bad(table["bad"]), random)
                pending = pl.concat([pending, table.select("bad", id=ids, due=due)])
            arrived = pending.filter(pl.col("due") == today)
            if len(arrived):
                ledger.label(arrived["id"], arrived["bad"], day(today + 0.5))
            if today % 7 == 6 and is_asked(today):
                with at(day(today + 0.9)):
                    reports[today] = ledger.report(model, day(today - 6.1))
    return reports


def count_mistakes(reports: dict[int, Report], decay_day: int) -> Counter[str]:
    """Count a run's verdicts on outcomes. An all-clear is wrong once the decay's are all in."""
    counts: Counter[str] = Counter(runs=1)
    for today, report in reports.items():
        is_clear = report.status == "ok" and report.served is not None and not report.too_few
        if today < decay_day:
            counts.update(sound=1, false_alarms=report.finds_fault, cleared=is_clear)
        elif today > decay_day + LONGEST_DELAY:
            counts.update(decayed=1, false_clears=is_clear)
    alarms = [
        today for today, report in reports.items() if report.finds_fault and today >= decay_day
    ]
    if alarms:
        counts.update(found=1, days=alarms[0] - decay_day)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=REPORTINGS, default=list(REPORTINGS))
    parser.add_argument("--target", choices=TARGETS, default=TARGETS[0])
    arguments = parser.parse_args()
    decay_day = 4 * MONTH
    print("| Outcomes | Model | False alarms | All-clears | Found | Days | False all-clears |")
    for name in arguments.only:
        for kind, strength in STRENGTHS.items():
            total: Counter[str] = Counter()
            for seed in range(arguments.runs):
                with tempfile.TemporaryDirectory() as folder:
                    model = train(strength, seed, Path(folder), arguments.target)
                    place = (model, strength, REPORTINGS[name], f"{folder}/records.db")
                    reports = simulate(
                        *place,
                        seed=seed,
                        decay_day=decay_day,
                        days=8 * MONTH,
                        target=arguments.target,
                    )
                total += count_mistakes(reports, decay_day)
            days = round(total["days"] / total["found"]) if total["found"] else ""
            print(
                f"| {name} | {kind} | {total['false_alarms']} of {total['sound']} "
                f"| {total['cleared']} | {total['found']} of {total['runs']} | {days} "
                f"| {total['false_clears']} of {total['decayed']} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
