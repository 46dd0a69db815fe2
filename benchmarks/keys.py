"""What checking a key costs, as a share of a one-row request. Needs wrk and two cores; takes 30 s.

python benchmarks/keys.py

Two servers' rates differ by more than this from run to run. So the check is timed by itself, in
turns with the CPU time that a server under load spends on a whole request.
"""

import json
import statistics
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import psutil
import servers
from servers import load

import votary
from votary.api.admission import Admission
from votary.service.service import Service
from votary.service.settings import Settings
from votary.store import Store
from votary.training import demos
from votary.workflows.keys import add_key

KEYS = 100
ROUNDS = 5
SECONDS = 2
CHECKS = 100_000


def check_with_keys(folder: Path) -> partial:
    """Return the admission of a request that bears the last of many keys."""
    secrets = [add_key(Store(folder), f"key {n}", ["predict"], ["m"]).secret for n in range(KEYS)]
    service = Service(Settings(models=folder))
    service.catalog.refresh()
    headers = {b"host": b"127.0.0.1", b"authorization": f"Bearer {secrets[-1]}".encode()}
    return partial(Admission(service).admit, {"method": "POST"}, headers, "/predict")


def seconds_a_request(
    contender: servers.Contender, pid: int, bodies: Path, seconds: int = SECONDS
) -> float:
    before = sum(psutil.Process(pid).cpu_times()[:2])
    rate = load(contender, bodies, 32, seconds)["rate"]
    return (sum(psutil.Process(pid).cpu_times()[:2]) - before) / (rate * seconds)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        votary.train(**demos.moons()).save("m", folder / "models")
        bodies = folder / "bodies"
        bodies.write_text(json.dumps({"instances": [[0.5, 0.1]]}))
        check = check_with_keys(folder / "keys")
        contender = servers.votary(folder / "models", "")
        requests = []
        checks = []
        with servers.running(contender, folder / "log") as server:
            load(contender, bodies, 32, seconds=1)  # To warm up.
            for _ in range(ROUNDS):
                requests.append(seconds_a_request(contender, server.pid, bodies))
                checks.append(timeit.timeit(check, number=CHECKS, timer=time.thread_time) / CHECKS)
    request = statistics.median(requests)
    one_check = statistics.median(checks)
    print(f"A request: {1e6 * request:.0f} µs. A check: {1e6 * one_check:.2f} µs.")
    print(f"The check is {100 * one_check / request:.1f} % of a request.")


if __name__ == "__main__":
    main()
