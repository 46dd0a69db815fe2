"""How often a leak across several columns is found, and how often an honest table is accused.

    python -m benchmarks.joint_leaks [DATA] [--runs N]

DATA is as for judgements.py.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import votary
from benchmarks.judgements import CLEAN_ROWS, is_held_back, made_up, public_tables, train

ROWS = 1000

Change = Callable[[pd.DataFrame, np.random.Generator], pd.DataFrame]


def with_parts(table: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    cost = random.normal(20, 3, len(table))
    return table.assign(cost=cost, revenue=cost + table["y"])


def with_factors(table: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    quantity = random.uniform(1, 3, len(table))
    return table.assign(quantity=quantity, price=(table["y"] + 10) / quantity)


def with_payment(table: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    due = random.uniform(100, 1000, len(table))
    share = np.where(table["y"], random.uniform(0, 0.7, len(table)), 1)
    return table.assign(due=due, paid=due * share)


def with_later_snapshot(table: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """Let a column that told nothing be overwritten after the outcome."""
    return table.assign(h=table["g"] + 0.8 * table["y"] + random.normal(0, 0.1, len(table)))


def with_reasons(table: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """Give four in five of a class one of four reasons, each in a column of its own."""
    reasons = np.where(table["y"], random.integers(0, 5, len(table)), 0)
    return table.assign(**{f"reason_{code}": (reasons == code) * 1 for code in range(1, 5)})


def with_hints(table: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """Add three columns that each follow the outcome loosely."""
    return table.assign(**{name: random.normal(3.0 * table["y"]) for name in "uvw"})


LEAKS: dict[str, tuple[str, Change]] = {
    "The target is a difference": ("regression", with_parts),
    "The target is a product": ("regression", with_factors),
    "Less was paid than was due": ("classification", with_payment),
    "An old column is read after the outcome": ("classification", with_later_snapshot),
    "A column for each reason to leave": ("classification", with_reasons),
    "Three loose hints": ("classification", with_hints),
}


def is_warned(model: votary.Model) -> bool:
    return any(warning.code == "leak" for warning in model._stored.record["warnings"])


def is_remarked(model: votary.Model) -> bool:
    notes = model._stored.record["notes"]
    return is_warned(model) or any("known at prediction time" in note for note in notes)


def show_leaks(runs: int) -> None:
    print(f"| Leak | Of {runs} runs: a warning | A warning or a note | Held back |")
    for name, (task, change) in LEAKS.items():
        current = train(made_up(ROWS, task, seed=0), "y")
        counts = np.zeros(3, np.int64)
        for seed in range(1, runs + 1):
            model = train(change(made_up(ROWS, task, seed), np.random.default_rng(seed)), "y")
            counts += [is_warned(model), is_remarked(model), is_held_back(current, model)]
        print(f"| {name} | {' | '.join(map(str, counts))} |", flush=True)


def show_honest(data: Path | None) -> None:
    """List the public tables that are remarked on, and the retrainings that are then held back."""
    print("| Table | A warning | Held back after: another seed | A tenth | No main column |")
    for name, table, target, task in public_tables(data):
        rows = table[:CLEAN_ROWS]
        model = train(rows, target, task=task)
        if not is_remarked(model):  # Only a model that is remarked on can be held back for a leak.
            continue
        main_column = model._stored.reliance.main_columns[0]
        formers = [
            train(rows, target, task=task, seed=1),
            train(rows[: len(rows) // 10], target, task=task),
            train(rows, target, task=task, ignore=main_column),
        ]
        verdicts = [is_warned(model), *(is_held_back(former, model) for former in formers)]
        print(f"| {name} | {' | '.join(map(str, verdicts))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--runs", type=int, default=10)
    arguments = parser.parse_args()
    show_leaks(arguments.runs)
    show_honest(arguments.data)


if __name__ == "__main__":
    main()
