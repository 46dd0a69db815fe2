"""Time one row through imported Pipelines, against the same Pipelines in scikit-learn.

    python benchmarks/importing.py FILE

The target is the table's last column, and holds classes. scikit-learn is given a ready frame, and
Votary a dict, which it checks.
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from members import microseconds
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from threadpoolctl import threadpool_limits

import votary

ESTIMATORS = [
    LogisticRegression(max_iter=1000),
    RandomForestClassifier(random_state=0),
    GradientBoostingClassifier(random_state=0),
    LGBMClassifier(n_jobs=1, verbose=-1),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    table = pd.read_csv(parser.parse_args().file)
    target = table.columns[-1]
    training, validation = train_test_split(table, random_state=0)
    rows = validation.drop(columns=target)
    print(f"{'':28} {'scikit-learn µs':>16} {'Votary µs':>10} {'ratio':>6} {'largest gap':>12}")
    for estimator in ESTIMATORS:
        numbers = make_pipeline(SimpleImputer(), StandardScaler())
        columns = make_column_transformer(
            (numbers, make_column_selector(dtype_include="number")),
            remainder=OneHotEncoder(handle_unknown="ignore"),
        )
        pipeline = make_pipeline(columns, estimator).fit(training[rows.columns], training[target])
        predict = partial(
            votary.from_fitted(pipeline, validation, target).predict, combiner="soft_vote"
        )
        gap = np.abs(predict(rows).probabilities - pipeline.predict_proba(rows)).max()
        with threadpool_limits(1):
            theirs = microseconds(partial(pipeline.predict_proba, rows[:1]))
            ours = microseconds(partial(predict, rows[:1].to_dict("records")))
        name = type(estimator).__name__
        print(f"{name:28} {theirs:>16.0f} {ours:>10.1f} {theirs / ours:>6.0f} {gap:>12.0e}")
    time_own_process(rows, validation, target)


def time_own_process(rows: pd.DataFrame, validation: pd.DataFrame, target: str) -> None:
    """Time a member that runs as it is, beside the same work in this process."""
    numbers = rows.select_dtypes("number")
    pipeline = make_pipeline(SimpleImputer(), PolynomialFeatures(1), LogisticRegression())
    pipeline.fit(numbers, validation[target])
    model = votary.from_fitted({"own": pipeline}, validation, target)
    row = numbers[:1].to_dict("records")
    with threadpool_limits(1):
        theirs = microseconds(partial(pipeline.predict_proba, numbers[:1]))
        here = microseconds(lambda: pipeline.predict_proba(model.features(row, "own")))
        apart = microseconds(partial(model.predict, row))
    print(
        f"As it is: {theirs:.0f} µs on a ready frame, {here:.0f} with the frame to build, ", end=""
    )
    print(f"and {apart:.0f} in its own process.")


if __name__ == "__main__":
    main()
