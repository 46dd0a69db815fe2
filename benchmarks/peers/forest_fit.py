"""Read a CSV and fit a default random forest on all cores. --validate cross-validates it too."""

import sys

import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import cross_val_score


def main(path: str, target: str, *flags: str) -> None:
    table = pd.read_csv(path).dropna(subset=target)
    truth = table.pop(target)
    continuous = pd.api.types.is_numeric_dtype(truth) and truth.nunique() > 20
    forest = RandomForestRegressor if continuous else RandomForestClassifier
    features = pd.get_dummies(table)
    if "--validate" in flags:
        print(cross_val_score(forest(n_jobs=-1, random_state=0), features, truth).mean())
    forest(n_jobs=-1, random_state=0).fit(features, truth)


if __name__ == "__main__":
    main(*sys.argv[1:])
