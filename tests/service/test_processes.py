"""A real server whose log nobody reads, and whose processes are stopped and killed."""

import fcntl
import os
import socket
import subprocess
from contextlib import contextmanager, suppress

import httpx2
import psutil
import pytest

from tests.processes import VOTARY, free_port, wait_until
from tests.storing import publish, rollback
from votary.store import Store

pytestmark = pytest.mark.slow


@contextmanager
def server_with_a_full_log(store, *arguments, **options):
    unread, log = os.pipe()
    os.write(log, b"\n" * fcntl.fcntl(log, fcntl.F_GETPIPE_SZ))
    port = free_port()
    command = [VOTARY, "serve", f"--models={store}", f"--port={port}", *arguments]
    with (
        subprocess.Popen(command, stderr=log, **options) as process,
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as http,
    ):
        try:
            wait_until(lambda: is_live(http), seconds=400)
            yield process, http
        finally:
            process.kill()
            os.close(unread)
            os.close(log)


def is_live(http):
    with suppress(httpx2.TransportError):
        return http.get("/health/live").is_success


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_a_full_log_holds_nothing_up(models, tmp_path):
    store = Store(tmp_path)
    for _ in range(2):
        publish(store, "m", Store(models).load("houses"), None)
    with server_with_a_full_log(tmp_path) as (process, http):
        with socket.create_connection(("127.0.0.1", http.base_url.port), 120) as connection:
            connection.sendall(b"not HTTP\r\n")
            assert connection.recv(12) == b"HTTP/1.1 400"
        rollback(store, "m")
        wait_until(lambda: http.get("/models/m").json()["version"] == 1)
        process.terminate()
        assert process.wait(60) == 0


def test_workers_are_replaced_and_end_with_their_parent(tmp_path):
    options = {"env": os.environ | {"TMPDIR": str(tmp_path)}}
    with server_with_a_full_log(tmp_path / "none", "--workers=2", **options) as (process, http):

        def workers():
            children = psutil.Process(process.pid).children()
            with suppress(psutil.NoSuchProcess):
                return {child for child in children if "spawn_main" in " ".join(child.cmdline())}
            return set()

        killed, stopped = first = wait_until(workers)
        killed.suspend()
        stopped.suspend()
        killed.kill()
        # uvicorn's own supervisor would take a minute.
        wait_until(lambda: len(workers() - first) == 2, seconds=45)
        wait_until(lambda: is_live(http))
        everyone = psutil.Process(process.pid).children()
        process.kill()
        wait_until(lambda: all(map(has_ended, [*first, *everyone])))
