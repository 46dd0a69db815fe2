"""Time a newcomer's first `votary train`, and later ones, against a script that fits one forest.

    python benchmarks/first_minute.py [--release FOLDER] [--rounds 3]

Each side is a fresh process on examples/churn.csv. A first run has an empty cache of kernels.
FOLDER holds another version's package `votary`, which is timed in the same rounds.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]
TABLE = ROOT / "examples" / "churn.csv"


def seconds(command: list[str | Path], **variables: str | Path) -> float:
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    started = time.perf_counter()
    subprocess.run([sys.executable, *command], env=environment, check=True, capture_output=True)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    packages = {"this tree": ROOT / "app"}
    if options.release:
        packages["release"] = options.release

    forest = [ROOT / "benchmarks" / "peers" / "forest_fit.py", TABLE, "churn", "--validate"]
    times = defaultdict(list)
    for _ in range(options.rounds):
        for name, package in packages.items():
            times["forest"].append(seconds(forest))
            with tempfile.TemporaryDirectory() as folder:
                train = ["-m", "votary", "train", TABLE, "--target=churn", f"--models={folder}/m"]
                for run in ("first", "later"):
                    spent = seconds(train, PYTHONPATH=package, NUMBA_CACHE_DIR=folder)
                    times[f"{name}, {run}"].append(spent)
    medians = {name: statistics.median(spent) for name, spent in times.items()}
    for name, median in medians.items():
        print(f"{name:20}{median:6.1f} s{median / medians['forest']:6.1f} times the forest's")


if __name__ == "__main__":
    main()
