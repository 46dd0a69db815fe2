"""Compare Votary's default model with a random forest and AutoGluon on a folder of tables.

    python benchmarks/accuracy.py TABLES --autogluon ENV/bin/python --results DIR

The target is each CSV's last column. An INDEX.tsv with `name` and `task` columns settles the
task; without one, a numeric target with more than 20 values is regression. Finished fits are
kept in --results, so an interrupted run resumes.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

MAX_ROWS = 2000
SPLITS = 3
SMALLEST_TESTED_CLASS = 4
PROBABILITY_FLOOR = 1e-15


@dataclass(frozen=True)
class Split:
    table: str
    task: str
    seed: int
    train: pd.DataFrame
    test: pd.DataFrame

    @property
    def target(self) -> str:
        return str(self.train.columns[-1])

    @property
    def test_rows(self) -> pd.DataFrame:
        return self.test.drop(columns=self.target)


# A contender returns one column a class, named by its label, or one column of values.
Contender = Callable[[Split], pd.DataFrame]


def splits(folder: Path, count: int = SPLITS) -> Iterator[Split]:
    index = folder / "INDEX.tsv"
    tasks = pd.read_csv(index, sep="\t").set_index("name")["task"] if index.exists() else {}
    for path in sorted(folder.glob("*.csv")):
        table = pd.read_csv(path, keep_default_na=False, na_values=[""])
        target = table.iloc[:, -1]
        continuous = pd.api.types.is_numeric_dtype(target) and target.nunique() > 20
        task = tasks.get(path.stem, "regression" if continuous else "classification")
        if len(table) > MAX_ROWS:
            table = table.sample(MAX_ROWS, random_state=0)
        target = table.iloc[:, -1]
        # A class too small to split stays on the training side, for every contender alike.
        tiny = (target.map(target.value_counts()) < SMALLEST_TESTED_CLASS) & (task != "regression")
        strata = None if task == "regression" else target[~tiny]
        for seed in range(count):
            train, test = train_test_split(
                table[~tiny], test_size=0.25, random_state=seed, stratify=strata
            )
            train = pd.concat([train, table[tiny]], ignore_index=True)
            yield Split(path.stem, task, seed, train, test.reset_index(drop=True))


def fit_votary(split: Split) -> pd.DataFrame:
    import votary

    model = votary.train(split.train, target=split.target, task=split.task)
    return outputs_of(model, split)


def outputs_of(model: Any, split: Split) -> pd.DataFrame:
    result = model.predict(split.test_rows)
    if split.task == "regression":
        return pd.DataFrame({"value": result.predictions})
    return pd.DataFrame(result.probabilities, columns=[str(label) for label in result.classes])


def fit_forest(split: Split) -> pd.DataFrame:
    encode = make_column_transformer(
        (SimpleImputer(strategy="median"), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    forest = RandomForestRegressor if split.task == "regression" else RandomForestClassifier
    pipeline = make_pipeline(encode, forest(random_state=0))
    pipeline.fit(split.train.drop(columns=split.target), split.train[split.target])
    if split.task == "regression":
        return pd.DataFrame({"value": pipeline.predict(split.test_rows)})
    labels = [str(label) for label in pipeline.classes_]
    return pd.DataFrame(pipeline.predict_proba(split.test_rows), columns=labels)


def run_autogluon(python: Path, split: Split, *flags: str) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Its outputs, and its timings."""
    script = Path(__file__).parent / "peers" / "autogluon_fit.py"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        split.train.to_parquet(folder / "train.parquet")
        split.test.to_parquet(folder / "test.parquet")
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        subprocess.run([python, script, folder, split.task, *flags], check=True, env=environment)
        timing = json.loads((folder / "timing.json").read_text())
        return pd.read_parquet(folder / "outputs.parquet"), timing


def score(split: Split, outputs: pd.DataFrame) -> dict[str, float]:
    truth = split.test[split.target]
    if split.task == "regression":
        return {"rmse": float(np.sqrt(np.mean((outputs.iloc[:, 0] - truth) ** 2)))}
    labels = truth.astype(str)
    chances = outputs.to_numpy()[np.arange(len(labels)), outputs.columns.get_indexer(labels)]
    chances = np.where(labels.isin(outputs.columns), chances, 0)
    return {
        "error": float(100 * np.mean(outputs.idxmax(axis=1) != labels)),
        "log_loss": float(-np.mean(np.log(np.maximum(chances, PROBABILITY_FLOOR)))),
    }


def run(name: str, contender: Contender, split: Split, results: Path) -> dict[str, object]:
    path = results / f"{split.table}.{split.seed}.{name}.json"
    if not path.exists():
        started = time.perf_counter()
        scores = score(split, contender(split)) | {"seconds": time.perf_counter() - started}
        path.write_text(json.dumps(scores))
    where = {"table": split.table, "task": split.task, "seed": split.seed, "contender": name}
    return where | json.loads(path.read_text())


def compare(scores: pd.DataFrame, peer: str) -> None:
    """Print Votary against one peer, on the splits that both were run on."""
    seeds = scores.loc[scores["contender"] == peer, "seed"].unique()
    shared = scores[scores["seed"].isin(seeds) & scores["contender"].isin(["votary", peer])]
    print(f"\n## Against {peer}, {len(seeds)} split(s)")
    for task, rows in shared.groupby("task"):
        measures = ["rmse"] if task == "regression" else ["error", "log_loss"]
        table = rows.pivot_table(measures, index="table", columns="contender")
        if task == "regression":
            table["rmse", "ratio"] = table["rmse", "votary"] / table["rmse", peer]
        table.loc["mean"] = table.mean()
        print(f"\n{table.round(4).to_string()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--autogluon", type=Path, help="the Python of AutoGluon's environment")
    parser.add_argument("--results", type=Path, default=Path("build/accuracy"))
    parser.add_argument("--peers-only", action="store_true", help="fit the peers and stop")
    options = parser.parse_args()
    options.results.mkdir(parents=True, exist_ok=True)

    records = []
    for split in sorted(splits(options.tables), key=lambda split: split.seed):
        contenders: dict[str, Contender] = {"forest": fit_forest}
        if options.autogluon and split.seed == 0:
            contenders["autogluon"] = lambda one: run_autogluon(options.autogluon, one)[0]
        if not options.peers_only:
            contenders["votary"] = fit_votary
        records += [run(name, fit, split, options.results) for name, fit in contenders.items()]
    if options.peers_only:
        return
    scores = pd.DataFrame(records)
    for peer in sorted(set(scores["contender"]) - {"votary"}):
        compare(scores, peer)
    print("\n## Seconds a fit\n")
    print(scores.groupby("contender")["seconds"].agg(["median", "max"]).round(1).to_string())


if __name__ == "__main__":
    main()
