"""Each combiner's mean test error over 100 seeded splits of the book's moons.

python benchmarks/moons.py
"""

import pandas as pd
from joblib import Parallel, delayed

import votary
from votary.training.demos import moons

SPLITS = 100


def errors(seed: int) -> dict[str, float]:
    leaderboard = votary.train(**moons(seed)).describe()["leaderboard"]
    return {s["name"]: 100 * s["test_error"] for s in leaderboard if s["kind"] == "combiner"}


def main() -> None:
    table = pd.DataFrame(Parallel(n_jobs=-1)(delayed(errors)(seed) for seed in range(SPLITS)))
    summary = pd.DataFrame({"mean error %": table.mean(), "standard error": table.sem()})
    print(summary.sort_values("mean error %").round(2).to_string())


if __name__ == "__main__":
    main()
