"""A member that runs as it is can harm only its own request."""

import asyncio
import os
import pickle
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from unittest.mock import Mock

import numpy as np
import pytest
from starlette.testclient import TestClient

import votary
from tests.processes import wait_until
from tests.training.importing import own_code
from tests.training.importing.light import in_this_process
from votary.api.app import create_app
from votary.ensemble import own_process
from votary.ensemble.members import external
from votary.ensemble.own_process import MEMORY_VARIABLE, SECONDS_VARIABLE, Frames
from votary.errors import BusyError, MemberError
from votary.service.own_queue import OwnQueue
from votary.service.scheduling import CALLER_LEFT, AbandonedError
from votary.service.settings import Settings
from votary.support import turns as turns_module
from votary.support.turns import Turns


def ask(member, value):
    return member.predict(Frames([(np.arange(1), np.array([[value]]))]))[0, 0]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps a process's memory")
def test_a_process_that_hangs_exits_or_runs_out_of_memory_is_replaced(monkeypatch):
    monkeypatch.setenv(SECONDS_VARIABLE, "1")
    monkeypatch.setenv(MEMORY_VARIABLE, "1000")
    member = external.ExternalModel("own", pickle.dumps(own_code.Fragile()), "predict", 1, {})
    processes = {os.getpid(), ask(member, 0), ask(member, 0)}
    for value, cause in ((1, "no answer in 1 s"), (2, "status 7"), (3, "out of memory")):
        with pytest.raises(MemberError, match=cause):
            ask(member, value)
        processes.add(ask(member, 0))
    assert len(processes) == 5


def test_a_good_call_passes_one_that_hangs(monkeypatch):
    monkeypatch.setenv(SECONDS_VARIABLE, "600")
    monkeypatch.setattr(own_process, "_PATIENCE", 1e-4)
    process = own_process.ModelProcess(pickle.dumps(own_code.Fragile()), "pickle", 1)

    def answer(value):
        return process.answer("predict", Frames([(np.arange(1), np.array([[value]]))]), 1)[0, 0]

    first = answer(0)
    with ThreadPoolExecutor(1) as callers:
        stuck = callers.submit(answer, 1)
        wait_until(lambda: process._children._busy)
        try:
            assert answer(0) != first
            assert not stuck.done()
        finally:
            process._children.stop()


def test_the_longest_hang_is_ended_to_make_room(monkeypatch):
    monkeypatch.setattr(own_process, "MOST_PROCESSES", 1)
    monkeypatch.setattr(turns_module, "_MIN_HANG_SECONDS", 0.05)
    monkeypatch.setenv(SECONDS_VARIABLE, "600")
    member = external.ExternalModel("own", pickle.dumps(own_code.Fragile()), "predict", 1, {})
    with ThreadPoolExecutor(1) as callers:
        stuck = callers.submit(ask, member, 1)
        wait_until(lambda: member._process._turns._hanging())
        assert ask(member, 5) == 5
        with pytest.raises(MemberError, match="far longer than usual"):
            stuck.result()


class Calls:
    """Calls through `Turns` that take some seconds, unless they are ended."""

    def __init__(self):
        self.begun = []
        self.ends = {}
        self.turns = Turns(3, 0.02, 600, lambda thread: self.ends[thread].set())

    def call(self, name, seconds):
        with self.turns.take() as turn, self.turns.timing(turn):
            self.ends[turn.thread] = threading.Event()
            self.begun.append(name)
            if self.ends[turn.thread].wait(seconds):
                raise MemberError("It was ended.")
        return name


