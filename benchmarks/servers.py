"""Starting Votary and its peers for the benchmarks, each pinned to one core of this machine."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import numpy as np

SERVER_CORE, CLIENT_CORE = sorted(os.sched_getaffinity(0))[:2]
PEERS = Path(__file__).parent / "peers"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@dataclass
class Contender:
    name: str
    command: list[Any]
    port: int
    path: str = "/predict"
    ready: str = "/health/ready"
    environment: dict[str, str] = field(default_factory=dict)
    request: Callable[[list[Any]], Any] = lambda rows: {"instances": rows}
    probabilities: Callable[[Any], Any] | None = lambda answer: answer["probabilities"]
    tolerance: float = 1e-6

    def body(self, rows: list[Any]) -> bytes:
        return json.dumps(self.request(rows), separators=(",", ":")).encode()

    def call(self, path: str, body: bytes | None = None) -> tuple[float, bytes]:
        """The seconds that a request took, and its answer."""
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=300)) as connection:
            started = time.perf_counter()
            headers = {"Content-Type": "application/json"}
            connection.request("POST" if body else "GET", path, body, headers)
            response = connection.getresponse()
            answer = response.read()
        if response.status != 200:
            raise ConnectionError(f"{self.name} answered {response.status}: {answer[:300]!r}")
        return time.perf_counter() - started, answer


@dataclass
class Running:
    pid: int
    seconds_to_ready: float

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        user, system = fields[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def megabytes(self, measure: str) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(rf"{measure}:\s+(\d+)", status)[1]) * 1024 / 1e6


@contextmanager
def running(contender: Contender, log: Path) -> Iterator[Running]:
    command = ["taskset", "--cpu-list", SERVER_CORE, *contender.command]
    path = os.pathsep.join(filter(None, [str(PEERS), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path, "OTEL_SDK_DISABLED": "true"}
    started = time.perf_counter()
    with log.open("w") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            env=environment | contender.environment,
            cwd=log.parent,
            stdout=output,
            stderr=output,
        )
    try:
        while process.poll() is None and time.perf_counter() < started + 120:
            with suppress(ConnectionError):
                contender.call(contender.ready)
                break
            time.sleep(0.01)
        else:
            raise RuntimeError(f"{contender.name} did not start:\n{log.read_text()}")
        yield Running(process.pid, time.perf_counter() - started)
    finally:
        process.terminate()
        process.wait()


def load(contender: Contender, bodies: Path, connections: int, seconds: int) -> dict[str, float]:
    script, url = Path(__file__).with_name("load.lua"), f"http://127.0.0.1:{contender.port}"
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout=30", f"-s{script}"]
    output = subprocess.check_output([*command, url + contender.path, "--", bodies], text=True)
    result = json.loads(output.splitlines()[-1])
    if result["errors"] or not result["rate"]:
        raise RuntimeError(f"{contender.name} failed under load:\n{output}")
    # One more request, which waits behind any backlog, so that the next measure starts clean.
    contender.call(contender.path, bodies.read_bytes().splitlines()[0])
    return result


def votary(models: Path, query: str) -> Contender:
    port, program = free_port(), Path(sys.executable).with_name("votary")
    command = [program, "serve", "--models", models, "--port", port]
    return Contender("Votary", command, port, path=f"/predict{query}")


def plain_fastapi(model: Path) -> Contender:
    port = free_port()
    command = _uvicorn("plain_fastapi:app", port)
    return Contender("FastAPI", command, port, environment={"PEER_MODEL": str(model)})


def bare_onnx(model: Path, columns: list[str]) -> Contender:
    port, settings = free_port(), {"PEER_MODEL": str(model), "PEER_COLUMNS": ",".join(columns)}
    command = [*_uvicorn("onnx_asgi:create_app", port), "--factory"]
    return Contender("ONNX", command, port, environment=settings, tolerance=1e-5)  # It is float32.


def bare_uvicorn() -> Contender:
    port = free_port()
    return Contender("Bare uvicorn", _uvicorn("bare_asgi:app", port), port, probabilities=None)


def mlserver(program: Path, model: Path) -> Contender:
    port, folder = free_port(), model.parent / "mlserver"
    folder.mkdir()
    server = {"host": "127.0.0.1", "http_port": port, "parallel_workers": 0, "debug": False}
    server |= {"grpc_port": free_port(), "metrics_port": free_port()}
    (folder / "settings.json").write_text(json.dumps(server))
    runtime = {"name": "model", "implementation": "mlserver_sklearn.SKLearnModel"}
    runtime |= {"max_batch_size": 32, "max_batch_time": 0.002, "parameters": {"uri": str(model)}}
    (folder / "model-settings.json").write_text(json.dumps(runtime))
    return Contender(
        "MLServer",
        [program, "start", folder],
        port,
        path="/v2/models/model/infer",
        ready="/v2/models/model/ready",
        request=_as_tensors,
        probabilities=lambda answer: np.reshape(answer["outputs"][0]["data"], (-1, 2)),
    )


def _uvicorn(app: str, port: int) -> list[Any]:
    spared = ["--no-access-log", "--no-proxy-headers", "--no-server-header"]  # As Votary is.
    return [sys.executable, "-m", "uvicorn", app, "--port", port, *spared]


def _as_tensors(rows: list[Any]) -> dict[str, Any]:
    request: dict[str, Any] = {"outputs": [{"name": "predict_proba"}]}
    if isinstance(rows[0], list):
        shape, data = [len(rows), len(rows[0])], np.ravel(rows).tolist()
        return request | {
            "inputs": [{"name": "x", "datatype": "FP64", "shape": shape, "data": data}]
        }
    text = {"datatype": "BYTES", "parameters": {"content_type": "str"}}
    inputs = [
        {"name": name, "shape": [len(rows), 1], "data": [row[name] for row in rows]}
        | (text if isinstance(first, str) else {"datatype": "FP64"})
        for name, first in rows[0].items()
    ]
    return request | {"inputs": inputs, "parameters": {"content_type": "pd"}}
