"""How often 90 % intervals hold the truth, in each fifth of the predictions.

    python benchmarks/intervals.py TABLES

The tables and splits are the regressions of business.py.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import Split
from business import splits

import votary

COVERAGE = 0.9


def measure(split: Split) -> dict[str, float]:
    model = votary.train(split.train, split.target, task=split.task)
    answer = model.predict(split.test_rows, coverage=COVERAGE)
    (low, high), truth = answer.intervals.T, split.test[split.target].to_numpy()
    fifths = np.array_split(answer.predictions.argsort(kind="stable"), 5)
    covered = (low <= truth) & (truth <= high)
    widths = [np.mean((high - low)[rows]) for rows in fifths]
    return {f"fifth {n}": 100 * covered[rows].mean() for n, rows in enumerate(fifths, 1)} | {
        "all": 100 * covered.mean(),
        "widest over narrowest fifth": max(widths) / min(widths),
        "lowest bound": low.min(),
        "lowest target": split.train[split.target].min(),
        "zeros in fifth 1": 100 * np.mean(truth[fifths[0]] == 0),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    regressions = (one for one in splits(parser.parse_args().tables) if one.task == "regression")
    print(pd.DataFrame({one.table: measure(one) for one in regressions}).T.round(2).to_string())


if __name__ == "__main__":
    main()
