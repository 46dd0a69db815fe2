"""Bodies in flight, answers and waiting work are all bounded."""

import asyncio
import gc
import gzip
import json
import threading

import httpx2
import pytest

from tests.processes import wait_until
from votary.api.bodies import Body
from votary.errors import InputError
from votary.service import settings
from votary.service.scheduling import CALLER_LEFT, AbandonedError, HeavyQueue

ROW = b'{"instances": [[0.5, 0.1]]}'
MANY = json.dumps({"instances": [[0.5, 0.1]] * 10_000}).encode()


@pytest.fixture
def small(start, monkeypatch):
    """Bodies of 128 kB, answers of 1 MB, and a budget of 2 MB."""
    monkeypatch.setattr(settings, "_MIN_ANSWER_BYTES", 0)
    return start(max_body_mb=1 / 8)


class Stalled:
    """A request whose client stops before the end of its upload, or before it reads a byte."""

    def __init__(self, client, body, *, finished, headers=()):
        self.status, self._client = None, client
        self._messages = [{"type": "http.request", "body": body, "more_body": not finished}]
        self._stalled, self._leave = threading.Event(), asyncio.Event()
        scope = {"type": "http", "method": "POST", "path": "/predict", "query_string": b""}
        scope["headers"] = list(headers)
        self._task = client.portal.start_task_soon(client.app, scope, self._receive, self._send)
        assert self._stalled.wait(120)

    def leave(self):
        self._client.portal.call(self._leave.set)
        self._task.result(120)

    async def _stall(self):
        self._stalled.set()
        await self._leave.wait()

    async def _receive(self):
        if self._messages:
            return self._messages.pop()
        await self._stall()
        return {"type": "http.disconnect"}

    async def _send(self, message):
        self.status = self.status or message["status"]
        await self._stall()


@pytest.mark.parametrize("compress", [False, True])
def test_uploads_share_one_budget_which_spares_small_requests(small, compress):
    body, headers = b" " * 2**17, []
    if compress:
        body, headers = gzip.compress(body), [(b"content-encoding", b"gzip")]
    uploads = [Stalled(small, body, finished=False, headers=headers) for _ in range(10)]
    try:
        assert [upload.status for upload in uploads] == [None] * 8 + [429] * 2
        refused = small.post("/invocations", content=MANY)
        assert (refused.status_code, "budget" in refused.text) == (429, True)
        assert small.post("/predict", content=ROW).status_code == 200
    finally:
        for upload in uploads:
            upload.leave()
    assert small.post("/invocations", content=MANY).status_code == 200


def test_answers_that_are_not_read_count_too(small):
    readers = [Stalled(small, MANY, finished=True)]
    try:
        while readers[-1].status == 200 and len(readers) < 10:
            readers.append(Stalled(small, MANY, finished=True))
        assert readers[-1].status == 429
    finally:
        for reader in readers:
            reader.leave()
    assert len(small.post("/predict", content=MANY).json()["predictions"]) == 10_000


def test_an_answer_that_the_budget_cannot_hold_is_refused_whole(small):
    budget = small.app._service.budget
    budget.used = budget.size
    refused = small.get("/static/swagger/swagger-ui-bundle.js")
    assert (refused.json()["code"], refused.headers["retry-after"]) == ("busy", "1")


def test_the_limit_on_an_answer_says_how_many_rows_fit(small):
    url = "/predict?detail=members&detail=combiners"
    refused = small.post(url, content=MANY)
    assert (refused.status_code, "limit on an answer's size" in refused.text) == (413, True)
    rows = int(refused.json()["detail"].split("at most ")[1].split()[0].replace(",", ""))
    answer = small.post(url, json={"instances": [[0.5, 0.1]] * rows})
    assert 2**18 < len(answer.content) <= 2**20


def test_cells_that_take_no_room_in_the_body_are_counted(small):
    records = b'{"instances": [%s{}]}' % (b"{}," * 40_000)
    refused = small.post("/invocations", content=records)
    assert (refused.status_code, "80,002 cells" in refused.text) == (413, True)


class Work:
    def __call__(self):
        raise InputError("It ran.")


def test_work_is_dropped_when_its_caller_leaves():
    async def scenario():
        queue, release, left = HeavyQueue(3), threading.Event(), asyncio.Event()
        running = [asyncio.create_task(queue.run(lambda: release.wait(120))) for _ in range(2)]
        CALLER_LEFT.set(left.wait)
        waiting = asyncio.create_task(queue.run(Work()))
        left.set()
        try:
            with pytest.raises(AbandonedError):
                await waiting
            CALLER_LEFT.set(asyncio.Event().wait)
            successor = asyncio.create_task(queue.run(lambda: "admitted"))
            await asyncio.sleep(0)
        finally:
            release.set()
        assert await asyncio.gather(*running, successor) == [True, True, "admitted"]
        queue.close()

    asyncio.run(scenario())


@pytest.mark.parametrize("path", ["/predict", "/invocations", "/v2/models/moons/infer"])
def test_a_refused_body_is_freed_without_the_garbage_collector(client, path):
    async def post_several():
        transport = httpx2.ASGITransport(client.app)
        async with httpx2.AsyncClient(transport=transport, base_url="http://test") as http:
            bodies = [MANY.replace(b"0.1", b'"bad"'), MANY[:-1]] * 3
            return await asyncio.gather(*(http.post(path, content=body) for body in bodies))

    def bodies_in_memory():
        return sum(type(one) is Body for one in gc.get_objects())

    gc.collect()
    gc.disable()
    try:
        before = bodies_in_memory()
        assert {answer.status_code for answer in client.portal.call(post_several)} == {400, 422}
        wait_until(lambda: bodies_in_memory() <= before, seconds=10)
    finally:
        gc.enable()


def test_a_failed_allocation_asks_the_client_to_retry(client, monkeypatch):
    monkeypatch.setattr(Body, "rows", lambda *_: bytearray(2**60))
    refused = client.post("/predict", content=MANY)
    assert (refused.status_code, "short of memory" in refused.text) == (429, True)
