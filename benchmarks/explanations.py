"""Explanations beside the permutation explainer of the shap package, at equal error.

    python benchmarks/explanations.py TABLES [--members default] [--only credit_german concrete]

Needs shap, which is not a dependency. Both sides explain the same test rows and the same output
against the same background, on one core; shap calls the scikit-learn estimators that Votary's
members were compiled from, and only those that the combiner needs. The error is the root mean
square distance from reference values, as a share of their own size. The reference is Votary's
with many more orders, and with other ones; shap's error falling towards it is the check on it.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import shap
from accuracy import Split, splits
from threadpoolctl import threadpool_limits

import votary
from votary.inspection.contributions import BACKGROUND_ROWS, PERMUTATION_PAIRS, explain
from votary.schema import Values
from votary.support.arrays import Floats
from votary.training.exporters import outputs_of

REFERENCE_PAIRS = 64
SHAP_PAIRS = (1, 4, 16, 64)  # It too walks each order both ways.


def through_scikit_learn(model: votary.Model) -> Callable[[Floats], Floats]:
    ensemble, estimators = model._stored.ensemble, model.estimators
    combiner, names = ensemble.combiner(None), list(ensemble.pipelines)
    width = ensemble.schema.target.outputs

    def outputs(values: Floats) -> Floats:
        rows = Values(np.ascontiguousarray(values))
        opinions = [
            outputs_of(
                estimators[name], ensemble.pipelines[name].preprocessor.transform(rows), width
            )
            for name in (names[index] for index in combiner.needs)
        ]
        return combiner.pool(np.stack(opinions, axis=1))

    return outputs


def timed(work: Callable[[Floats], Floats], values: Floats) -> tuple[Floats, float]:
    """The result, and CPU milliseconds a row."""
    started = time.process_time()
    result = work(values)
    return result, 1000 * (time.process_time() - started) / len(values)


def compare(split: Split, members: str, rows: int) -> None:
    model = votary.train(split.train, split.target, task=split.task, members=members, jobs=1)
    stored = model._stored
    values = model._read(split.test_rows.head(rows), strict=False).values.numbers
    explained = stored.ensemble.outputs(Values(values)).argmax(axis=1)
    masker = shap.maskers.Independent(stored.sample[:BACKGROUND_ROWS].numbers)
    peer = shap.PermutationExplainer(through_scikit_learn(model), masker, seed=0)

    def theirs(values: Floats, pairs: int) -> Floats:
        found = peer(values, max_evals=pairs * (2 * values.shape[1] + 1), silent=True).values
        return found.reshape(*values.shape, -1)[np.arange(len(values)), :, explained[: len(values)]]

    reference = explain(stored, Values(values), pairs=REFERENCE_PAIRS, seed=1).contributions

    def error(found: Floats) -> float:
        return float(100 * np.linalg.norm(found - reference) / np.linalg.norm(reference))

    def show(explainer: str, pairs: int, found: Floats, cost: float) -> None:
        cells = f"{pairs} | {error(found):.1f} | {cost:,.0f} | {cost / our_cost:.1f}"
        print(f"| {split.table} | {values.shape[1]} | {explainer} | {cells} |", flush=True)

    ours, our_cost = timed(lambda values: explain(stored, Values(values)).contributions, values)
    show("Votary", PERMUTATION_PAIRS, ours, our_cost)
    theirs(values[:1], 1)  # Compiles its kernels.
    for pairs in SHAP_PAIRS:
        found, cost = timed(lambda values, pairs=pairs: theirs(values, pairs), values)
        show("shap", pairs, found, cost)
        if error(found) <= error(ours):
            break


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--members", default="default")
    parser.add_argument("--only", nargs="+", default=["concrete", "credit_german"])
    parser.add_argument("--rows", type=int, default=4)
    options = parser.parse_args()

    print("| Table | Columns | Explainer | Pairs of orders | Error % | ms a row | Time ratio |")
    print("|---|---|---|---|---|---|---|")
    with threadpool_limits(1):
        for split in splits(options.tables):
            if split.table in options.only and split.seed == 0:
                compare(split, options.members, options.rows)


if __name__ == "__main__":
    main()
