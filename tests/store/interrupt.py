"""Run as a module: interrupts each operation at each of its steps, in copies of a store.

A step is a change to the file system. Copy N of an operation met its fault just before step N,
and the last copy met none. Prints the exit statuses, by fault and operation.
"""

import errno
import gc
import itertools
import json
import os
import shutil
import signal
import sys
from pathlib import Path

from tests.storing import promote, publish, rollback
from votary.errors import StoreError
from votary.store import Store

DONE, STORE_ERROR_STATUS, CRASHED, UNTOUCHED = 0, 2, 1, 3


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def fill_the_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def attempt(operation, store, fault, step):
    steps = itertools.count()

    def watch(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in ("os.mkdir", "os.rename", "os.rmdir")) and next(steps) == step:
            fault()

    sys.addaudithook(watch)
    try:
        operation(store)
    except StoreError as error:
        return STORE_ERROR_STATUS if "No space left" in str(error) else CRASHED
    return DONE if next(steps) > step else UNTOUCHED


def statuses(operation, original, copies, fault):
    for step in itertools.count():
        store = Store(shutil.copytree(original, copies / str(step)))
        if not (child := os.fork()):
            status = CRASHED
            try:
                status = attempt(operation, store, fault, step)
            finally:
                os._exit(status)
        yield (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        if status in (UNTOUCHED, CRASHED):
            return


if __name__ == "__main__":
    original, copies = map(Path, sys.argv[1:])
    os.fsync = lambda _: None  # Only a power cut could tell, and flushing is most of the time.
    model = Store(original).load("m")
    operations = {
        "publish": lambda store: publish(store, "m", model, {}),
        "first": lambda store: publish(store, "new", model, {}),
        "promote": lambda store: promote(store, "m", 1),
        "rollback": lambda store: rollback(store, "m"),
        "delete": lambda store: store.delete("m", 1),
    }
    for name, operation in operations.items():  # Or each child would import and load on first use.
        operation(Store(shutil.copytree(original, copies / "rehearsal" / name)))
    gc.freeze()  # A child's collection would copy every page that it shares.
    outcomes = {
        f"{fault.__name__}/{name}": list(
            statuses(operation, original, copies / fault.__name__ / name, fault)
        )
        for fault in (kill, fill_the_disk)
        for name, operation in operations.items()
    }
    print(json.dumps(outcomes))
