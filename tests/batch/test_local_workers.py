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


def test_a_killed_worker_gets_a_clear_message_and_the_next_run_works():
    with pytest.raises(VotaryError, match=r"want of memory.*`jobs=`"):
        list(LocalExecutor(2).run([partial(signal.raise_signal, signal.SIGKILL)]))
    assert list(LocalExecutor(2).run(partial(pow, 2, power) for power in range(4))) == [1, 2, 4, 8]
