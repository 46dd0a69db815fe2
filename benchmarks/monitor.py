"""The monitor's time and memory as records grow, and how often `--check` alarms.

python benchmarks/monitor.py scale [--database URL]    # The database must be empty.
python benchmarks/monitor.py alarms
"""

import argparse
import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import orjson
import polars as pl
import servers

import votary
from votary.monitoring.monitor import monitor
from votary.records import Database, add_outcomes, add_records
from votary.store import Store
from votary.support.times import DAY

BLOCK = 50_000
RUNS = 20


def made_up(rows: int, columns: int, seed: int, task: str, change: float = 0) -> pl.DataFrame:
    """Skewed numbers and long-tailed categories. `change` alters only what they mean."""
    random = np.random.default_rng(seed)
    numbers = {f"x{i}": random.lognormal(size=rows).round(3) for i in range(columns // 2)}
    words = {
        f"c{i}": np.char.add("k", random.geometric(0.6, rows).astype(str))
        for i in range(columns // 2)
    }
    signal = (2 - change) * np.log(numbers["x0"] + 0.01) + (words["c0"] == "k1")
    value = signal + random.logistic(size=rows) / 2
    return pl.DataFrame(numbers | words | {"y": value > 0 if task == "classes" else value})


def record(database: Database, model: str, table: pl.DataFrame, first: int) -> None:
    """All labelled, under ids in no order, and a million to a month."""
    ids = [f"{(first + row) * 2654435761 % 2**32:x}" for row in range(len(table))]
    start = time.time_ns() // 1000 - 31 * DAY
    rows = (orjson.dumps(row).decode() for row in table.drop("y").iter_rows(named=True))
    records = (
        (model, id, start + (first + row) * 30 * DAY // 10**6, 1, "stacking", cells, "0", "null")
        for row, (id, cells) in enumerate(zip(ids, rows, strict=True))
    )
    add_records(database, records)
    add_outcomes(database, model, dict(zip(ids, table["y"], strict=True)))


def scale(folder: Path, address: str) -> None:
    table = made_up(2000, 20, 0, "classes")
    votary.train(table, "y").save("model", folder)
    contender, done = servers.votary(folder, "?record=false"), 0
    contender.command += ["--database", address]
    body = contender.body(table.drop("y")[:1].to_dicts())
    print("Records | Monitor, s | Peak MB | One row meanwhile, median and worst ms | Idle, median")
    for size in (100_000, 1_000_000):
        with closing(Database(address, create=True)) as database:
            for first in range(done, done := size, BLOCK):
                record(database, "model", made_up(BLOCK, 20, first + 1, "classes"), first)
        with servers.running(contender, folder / "log") as server, ThreadPoolExecutor() as pool:
            idle = np.median([contender.call(contender.path, body)[0] for _ in range(100)])
            report, waits = pool.submit(contender.call, "/models/model/monitor"), []
            while not report.done():
                waits.append(contender.call(contender.path, body)[0])
                time.sleep(0.02)
            seconds, answer = report.result()
            assert json.loads(answer)["labelled"] == size
            print(
                f"{size:,} | {seconds:.1f} | {server.megabytes('VmHWM'):.0f} | "
                f"{1000 * np.median(waits):.1f}, {1000 * max(waits):.0f} | {1000 * idle:.1f}"
            )


def alarms(folder: Path, address: str) -> None:
    """Each run trains anew, since validation's own luck is the likeliest cause of an alarm."""
    print(f"Task | Columns | Alarms in {RUNS} steady runs | With the main effect halved")
    with closing(Database(address, create=True)) as database:
        for task, columns in (("classes", 4), ("values", 4), ("classes", 100)):
            counts = [0, 0]
            for run in range(RUNS):
                table = made_up(500, columns, run, task)
                model = votary.train(table, "y", members="linear,tree", jobs=1)
                for change in (0, 1):
                    model.save(name := f"{task}-{columns}-{run}-{change}", folder)
                    record(database, name, made_up(2000, columns, RUNS + run, task, change), 0)
                    report = monitor(database, Store(folder).load(name), None, None)
                    counts[change] += bool(report.drift or report.worse)
            print(f"{task} | {columns} | {counts[0]} | {counts[1]}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["scale", "alarms"])
    parser.add_argument("--database", help="Defaults to a new SQLite file.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        part = scale if options.part == "scale" else alarms
        part(Path(scratch), options.database or f"{scratch}/records.db")
