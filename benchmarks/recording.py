"""What recording to SQLite costs one-row requests. Needs wrk and two cores; takes 80 s.

python benchmarks/recording.py [TABLE TARGET] [--database URL]
"""

import argparse
import json
import os
import re
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import polars as pl
import psutil
import servers
from servers import load

import votary

EXAMPLE = Path(__file__).parents[1] / "examples" / "churn.csv"
ROUNDS, SECONDS = 10, 2


def counter(contender: servers.Contender, name: str) -> int:
    text = contender.call("/metrics")[1].decode()
    return round(sum(map(float, re.findall(rf"^votary_{name}_total\S* (\S+)", text, re.M))))


def measure(contender: servers.Contender, pid: int, bodies: Path) -> tuple[float, float]:
    """Requests a second, and the server's microseconds of CPU for each."""
    before = sum(psutil.Process(pid).cpu_times()[:2])
    rate = load(contender, bodies, 32, SECONDS)["rate"]
    time.sleep(0.4)  # For the last batch.
    return rate, 1e6 * (sum(psutil.Process(pid).cpu_times()[:2]) - before) / (rate * SECONDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?", default=EXAMPLE)
    parser.add_argument("target", nargs="?", default="churn")
    parser.add_argument("--database", help="Defaults to a new SQLite file.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        folder = Path(scratch)
        model = votary.train(options.table, options.target)
        model.save("model", folder / "models")
        names = [column["name"] for column in model.describe()["columns"]]
        rows = pl.read_csv(options.table, infer_schema_length=None).select(names).to_dicts()
        bodies = folder / "bodies"
        bodies.write_text("\n".join(json.dumps({"instances": [row]}) for row in rows))

        plain, recording = (servers.votary(folder / "models", "") for _ in range(2))
        recording.command += ["--database", options.database or folder / "records.db"]
        pair = [
            (contender, stack.enter_context(servers.running(contender, folder / name)).pid)
            for name, contender in (("plain", plain), ("recording", recording))
        ]
        os.sched_setaffinity(0, {servers.CLIENT_CORE})
        for contender, _ in pair:
            load(contender, bodies, 32, seconds=1)  # To warm up.
        # In turns, so that a change in the machine's load falls on both.
        rounds = [[measure(*one, bodies) for one in pair] for _ in range(ROUNDS)]
        for index, name in enumerate(("Unrecorded", "Recorded")):
            rate, cpu = map(statistics.median, zip(*(one[index] for one in rounds), strict=True))
            print(f"{name}: {rate:,.0f} requests a second, {cpu:.0f} µs of CPU each")
        by_rate = statistics.median(new[0] / old[0] for old, new in rounds)
        by_cpu = statistics.median(old[1] / new[1] for old, new in rounds)
        print(f"Recorded over unrecorded: {by_rate:.2f} by throughput, {by_cpu:.2f} by CPU")
        for name in ("predictions", "records_written", "records_dropped"):
            print(f"{name}: {counter(recording, name):,}")


if __name__ == "__main__":
    main()
