"""How often training stops at a real target, and how often it misses a mistyped one.

    python -m benchmarks.wild_targets [DATA]

DATA is as for judgements.py.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.judgements import public_tables
from votary.evaluation.wild_targets import find_wild_targets

SIZES = (100, 2500)
SLIPS = (100, 10_000)

Draw = Callable[[np.random.Generator, int], np.ndarray]

TARGETS: dict[str, Draw] = {
    "Normal": lambda random, rows: random.normal(100, 15, rows),
    "Counts": lambda random, rows: random.poisson(0.3, rows) * 1.0,
    "Log-normal": lambda random, rows: random.lognormal(0, 1, rows),
    "Claims": lambda random, rows: random.lognormal(7, 1.3, rows) * (random.random(rows) < 0.2),
    "Pareto, with no mean": lambda random, rows: 1 + random.pareto(1, rows),
}


def share_stopped(draw: Draw, rows: int, slip: float, runs: int) -> float:
    """Return how often training stops, when one target is `slip` times too large."""
    random = np.random.default_rng(0)
    numbers = random.normal(size=(rows, 8))
    stops = 0
    for _ in range(runs):
        targets = draw(random, rows)
        targets[np.flatnonzero(targets)[:1]] *= slip
        stops += find_wild_targets(targets, numbers).any()
    return stops / runs


def some_of(targets: np.ndarray, random: np.random.Generator, rows: int) -> np.ndarray:
    return random.choice(targets, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    draws = dict(TARGETS)
    for name, table, target, task in public_tables(parser.parse_args().data):
        if task == "regression":
            draws[name] = partial(some_of, table[target].dropna().to_numpy(float))
    print(f"| Target | Rows | Stopped, as it is | With one target too large by {SLIPS} |")
    for name, draw in draws.items():
        for rows in SIZES:
            shares = [f"{share_stopped(draw, rows, slip, 1000):.1%}" for slip in (1, *SLIPS)]
            print(f"| {name} | {rows:,} | {' | '.join(shares)} |", flush=True)


if __name__ == "__main__":
    main()