@pytest.mark.parametrize("hung", [4, 12])
def test_a_good_request_goes_before_any_number_that_hang(hung, monkeypatch):
    monkeypatch.setattr(turns_module, "_MIN_HANG_SECONDS", 0.02)
    calls = Calls()
    queue = OwnQueue(capacity=hung)

    async def main():
        stuck = [
            asyncio.create_task(queue.run(lambda: calls.call("hung", 60))) for _ in range(hung)
        ]
        while len(calls.begun) < 2:
            await asyncio.sleep(0.001)
        with calls.turns._changed:  # No call begins until the good request is on its way.
            before = len(calls.begun)
            good = asyncio.create_task(queue.run(lambda: calls.call("good", 0)))
            await asyncio.sleep(0.2)
        [answer] = await asyncio.gather(good, return_exceptions=True)
        for ticket in queue._starts:
            ticket.is_dropped = True
        while not all(task.done() for task in stuck):
            for end in list(calls.ends.values()):
                end.set()
            await asyncio.sleep(0.01)
        assert all(isinstance(task.exception(), MemberError | BusyError) for task in stuck)
        return answer, calls.begun.index("good") - before

    answer, begun_meanwhile = asyncio.run(main())
    assert answer == "good"
    assert begun_meanwhile <= 2


def test_calls_as_slow_as_usual_are_never_ended(monkeypatch):
    monkeypatch.setattr(turns_module, "_MIN_HANG_SECONDS", 0.02)
    calls = Calls()
    calls.call("first", 0.4)
    with ThreadPoolExecutor(5) as callers:
        assert list(callers.map(calls.call, range(5), [0.4] * 5)) == list(range(5))


def test_one_slow_call_hides_no_hang_after_a_deadline_has_passed(monkeypatch):
    clock = Mock(**{"monotonic.return_value": 0.0})
    monkeypatch.setattr(turns_module, "time", clock)
    turns = Turns(3, patience=2, deadline=10, end=None)

    def allowance_of_call(seconds):
        with suppress(TimeoutError), turns.take() as turn, turns.timing(turn):
            allowance = turn.ticket.hangs_at - clock.monotonic()
            clock.monotonic.return_value += seconds
            if seconds >= 10:
                raise TimeoutError
        return allowance

    assert list(map(allowance_of_call, [1, 1, 3, 10, 1])) == [2, 5, 5, 15, 5]


def test_a_request_that_waits_is_dropped_if_its_caller_leaves():
    async def main():
        queue = OwnQueue(capacity=4)
        release = threading.Event()
        running = [asyncio.create_task(queue.run(release.wait)) for _ in range(3)]
        await asyncio.sleep(0)
        CALLER_LEFT.set(lambda: asyncio.sleep(0))
        try:
            with pytest.raises(AbandonedError):
                await queue.run(pytest.fail)
        finally:
            release.set()
        assert await asyncio.gather(*running) == [True] * 3

    asyncio.run(main())


def test_calls_that_end_in_time_go_one_at_a_time():
    turns = Turns(3, patience=600, deadline=600, end=None)
    inside = []

    def go(number):
        with turns.take() as turn, turns.timing(turn):
            inside.append(number)
            time.sleep(0.005)
            return inside.pop(0), len(inside)

    with ThreadPoolExecutor(4) as callers:
        assert list(callers.map(go, range(8))) == [(number, 0) for number in range(8)]


def test_a_hang_holds_up_neither_other_models_nor_feedback_nor_the_exit(
    own_models, sqlite, monkeypatch
):
    with in_this_process():
        table = [{"x": x + 0.5, "y": x} for x in range(5, 25)]
        votary.from_fitted({"own": own_code.Fragile()}, table, "y").save("own", own_models)
    monkeypatch.setenv(SECONDS_VARIABLE, "600")
    app = create_app(Settings(models=own_models, database=sqlite))
    with ThreadPoolExecutor(3) as callers, TestClient(app) as client:

        def hang():
            return client.post("/predict?model=own", json={"instances": [[1]]})

        stuck = [callers.submit(hang) for _ in range(3)]
        queues = app._service._own_queues
        wait_until(lambda: sum(queue._threads._admitted for queue in list(queues.values())) == 3)
        csv = {"content": "area,age,kind\n80,3,flat\n", "headers": {"content-type": "text/csv"}}
        assert client.post("/predict?model=houses", **csv).status_code == 200
        outcomes = {"ids": [7], "targets": [2.5]}
        assert client.post("/feedback?model=own", json=outcomes).status_code == 200
        assert not any(request.done() for request in stuck)
        for queue in queues.values():  # The exit does this, but the client would not wait for it.
            queue.close()
        assert [request.result().status_code for request in stuck] == [422] * 3
