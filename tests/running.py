"""A plugin that keeps a run of the tests quick and its output clean."""

import gc
import os

import pytest

from votary.support.garbage import collect_less_often

# Each core already has a worker, and idle OpenMP and BLAS threads spin. Children inherit this.
os.environ.setdefault("OMP_NUM_THREADS", "1")
collect_less_often()


def pytest_collection_modifyitems(items):
    """Start with the files that have slow tests, so that no worker is left with one at the end."""
    slow_files = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow_files)


def pytest_collection_finish():
    """Keep the libraries' objects out of every later garbage collection."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def captured_request_log():
    """A thread writes the log, even between tests, when pytest gives the terminal back."""
    captured = os.dup(2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("votary.service.logs._STDERR", captured)
        yield
    os.close(captured)
