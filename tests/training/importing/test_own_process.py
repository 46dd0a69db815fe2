"""A member that runs as it is can harm only its own request."""

import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from starlette.testclient import TestClient

import votary
from tests.processes import wait_until
from tests.training.importing import own_code
from tests.training.importing.light import in_this_process
from votary.api.app import create_app
from votary.ensemble.members import external
from votary.ensemble.own_process import MEMORY_VARIABLE, SECONDS_VARIABLE, Frames
from votary.errors import MemberError
from votary.service.settings import Settings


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
