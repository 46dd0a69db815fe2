"""Read a CSV and fit one default random forest on all cores. Started by training.py."""

import sys

import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor


def main(path: str, target: str) -> None:
    table = pd.read_csv(path).dropna(subset=target)
    truth = table.pop(target)
    continuous = pd.api.types.is_numeric_dtype(truth) and truth.nunique() > 20
    forest = RandomForestRegressor if continuous else RandomForestClassifier
    forest(n_jobs=-1, random_state=0).fit(pd.get_dummies(table), truth)


if __name__ == "__main__":
    main(*sys.argv[1:])
