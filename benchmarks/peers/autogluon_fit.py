"""Fit AutoGluon on one split. Runs in AutoGluon's own environment.

The folder holds train.parquet and test.parquet, with the target last. This adds outputs.parquet
and timing.json.
"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

import pandas as pd
from autogluon.tabular import TabularPredictor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("task")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--network", action="store_true", help="add the neural network")
    parser.add_argument("--best", action="store_true", help="use the preset best_quality")
    args = parser.parse_args()

    train, test = (pd.read_parquet(args.folder / f"{part}.parquet") for part in ("train", "test"))
    target = train.columns[-1]
    if args.task == "regression":
        problem, metric = "regression", "root_mean_squared_error"
    else:
        problem, metric = "binary" if train[target].nunique() == 2 else "multiclass", "log_loss"
    families = ["GBM", "CAT", "XGB", "RF", "XT", *(["NN_TORCH"] if args.network else [])]
    settings = {"hyperparameters": {family: {} for family in families}, "num_stack_levels": 0}
    if args.best:
        settings = {"presets": "best_quality", "num_stack_levels": 1, "dynamic_stacking": False}
    with tempfile.TemporaryDirectory() as store:
        started = time.perf_counter()
        predictor = TabularPredictor(target, problem, metric, path=store, verbosity=0).fit(
            train,
            **settings,
            num_bag_folds=5,
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
            time_limit=args.seconds,
            num_cpus=1,
        )
        fit_seconds = time.perf_counter() - started
        # Otherwise every call would read the models from disk.
        predictor.persist()
        predict = predictor.predict if args.task == "regression" else predictor.predict_proba
        rows = test.drop(columns=target)
        pd.DataFrame(predict(rows)).rename(columns=str).to_parquet(args.folder / "outputs.parquet")
        row_seconds = []
        for index in range(15):
            row = rows.iloc[[index]]
            started = time.perf_counter()
            predict(row)
            row_seconds.append(time.perf_counter() - started)
        timing = {
            "fit_seconds": fit_seconds,
            "row_ms": 1000 * statistics.median(row_seconds),
            "models": predictor.model_names(),
        }
    (args.folder / "timing.json").write_text(json.dumps(timing))


if __name__ == "__main__":
    main()
