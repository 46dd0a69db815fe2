"""A team's whole loop, with two servers that share only a bucket and PostgreSQL."""

import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.processes import running_server, wait_until
from tests.rollouts.versions import ask, rows_of
from tests.samples import customers
from tests.service.scraping import scrape, total

pytestmark = pytest.mark.slow

ROW = rows_of(customers(1, seed=5))
ROLLOUT = "/models/churn/rollout"


@contextmanager
def under_load(servers):
    """Send requests until the block ends, and yield the versions that answer. None may fail."""
    stopping = threading.Event()
    versions = []

    def send(server):
        while not stopping.wait(0.04):
            versions.append(ask(server.http, ROW, record=len(versions) % 10 == 0)["version"])

    with ThreadPoolExecutor() as pool:
        senders = [pool.submit(send, server) for server in servers]
        try:
            yield versions
        finally:
            stopping.set()
    for sender in senders:
        sender.result()


def test_train_shadow_decide_canary_and_roll_back(command, bucket, postgres, monkeypatch):
    monkeypatch.setenv("VOTARY_MODELS", bucket)
    monkeypatch.setenv("VOTARY_DATABASE", postgres)
    monkeypatch.setenv("VOTARY_USER", "release-job")

    def train(rows, members, *options):
        customers(rows, seed=rows).write_csv("churn.csv")
        words = ("--target", "churn", "--members", members, "--jobs", 1, *options)
        assert command("train", "churn.csv", *words).status == 0

    def all_log(words, times=1):
        wait_until(lambda: all(server.log.count(words) == times for server in servers))

    train(120, "tree")
    with (
        running_server(bucket) as first,
        running_server(bucket) as second,
        under_load(servers := [first, second]) as answered,
    ):
        train(400, "linear", "--no-promote")
        train(500, "linear", "--no-promote")
        assert command("rollout", "churn", 2, "--shadow", "--reason", "More rows").status == 0
        all_log("as a shadow")
        live = customers(600, seed=2)
        for server, start in zip(itertools.cycle(servers), range(0, 600, 100)):
            ids = list(range(start, start + 100))
            assert ask(server.http, rows_of(live[start : start + 100]), ids)["version"] == 1
        # On one machine the servers share a spool, so either may shadow the other's rows.
        wait_until(lambda: sum(total(scrape(s.http), "rollout_rows_total") for s in servers) >= 600)
        assert command("rollout", "churn", "--decide").status == 1

        outcomes = {"ids": list(range(600)), "targets": live["churn"].to_list()}
        second.http.post("/feedback", json=outcomes).raise_for_status()
        assert set(answered) == {1}
        assert command("rollout", "churn", "--decide").status == 0
        all_log("Serving version 2")

        assert command("rollout", "churn", 3, "--share", 0.5).status == 0
        all_log("as a canary")
        by_id = [[ask(s.http, ROW, [f"c{id}"])["version"] for id in range(30)] for s in servers]
        assert by_id[0] == by_id[1]
        assert set(by_id[0]) == {2, 3}
        requests = total(scrape(first.http), "requests_total", route="/predict", version="3")
        assert requests >= by_id[0].count(3)

        assert command("rollback", "churn", "--reason", "Complaints").status == 0
        all_log("Serving version 1", times=2)
        wait_until(lambda: not any(s.http.get(ROLLOUT).json()["challenger"] for s in servers))
        assert {ask(s.http, ROW)["version"] for s in servers for _ in range(10)} == {1}
        assert not any("Traceback" in server.log for server in servers)

    events = json.loads(command("history", "churn", "--json").out)["events"]
    assert [(e["action"], e["version"], e["current"], e["reason"]) for e in events] == [
        ("train", 1, 1, None),
        ("train", 2, 1, None),
        ("train", 3, 1, None),
        ("rollout", 2, 1, "More rows"),
        ("rollout", 2, 2, None),
        ("rollout", 3, 2, None),
        ("rollback", 1, 1, "Complaints"),
    ]
    assert {event["user"] for event in events} == {"release-job"}
    assert "better, beyond noise" in events[4]["gate"]
