"""`votary predict`, beside pandas with the same scikit-learn estimators.

    python benchmarks/batch.py credit_german.csv [--members default] [--rows 1000000] [--cores 1]

Each side is a process of its own on the same cores, timed from start to exit: CSV in, CSV out. Both
take a weighted mean of only the members that have any weight, and must agree on every row. Votary
also checks each cell and watches for drift. Linux only.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

PEER = Path(__file__).with_name("peers") / "pandas_predict.py"


def make_file(table, rows, path):
    """Real rows drawn at random, each with a new identifier and its wide-ranging numbers moved."""
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    real = pl.read_csv(table)
    frame = real[random.integers(0, real.height, rows), :-1]
    moved = (
        (frame[column.name] * random.uniform(0.9, 1.1, rows)).round().cast(column.dtype)
        for column in real[:, :-1]
        if column.dtype.is_numeric() and column.n_unique() > 20
    )
    ids = pl.int_range(rows).cast(pl.String).str.zfill(8).alias("id")
    frame.with_columns(moved).select(ids, pl.all()).write_csv(path)


def train(table, members, combiner, folder):
    """Store a model, and a bundle of the same estimators for the peer. Returns their names."""
    import joblib
    import polars as pl
    from peers.numpy_features import fields_of

    import votary
    from votary.store import Store

    model = votary.train(table, pl.read_csv(table).columns[-1], members=members, jobs=1)
    model.save("model", folder)
    ensemble = Store(folder).load("model").ensemble
    weights = dict(zip(ensemble.pipelines, ensemble.combiner(combiner).weights, strict=True))
    needed = [name for name, weight in weights.items() if weight]
    groups = {}
    for name in needed:
        group = groups.setdefault(ensemble.pipelines[name].preprocessor, [])
        group.append((model.estimators[name], weights[name]))
    bundle = {
        "columns": {c.name: getattr(c, "categories", None) for c in ensemble.schema.columns},
        "classes": ensemble.schema.target.classes,
        "groups": [
            (p.features, p.knots, list(map(fields_of, p.encoders)), members)
            for p, members in groups.items()
        ],
    }
    joblib.dump(bundle, folder / "bundle.joblib")
    return needed


def check_agreement(ours, theirs):
    import polars as pl
    from polars.testing import assert_frame_equal

    frames = (pl.read_csv(path, schema_overrides={"id": pl.String}) for path in (ours, theirs))
    assert_frame_equal(*(frame.drop("prediction") for frame in frames), abs_tol=1e-6)


def elsewhere(function, *arguments):
    """A child's peak memory starts from its parent's, so this process must stay small."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure(command):
    """Seconds on the clock, seconds of CPU, and peak megabytes."""
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([sys.executable, *map(str, command)], stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            sys.exit(log.read())
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", type=Path, help="credit_german.csv")
    parser.add_argument("--members", default="default")
    parser.add_argument("--combiner", default="greedy", choices=["greedy", "soft_vote"])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--cores", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=1, help="the quickest run counts")
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.cores])

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        source, ours, theirs = (folder / f"{stem}.csv" for stem in ("in", "ours", "theirs"))
        needed = elsewhere(train, options.table, options.members, options.combiner, folder)
        choices = [f"--models={folder}", f"--combiner={options.combiner}"]
        commands = {
            "Votary": ["-m", "votary", "predict", source, "-o", ours, *choices],
            "pandas": [PEER, folder / "bundle.joblib", source, theirs],
        }
        elsewhere(make_file, options.table, 100, source)
        for command in commands.values():  # Compiles the kernels, and warms the disk's cache.
            measure(command)

        print(f"{options.combiner} over {', '.join(needed)}; cores: {options.cores}\n")
        print("| Rows | Scorer | Time, s | CPU, s | Peak, MB | Time / pandas | CPU / pandas |")
        print("|---|---|---|---|---|---|---|")
        peaks = []
        for rows in (options.rows // 10, options.rows):
            elsewhere(make_file, options.table, rows, source)
            results = {
                model_labels: min(measure(command) for _ in range(options.repeats))
                for model_labels, command in commands.items()
            }
            elsewhere(check_agreement, ours, theirs)
            their_clock, their_cpu, _ = results["pandas"]
            for model_labels, (clock, cpu, peak) in results.items():
                cells = f"{clock:.1f} | {cpu:.1f} | {peak:.0f}"
                ratios = f"{clock / their_clock:.2f} | {cpu / their_cpu:.2f}"
                print(f"| {rows:,} | {model_labels} | {cells} | {ratios} |", flush=True)
            peaks.append(results["Votary"][2])
        print(f"\nTen times the rows take Votary {peaks[1] / peaks[0]:.2f} times the memory.")


if __name__ == "__main__":
    main()
