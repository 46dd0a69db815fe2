import asyncio
import json
import socket
from urllib.parse import urlsplit

import psutil
import pytest

from tests.processes import running_server, wait_until
from votary.api.app import create_app
from votary.service.settings import Settings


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
