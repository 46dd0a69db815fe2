"""Logs, as text or as JSON lines, on standard error. They never hold a feature's value."""

import atexit
import logging
import os
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from logging.handlers import QueueHandler
from select import PIPE_BUF
from typing import Generic, TypeAlias, TypeVar

import orjson

FLUSH_SECONDS = 0.25
LAST_FLUSH_SECONDS = 1  # How long a stream that takes nothing may hold up the exit.
_STDERR = 2

_Entry = TypeVar("_Entry")


ModelLabels: TypeAlias = tuple[str, int | str, str]  # The model, version and combiner, or blanks.
# Its time, id, seconds, method, route, status and labels. A named tuple is much slower to make.
# The route is a template, such as /models/{name}: a path is the user's own text.
RequestRecord: TypeAlias = tuple[float, bytes, float, str, str, int, ModelLabels]


class LogQueue(Generic[_Entry]):
    """Entries that a thread of their own writes in bulk, so that `put_nowait` never waits.

    If nothing reads the log, the oldest are dropped.
    """

    def __init__(self, as_line: Callable[[_Entry], bytes], capacity: int) -> None:
        self._as_line = as_line
        self._entries: deque[_Entry] = deque(maxlen=capacity)
        self.put_nowait = self._entries.append

    def start(self) -> None:
        self._stopping = threading.Event()
        self._writer = threading.Thread(target=self._keep_flushing, daemon=True)
        self._writer.start()

    def stop(self) -> None:
        self._stopping.set()
        self._writer.join(LAST_FLUSH_SECONDS)

    def flush(self) -> None:
        # Workers share the stream, and a pipe keeps a write whole only up to PIPE_BUF bytes.
        block = b""
        for _ in range(len(self._entries)):
            line = self._as_line(self._entries.popleft())
            if len(block) + len(line) > PIPE_BUF:
                _write(block)
                block = b""
            block += line
        _write(block)

    def _keep_flushing(self) -> None:
        while not self._stopping.wait(FLUSH_SECONDS):
            self.flush()
        self.flush()


def _write(block: bytes) -> None:
    """Not through `sys.stderr`: a thread that is stuck there holds a lock that the exit needs."""
    with suppress(OSError):
        while block:
            block = block[os.write(_STDERR, block) :]


def open_request_log(log_format: str) -> LogQueue[RequestRecord]:
    """One line a request. `logging` would cost as much as the prediction itself."""
    return LogQueue(_request_as_json if log_format == "json" else _request_as_text, 100_000)


def configure_logging(log_format: str) -> None:
    """Queue all of this process's messages, those of libraries and their warnings included."""
    queue = LogQueue(_message_as_line, 10_000)
    queue.start()
    atexit.register(queue.stop)
    handler = QueueHandler(queue)  # type: ignore[arg-type]  # It calls only `put_nowait`.
    handler.setFormatter(_Formatter(log_format))
    logging.getLogger().addHandler(handler)
    logging.captureWarnings(True)
    for name in ("votary", "uvicorn"):
        logging.getLogger(name).setLevel(logging.INFO)


class _Formatter(logging.Formatter):
    def __init__(self, log_format: str) -> None:
        super().__init__()
        self._as_json = log_format == "json"

    def format(self, record: logging.LogRecord) -> str:
        if record.name == "votary" and record.exc_info and (error := record.exc_info[1]):
            # An unforeseen error's own message may quote the request.
            frames = "".join(traceback.format_tb(error.__traceback__))
            record.exc_text = f"{frames}{type(error).__name__}"
        moment, message = _timestamp(int(record.created)).decode(), super().format(record)
        if not self._as_json:
            return f"{moment} {record.levelname} {message}"
        return orjson.dumps(
            {"time": moment, "level": record.levelname, "message": message}
        ).decode()


def _message_as_line(record: logging.LogRecord) -> bytes:
    return f"{record.message}\n".encode(errors="backslashreplace")


def _request_as_text(request: RequestRecord) -> bytes:
    moment, request_id, seconds, method, route, status, labels = request
    asked, served = _steady_text(method, route, status, labels)
    fields = _timestamp(int(moment)), asked, seconds * 1000, request_id, served
    return b"%s INFO %s %.2fms request_id=%s%s\n" % fields


@lru_cache(maxsize=1024)
def _steady_text(method: str, route: str, status: int, labels: ModelLabels) -> tuple[bytes, bytes]:
    model, version, combiner = labels
    served = f" model={model} version={version} combiner={combiner}" if model else ""
    return f"{method} {route} {status}".encode(), served.encode()


def _request_as_json(request: RequestRecord) -> bytes:
    moment, request_id, seconds, method, route, status, (model, version, combiner) = request
    line = {
        "time": _timestamp(int(moment)).decode(),
        "level": "INFO",
        "request_id": request_id.decode(),
        "method": method,
        "route": route,
        "status": status,
        "milliseconds": round(seconds * 1000, 3),
    }
    if model:
        line |= {"model": model, "version": version, "combiner": combiner}
    return orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)


@lru_cache(maxsize=1)
def _timestamp(second: int) -> bytes:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second)).encode()
