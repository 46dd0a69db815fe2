"""What a shadow and a canary cost a server under load. Needs wrk and two cores; takes a minute.

    python benchmarks/challengers.py

One server, which records to SQLite, is loaded in turns with no rollout and with each kind. The
figure is its CPU time for a one-row request, which is steadier than the rate.
"""

import json
import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import servers
from keys import seconds_a_request

import votary
from votary.training import demos

ROUNDS = 5
FOLLOW_SECONDS = 1
ROLLOUTS = {
    "No rollout": {"stop": True},
    "A shadow": {"version": 2, "shadow": True},
    "A canary for 10 %": {"version": 2, "share": 0.1},
    "A canary for 50 %": {"version": 2, "share": 0.5},
}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        models = folder / "models"
        model = votary.train(**demos.moons(), jobs=1)
        model.save("m", models)
        model.save("m", models, promote=False)
        bodies = folder / "bodies"
        bodies.write_text(json.dumps({"instances": [[0.5, 0.1]]}))
        contender = servers.votary(models, "")
        contender = replace(contender, command=[*contender.command, "--database", "records.db"])
        seconds = {name: [] for name in ROLLOUTS}
        with servers.running(contender, folder / "log") as server:
            seconds_a_request(contender, server.pid, bodies)  # To warm up.
            for _ in range(ROUNDS):
                for name, order in ROLLOUTS.items():
                    votary.rollout("m", **order, models=models)
                    time.sleep(FOLLOW_SECONDS)
                    seconds[name].append(seconds_a_request(contender, server.pid, bodies))
    print("| | µs a request | Over no rollout, in the same round |")
    for name, own in seconds.items():
        ratios = [mine / plain for mine, plain in zip(own, seconds["No rollout"], strict=True)]
        print(f"| {name} | {1e6 * statistics.median(own):.0f} | {statistics.median(ratios):.2f} |")


if __name__ == "__main__":
    main()
