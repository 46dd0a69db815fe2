"""The installed command and a real server, as a user runs them."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path

import httpx2

VOTARY = str(Path(sys.executable).with_name("votary"))


def run_votary(*arguments, env=None, **options):
    return subprocess.run(
        [VOTARY, *map(str, arguments)],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=600,
        **options,
    )


def tool(name):
    """Another package's command, spared the garbage collections that Votary's own is spared."""
    [script] = entry_points(group="console_scripts", name=name)
    program = (
        "from votary.support.garbage import collect_less_often; collect_less_often()\n"
        f"from {script.module} import {script.attr} as main; raise SystemExit(main())"
    )
    return [sys.executable, "-P", "-c", program]


def with_constant(folder, module, name, value):
    """The variables that give new processes another value of a constant, such as a timeout."""
    (folder / "sitecustomize.py").write_text(f"import {module}; {module}.{name} = {value!r}")
    return {"PYTHONPATH": os.pathsep.join([str(folder), *sys.path])}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=120):
    """The limit only stops a hung test; it measures nothing."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result


@dataclass
class Server:
    process: subprocess.Popen
    url: str
    http: httpx2.Client
    log_path: Path

    @property
    def log(self):
        return self.log_path.read_text()

    def is_live(self):
        assert self.process.poll() is None, self.log
        with suppress(httpx2.TransportError):
            return self.http.get("/health/live").is_success


@contextmanager
def running_server(models, *arguments, command="serve", env=None):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with (
        tempfile.NamedTemporaryFile() as log,
        httpx2.Client(base_url=url, timeout=120, trust_env=False) as http,
    ):
        process = subprocess.Popen(
            [VOTARY, command, f"--models={models}", f"--port={port}", *map(str, arguments)],
            env=os.environ | (env or {}),
            stdout=log,
            stderr=log,
        )
        try:
            server = Server(process, url, http, Path(log.name))
            wait_until(server.is_live, seconds=400)
            yield server
        finally:
            process.terminate()
            process.wait(60)
