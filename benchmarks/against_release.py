"""Measure the serving of this tree and of a release, beside their peers, in alternating rounds.

    python benchmarks/against_release.py RELEASE CACHE credit_german.csv

RELEASE is the folder that holds the release's package `votary`. Each tree serves only models that
it has trained itself. They are kept in CACHE, so only the first run trains: delete CACHE/tree after
a change to training. Later runs take about four minutes. It needs what `booster.py` needs.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import servers
from servers import Contender, load, running

ROOT = Path(__file__).absolute().parents[1]
CHURN = ROOT / "examples" / "churn.csv"
VARIED_ROWS = 2000

Figures = dict[str, float]


class Tree:
    """A version of Votary's code, and the stores of the models that it has trained."""

    def __init__(self, name: str, code: Path, cache: Path) -> None:
        self.name = name
        self.cache = cache
        self.stores = cache / name
        search_path = os.pathsep.join(filter(None, [str(code), os.environ.get("PYTHONPATH")]))
        self.environment = {"PYTHONPATH": search_path}

    def run(self, step: str, *arguments: Path) -> str:
        script = servers.PEERS / "either_tree.py"
        command = [sys.executable, script, step, self.cache, self.stores, *arguments]
        return subprocess.check_output(command, env=os.environ | self.environment, text=True)

    def server(self, model: str, *options: str) -> Contender:
        contender = servers.votary(self.stores / model, "")
        contender.command += options
        contender.environment = self.environment
        return contender


def prepare(cache: Path, trees: list[Tree], table: Path) -> None:
    """Fill in whatever the cache lacks."""
    if not (cache / "booster.so").exists():
        import booster

        cache.mkdir(parents=True, exist_ok=True)
        fitted, validation, rows = booster.fit()
        fitted.save_model(cache / "booster.txt")
        validation.to_parquet(cache / "validation.parquet")
        np.save(cache / "rows.npy", rows)
        booster.export_for_peers(fitted, cache)
    for tree in trees:
        if not (tree.stores / "churn").exists():
            tree.run("train", table, CHURN)
        tree.run("compile")


def write_bodies(cache: Path, table: Path) -> None:
    """Write the requests for each model, of one row each, keyed by column."""
    random = np.random.default_rng(0)
    inputs = pd.read_csv(table).iloc[:, :-1]
    tables = {
        "booster": pd.DataFrame(np.load(cache / "rows.npy")).add_prefix("x"),
        # Each cell is drawn apart from the others, so these are not the training rows.
        "ensemble": pd.DataFrame({c: random.choice(inputs[c], VARIED_ROWS) for c in inputs}),
        "churn": pd.read_csv(CHURN).drop(columns="churn"),
    }
    for name, rows in tables.items():
        cells = rows.astype(object).where(rows.notna(), None).to_dict("records")
        bodies = (json.dumps({"instances": [row]}, separators=(",", ":")) for row in cells)
        (cache / f"{name}.bodies").write_text("\n".join(bodies))


def measure(contender: Contender, bodies: Path, seconds: int, *, alone: bool = False) -> Figures:
    """Start a server in a new folder, and load it from 32 connections and perhaps from one."""
    with tempfile.TemporaryDirectory() as folder, running(contender, Path(folder, "log")) as server:
        load(contender, bodies, 32, seconds=1)  # To warm up.
        cpu_before = server.cpu_seconds()
        rate = load(contender, bodies, 32, seconds)["rate"]
        cpu = server.cpu_seconds() - cpu_before
        figures = {"requests/s": rate, "CPU µs each": 1e6 * cpu / (rate * seconds)}
        if alone:
            latency = load(contender, bodies, 1, seconds)
            figures["median µs"] = 1000 * latency["median_ms"]
            figures["p99 µs"] = 1000 * latency["p99_ms"]
        return figures | {"MB": server.megabytes("VmRSS"), "ready s": server.seconds_to_ready}


def one_round(cache: Path, trees: list[Tree], seconds: int) -> pd.Series:
    """Return every figure, by the model, the contender and the measure."""
    booster, ensemble, churn = (cache / f"{n}.bodies" for n in ("booster", "ensemble", "churn"))
    columns = list(json.loads(booster.read_text().partition("\n")[0])["instances"][0])
    onnx = servers.bare_onnx(cache / "booster.onnx", columns)
    results = {("booster", "ONNX"): measure(onnx, booster, seconds, alone=True)}
    for tree in trees:
        results["booster", tree.name] = measure(
            tree.server("booster"), booster, seconds, alone=True
        )
    results["any", "bare"] = measure(servers.bare_uvicorn(), booster, seconds, alone=True)
    for tree in trees:
        results["ensemble", tree.name] = measure(tree.server("ensemble"), ensemble, seconds)
    for tree in trees:
        recording = tree.server("churn", "--database", "records.db")
        results["churn", tree.name] = measure(tree.server("churn"), churn, seconds)
        results["recorded", tree.name] = measure(recording, churn, seconds)
    return pd.DataFrame(results).unstack().dropna().sort_index()


def ratios(figures: pd.Series, tree: str) -> Figures:
    """Return a tree's figures over those of its peers, from one round."""
    bare = figures["any", "bare", "requests/s"]
    booster = figures["booster", tree]
    onnx = figures["booster", "ONNX"]
    ensemble = figures["ensemble", tree]
    released = figures["ensemble", "release"]
    recorded = figures["recorded", tree] / figures["churn", tree]
    return {
        "A booster's requests a second, over bare uvicorn's": booster["requests/s"] / bare,
        "The default ensemble's": ensemble["requests/s"] / bare,
        "With recording, over without": recorded["requests/s"],
        "One connection's median, over the ONNX server's": booster["median µs"] / onnx["median µs"],
        "Its p99": booster["p99 µs"] / onnx["p99 µs"],
        "The ensemble's server: memory, over the release's": ensemble["MB"] / released["MB"],
        "Its time to ready": ensemble["ready s"] / released["ready s"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("table", type=Path, help="two classes, no blanks, the target last")
    parser.add_argument("--rounds", type=int, default=4, help="0 only fills the cache")
    parser.add_argument("--seconds", type=int, default=2, help="of each load")
    options = parser.parse_args()
    cache = options.cache.absolute()
    trees = [Tree("release", options.release.absolute(), cache), Tree("tree", ROOT / "app", cache)]
    prepare(cache, trees, options.table)
    write_bodies(cache, options.table)
    if not options.rounds:
        return

    os.sched_setaffinity(0, {servers.CLIENT_CORE})  # wrk inherits it.
    in_process = pd.DataFrame({tree.name: json.loads(tree.run("one-row")) for tree in trees})
    rounds = []
    for _ in range(options.rounds):
        rounds.append(one_round(cache, trees, options.seconds))
        trees.reverse()

    summary = pd.DataFrame()
    for name in in_process:
        summary[name] = pd.DataFrame([ratios(figures, name) for figures in rounds]).median()
    speedups = in_process.drop("Votary").min() / in_process.loc["Votary"]
    summary.loc["One row in process, times faster than the best runtime"] = speedups
    print(f"## One row in process, µs\n\n{in_process.round(1)}\n")
    print(f"## Medians of {options.rounds} rounds\n")
    print(pd.DataFrame(rounds).median().unstack().round(2).to_string())
    print(f"\n## Medians of each round's ratios\n\n{summary.round(2).to_string()}")


if __name__ == "__main__":
    main()
