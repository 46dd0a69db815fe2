"""A member that runs as it is can harm only its own request."""

import os
import pickle
import sys
import time
from concurrent.futures import ThreadPoolExecutor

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
from votary.errors import MemberError
from votary.service.settings import Settings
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


def test_calls_that_end_in_time_go_one_at_a_time():
    turns = Turns(3)
    inside = []

    def go(number):
        with turns.take(600):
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
        wait_until(lambda: sum(queue._admitted for queue in list(queues.values())) == 3)
        csv = {"content": "area,age,kind\n80,3,flat\n", "headers": {"content-type": "text/csv"}}
        assert client.post("/predict?model=houses", **csv).status_code == 200
        outcomes = {"ids": [7], "targets": [2.5]}
        assert client.post("/feedback?model=own", json=outcomes).status_code == 200
        assert not any(request.done() for request in stuck)
        for queue in queues.values():  # The exit does this, but the client would not wait for it.
            queue.close()
        assert [request.result().status_code for request in stuck] == [422] * 3
