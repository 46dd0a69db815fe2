"""Count drift's false alarms in unchanged windows, and how often it finds each of some changes.

    python benchmarks/drift.py [--windows 100]

The rows are made-up orders. The tests run the same simulation with fewer windows.
"""

import argparse
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

import votary
from votary.monitoring.drift import DriftDetector, DriftFinding, unseen_categories
from votary.store import StoredModel
from votary.tables import match, read_table

ROWS = 3000
ENGLISH = "the parcel came late and box was torn but fine good price thanks again quick slow"
GERMAN = "das paket kam heute und karton war leider aber schon guter preis danke wieder sehr"

Random = np.random.Generator


def comments(random: Random, rows: int, words: str) -> list[str]:
    return [" ".join(some)[:36] for some in random.choice(words.split(), (rows, 12))]


def orders(random: Random, rows: int, customers: int | None = None, day: int = 0) -> pd.DataFrame:
    """Make orders, of which about 2 % are fraud. Some customers order more often than others."""
    people = customers or rows
    wealth = random.normal(size=people)
    table = pd.DataFrame(
        {
            "income": np.exp(10 + wealth / 2).round(),
            "age": (45 + 6 * wealth + random.normal(0, 10, people)).round(),
            "limit": (20 + 4 * wealth + random.normal(0, 3, people)).round() * 100,
            "region": random.choice(["north", "south", "east", "west"], people),
        }
    )
    if customers:
        activity = random.gamma(2, size=people)
        chosen = random.choice(people, rows, p=activity / activity.sum())
        table = table.iloc[chosen].reset_index(drop=True)
        wealth = wealth[chosen]
    habits = random.normal(size=(6, rows))
    table["amount"] = np.exp(4 + 0.4 * wealth + 0.5 * habits[0]).round(2)
    table["discount"] = random.choice([0.05, 0.1, 0.15], rows)
    for number in range(1, 6):
        table[f"signal_{number}"] = habits[number].round(3)
    days = day + random.integers(0, 30 if day else 365, rows) + random.uniform(9, 17, rows) / 24
    table["ordered"] = (pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")).round("s")
    table["comment"] = comments(random, rows, ENGLISH)
    risk = -4.6 + 0.6 * habits[0] + 0.45 * habits[1:].sum(axis=0)
    table["fraud"] = np.where(random.random(rows) < 1 / (1 + np.exp(-risk)), "yes", "no")
    return table


def near_copies(random: Random, rows: int) -> pd.DataFrame:
    """Make 30 rows of each customer, in which every number but the discount varies a little."""
    table = orders(random, rows // 30).sample(rows, replace=True, random_state=random)
    for name in table.select_dtypes("number").columns.drop("discount"):
        table[name] += random.normal(0, 0.03 * table[name].std(), rows)
    return table.assign(comment=comments(random, rows, ENGLISH))


def riskier(random: Random, rows: int) -> pd.DataFrame:
    """Move five columns, each too little to be a finding."""
    table = orders(random, rows)
    table[[f"signal_{number}" for number in range(1, 6)]] += 0.22
    return table


def shuffled(table: pd.DataFrame, names: list[str], random: Random) -> pd.DataFrame:
    order = random.permutation(len(table))
    return table.assign(**{name: table[name].to_numpy()[order] for name in names})


def by_night(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(ordered=table["ordered"] - pd.Timedelta(hours=9))


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(discount=table["discount"].astype(np.float32).astype(np.float64))


Window = Callable[[Random], pd.DataFrame]

UNCHANGED: dict[str, Window] = {
    "40 rows": lambda random: orders(random, 40),
    "300 rows": lambda random: orders(random, 300),
    "3,000 rows": lambda random: orders(random, ROWS),
    "float32": lambda random: rounded(orders(random, ROWS)),
    "a month, two years on": lambda random: orders(
        random, ROWS, day=int(random.integers(730, 999))
    ),
    "20 customers": lambda random: orders(random, ROWS, customers=20),
    "100 customers": lambda random: orders(random, ROWS, customers=100),
    "500 customers": lambda random: orders(random, ROWS, customers=500),
    "100 rows, 30 times each": lambda random: pd.concat([orders(random, 100)] * 30),
    "near copies": lambda random: near_copies(random, ROWS),
}
CHANGED: dict[str, tuple[str, Window]] = {
    "mean probability": ("predictions", lambda random: riskier(random, ROWS)),
    "hours": ("hours", lambda random: by_night(orders(random, ROWS, day=400))),
    "hours, 100 customers": ("hours", lambda random: by_night(orders(random, ROWS, 100))),
    "language": (
        "vocabulary",
        lambda random: orders(random, ROWS).assign(comment=comments(random, ROWS, GERMAN)),
    ),
    "two columns shuffled": (
        "relation",
        lambda random: shuffled(orders(random, ROWS), ["amount", "limit"], random),
    ),
}


def train(table: pd.DataFrame) -> StoredModel:
    return votary.train(table, "fraud", members="linear", jobs=1)._stored


def findings(model: StoredModel, table: pd.DataFrame) -> list[DriftFinding]:
    """Find drift as the monitor does, but with no ids to tell the customers by."""
    schema = model.ensemble.schema
    matched = match(read_table(table, schema=schema), schema)
    unseen = unseen_categories(matched, np.ones(len(table), np.bool_))
    detector = DriftDetector(model, None, any_unseen=False)
    detector.add(matched.values, unseen, outputs=model.ensemble.outputs(matched.values))
    return detector.findings()


def count(
    model: StoredModel, window: Window, random: Random, windows: int, kind: str | None = None
) -> int:
    """Count the windows that have a finding, or a finding of one kind."""
    hits = 0
    for _ in range(windows):
        found = findings(model, window(random))
        hits += any(kind in (None, finding.kind) for finding in found)
    return hits


def on_orders(windows: int) -> None:
    """Train anew for every ten windows, since the training sample has luck of its own."""
    totals = dict.fromkeys([*UNCHANGED, *CHANGED], 0)
    for batch in range(windows // 10):
        random = np.random.default_rng([batch, 0])
        customers = 1000 if batch % 2 else None
        table = orders(random, 5000, customers)
        model = train(table)
        for name, window in UNCHANGED.items():
            totals[name] += count(model, window, random, 10)
        for name, (kind, window) in CHANGED.items():
            totals[name] += count(model, window, random, 10, kind)
    for name, total in totals.items():
        print(f"{name:<26}{total:>4} of {windows}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, default=100, help="of each kind")
    warnings.simplefilter("ignore")
    on_orders(parser.parse_args().windows)


if __name__ == "__main__":
    main()
