import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count

import psutil
import pytest

from tests.processes import wait_until
from votary.support import child_process
from votary.support.child_process import (
    Allowance,
    ChildError,
    ChildMemoryError,
    ChildPool,
    ChildTimeoutError,
    stop_children,
)

AMPLE = Allowance(memory_bytes=2**28, seconds=120)


@pytest.fixture
def pool():
    pool = ChildPool()
    yield pool
    pool.stop()


def test_a_child_is_kept_through_results_and_errors(pool):
    child = pool.call(os.getpid, AMPLE)
    assert child != os.getpid()
    assert list(pool.stream(partial(range, 3), AMPLE)) == [0, 1, 2]
    with pytest.raises(ValueError, match="invalid literal"):
        pool.call(partial(int, "x"), AMPLE)
    assert pool.call(os.getpid, AMPLE) == child


@pytest.mark.parametrize(
    ("function", "allowance", "error"),
    [
        (partial(bytearray, 2**29), AMPLE, ChildMemoryError),
        (os.abort, AMPLE, ChildMemoryError),
        (partial(time.sleep, 600), Allowance(2**28, seconds=0.01), ChildTimeoutError),
        (partial(os._exit, 3), AMPLE, ChildError),
    ],
)
def test_a_child_that_fails_is_replaced(pool, function, allowance, error):
    child = pool.call(os.getpid, AMPLE)
    with pytest.raises(ChildError) as caught:
        pool.call(function, allowance)
    assert caught.type is error
    assert not psutil.pid_exists(child)
    assert pool.call(partial(abs, -1), AMPLE) == 1


class TooLargeToSend:
    def __reduce__(self):
        raise OSError


def test_a_result_with_no_room_to_be_pickled_is_a_want_of_memory():
    with pytest.raises(MemoryError):
        child_process._pickled(child_process._Reply("result", TooLargeToSend()))


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_child_that_dies_while_idle_fails_no_call(pool):
    child = pool.call(os.getpid, AMPLE)
    os.kill(child, signal.SIGKILL)
    os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
    assert pool.call(os.getpid, AMPLE) != child


def test_an_abandoned_stream_leaves_nothing_for_the_next_call(pool):
    numbers = pool.stream(count, AMPLE)
    assert next(numbers) == 0
    numbers.close()
    assert pool.call(partial(abs, -7), AMPLE) == 7


def test_stopping_frees_a_thread_that_waits(pool):
    sleeps = pool.stream(partial(map, time.sleep, [0, 600]), AMPLE)
    next(sleeps)
    with ThreadPoolExecutor(1) as threads:
        waiting = threads.submit(next, sleeps)
        stop_children()
        assert isinstance(waiting.exception(60), ChildError)


def test_a_busy_child_ends_when_its_parent_is_killed():
    program = """
import functools, os, time
from votary.support.child_process import Allowance, ChildPool
pool, allowance = ChildPool(), Allowance(2**28, 120)
print(pool.call(os.getpid, allowance), flush=True)
sleeps = pool.stream(functools.partial(map, time.sleep, [0, 600]), allowance)
next(sleeps)
os.kill(os.getpid(), 9)
"""
    child = int(subprocess.run([sys.executable, "-c", program], stdout=subprocess.PIPE).stdout)
    wait_until(lambda: has_ended(child))
