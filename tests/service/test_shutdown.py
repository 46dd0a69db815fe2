import asyncio
import json
import re
import socket
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from tests.processes import running_server, wait_until, with_constant
from votary.api import shutdown
from votary.api.app import create_app
from votary.service.logs import LAST_FLUSH_SECONDS
from votary.service.settings import Settings
from votary.workflows.recorded import open_history


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_finishes_the_request_in_flight_and_leaves_nothing(models, tmp_path, workers):
    body = json.dumps({"instances": [[0.5, 0.1]] * 3000}).encode()
    head = (
        "POST /predict?model=moons HTTP/1.1\r\nHost: votary\r\nX-Request-ID: last\r\n"
        f"Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    with (
        running_server(models, f"--workers={workers}", env={"TMPDIR": str(tmp_path)}) as server,
        socket.create_connection(("127.0.0.1", urlsplit(server.url).port), 120) as connection,
        connection.makefile("rb") as reply,
    ):
        wait_until(lambda: server.log.count("startup complete") == workers)
        children = psutil.Process(server.process.pid).children(recursive=True)
        connection.sendall(head.encode())
        assert b"100 Continue" in reply.readline()  # The route is waiting for the body.
        server.process.terminate()
        wait_until(lambda: "Waiting for connections to close" in server.log)
        connection.sendall(body)
        headers, _, answer = reply.read().lstrip().partition(b"\r\n\r\n")

        assert headers.startswith(b"HTTP/1.1 200")
        assert len(json.loads(answer)["predictions"]) == 3000
        assert server.process.wait(60) == 0
        assert [child for child in children if child.is_running()] == []
        assert "request_id=last" in server.log
        assert "Traceback" not in server.log
        assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_a_stop_ends_at_its_deadline_whatever_it_waits_for(models, tmp_path):
    env = with_constant(tmp_path, "votary.api.shutdown", "EXIT_SECONDS", 0.5)
    file = tmp_path / "records.db"
    with (
        running_server(models, "--model=moons", f"--database={file}", env=env) as server,
        closing(sqlite3.connect(file)) as rival,
    ):
        rival.execute("BEGIN IMMEDIATE")
        assert server.http.post("/predict", json={"instances": [[0, 1]] * 3}).is_success
        server.process.terminate()
        assert server.process.wait(60) == 1
        for words in ("POST /predict 200", "gives up waiting", f"Records remain in {file}-spool"):
            assert words in server.log
    with open_history(str(file), "moons", {}) as history:
        assert history.count_made() == 3


def test_the_whole_stop_fits_the_time_that_the_manifests_allow():
    root = Path(__file__).parents[2]
    compose = (root / "docker-compose.yml").read_text()
    kubernetes = (root / "docs/kubernetes.yaml").read_text()
    in_compose = int(re.search(r"stop_grace_period: (\d+)s", compose)[1])
    in_all = int(re.search(r"terminationGracePeriodSeconds: (\d+)", kubernetes)[1])
    before_signal = int(re.search(r"preStop:.*?seconds: (\d+)", kubernetes, re.S)[1])
    assert shutdown.GRACE_SECONDS < shutdown.EXIT_SECONDS
    assert shutdown.EXIT_SECONDS + 2 * LAST_FLUSH_SECONDS <= shutdown.KILL_SECONDS
    assert min(in_compose, in_all - before_signal) > shutdown.KILL_SECONDS


def test_a_request_that_outlasts_the_shutdown_gets_a_problem_document(models):
    app = create_app(Settings(models=models))
    scope = {"type": "http", "method": "POST", "path": "/predict", "query_string": b"model=moons"}
    sent = []

    async def receive():
        asyncio.current_task().cancel()  # This is what uvicorn does when the time is up.
        await asyncio.Event().wait()

    async def send(message):
        sent.append(message)

    with app._service.running():
        asyncio.run(app({**scope, "headers": []}, receive, send))
    start, body = sent
    assert start["status"] == 503
    assert "The server stopped" in json.loads(body["body"])["detail"]
