"""Fit AutoGluon on one split. Runs in AutoGluon's own environment, started by accuracy.py."""

import sys
import tempfile

import pandas as pd
from autogluon.tabular import TabularPredictor


def main(train_path: str, test_path: str, task: str, output_path: str) -> None:
    train, test = pd.read_parquet(train_path), pd.read_parquet(test_path)
    target = train.columns[-1]
    if task == "regression":
        problem, metric = "regression", "root_mean_squared_error"
    else:
        problem, metric = "binary" if train[target].nunique() == 2 else "multiclass", "log_loss"
    with tempfile.TemporaryDirectory() as folder:
        predictor = TabularPredictor(target, problem, metric, path=folder, verbosity=0).fit(
            train,
            hyperparameters={"GBM": {}, "CAT": {}, "XGB": {}, "RF": {}, "XT": {}},
            num_bag_folds=5,
            num_stack_levels=0,
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
            time_limit=60,
        )
        rows = test.drop(columns=target)
        if task == "regression":
            outputs = predictor.predict(rows).to_frame()
        else:
            outputs = predictor.predict_proba(rows).rename(columns=str)
    outputs.to_parquet(output_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
