"""Kills, full disks and rival writers lose nothing."""

import json
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Barrier

import pytest

from tests.processes import run_votary
from tests.samples import customers
from tests.store import interrupt
from tests.storing import publish, rollback
from votary.errors import InputError, StoreError
from votary.store import Store

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def interrupted(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("interrupted")
    for _ in range(2):
        publish(Store(folder / "original"), "m", model, None)
    output = subprocess.check_output(
        [sys.executable, "-m", interrupt.__name__, folder / "original", folder],
        cwd=Path(__file__).parents[2],
        timeout=600,
    )
    return folder, json.loads(output)


def trail(store, name):
    """The current version, and then each that rolling back leads to."""
    versions = [store.current(name)]
    with suppress(InputError):
        while versions[0]:
            versions.append(rollback(store, name))
    return versions


@pytest.mark.parametrize(
    ("fault", "allowed"),
    [
        ("kill", {-signal.SIGKILL}),
        ("fill_the_disk", {interrupt.STORE_ERROR_STATUS, interrupt.DONE}),
    ],
)
@pytest.mark.parametrize(
    ("operation", "name", "before", "after"),
    [
        ("publish", "m", [2, 1], [3, 2, 1]),
        ("first", "new", [None], [1]),
        ("promote", "m", [2, 1], [1, 2, 1]),
        ("rollback", "m", [2, 1], [1]),
        ("delete", "m", [2, 1], [2]),
    ],
)
def test_an_interrupted_change_is_whole_or_absent(
    interrupted, model, fault, allowed, operation, name, before, after, monkeypatch
):
    monkeypatch.setattr("os.fsync", lambda _: None)  # There are hundreds of stores to change.
    folder, outcomes = interrupted
    *statuses, last = outcomes[f"{fault}/{operation}"]
    assert (set(statuses) <= allowed, last) == (True, interrupt.UNTOUCHED)
    assert len(statuses) >= 6
    for step, status in enumerate([*statuses, last]):
        store = Store(folder / fault / operation / str(step))
        assert set(store.versions("m")) >= ({2} if operation == "delete" else {1, 2})
        for version in store.versions(name):
            assert store.load(name, version).version == version
        succeeded = status in (interrupt.DONE, interrupt.UNTOUCHED)
        events = len(store.state(name).events)
        versions = store.versions(name)
        found = trail(store, name)
        assert found in ([after] if succeeded else [before, after])
        has_happened = found == after
        assert events == (2 if name == "m" else 0) + has_happened
        if operation in ("publish", "first"):
            assert (after[0] in versions) == has_happened
        assert publish(store, name, model, None) == store.current(name)
        assert not list(store.root.glob(".*")), "the next writer clears what was left"


def test_a_file_that_cannot_be_finished_leaves_no_trace(store, model):
    files = sorted(store.root.rglob("*"))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(StoreError, match=r"Cannot write to .*: File too large"):
            publish(store, "m", model, None)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (sorted(store.root.rglob("*")), store.current("m")) == (files, 3)


def test_a_writer_leaves_a_living_rival_alone(store, model):
    with store.backend.staging() as rival:
        publish(store, "m", model, None)
        assert rival.is_dir()


def test_simultaneous_writers_get_a_version_each(tmp_path, model):
    store, start = Store(tmp_path / "absent"), Barrier(6)

    def write(writer):
        start.wait()
        return publish(store, "m", model, {"writer": writer})

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(write, range(6))) == [1, 2, 3, 4, 5, 6]
    assert trail(store, "m") == [6, 5, 4, 3, 2, 1]


def test_two_trainings_at_once(tmp_path):
    customers().write_csv(table := tmp_path / "churn.csv")
    store = Store(tmp_path / "models")

    def train(member):
        options = ["--target=churn", f"--members={member}", "--jobs=1", "--json"]
        done = run_votary("train", table, *options, f"--models={store.root}")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["version"], [member]

    with ThreadPoolExecutor(2) as pool:
        reported = dict(pool.map(train, ["tree", "linear"]))
    assert reported == {n: list(store.load("churn", n).ensemble.pipelines) for n in (1, 2)}
    assert store.current("churn") == 2
