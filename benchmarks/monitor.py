"""The monitor's time and memory on a million records, and how often it raises the alarm.

python benchmarks/monitor.py scale [--release CHECKOUT] [--database URL]    # It must be empty.
python benchmarks/monitor.py alarms [--runs 20]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import replace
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
RECORDS = 1_000_000
COLUMNS = 20
REPORTS = 4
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
    new = RecordMaker().make(model, Query(), [(rows, None, None, None)], prediction)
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


def fill(folder: Path, address: str) -> None:
    model = Store(folder).load("model")
    with closing(Database(address, create=True)) as database:
        for first in range(0, RECORDS, BLOCK):
            record(database, model, made_up(BLOCK, COLUMNS, first + 1, "classes"), first)


def ask(contender: servers.Contender, server: servers.Running) -> tuple[float, float]:
    """Return the server's CPU seconds for one report, and the seconds that passed."""
    before = server.cpu_seconds()
    seconds, answer = contender.call("/models/model/monitor")
    assert json.loads(answer)["labelled"] == RECORDS
    return server.cpu_seconds() - before, seconds


def scale(folder: Path, address: str, release: Path | None) -> None:
    """Both servers have the same model, and each a database that its own code has filled."""
    contenders = [servers.votary(folder, "")]
    contenders[0].command += ["--database", address]
    if release:
        old_address = folder / "release.db"
        old_code = {"PYTHONPATH": f"{release / 'app'}{os.pathsep}{release / 'benchmarks'}"}
        script = servers.PEERS / "release_records.py"
        command = [sys.executable, script, folder, old_address, str(RECORDS), str(COLUMNS)]
        subprocess.run(command, env=os.environ | old_code, check=True)
        old = replace(servers.votary(folder, ""), name="The release", environment=old_code)
        old.command += ["--database", old_address]
        contenders.append(old)
    else:
        votary.train(made_up(2000, COLUMNS, 0, "classes"), "y", jobs=1).save("model", folder)
    fill(folder, address)
    time_reports(folder, contenders)


def time_reports(folder: Path, contenders: list[servers.Contender]) -> None:
    """Ask the servers in turn, so that a change in the machine's speed meets them alike."""
    with ExitStack() as stack:
        started = [
            (contender, stack.enter_context(servers.running(contender, folder / contender.name)))
            for contender in contenders
        ]
        times = np.array([[ask(*pair) for pair in started] for _ in range(REPORTS)])
        print("Server | CPU s: first | later | Seconds: first | later | Peak MB")
        for place, (contender, server) in enumerate(started):
            first_cpu, first_seconds = times[0, place]
            later_cpu, later_seconds = np.median(times[1:, place], axis=0)
            print(
                f"{contender.name} | {first_cpu:.1f} | {later_cpu:.1f} | {first_seconds:.1f} | "
                f"{later_seconds:.1f} | {server.megabytes('VmHWM'):.0f}"
            )


def alarms(folder: Path, address: str, runs: int) -> None:
    """Each run trains anew, since validation's own luck is the likeliest cause of an alarm."""
    print(f"Task | Columns | Outcomes | Statuses in {runs} steady runs | With the effect halved")
    trained = {}
    with closing(Database(address, create=True)) as database:
        for number, (task, columns, labelled) in enumerate(CASES):
            statuses: list[Counter[str]] = [Counter(), Counter()]
            for run, change in product(range(runs), (0, 1)):
                if (task, columns, run) not in trained:
                    table = made_up(500, columns, run, task)
                    fitted = votary.train(table, "y", members="linear,tree", jobs=1)
                    trained[task, columns, run] = fitted
                name = f"{number}-{run}-{change}"
                trained[task, columns, run].save(name, folder)
                model = Store(folder).load(name)
                live = made_up(2000, columns, runs + run, task, change)
                record(database, model, live, run, labelled)
                statuses[change][monitor(database, model, None, None).status] += 1
            print(task, columns, labelled, *map(dict, statuses), sep=" | ", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["scale", "alarms"])
    parser.add_argument("--database", help="Defaults to a new SQLite file.")
    parser.add_argument("--release", type=Path, help="A checkout of 1.0.0, to compare with.")
    parser.add_argument("--runs", type=int, default=20)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        address = options.database or f"{scratch}/records.db"
        if options.part == "scale":
            scale(Path(scratch), address, options.release and options.release.resolve())
        else:
            alarms(Path(scratch), address, options.runs)
