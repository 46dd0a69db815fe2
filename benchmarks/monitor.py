"""The monitor's time and memory as records grow, and how often it raises the alarm.

python benchmarks/monitor.py scale [--database URL]    # The database must be empty.
python benchmarks/monitor.py alarms
"""

import argparse
import json
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import servers

import votary
from votary.monitoring.monitor import monitor
from votary.records import Database, NewOutcome, add_outcomes, add_records
from votary.service.new_records import RecordMaker
from votary.service.query import Query
from votary.service.sent_rows import spell_rows
from votary.store import Store, StoredModel
from votary.support.times import DAY, now

BLOCK = 50_000
RUNS = 20
# Each case is a task, the number of columns, and which rows get an outcome.
CASES = (
    ("classes", 4, "all"),
    ("values", 4, "all"),
    ("classes", 100, "all"),
    ("classes", 4, "a random third"),
    ("classes", 4, "those not flagged"),
    ("classes", 4, "one class and a tenth of the other"),
)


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


def record(
    database: Database, model: StoredModel, table: pl.DataFrame, first: int, labelled: str = "all"
) -> None:
    """Record a table's answers and outcomes, under ids in no order, and a million to a month."""
    schema = model.ensemble.schema
    sent = table.drop("y").to_dicts()
    rows = schema.read_rows(sent)
    rows.sent = lambda: sent
    rows.ids = [f"{(first + row) * 2654435761 % 2**32:x}" for row in range(len(table))]
    spell_rows(rows, schema, 10**9)
    prediction = model.ensemble.predict(rows.values)
    new = RecordMaker().make(model, Query(), rows, prediction, None)
    start = now() - 31 * DAY
    records = [
        made._replace(time=start + (first + row) * 30 * DAY // 10**6)
        for row, made in enumerate(new.records)
    ]
    add_records(database, records, new.documents)

    luck = np.random.default_rng(first).random(len(table))
    is_known = {
        "all": luck < 1,
        "a random third": luck < 1 / 3,
        "those not flagged": prediction.predictions == 0,
        "one class and a tenth of the other": (table["y"].to_numpy() == 0) | (luck < 0.1),
    }[labelled]
    outcomes = zip(rows.ids, table["y"], is_known, strict=True)
    add_outcomes(database, model.name, [NewOutcome(id, y) for id, y, known in outcomes if known])


def scale(folder: Path, address: str) -> None:
    table = made_up(2000, 20, 0, "classes")
    votary.train(table, "y").save("model", folder)
    model = Store(folder).load("model")
    contender = servers.votary(folder, "?record=false")
    contender.command += ["--database", address]
    body = contender.body(table.drop("y")[:1].to_dicts())
    print("Records | Monitor, s | Peak MB | One row meanwhile, median and worst ms | Idle, median")
    for done, size in ((0, 100_000), (100_000, 1_000_000)):
        with closing(Database(address, create=True)) as database:
            for first in range(done, size, BLOCK):
                record(database, model, made_up(BLOCK, 20, first + 1, "classes"), first)
        with servers.running(contender, folder / "log") as server, ThreadPoolExecutor() as pool:
            idle = np.median([contender.call(contender.path, body)[0] for _ in range(100)])
            report = pool.submit(contender.call, "/models/model/monitor")
            waits = []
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
    print(f"Task | Columns | Outcomes | Statuses in {RUNS} steady runs | With the effect halved")
    trained = {}
    with closing(Database(address, create=True)) as database:
        for number, (task, columns, labelled) in enumerate(CASES):
            statuses: list[Counter[str]] = [Counter(), Counter()]
            for run, change in product(range(RUNS), (0, 1)):
                if (task, columns, run) not in trained:
                    table = made_up(500, columns, run, task)
                    fitted = votary.train(table, "y", members="linear,tree", jobs=1)
                    trained[task, columns, run] = fitted
                name = f"{number}-{run}-{change}"
                trained[task, columns, run].save(name, folder)
                model = Store(folder).load(name)
                live = made_up(2000, columns, RUNS + run, task, change)
                record(database, model, live, run, labelled)
                statuses[change][monitor(database, model, None, None).status] += 1
            print(task, columns, labelled, *map(dict, statuses), sep=" | ", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["scale", "alarms"])
    parser.add_argument("--database", help="Defaults to a new SQLite file.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        part = scale if options.part == "scale" else alarms
        part(Path(scratch), options.database or f"{scratch}/records.db")
