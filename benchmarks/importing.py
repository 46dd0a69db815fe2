"""Time one row through imported Pipelines, against the same Pipelines in scikit-learn.

    python benchmarks/importing.py FILE

The target is the table's last column, and holds classes. scikit-learn is given a ready frame, and
Votary a dict, which it checks.
"""

import argparse
import time
from functools import partial

import numpy as np
import pandas as pd
import psutil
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

ROUNDS = 10
CALLS = 100  # Of each kind, in a round.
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
    time_own_process(training, validation, target)


def time_own_process(training: pd.DataFrame, validation: pd.DataFrame, target: str) -> None:
    """Time a member that runs as it is, beside the same work in this process."""
    numbers = training.drop(columns=target).select_dtypes("number")
    pipeline = make_pipeline(SimpleImputer(), PolynomialFeatures(1), LogisticRegression())
    pipeline.fit(numbers, training[target])
    model = votary.from_fitted({"own": pipeline}, validation, target)
    row = numbers[:1].to_dict("records")
    calls = {
        "scikit-learn, on a ready frame": partial(pipeline.predict_proba, numbers[:1]),
        "With the frame to build": lambda: pipeline.predict_proba(model.features(row, "own")),
        "In its own process": partial(model.predict, row),
    }
    spent = dict.fromkeys(calls, 0.0)
    with threadpool_limits(1):
        for _ in range(ROUNDS):
            for name, call in calls.items():
                started = processor_seconds()
                for _ in range(CALLS):
                    call()
                spent[name] += processor_seconds() - started
    for name, seconds in spent.items():
        print(f"{name:32} {seconds / (ROUNDS * CALLS) * 1e6:>6.0f} µs of processor time")
    [child] = psutil.Process().children()
    print(f"The process holds {child.memory_info().rss / 1e6:.0f} MB.")


def processor_seconds() -> float:
    """Return the time that this process and its running children have used."""
    children = [child.cpu_times() for child in psutil.Process().children()]
    return time.process_time() + sum(times.user + times.system for times in children)


if __name__ == "__main__":
    main()
