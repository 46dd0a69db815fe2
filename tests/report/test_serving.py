"""A server leaves drawing to a child, and neither waits for it nor leaves it behind."""

import asyncio
import gc
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest

from tests.processes import running_server, wait_until
from votary.errors import BusyError, StoreError
from votary.report.renderer import MAX_PENDING_REPORTS, ReportRenderer
from votary.store import Store

pytestmark = pytest.mark.slow

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def children(process):
    found = []
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if f"\nPPid:\t{process.pid}\n" in status.read_text():
                found.append(status.parent)
    return found


def has_ended(child):
    with suppress(OSError):
        return "(zombie)" in (child / "status").read_text()
    return True


@pytest.fixture
def renderer(models):
    with closing(ReportRenderer(Store(models))) as renderer:
        yield renderer


@pytest.fixture
def load(models):
    """Each call gives a newly loaded version."""
    return lambda: Store(models).load("houses")


@on_linux
def test_a_server_draws_in_a_child_that_ends_with_it(own_models):
    shutil.rmtree(own_models / "churn")
    with ThreadPoolExecutor() as threads, running_server(own_models, "--max-queue=1") as server:
        first = threads.submit(server.http.get, "/models/houses/report")
        wait_until(lambda: children(server.process))
        heavy = {"instances": [[0.5, 0.1]] * 5000}  # Takes the queue's only place.
        assert server.http.post("/predict?model=moons", json=heavy).status_code == 200
        page = first.result()
        assert page.headers["content-type"] == "text/html; charset=utf-8"
        assert "<title>houses, version 1" in page.text
        assert "matplotlib" not in Path(f"/proc/{server.process.pid}/maps").read_text()
        assert children(server.process) == []

        threads.submit(server.http.get, "/models/moons/report")
        (child,) = wait_until(lambda: children(server.process))
        server.process.kill()
        wait_until(lambda: has_ended(child))


def test_unknown_models_and_versions_are_not_found(client):
    assert client.get("/models/suns/report").status_code == 404
    assert client.get("/models/moons/report?version=9").status_code == 404


def test_a_report_is_drawn_once_and_freed_with_its_version(renderer, load):
    calls = []
    renderer._draw = lambda *version: calls.append(version) or b"page"

    async def ask(model):
        together = await asyncio.gather(*(renderer.report(model) for _ in range(20)))
        return {*together, await renderer.report(model)}

    assert asyncio.run(ask(load())) == {b"page"}
    assert calls == [("houses", 1)]
    gc.collect()
    assert not renderer._reports


def test_only_so_many_reports_wait(renderer, load):
    release = threading.Event()
    renderer._draw = lambda *_: release.wait(60) and b"page"

    async def ask():
        asyncio.get_running_loop().call_later(0.05, release.set)
        requests = [renderer.report(model) for model in versions]
        return await asyncio.gather(*requests, return_exceptions=True)

    versions = [load() for _ in range(MAX_PENDING_REPORTS + 1)]
    *pages, refusal = asyncio.run(ask())
    assert pages == [b"page"] * MAX_PENDING_REPORTS
    assert isinstance(refusal, BusyError)


def test_a_version_that_left_the_disk_is_explained_and_tried_again(load, tmp_path):
    model = load()
    with closing(ReportRenderer(Store(tmp_path))) as renderer:
        with pytest.raises(StoreError, match="no model 'houses'"):
            asyncio.run(renderer.report(model))
        renderer._draw = lambda *_: b"page"
        assert asyncio.run(renderer.report(model)) == b"page"


def test_a_drawing_that_takes_too_long_is_given_up(renderer, load, monkeypatch):
    monkeypatch.setattr("votary.report.renderer.TIMEOUT_SECONDS", 0.01)
    with pytest.raises(BusyError, match="not drawn within"):
        asyncio.run(renderer.report(load()))


def test_closing_stops_a_drawing(models, load):
    model = load()
    with closing(ReportRenderer(Store(models))) as renderer:
        with pytest.raises(TimeoutError):
            asyncio.run(asyncio.wait_for(renderer.report(model), 0.01))
        drawing = renderer._reports[model]
        wait_until(drawing.running)
    assert "ended with 1" in str(drawing.exception())
