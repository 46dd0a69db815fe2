"""Logs, as text or as JSON lines, on standard error. They never hold a feature's value."""

import logging
import sys
import threading
import time
import traceback
from collections import deque
from functools import lru_cache
from select import PIPE_BUF
from typing import NamedTuple

import orjson


class RequestRecord(NamedTuple):
    time: float
    request_id: str
    method: str
    route: str  # The template, such as /models/{name}: a path is the user's own text.
    status: int
    seconds: float
    model_labels: tuple[str, int | str, str]  # The model, version and combiner, or blanks.


class RequestLog:
    """One line a request, written in bulk by `flush`, away from the event loop.

    `logging` would cost as much as the prediction itself, and stall the loop on a full pipe.
    If nothing reads the log, the oldest lines are dropped.
    """

    def __init__(self, log_format: str) -> None:
        self._format = _request_as_json if log_format == "json" else _request_as_text
        self._requests: deque[RequestRecord] = deque(maxlen=100_000)
        self._flushing = threading.Lock()
        self.add = self._requests.append

    def flush(self) -> None:
        # Workers share the stream, and a pipe keeps a write whole only up to PIPE_BUF bytes.
        with self._flushing:
            block = b""
            for _ in range(len(self._requests)):
                line = self._format(self._requests.popleft())
                if len(block) + len(line) > PIPE_BUF:
                    _write(block)
                    block = b""
                block += line
            if block:
                _write(block)


def _write(block: bytes) -> None:
    sys.stderr.write(block.decode())
    sys.stderr.flush()


def configure_logging(log_format: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(log_format))
    for name in ("votary", "uvicorn"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(logging.INFO)


class _Formatter(logging.Formatter):
    def __init__(self, log_format: str) -> None:
        super().__init__()
        self._as_json = log_format == "json"

    def format(self, record: logging.LogRecord) -> str:
        if record.name == "votary" and record.exc_info and (error := record.exc_info[1]):
            # An unforeseen error's own message may quote the request.
            frames = "".join(traceback.format_tb(error.__traceback__))
            record.exc_text = f"{frames}{type(error).__name__}"
        moment, message = _timestamp(int(record.created)), super().format(record)
        if not self._as_json:
            return f"{moment} {record.levelname} {message}"
        return orjson.dumps(
            {"time": moment, "level": record.levelname, "message": message}
        ).decode()


def _request_as_text(request: RequestRecord) -> bytes:
    moment, request_id, method, route, status, seconds, (model, version, combiner) = request
    model_labels = f" model={model} version={version} combiner={combiner}" if model else ""
    return (
        f"{_timestamp(int(moment))} INFO {method} {route} {status} {seconds * 1000:.2f}ms "
        f"request_id={request_id}{model_labels}\n"
    ).encode()


def _request_as_json(request: RequestRecord) -> bytes:
    model, version, combiner = request.model_labels
    line = {
        "time": _timestamp(int(request.time)),
        "level": "INFO",
        "request_id": request.request_id,
        "method": request.method,
        "route": request.route,
        "status": request.status,
        "milliseconds": round(request.seconds * 1000, 3),
    }
    if model:
        line |= {"model": model, "version": version, "combiner": combiner}
    return orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)


@lru_cache(maxsize=1)
def _timestamp(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))
