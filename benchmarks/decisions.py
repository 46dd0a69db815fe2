"""Deciding by cost against taking the most probable class, and the coverage of intervals.

    python benchmarks/decisions.py TABLES [--members default] [--costed credit_german sick]

The tables and splits are those of accuracy.py. On each --costed table, missing the rarest class
costs five other mistakes, and a fifth of the rows go to review. One fit serves both rules: the
plain one is the same members under the same combiner, uncalibrated. Every regression table is
asked for intervals.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import SPLITS, Split, splits

import votary
from votary.ensemble.ensemble import Ensemble

COST, REVIEW = 5, 0.2
COVERAGES = (0.5, 0.8, 0.9, 0.95)


def train(split: Split, arguments: argparse.Namespace, **options: object) -> votary.Model:
    options |= {"task": split.task, "members": arguments.members, "jobs": arguments.jobs}
    return votary.train(split.train, split.target, **options)


def decide(split: Split, arguments: argparse.Namespace) -> pd.DataFrame:
    """What each test row costs under each rule."""
    rarest = split.train[split.target].value_counts().idxmin()
    model = train(split, arguments, cost={rarest: COST}, review=REVIEW)
    costed = model._stored.ensemble
    plain = Ensemble(costed.schema, costed.pipelines, costed.validation, costed.default_combiner)
    values = model._read(split.test_rows, strict=False).values
    truth = split.test[split.target].to_numpy()
    stakes = np.where(truth == rarest, COST, 1)
    decided = costed.predict(values)
    return pd.DataFrame(
        {
            "table": split.table,
            "class": str(rarest),
            "plain": stakes * (plain.predict(values).predictions != truth),
            "costed": stakes * (decided.predictions != truth),
            "review": decided.review,
        }
    )


def cover(split: Split, arguments: argparse.Namespace) -> dict[str, object]:
    model, truth = train(split, arguments), split.test[split.target].to_numpy()
    shares: dict[str, object] = {"table": split.table}
    for coverage in COVERAGES:
        low, high = model.predict(split.test_rows, coverage=coverage).intervals.T
        shares[f"{coverage:.0%}"] = 100 * np.mean((low <= truth) & (truth <= high))
    return shares


def summarise(rows: pd.DataFrame) -> pd.Series:
    plain, change = rows["plain"].mean(), rows["costed"] - rows["plain"]
    return pd.Series(
        {
            "plain": 100 * plain,
            "costed": 100 * rows["costed"].mean(),
            "change %": 100 * change.mean() / plain,
            "± %": 100 * change.sem() / plain,
            "reviewed %": 100 * rows["review"].mean(),
            "kept": 100 * rows.loc[~rows["review"], "costed"].mean(),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--members", default="default")
    parser.add_argument("--splits", type=int, default=SPLITS)
    parser.add_argument("--jobs", type=int)
    parser.add_argument(
        "--costed", nargs="*", default=["adult", "credit_approval", "credit_german", "sick"]
    )
    arguments = parser.parse_args()

    every = list(splits(arguments.tables, arguments.splits))
    if costs := [decide(split, arguments) for split in every if split.table in arguments.costed]:
        table = pd.concat(costs).groupby(["table", "class"]).apply(summarise)
        print(f"## Cost of 100 test rows\n\n{table.round(1).to_string()}\n", flush=True)
    if covered := [cover(split, arguments) for split in every if split.task == "regression"]:
        table = pd.DataFrame(covered).groupby("table").mean()
        table.loc["mean"] = table.mean()
        print(f"## Test rows inside their intervals, %\n\n{table.round(1).to_string()}")


if __name__ == "__main__":
    main()
