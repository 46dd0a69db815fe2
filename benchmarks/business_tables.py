"""Cheap models of the business tables, and rows that they have not seen."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

import votary
from votary.store import StoredModel

TRAINING_ROWS = 5000
MEMBERS = "lightgbm,linear"


@dataclass(frozen=True)
class Case:
    name: str
    model: StoredModel
    training: pd.DataFrame
    unseen: pd.DataFrame


def stored(store: Path, name: str) -> StoredModel:
    return votary.load(name, store)._stored


def cases(tables: Path, store: Path, only: list[str] | None = None) -> Iterator[Case]:
    """Split each table at random, and train its model unless the store has it already."""
    for entry in pd.read_csv(tables / "INDEX.tsv", sep="\t").itertuples():
        name = Path(entry.file).stem
        if only and name not in only:
            continue
        table = pd.read_csv(tables / entry.file, keep_default_na=False, na_values=[""])
        table = table.sample(frac=1, random_state=0).reset_index(drop=True)
        rows = min(TRAINING_ROWS, len(table) // 2)
        training = table[:rows]
        if not (store / name).exists():
            is_slow = entry.task == "classification" and training[entry.target].nunique() > 10
            members = "linear" if is_slow else MEMBERS
            with warnings.catch_warnings(action="ignore"):
                model = votary.train(
                    training, entry.target, task=entry.task, members=members, jobs=1
                )
                model.save(name, store)
        yield Case(name, stored(store, name), training, table[rows:].reset_index(drop=True))
