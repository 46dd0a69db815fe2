"""A real scheduler and real worker processes, all on 127.0.0.1."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import votary
from tests.processes import free_port, tool, wait_until
from tests.samples import customers
from votary.batch import BatchPaths, ScoreOptions, score_on_cluster
from votary.errors import VotaryError
from votary.options.parsing import parse_train_options
from votary.store import Store
from votary.support import parallel
from votary.support.parallel import open_executor
from votary.training.data import read_training_data
from votary.training.pipeline import fit_model

distributed = pytest.importorskip("distributed")

from votary.support import cluster as cluster_module  # noqa: E402

pytestmark = pytest.mark.slow

NO_WEB = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]


class Cluster:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.address = f"tcp://127.0.0.1:{self.port}"
        self.processes = []
        self.scheduler = self._start("scheduler", "--port", str(self.port))
        wait_until(self._listens)

    def staff(self, count):
        """Start or kill workers until `count` are alive. No nanny revives them."""
        for worker in self.workers[count:]:
            kill(worker)
        while len(self.workers) < count:
            self._start("worker", self.address, "--no-nanny", "--nthreads", "1")
        with distributed.Client(self.address, set_as_default=False) as client:
            wait_until(lambda: len(client.nthreads()) == count)

    @property
    def workers(self):
        return [process for process in self.processes[1:] if process.poll() is None]

    def stop(self):
        for process in self.processes:
            kill(process)

    def _start(self, *arguments):
        command = [*tool("dask"), *arguments, *NO_WEB]
        settings = {
            "DASK_TEMPORARY_DIRECTORY": str(self.folder),
            "DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "1",
            # Dask's watch on itself would keep every process busy.
            "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
            "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
        }
        self.processes.append(
            subprocess.Popen(
                command, cwd=self.folder, env=os.environ | settings, stderr=subprocess.DEVNULL
            )
        )
        return self.processes[-1]

    def _listens(self):
        assert self.scheduler.poll() is None
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True


def kill(process):
    process.kill()
    process.wait()


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    clusters = []

    def current():
        if not clusters or clusters[-1].scheduler.poll() is not None:
            clusters.append(Cluster(tmp_path_factory.mktemp("dask")))
        return clusters[-1]

    yield current
    for cluster in clusters:
        cluster.stop()


@pytest.fixture
def cluster(running):
    """Shared between tests while it lives, as processes are slow to start."""
    return running()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(cluster_module, "TIMEOUT_SECONDS", 2.0)


def test_training_survives_a_killed_worker_and_gives_the_local_model(cluster):
    cluster.staff(2)
    members = {"rf": {"n_estimators": 10}, "linear": {}, "boosting": {"max_iter": 10}}
    rows, settings = customers(), {"members": members, "target": "churn"}
    options = parse_train_options(settings | {"dask": cluster.address})

    def progress(done, total):
        if done == 3:
            kill(cluster.workers[0])

    trained = fit_model("churn", read_training_data(rows, options), options, progress)
    spread = votary.Model(trained.stored, trained.estimators)
    local = votary.train(rows, jobs=1, **settings)
    assert len(cluster.workers) == 1
    assert spread.describe()["leaderboard"] == local.describe()["leaderboard"]
    np.testing.assert_array_equal(*(m.predict(rows).probabilities for m in (spread, local)))


def test_a_folder_survives_a_worker_killed_as_it_writes(cluster, predict):
    cluster.staff(2)
    Path("in").mkdir()
    for seed in range(4):
        customers(500, seed).write_csv(f"in/{seed}.csv")
    Path("in/bad.csv").write_text("months,plan,spend,region\nsoon,plus,1,north\n3,plus,1,north\n")

    def die_while_writing():
        from votary.batch.writing import CsvStream

        write = CsvStream.write
        CsvStream.write = lambda *given: (write(*given), os.kill(os.getpid(), signal.SIGKILL))

    with distributed.Client(cluster.address, set_as_default=False) as client:
        client.run(die_while_writing, workers=[min(client.nthreads())])
    spread = predict("in", "-o", "spread", "--json", "--dask", cluster.address)
    local = predict("in", "-o", "local", "--json")
    assert len(cluster.workers) == 1
    assert (spread.status, spread.out.replace('"spread/', '"local/')) == (1, local.out)
    assert len(contents("local")) == 6
    assert contents("spread") == contents("local")  # So the dead worker's draft is gone too.


def run_on(address, tasks):
    with open_executor(dask=address) as executor:
        yield from executor.run(tasks)


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_a_lone_file_that_fails_is_a_mistake(cluster, predict):
    cluster.staff(1)
    Path("in.csv").write_text("months\n1\n")
    result = predict("in.csv", "-o", "out.csv", "--dask", cluster.address)
    assert result.status == 2
    assert "The column is absent" in result.err


def test_a_worker_without_the_store_says_so(cluster, own_models, tmp_path):
    cluster.staff(1)
    store, plan = Store(own_models), [BatchPaths(tmp_path / "in.csv", tmp_path / "out.csv")]

    class Vanishing(list):
        def __iter__(self):
            shutil.rmtree(own_models, ignore_errors=True)
            return super().__iter__()

    with pytest.raises(VotaryError, match="at the same paths as here"):
        score_on_cluster(
            store.load("churn"), store, Vanishing(plan), ScoreOptions(), print, cluster.address
        )


def test_a_lone_worker_does_the_work(cluster):
    cluster.staff(1)
    assert list(run_on(cluster.address, [os.getpid])) == [cluster.workers[0].pid]


def test_results_come_in_order_and_a_slow_task_holds_no_other_up(cluster, tmp_path):
    cluster.staff(2)
    last = tmp_path / "last"

    waiting = f"for i in $(seq 400); do [ -e {last} ] && exit 0; sleep 0.05; done; exit 1"
    tasks = [
        partial(subprocess.call, ["sh", "-c", waiting]),
        *(partial(abs, -n) for n in range(12)),
        last.touch,
    ]
    assert list(run_on(cluster.address, tasks)) == [0, *range(12), None]


def test_few_tasks_are_in_flight_and_closing_cancels_them(cluster):
    cluster.staff(1)
    tasks = iter([os.getpid, *[partial(time.sleep, 1)] * 50])
    results = run_on(cluster.address, tasks)
    next(results)
    results.close()
    assert len(list(tasks)) >= 47
    with distributed.Client(cluster.address, set_as_default=False) as client:
        wait_until(lambda: not any(client.processing().values()))


def test_a_task_that_kills_every_worker_ends_the_run(cluster):
    cluster.staff(2)
    with pytest.raises(VotaryError, match="killed several Dask workers"):
        list(run_on(cluster.address, [partial(signal.raise_signal, signal.SIGKILL)]))
    wait_until(lambda: not cluster.workers)


def test_a_scheduler_without_workers_is_named(cluster, impatient):
    cluster.staff(0)
    with pytest.raises(VotaryError, match="has had no workers"):
        list(run_on(cluster.address, [os.getpid]))


@pytest.mark.parametrize(
    ("victim", "message"), [(-1, "has had no workers"), (0, "has stopped answering")]
)
def test_losing_the_last_worker_or_the_scheduler_ends_the_run(cluster, impatient, victim, message):
    cluster.staff(1)
    results = run_on(cluster.address, [os.getpid, partial(time.sleep, 2)] * 3)
    next(results)
    kill(cluster.processes[victim])
    with pytest.raises(VotaryError, match=message):
        list(results)


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{}", "htp://127.0.0.1:{}", "127.0.0.1:x"])
def test_an_address_with_no_scheduler_is_named(monkeypatch, address):
    monkeypatch.setattr(cluster_module, "TIMEOUT_SECONDS", 0.3)
    with pytest.raises(VotaryError, match="No Dask scheduler answers"):
        list(run_on(address.format(free_port()), [os.getpid]))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(parallel, "find_spec", lambda name: None)
    with pytest.raises(VotaryError, match="extra 'dask'"):
        list(run_on(f"tcp://127.0.0.1:{free_port()}", []))
