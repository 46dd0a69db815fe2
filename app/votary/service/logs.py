"""Logs, as text or as JSON lines, on standard error. They never hold a cell's value."""

import atexit
import logging
import os
import threading
import time
import traceback
from bisect import bisect
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate
from logging.handlers import QueueHandler
from select import PIPE_BUF
from typing import TypeAlias

import orjson

FLUSH_SECONDS = 0.25
LAST_FLUSH_SECONDS = 1  # How long a stream that takes nothing may hold up the exit.
MAX_WAITING_REQUESTS = 100_000

_MAX_WAITING_MESSAGES = 10_000
_STDERR = 2

# Every request makes one of each of these tuples, and a named tuple is much slower to make.
# The model, version and combiner, which are blank for a request that reached no model.
ModelLabels: TypeAlias = tuple[str, int | str, str]
# The time, id, duration in seconds, method, route, status and labels. The route is a template,
# such as /models/{name}, because a path is the user's own text.
RequestEntry: TypeAlias = tuple[float, bytes, float, str, str, int, ModelLabels]


class LogQueue:
    """Lines that a thread writes in bulk, so that adding one never waits.

    If nothing reads the log, the oldest lines are dropped, and the process can still exit. With
    the standard library's `QueueListener`, the exit would wait for a reader. The thread only
    writes: the event loop would stall for as long as it took to format many lines.
    """

    def __init__(self, capacity: int) -> None:
        self._lines: deque[bytes] = deque(maxlen=capacity)
        self.extend = self._lines.extend
        self._stopping = threading.Event()
        self._writer: threading.Thread | None = None

    def put_nowait(self, record: logging.LogRecord) -> None:
        """Add the line of a record that a `QueueHandler` has formatted."""
        self._lines.append(f"{record.message}\n".encode(errors="backslashreplace"))

    def start(self) -> None:
        """Start the writing thread."""
        self._stopping.clear()
        self._writer = threading.Thread(target=self._keep_flushing, daemon=True)
        self._writer.start()

    def stop(self) -> None:
        """Write the last lines, if the stream takes them soon."""
        self._stopping.set()
        if self._writer:
            self._writer.join(LAST_FLUSH_SECONDS)

    def flush(self) -> None:
        """Write the lines that wait, in blocks of whole lines."""
        lines = [self._lines.popleft() for _ in range(len(self._lines))]
        offsets = [0, *accumulate(map(len, lines))]
        first = 0
        while first < len(lines):
            # Workers share the stream, and a pipe keeps a write whole only up to PIPE_BUF bytes.
            fitting = bisect(offsets, offsets[first] + PIPE_BUF) - 1
            end = max(fitting, first + 1)
            _write(b"".join(lines[first:end]))
            first = end

    def _keep_flushing(self) -> None:
        while not self._stopping.wait(FLUSH_SECONDS):
            self.flush()
        self.flush()


def _write(block: bytes) -> None:
    # A thread that was stuck in `sys.stderr` would hold a lock that the exit needs.
    with suppress(OSError):
        while block:
            written = os.write(_STDERR, block)
            block = block[written:]


_messages = LogQueue(_MAX_WAITING_MESSAGES)


def request_line_maker(log_format: str) -> Callable[[RequestEntry], bytes]:
    """Return the function that words a request. `logging` would cost as much as a prediction."""
    return _request_as_json if log_format == "json" else _request_as_text


def configure_logging(log_format: str) -> None:
    """Queue all of this process's messages, including those of libraries and their warnings."""
    _messages.start()
    atexit.register(flush_messages)
    handler = QueueHandler(_messages)  # type: ignore[arg-type]  # It only calls `put_nowait`.
    handler.setFormatter(_Formatter(log_format))
    logging.getLogger().addHandler(handler)
    logging.captureWarnings(True)
    for name in ("votary", "uvicorn"):
        logging.getLogger(name).setLevel(logging.INFO)


def flush_messages() -> None:
    """Write the last messages of a process that is about to exit."""
    _messages.stop()


class _Formatter(logging.Formatter):
    """Formats a message with its time and level, as text or as JSON."""

    def __init__(self, log_format: str) -> None:
        super().__init__()
        self._as_json = log_format == "json"

    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info[1] if record.exc_info else None
        if error and record.name == "votary":
            # An unforeseen error's message may quote the request, so only its type is shown.
            frames = "".join(traceback.format_tb(error.__traceback__))
            record.exc_text = frames + type(error).__name__
        timestamp = _timestamp(int(record.created)).decode()
        message = super().format(record)
        if self._as_json:
            line = {"time": timestamp, "level": record.levelname, "message": message}
            return orjson.dumps(line).decode()
        return f"{timestamp} {record.levelname} {message}"


def _request_as_text(entry: RequestEntry) -> bytes:
    moment, request_id, seconds, method, route, status, labels = entry
    summary, model_fields = _recurring_text(method, route, status, labels)
    fields = (_timestamp(int(moment)), summary, seconds * 1000, request_id, model_fields)
    return b"%s INFO %s %.2fms request_id=%s%s\n" % fields


@lru_cache(maxsize=1024)
def _recurring_text(
    method: str, route: str, status: int, labels: ModelLabels
) -> tuple[bytes, bytes]:
    """Return the two parts of a request's line that many requests share."""
    summary = f"{method} {route} {status}"
    model, version, combiner = labels
    model_fields = f" model={model} version={version} combiner={combiner}" if model else ""
    return summary.encode(), model_fields.encode()


def _request_as_json(entry: RequestEntry) -> bytes:
    moment, request_id, seconds, method, route, status, labels = entry
    line = {
        "time": _timestamp(int(moment)).decode(),
        "level": "INFO",
        "request_id": request_id.decode(),
        "method": method,
        "route": route,
        "status": status,
        "milliseconds": round(seconds * 1000, 3),
    }
    model, version, combiner = labels
    if model:
        line.update(model=model, version=version, combiner=combiner)
    return orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)


@lru_cache(maxsize=1)
def _timestamp(second: int) -> bytes:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second)).encode()
