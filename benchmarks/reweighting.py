"""What reweighting gains on tables in time order, and what it loses on shuffled copies.

    python benchmarks/reweighting.py TABLES

The folder is that of business.py. A model is trained on a table's first rows. The rest arrive in
blocks: each is predicted, and then the model is reweighted on all that has arrived.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import votary
from votary import tables
from votary.evaluation.metrics import DEFAULT_METRICS
from votary.evaluation.outcomes import LabelledRows, Outcomes
from votary.training.reweighting import refit_combiners

TRAINING_ROWS = 5000
BLOCK_ROWS = 250


def loss_ratio(table: pd.DataFrame, target: str, task: str) -> tuple[float, int]:
    """The loss with reweighting over that without, and how many versions became current."""
    first = current = votary.train(table[:TRAINING_ROWS], target, task=task)._stored
    schema, later = first.ensemble.schema, tables.read_table(table[TRAINING_ROWS:])
    targets, kept = tables.match_targets(later, schema.target)
    values, outputs, promoted = tables.match(later, schema).values[kept], [], 0
    for end in range(BLOCK_ROWS, len(targets) + BLOCK_ROWS, BLOCK_ROWS):
        outputs.append(current.ensemble.outputs(values[end - BLOCK_ROWS : end]))
        if end >= len(targets):
            break
        refit = refit_combiners(current, LabelledRows(values[:end], Outcomes(targets[:end])))
        if refit.is_better:
            current = refit.model
            promoted += 1
    loss = DEFAULT_METRICS[task].of
    unchanged = loss(first.ensemble.outputs(values), targets).value
    return loss(np.concatenate(outputs), targets).value / unchanged, promoted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    folder = parser.parse_args().tables
    for entry in pd.read_csv(folder / "INDEX.tsv", sep="\t").itertuples():
        if "time order" not in entry.hard_because:
            continue
        table = pd.read_csv(folder / entry.file, keep_default_na=False, na_values=[""])
        for order, rows in ("in order", table), ("shuffled", table.sample(frac=1, random_state=0)):
            ratio, promoted = loss_ratio(rows.reset_index(drop=True), entry.target, entry.task)
            print(f"{entry.file:22} {order}  {ratio:.3f}  {promoted} promoted", flush=True)


if __name__ == "__main__":
    main()
