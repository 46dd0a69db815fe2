"""Ranking columns, beside scikit-learn fitting one depth-1 tree for each column.

    python benchmarks/impurity.py [--rows 1000000] [--columns 20] [--repeats 3]

Both sides start from the same matrix in memory, run on one core, and must agree on every gain.
A figure is the least CPU time of the repeats.
"""

import argparse
import time

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from votary.impurity.options import SplitOptions
from votary.impurity.ranking import rank_columns
from votary.schema import NumericColumn, Schema, Target

PEERS = {
    "entropy": lambda: DecisionTreeClassifier(criterion="entropy", max_depth=1),
    "gini": lambda: DecisionTreeClassifier(criterion="gini", max_depth=1),
    "variance": lambda: DecisionTreeRegressor(max_depth=1),
}


def make_table(rows, columns, criterion):
    """Normal columns of falling importance, and a noisy target: a number or one of 3 classes."""
    random = np.random.default_rng(0)
    # scikit-learn rounds to float32, so both sides get numbers that survive it.
    values = random.standard_normal((rows, columns), dtype=np.float32).astype(np.float64)
    signal = values @ (1 / np.arange(1, columns + 1)) + random.standard_normal(rows)
    if criterion == "variance":
        target, targets = Target("y", "regression"), signal
    else:
        target, targets = Target("y", "classification", (0, 1, 2)), np.digitize(signal, [-1, 1])
    inputs = (NumericColumn(name=f"x{i}", low=-6, high=6, typical=0) for i in range(columns))
    return Schema(tuple(inputs), target), values, targets


def votary_gains(table, criterion):
    gains = {f.name: f.gain for f in rank_columns(*table, SplitOptions(criterion=criterion))}
    return [gains[column.name] for column in table[0].columns]


def peer_gains(table, criterion):
    _, values, targets = table
    gains = []
    for column in values.T:
        stump = PEERS[criterion]().fit(column[:, None], targets).tree_
        costs = stump.impurity * stump.n_node_samples
        gains.append((costs[0] - costs[1:].sum()) / len(column))
    return gains


def measure(find_gains, table, criterion, repeats):
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        gains = find_gains(table, criterion)
        seconds.append(time.process_time() - start)
    return min(seconds), gains


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    print(f"{options.rows:,} rows by {options.columns} numeric columns\n")
    print("| Criterion | Votary, s | scikit-learn, s | Ratio | Cost of ten times the rows |")
    print("|---|---|---|---|---|")
    for criterion in PEERS:
        small = make_table(options.rows // 10, options.columns, criterion)
        large = make_table(options.rows, options.columns, criterion)
        votary_gains(small, criterion)  # Compiles the kernels, or loads them.
        tenth, _ = measure(votary_gains, small, criterion, options.repeats)
        ours, gains = measure(votary_gains, large, criterion, options.repeats)
        theirs, expected = measure(peer_gains, large, criterion, options.repeats)
        np.testing.assert_allclose(gains, expected, rtol=1e-4)
        cells = f"{ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} | {ours / tenth:.1f} times"
        print(f"| {criterion} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
