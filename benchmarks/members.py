"""Time the six classic members and a combiner against VotingClassifier, in one process.

python benchmarks/members.py
"""

import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.ensemble import VotingClassifier
from threadpoolctl import threadpool_limits

import votary
from votary.training.demos import moons


def microseconds(call: Callable[[], object]) -> float:
    timer = timeit.Timer(call)
    calls, _ = timer.autorange()
    return 1e6 * float(np.median(timer.repeat(5, calls))) / calls


def main() -> None:
    model = votary.train(**moons())
    voting = VotingClassifier(list(model.estimators.items()), voting="soft")
    voting.estimators_ = list(model.estimators.values())  # The very same fitted members.
    points = np.random.default_rng(0).uniform([-1.5, -1], [2.5, 1.5], (1000, 2))
    gap = np.abs(model.predict(points, "soft_vote").probabilities - voting.predict_proba(points))
    print(f"Largest difference in probability: {gap.max():.1e}")
    print(f"{'rows':>6} {'scikit-learn µs':>16} {'Votary µs':>10} {'ratio':>6}")
    with threadpool_limits(1):
        for rows in (points[:1], points):
            theirs = microseconds(partial(voting.predict_proba, rows))
            # Through the public API, so this includes checking the rows.
            ours = microseconds(partial(model.predict, rows.tolist(), "soft_vote"))
            print(f"{len(rows):>6} {theirs:>16.0f} {ours:>10.1f} {theirs / ours:>6.1f}")


if __name__ == "__main__":
    main()
