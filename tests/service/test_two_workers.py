"""One real server with two workers, kept busy by clients while its store changes."""

import json
import shutil
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import votary
from tests.damage import DAMAGE
from tests.processes import running_server, wait_until
from tests.samples import customers
from tests.service.scraping import scrape, total
from tests.storing import promote, rollback
from votary.store import Store

pytestmark = pytest.mark.slow

ROWS = customers(3, seed=5).drop("churn").to_dicts()


@pytest.fixture(scope="module")
def rivals(models):
    """Two models that disagree. Odd versions are the first, and even ones the second."""
    other = votary.train(customers(seed=1), "churn", members="tree,linear", jobs=1)
    return votary.load("churn", models), other


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return Store(tmp_path_factory.mktemp("live") / "absent")


@pytest.fixture(scope="module")
def server(store, rivals):
    with running_server(store.root, "--workers=2", "--log-format=json") as server:
        assert server.http.get("/health/ready").status_code == 503
        for rival in rivals:
            rival.save("churn", store.root)
        wait_until(lambda: server.log.count("Serving version 2") == 2)
        yield server


class Load:
    """Clients that check every answer against the version that it claims."""

    def __init__(self, server, rivals):
        self.server = server
        self.expected = [rival.predict(ROWS).probabilities for rival in rivals]
        self.answers = []
        self.latest = {}  # The current version, as each worker last gave it.
        self.clients = []

    def ask(self, copies=1, **query):
        # A new connection each time, so that both workers get their share.
        response = self.server.http.post(
            "/predict",
            params=query,
            json={"instances": ROWS * copies},
            headers={"Connection": "close"},
        )
        assert response.status_code == 200, response.text
        answer = response.json()
        assert answer["version"] == query.get("version", answer["version"])
        expected = self.expected[(answer["version"] - 1) % 2].tolist() * copies
        assert answer["probabilities"] == [pytest.approx(row) for row in expected]
        self.answers.append(answer)
        if not query:
            self.latest[response.headers["x-request-id"].partition("-")[0]] = answer["version"]

    def wait_for(self, version):
        def both_have_it():
            for client in self.clients:
                if client.done():
                    client.result()
            return list(self.latest.values()) == [version, version]

        self.latest.clear()
        wait_until(both_have_it)


@contextmanager
def under_load(server, rivals):
    load, stop = Load(server, rivals), threading.Event()
    assert load.expected[0] != pytest.approx(load.expected[1])

    def client(**options):
        while not stop.wait(0.02):
            load.ask(**options)

    with ThreadPoolExecutor(4) as pool:
        kinds = [{}, {}, {"copies": 100}, {"version": 1}]
        load.clients = [pool.submit(client, **kind) for kind in kinds]
        try:
            yield load
        finally:
            stop.set()
    for finished in load.clients:
        finished.result()


def test_no_request_fails_or_mixes_versions_across_swaps(server, store, rivals):
    with under_load(server, rivals) as load:
        load.wait_for(2)
        load.wait_for(rivals[0].save("churn", store.root))
        assert rivals[1].save("churn", store.root, promote=False) == 4
        load.ask(version=4)
        load.wait_for(3)
        promote(store, "churn", 4)
        load.wait_for(4)
        for version in (3, 2):
            assert rollback(store, "churn") == version
            load.wait_for(version)


@pytest.mark.parametrize("kind", ["members.joblib truncated", "manifest edited", "too new"])
def test_every_worker_refuses_a_bad_version_and_says_why(server, store, rivals, kind):
    damage, reason = DAMAGE[kind]
    home, good = store.root / "churn", store.current("churn")
    bad = store.versions("churn")[-1] + 1
    damage(shutil.copytree(home / "1", home / str(bad)))
    with under_load(server, rivals) as load:
        (home / "next").write_text(str(bad))
        (home / "next").replace(home / "CURRENT")
        wait_until(lambda: server.log.count(f"Version {bad} of model") == 2)
        load.wait_for(good)
        assert reason in wait_until(lambda: server.http.get("/models").json()["problems"])["churn"]
        assert server.http.get("/health/ready").status_code == 200
        refusal = server.http.post(f"/predict?version={bad}", json={"instances": ROWS})
        assert (refusal.status_code, reason in refusal.json()["detail"]) == (409, True)
        assert rollback(store, "churn") == good
        wait_until(lambda: not server.http.get("/models").json()["problems"])


def test_metrics_are_summed_across_workers(server, store, rivals):
    before = scrape(server.http)
    with under_load(server, rivals) as load:
        load.wait_for(store.current("churn"))

    def gained(name, **labels):
        return total(scrape(server.http), name, **labels) - total(before, name, **labels)

    rows = [(one["version"], label) for one in load.answers for label in one["predictions"]]
    # The worker that is not scraped may be a few milliseconds behind.
    wait_until(lambda: gained("predictions_total", model="churn") >= len(rows))
    assert gained("predictions_total", model="churn") == len(rows)
    for (version, label), count in Counter(rows).items():
        labels = {"version": str(version), "class": label}
        assert gained("predicted_classes_total", **labels) == count
    # A request is counted once it has been answered.
    for name in ("requests_total", "request_duration_seconds_count"):
        wait_until(lambda name=name: gained(name, route="/predict") == len(load.answers))


def test_the_log_is_json_with_request_ids_and_no_values(server):
    row = ROWS[0] | {"plan": "private-plan", "private-key": 1, "spend": 31337.25}
    requests = {
        "warned": ("/predict", row, 200),
        "refused": ("/predict", row | {"months": "private-months"}, 422),
        "queried": ("/predict?combiner=private-combiner", row, 422),
        "lost": ("/private-path", row, 404),
    }
    for request_id, (url, row, _) in requests.items():
        sent = server.http.post(
            url, json={"instances": [row]}, headers={"X-Request-ID": request_id}
        )
        assert sent.headers["x-request-id"] == request_id
    wait_until(lambda: all(f'"{request_id}"' in server.log for request_id in requests))
    log = server.log
    lines = {line.get("request_id"): line for line in map(json.loads, log.split("\n")[:-1])}
    assert [lines[one]["status"] for one in requests] == [one[2] for one in requests.values()]
    assert (lines["warned"]["route"], lines["warned"]["model"]) == ("/predict", "churn")
    assert "private" not in log
    assert "31337.25" not in log
