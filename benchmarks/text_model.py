"""Measure what a text model adds to the default model, on the business tables that have text.

    python benchmarks/text_model.py TABLES [--only NAME ...] [--text-model NAME ...]

The folder's INDEX.tsv gives each `file`, `target` and `task`. Times are CPU time on one core.
"""

import argparse
import json
import time
import warnings
from dataclasses import replace
from pathlib import Path

import pandas as pd
from accuracy import Split, outputs_of, score
from business import loss, splits
from sklearn.model_selection import train_test_split

import votary
from votary.training.text_model_files import ADVISED

TRAINING_ROWS = 2000
TEST_ROWS = 1500
TIMED_ROWS = 100
WITH_TEXT = (
    *("sms_spam", "videogame_sales", "employee_salaries"),
    *("banking77", "amazon_reviews", "open_payments"),
)


def shortened(split: Split) -> Split:
    classes = split.train[split.target] if split.task == "classification" else None
    train, _ = train_test_split(
        split.train, train_size=TRAINING_ROWS, random_state=0, stratify=classes
    )
    return replace(split, train=train, test=split.test.head(TEST_ROWS))


def measure(split: Split, text_model: str | None) -> dict[str, float | None]:
    model = votary.train(split.train, split.target, task=split.task, text_model=text_model, jobs=1)
    outputs = outputs_of(model, split)
    rows = json.loads(split.test_rows.head(TIMED_ROWS).to_json(orient="records"))
    started = time.process_time()
    for row in rows:
        model.predict(row)
    row_ms = 1000 * (time.process_time() - started) / len(rows)
    error = score(split, outputs).get("error")
    return {"loss": loss(split, outputs), "error": error, "row_ms": row_ms}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--only", nargs="+", metavar="NAME", default=WITH_TEXT)
    parser.add_argument("--text-model", nargs="+", metavar="NAME", default=[ADVISED])
    options = parser.parse_args()

    warnings.simplefilter("ignore")
    for split in splits(options.tables):
        if split.table not in options.only:
            continue
        split = shortened(split)
        names = [None, *options.text_model]
        table = pd.DataFrame({name or "none": measure(split, name) for name in names}).T
        table["loss_ratio"] = table["loss"] / table["loss"]["none"]
        print(f"\n## {split.table}\n{table.astype(float).round(4).to_string()}", flush=True)


if __name__ == "__main__":
    main()
