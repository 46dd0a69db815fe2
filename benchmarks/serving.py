"""Serve the same fitted estimators from Votary, plain FastAPI and MLServer, and load them.

    python benchmarks/serving.py credit_german.csv --mlserver ENV/bin/mlserver

Needs Linux, two cores and wrk. MLServer's environment needs mlserver, mlserver-sklearn and this
environment's version of scikit-learn. Every contender's answers are checked against
scikit-learn's before it is timed.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
import servers
from servers import Contender, load, running

import votary
from votary.training import demos

sys.path.insert(0, str(servers.PEERS))  # The peers unpickle it under this name.
from sklearn_ensemble import from_votary

VARIED_ROWS = 2000
ROUNDS = 3


@dataclass
class Workload:
    name: str
    model: votary.Model
    combiner: str | None
    rows: Callable[[int], list[Any]]


def moons() -> Workload:
    random = np.random.default_rng(0)

    def rows(count: int) -> list[Any]:
        return random.uniform([-1.5, -1], [2.5, 1.5], (count, 2)).round(6).tolist()

    return Workload("moons", votary.train(**demos.moons()), "dempster_shafer", rows)


def credit(path: Path) -> Workload:
    table, random = pd.read_csv(path), np.random.default_rng(0)
    *columns, target = table.columns

    def rows(count: int) -> list[Any]:
        """Each cell is drawn apart from the others, so these are not the training rows."""
        cells = {name: random.choice(table[name], count) for name in columns}
        return pd.DataFrame(cells).to_dict("records")

    return Workload(path.stem, votary.train(path, target), None, rows)


def measure(
    contender: Contender, rows: list[Any], expected: np.ndarray, folder: Path, seconds: int
) -> dict[str, float]:
    bodies, log = folder / "bodies", folder / "log"
    bodies.write_bytes(b"\n".join(contender.body([row]) for row in rows))
    large = contender.body(rows[:1000])
    with running(contender, log) as server:
        first, _ = contender.call(contender.path, contender.body(rows[:1]))
        if contender.probabilities:
            answer = json.loads(contender.call(contender.path, large)[1])
            np.testing.assert_allclose(
                contender.probabilities(answer), expected, rtol=0, atol=contender.tolerance
            )
        load(contender, bodies, 32, seconds=2)  # To warm up.
        busy, alone = load(contender, bodies, 32, seconds), load(contender, bodies, 1, seconds)
        memory = server.megabytes("VmRSS")
        thousand = statistics.median(contender.call(contender.path, large)[0] for _ in range(11))
    return {
        "requests/s, 32 connections": busy["rate"],
        "p99 ms, 32 connections": busy["p99_ms"],
        "median ms, 1 connection": alone["median_ms"],
        "p99 ms, 1 connection": alone["p99_ms"],
        "1,000 rows, ms": 1000 * thousand,
        "first request, ms": 1000 * first,
        "resident MB": memory,
        "start to ready, s": server.seconds_to_ready,
    }


def take_turns(
    contenders: list[Contender], rows: list[Any], expected: np.ndarray, folder: Path, seconds: int
) -> pd.DataFrame:
    """Medians over rounds, so that a slow spell of the machine falls on every contender."""
    rounds = [
        pd.DataFrame({c.name: measure(c, rows, expected, folder, seconds) for c in contenders})
        for _ in range(ROUNDS)
    ]
    return pd.concat(rounds).groupby(level=0, sort=False).median()


def compare(workload: Workload, folder: Path, mlserver: Path, seconds: int) -> Contender:
    workload.model.save(workload.name, folder / "models")
    combiner = workload.combiner or workload.model.describe()["default_combiner"]
    peer, peer_file = from_votary(workload.model, combiner), folder / "peer.joblib"
    joblib.dump(peer, peer_file)
    rows = workload.rows(VARIED_ROWS)
    table = (np.array if isinstance(rows[0], list) else pd.DataFrame)(rows[:1000])
    expected = peer.predict_proba(table)

    query = f"?combiner={workload.combiner}" if workload.combiner else ""
    ours = servers.votary(folder / "models", query)
    peers = [servers.plain_fastapi(peer_file), servers.mlserver(mlserver, peer_file)]
    results = take_turns([ours, *peers, servers.bare_uvicorn()], rows, expected, folder, seconds)
    ratios = results[[peer.name for peer in peers]].div(results[ours.name], axis=0)
    ratios.iloc[0] = 1 / ratios.iloc[0]  # Only for requests a second is more better.
    results["times the better peer"] = ratios.min(axis=1)
    print(f"\n## {workload.name}: {combiner} over {len(peer.members)} members\n")
    print(results.round(2).to_string(), flush=True)
    return ours


def scale(workload: Workload, contender: Contender, folder: Path) -> None:
    """Time and peak memory by the size of a request, with probes sent while it runs."""
    results = {}
    with running(contender, folder / "log") as server, ThreadPoolExecutor(1) as background:
        for count in (10, 1000, 10_000, 100_000):
            body, probes = contender.body(workload.rows(count)), []
            seconds = statistics.median(contender.call(contender.path, body)[0] for _ in range(3))
            request = background.submit(contender.call, contender.path, body)
            while not probes or not request.done():
                probes.append(contender.call("/health/live")[0])
                time.sleep(0.01)
            request.result()
            results[count] = {
                "ms": 1000 * seconds,
                "µs a row": 1e6 * seconds / count,
                "peak MB": server.megabytes("VmHWM"),
                "slowest probe, ms": 1000 * max(probes),
            }
    print(f"\n## {workload.name} on Votary, by rows in a request\n")
    print(pd.DataFrame(results).round(1).to_string(), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="two classes, no blanks, the target last")
    parser.add_argument("--mlserver", type=Path, required=True)
    parser.add_argument("--seconds", type=int, default=4, help="of each load")
    options = parser.parse_args()
    workloads = moons(), credit(options.table)
    os.sched_setaffinity(0, {servers.CLIENT_CORE})  # wrk inherits it.
    for workload in workloads:
        with tempfile.TemporaryDirectory() as folder:
            ours = compare(workload, Path(folder), options.mlserver.absolute(), options.seconds)
            if workload.name == "moons":
                scale(workload, ours, Path(folder))


if __name__ == "__main__":
    main()
