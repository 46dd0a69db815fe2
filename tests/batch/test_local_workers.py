import os
import signal
import subprocess
import sys
from functools import partial

import psutil
import pytest

from tests.processes import wait_until
from votary.errors import VotaryError
from votary.support.parallel import LocalExecutor

pytestmark = pytest.mark.slow

# Each task names its process, then never ends.
BUSY_PARENT = """
import os, signal, time
from votary.support.parallel import LocalExecutor
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits none.
list(LocalExecutor(2).run([lambda: (os.write(1, b"%d\\n" % os.getpid()), time.sleep(600))] * 4))
"""

# Signals rain on the whole group, from before the workers start until they have answered.
SIGNALLED_PARENT = """
import itertools, math, os, signal, threading, time
from votary.support.parallel import open_executor
def rain():
    for number in itertools.cycle([signal.SIGINT, signal.SIGTERM]):
        os.killpg(0, number)
        time.sleep(0.01)
signal.signal(signal.SIGINT, lambda *_: None)
signal.signal(signal.SIGTERM, lambda *_: None)
threading.Thread(target=rain, daemon=True).start()
for jobs, deadline in [(1, time.time() + 60), (2, math.inf)]:
    with open_executor(jobs, deadline=deadline) as executor:
        print(*executor.run([int, int]), flush=True)
"""


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("stop", ["SIGKILL", "SIGTERM", "Ctrl-C"])
def test_no_worker_outlives_its_parent(stop):
    with psutil.Popen(
        [sys.executable, "-c", BUSY_PARENT],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as parent:
        workers = {int(parent.stdout.readline()) for _ in range(2)}
        children = parent.children(recursive=True)
        assert workers <= {child.pid for child in children}
        if stop == "Ctrl-C":  # A terminal signals the whole group.
            os.killpg(parent.pid, signal.SIGINT)
        else:
            parent.send_signal(signal.Signals[stop])
        try:
            wait_until(lambda: all(map(has_ended, [parent, *children])))
        finally:
            for process in (parent, *children):
                if not has_ended(process):
                    process.kill()


def test_workers_leave_signals_to_a_parent_that_handles_them():
    command = [sys.executable, "-c", SIGNALLED_PARENT]
    parent = subprocess.run(command, capture_output=True, start_new_session=True, check=False)
    assert parent.stdout == b"0 0\n0 0\n"
    assert b"Traceback" not in parent.stderr


def test_a_killed_worker_gets_a_clear_message_and_the_next_run_works():
    with pytest.raises(VotaryError, match=r"want of memory.*`jobs=`"):
        list(LocalExecutor(2).run([partial(signal.raise_signal, signal.SIGKILL)]))
    assert list(LocalExecutor(2).run(partial(pow, 2, power) for power in range(4))) == [1, 2, 4, 8]
