"""How often an import is refused for having been fitted on its validation rows, rightly and not.

    python -m benchmarks.seen_validation [DATA]

DATA is as for judgements.py, of which only `tables` is used. Each model is fitted on three quarters
of a table's first 1,600 rows. It is then validated on the other quarter, on all of its training
rows, and on a third of those, and on 60.
"""

import argparse
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn import ensemble, linear_model, neighbors, neural_network, svm, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.judgements import made_up, public_tables
from tests.training.importing.light import in_this_process
from votary.errors import InputError
from votary.options.parsing import parse_train_options
from votary.training.folds import Fold
from votary.training.importing import members, memorising
from votary.training.importing.pipeline import import_members

ROWS = 1600
MAX_COLUMNS = 40
MAX_CLASSES = 4
CASES = ("new", "all", "third", "few")
FEW_ROWS = 60


def models(task: str) -> dict[str, Any]:
    """Make a model of each kind, with its library's settings but for the number of trees."""
    has_classes = task == "classification"

    def of(library: Any, name: str, **settings: Any) -> Any:
        return getattr(library, name + ("Classifier" if has_classes else "Regressor"))(**settings)

    def scaled(estimator: Any) -> Any:
        return make_pipeline(StandardScaler(), estimator)

    machine = CalibratedClassifierCV(svm.SVC(), ensemble=False) if has_classes else svm.SVR()
    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    return {
        "Linear": scaled(linear_model.LogisticRegression())
        if has_classes
        else linear_model.Ridge(),
        "Neighbours": scaled(of(neighbors, "KNeighbors")),
        "Support vectors": scaled(machine),
        "Tree": of(tree, "DecisionTree", random_state=0),
        "Forest": of(ensemble, "RandomForest", n_estimators=50, random_state=0),
        "Histogram boosting": of(ensemble, "HistGradientBoosting", max_iter=50),
        "LightGBM": of(lightgbm, "LGBM", verbose=-1, n_jobs=1),
        "XGBoost": of(xgboost, "XGB", n_jobs=1),
        "CatBoost": of(catboost, "CatBoost", iterations=100, **quiet),
        "Network": scaled(of(neural_network, "MLP", max_iter=60, random_state=0)),
    }


def tables(data: Path | None) -> Iterator[tuple[str, pd.DataFrame, str]]:
    """Yield tables of numbers whose target is `y`, with their names and tasks."""
    for task in ("classification", "regression"):
        table = made_up(ROWS, task, seed=0)
        yield f"Noisy {task}", table.assign(y=table["y"] * 1), task
    # A few rows teach little of these, so an honest model far outdoes quick ones.
    table = made_up(ROWS, "regression", seed=1)[["a", "b", "c"]]
    waves = np.sin(3 * table["a"]) * np.sin(3 * table["b"])
    yield "Waves", table.assign(y=waves), "regression"
    yield "Chessboard", table.assign(y=(waves > 0) * 1), "classification"
    days = np.argsort(np.arange(ROWS) % 4, kind="stable")
    sales = np.sin(days / 9) + (days % 7 > 4) + table["c"] / 3
    series = pd.DataFrame({"day": days, "weekday": days % 7, "y": sales})
    yield "A series, of which every fourth day validates", series, "regression"
    for name, table, target, task in public_tables(data):
        if data and not (data / "tables" / f"{name}.csv").exists():
            continue
        table = table.dropna(subset=target)[:ROWS]
        columns = pd.get_dummies(table.drop(columns=target)).astype(float).fillna(0)
        columns = columns.loc[:, columns.std() > 0].iloc[:, :MAX_COLUMNS]
        columns.columns = [f"x{place}" for place in range(columns.shape[1])]
        if task == "regression":
            yield name, columns.assign(y=table[target] / table[target].std()), task
        elif table[target].nunique() <= MAX_CLASSES:
            yield name, columns.assign(y=pd.factorize(table[target])[0]), task


@dataclass(frozen=True)
class Verdict:
    """What became of an import, and the mean squared error that it would have stated."""

    is_refused: bool
    is_warned_of: bool
    loss: float


def judge(model: Any, table: pd.DataFrame, *parts: slice) -> list[Verdict]:
    """Import a model, and check each part of a table as if it were the whole validation table."""
    # Compiling would only take time.
    with in_this_process(), patch.object(members, "compile_model", side_effect=ValueError):
        data, imported = import_members(model, table, parse_train_options({"target": "y"}))
    [(name, member)] = imported.members.items()
    verdicts = []
    for part in parts:
        rows = data.job.held_out[part]
        job = replace(data.job, folds=[Fold(rows[:0], rows)])
        opinions = member.opinions[part]
        imported.members[name] = replace(member, opinions=opinions)
        truth = job.targets[rows]
        outcomes = np.eye(opinions.shape[1])[truth] if opinions.shape[1] > 1 else truth[:, None]
        loss = float(np.mean((outcomes - opinions) ** 2))
        try:
            verdicts.append(
                Verdict(False, bool(memorising.check_rows_are_new(job, imported)), loss)
            )
        except InputError:
            verdicts.append(Verdict(True, False, loss))
    return verdicts


def judge_cases(model: Any, table: pd.DataFrame) -> dict[str, Verdict]:
    quarter = len(table) // 4
    model.fit(table[quarter:].drop(columns="y"), table["y"][quarter:])
    parts = (slice(quarter), slice(quarter, None), slice(-quarter, None), slice(-FEW_ROWS, None))
    return dict(zip(CASES, judge(model, table, *parts), strict=True))


def sharing_references() -> AbstractContextManager[Any]:
    """Fit the quick models of each part of a table once, and not for every import."""
    make = memorising._References
    made = {}
    return patch.object(
        memorising, "_References", lambda job: made.setdefault(job.held_out.tobytes(), make(job))
    )


def describe(runs: list[dict[str, Verdict]], case: str) -> str:
    """Count one case's refusals and warnings, and say how far too low the others' errors are."""
    refused = sum(run[case].is_refused for run in runs)
    warned = sum(run[case].is_warned_of for run in runs)
    counts = f"{refused} refused and {warned} warned of, in {len(runs)}"
    silent = [run for run in runs if not (run[case].is_refused or run[case].is_warned_of)]
    gaps = [1 - run[case].loss / run["new"].loss for run in silent if run["new"].loss]
    if case == "new" or not gaps:
        return counts
    return f"{counts}; {np.median(gaps):.0%}, at most {max(gaps):.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    warnings.simplefilter("ignore")
    by_kind = defaultdict(list)
    for name, table, task in tables(parser.parse_args().data):
        with sharing_references():
            for kind, model in models(task).items():
                by_kind[kind].append(judge_cases(model, table))
                if by_kind[kind][-1]["new"].is_refused:
                    print(f"Wrongly refused: {kind}, on {name}", flush=True)
    print(f"| Model | New rows | All its training rows | A third of them | {FEW_ROWS} of them |")
    for kind, runs in by_kind.items():
        print(f"| {kind} | {' | '.join(describe(runs, case) for case in CASES)} |")


if __name__ == "__main__":
    main()
