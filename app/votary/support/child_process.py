"""Calling a function in a child process, with a cap on its memory and a deadline.

Native code that runs out of memory ends its whole process, and no thread can be stopped at a
deadline. In a child, either costs only the child, which the next call replaces.
"""

import atexit
import os
import pickle
import resource
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar
from weakref import WeakSet

from votary.errors import VotaryError

_Result = TypeVar("_Result")

_START_SECONDS = 60
# An allocator aborts when it is refused memory, and the kernel kills when the machine has none.
_OUT_OF_MEMORY_SIGNALS = (signal.SIGABRT, signal.SIGKILL)


class ChildError(Exception):
    """The child ended without an answer."""


class ChildMemoryError(ChildError):
    """The child needed more memory than its allowance."""


class ChildTimeoutError(ChildError):
    """The child needed more time than its allowance."""


@dataclass(frozen=True)
class Allowance:
    """What one call may use."""

    memory_bytes: int  # For the whole child, its interpreter included. Only Linux enforces this.
    seconds: float  # For each result.


class ChildPool:
    """Children that start when they are first needed, and are kept for later calls.

    Each caller has a child to itself, so there are as many as there have been callers at once.
    Functions, results and errors travel by pickle. `environment` adds to the children's variables.
    """

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self._environment = dict(environment or {})
        self._idle: list[_Child] = []
        self._busy: dict[_Child, int] = {}  # Each one's caller, as a thread's identifier.
        self.stops = 0  # So that a caller who was waiting can tell that it is to give up.
        _pools.add(self)

    @property
    def has_idle(self) -> bool:
        """Whether a call would find a child that has already started."""
        return bool(self._idle)

    def call(self, function: Callable[[], _Result], allowance: Allowance) -> _Result:
        """Return what the function returns in a child, or raise what it raises."""
        [result] = self.stream(partial(_yield_result, function), allowance)
        return result

    def stream(
        self, function: Callable[[], Iterable[_Result]], allowance: Allowance
    ) -> Generator[_Result, None, None]:
        """Yield what the function yields in a child, which stays one result ahead."""
        child = self._take_idle() or _Child(self._environment)
        self._busy[child] = threading.get_ident()
        try:
            yield from child.stream(function, allowance)
        finally:
            del self._busy[child]
            if child.is_ready:
                self._idle.append(child)
            else:
                child.close()

    def interrupt(self, thread: int) -> None:
        """End the child that a thread is waiting for, so that its call fails."""
        for child, caller in self._busy.copy().items():
            if caller == thread:
                child.kill()

    def stop(self) -> None:
        """End every child now. Calls in progress fail, and later calls start new children."""
        self.stops += 1
        for busy_child in list(self._busy):
            busy_child.kill()
        while idle_child := self._take_idle():
            idle_child.close()

    def _take_idle(self) -> "_Child | None":
        """Take an idle child that is still alive. No lock is needed, as `pop` is atomic."""
        while True:
            try:
                child = self._idle.pop()
            except IndexError:
                return None
            if child.is_alive:
                return child
            child.close()


_pools: WeakSet[ChildPool] = WeakSet()


@atexit.register
def stop_children() -> None:
    """End the children of every pool, so that no thread is left waiting for one."""
    for pool in list(_pools):
        pool.stop()


class _Reply(NamedTuple):
    """A message from a child. "ready" says that the child has started, or has finished a call."""

    kind: Literal["ready", "result", "error"]
    value: Any = None


class _Child:
    """The parent's end of one child process."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.is_ready = False
        self._connection, child_end = Pipe()
        module_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
        # multiprocessing would run the user's script again, and a fork is unsafe beside threads.
        program = f"from {__name__} import _serve; _serve({child_end.fileno()})"
        with child_end:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", program],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[child_end.fileno()],
                env={**os.environ, **environment, "PYTHONPATH": module_path},
                start_new_session=True,  # Ctrl-C is for the parent, which then ends the child.
            )

    @property
    def is_alive(self) -> bool:
        """Whether the child runs. A fork of the parent is told no, so starts its own."""
        return self._process.poll() is None

    def stream(
        self, function: Callable[[], Iterable[_Result]], allowance: Allowance
    ) -> Generator[_Result, None, None]:
        if not self.is_ready:
            self._wait_for_start()
        self.is_ready = False
        with suppress(ConnectionError):  # Waiting for the reply will tell why the child ended.
            self._connection.send((function, allowance.memory_bytes))
        reply = self._receive(allowance.seconds)
        while reply.kind == "result":
            yield reply.value
            reply = self._receive(allowance.seconds)
        if isinstance(reply.value, MemoryError):
            raise ChildMemoryError("The child process ran out of memory.")
        self.is_ready = True
        if reply.kind == "error":
            try:
                raise reply.value
            finally:
                del reply  # The error leads back here, and such a cycle would keep the arguments.

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        self.kill()
        self._connection.close()
        if self._process.stdin:
            self._process.stdin.close()

    def _wait_for_start(self) -> None:
        try:
            self._receive(_START_SECONDS)
        except ChildError as error:  # The call is not to blame.
            raise VotaryError(f"A child process could not start. {error}") from None

    def _receive(self, seconds: float) -> _Reply:
        if not self._connection.poll(seconds):
            raise ChildTimeoutError(f"The child process gave no answer in {seconds:g} s.")
        with suppress(EOFError, OSError):
            reply: _Reply = self._connection.recv()
            return reply
        status = self._process.wait()
        if -status in _OUT_OF_MEMORY_SIGNALS:
            raise ChildMemoryError("The child process was ended, most likely for want of memory.")
        raise ChildError(f"The child process ended with status {status}.")


def _yield_result(function: Callable[[], _Result]) -> Iterable[_Result]:
    yield function()


def _serve(descriptor: int) -> None:
    """Answer the parent's calls, one at a time. This is the child's whole program."""
    # A service manager signals every process, but the parent may still be finishing requests.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    # An abort is an expected end, so it leaves neither a core file nor a line in the parent's log.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.dup2(sys.stdout.fileno(), 2)
    connection = Connection(descriptor)
    connection.send(_Reply("ready"))
    while True:
        try:
            _answer_call(connection)
        except Exception as error:
            error.add_note(f"In the child process:\n{traceback.format_exc()}")
            connection.send(_Reply("error", error))
        else:
            connection.send(_Reply("ready"))


def _answer_call(connection: Connection) -> None:
    _cap_memory(sys.maxsize)  # The last call's cap is not for this call's arguments and imports.
    function, memory_bytes = connection.recv()
    _cap_memory(memory_bytes)
    for result in function():
        connection.send_bytes(_pickled(_Reply("result", result)))


def _pickled(reply: _Reply) -> bytes:
    try:
        return pickle.dumps(reply, pickle.HIGHEST_PROTOCOL)
    except OSError as error:  # Native code reports a buffer that cannot grow as a failed write.
        raise MemoryError from error


def _cap_memory(memory_bytes: int) -> None:
    """Cap writable memory. A cap on all addresses would count libraries and mapped files too."""
    _, hard_limit = resource.getrlimit(resource.RLIMIT_DATA)
    if hard_limit != resource.RLIM_INFINITY:
        memory_bytes = min(memory_bytes, hard_limit)
    with suppress(ValueError):  # macOS refuses a cap below the addresses that it has reserved.
        resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes, hard_limit))


def end_with_parent() -> None:
    """Wait for the standard input to close, which it does however the parent ends."""
    os.read(0, 1)
    os._exit(0)
