"""What a shadow and a canary cost a server under load. Needs wrk and two cores; takes a minute.

    python benchmarks/challengers.py

Each kind of rollout has a server of its own, which records to SQLite. All share one core and are
loaded at once, so that a noisy machine slows them alike. The figure is the CPU time for one row.
"""

import json
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from itertools import repeat
from pathlib import Path

import servers
from keys import seconds_a_request

import votary
from votary.training import demos

ROUNDS = 3
SECONDS = 15  # A shadow catches up between two loads, which would show in short ones.
ROLLOUTS = {
    "No rollout": {},
    "A shadow": {"version": 2, "shadow": True},
    "A canary for 10 %": {"version": 2, "share": 0.1},
    "A canary for 50 %": {"version": 2, "share": 0.5},
}


def prepare(model: votary.Model, folder: Path, order: dict[str, object]) -> servers.Contender:
    """Store a model twice, start a rollout, and return the server for that store."""
    model.save("m", folder)
    model.save("m", folder, promote=False)
    votary.rollout("m", **order, models=folder)
    contender = servers.votary(folder, "")
    return replace(contender, command=[*contender.command, "--database", folder / "records.db"])


def main() -> None:
    model = votary.train(**demos.moons())
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as running:
        folder = Path(scratch)
        bodies = folder / "bodies"
        bodies.write_text(json.dumps({"instances": [[0.5, 0.1]]}))
        contenders = [prepare(model, folder / name, order) for name, order in ROLLOUTS.items()]
        pids = [
            running.enter_context(servers.running(contender, folder / f"{contender.port}.log")).pid
            for contender in contenders
        ]
        with ThreadPoolExecutor(len(contenders)) as pool:
            _, *rounds = (  # The first round warms the servers up.
                list(pool.map(seconds_a_request, contenders, pids, repeat(bodies), repeat(seconds)))
                for seconds in [2, *[SECONDS] * ROUNDS]
            )
    print("| | µs a request | Over no rollout, in the same round |")
    for place, name in enumerate(ROLLOUTS):
        seconds = statistics.median(one[place] for one in rounds)
        ratio = statistics.median(one[place] / one[0] for one in rounds)
        print(f"| {name} | {1e6 * seconds:.0f} | {ratio:.2f} |")


if __name__ == "__main__":
    main()
