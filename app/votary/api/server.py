"""Running the application under uvicorn."""

import ctypes
import errno
import gc
import logging
import os
import signal
import socket
import sys
import tempfile
import threading
from contextlib import closing, suppress
from functools import partial
from typing import cast

import uvicorn
from starlette.types import ASGIApp

from votary.api.connection import Connection
from votary.api.shutdown import GRACE_SECONDS, limit_shutdown
from votary.api.workers import Supervisor, follow_parent
from votary.errors import DatabaseError, InputError, Remedy
from votary.service.logs import configure_logging
from votary.service.settings import Settings
from votary.support.garbage import collect_less_often

logger = logging.getLogger("votary")

_WORKER_START_SECONDS = 60  # uvicorn waits this long for each new worker after a SIGHUP.
_SWITCH_INTERVAL_SECONDS = 0.0005
_M_ARENA_MAX = -8  # glibc's number for this option of `mallopt`.
_UNWRITTEN_STATUS = 1

_has_unwritten = threading.Event()  # Set if this server has stopped with records unwritten.


class _Config(uvicorn.Config):
    """uvicorn's configuration, which also prepares each process."""

    def configure_logging(self) -> None:
        """Prepare a process. This is uvicorn's only hook that runs first in parent and workers."""
        super().configure_logging()
        configure_logging(Settings.parse({}).log_format)
        # uvicorn raises the signal again once it has drained; a clean stop should exit with 0.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(_exit_status()))
        follow_parent()


def run(settings: Settings) -> None:
    """Serve until a signal stops the server."""
    # Mistakes are reported here once, and not by every worker.
    _check_store_and_keys(settings)
    _check_address(settings.host, settings.port)
    outage = _check_database(settings.database) if settings.database else None

    os.environ.update(settings.to_environment())
    config = _make_config(settings)
    if outage:  # The warning had to wait for the config, which sets up the log.
        logger.warning("%s Records wait on disk until it is back.", outage)
    if settings.workers == 1:
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run()
    else:
        _run_workers(config)
    if _has_unwritten.is_set():
        sys.exit(_exit_status())


def _exit_status() -> int:
    return _UNWRITTEN_STATUS if _has_unwritten.is_set() else 0


def _make_config(settings: Settings) -> _Config:
    make_connection = partial(Connection, read_timeout=settings.read_timeout)
    return _Config(
        f"{__name__}:create_worker",
        factory=True,
        host=settings.host,
        port=settings.port,
        workers=settings.workers,
        http=cast(type[Connection], make_connection),
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=cast(int, settings.keep_alive),
        timeout_graceful_shutdown=GRACE_SECONDS,
        timeout_worker_healthcheck=_WORKER_START_SECONDS,
    )


def _run_workers(config: _Config) -> None:
    with tempfile.TemporaryDirectory(prefix="votary-metrics-") as metrics_folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics_folder
        supervisor = Supervisor(config, [config.bind_socket()])
        supervisor.run()
        if any(worker.exitcode == _UNWRITTEN_STATUS for worker in supervisor.processes):
            _has_unwritten.set()
        _stop_resource_tracker()


def create_worker() -> ASGIApp:
    """Tune this process, which is Votary's own, and return the application."""
    gc.disable()  # Start-up makes many objects and little garbage.
    _limit_allocators()
    from votary.api.app import app_for
    from votary.service.service import Service

    # Kernels give up the GIL often, and the event loop waits this long each time to get it back.
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
    service = Service(Settings.parse({}))
    limit_shutdown(lambda: _UNWRITTEN_STATUS if service.give_up() else 0)
    return app_for(service, on_start=_enable_gc, on_unwritten=_has_unwritten.set)


def _limit_allocators() -> None:
    """Keep allocators from reserving unused gigabytes, which count against `ulimit -v`."""
    os.environ.setdefault("_RJEM_MALLOC_CONF", "retain:false")  # This is Polars' jemalloc.
    with suppress(AttributeError):  # Only glibc has `mallopt`, and gives each thread an arena.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _enable_gc() -> None:
    """Keep what start-up made out of later collections, each of which would stall requests."""
    gc.freeze()
    collect_less_often()
    gc.enable()


def _stop_resource_tracker() -> None:
    """Stop the process that multiprocessing starts beside the workers, and would leave behind."""
    from multiprocessing import resource_tracker

    resource_tracker._resource_tracker._stop()  # type: ignore[attr-defined]


def _check_store_and_keys(settings: Settings) -> None:
    """Refuse settings that can never work. A store that is only down may come back."""
    from votary.service.callers import AcceptedKeys
    from votary.store import Store

    Store(settings.models)
    AcceptedKeys(settings.api_keys)


def _check_database(address: str) -> DatabaseError | None:
    """Refuse a database that can never work, and return the error of one that is only down."""
    from votary.records import Database, Spool

    with closing(Database(address, create=True)) as database:
        outage = database.check()
        Spool(database).check()
        return outage


def _check_address(host: str, port: int) -> None:
    """Refuse an address that cannot be listened on."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        reason = error.strerror
        if error.errno and error.errno > 0:  # A failed lookup of the host has a negative number.
            reason = os.strerror(error.errno)
        setting = "port" if error.errno in (errno.EADDRINUSE, errno.EACCES) else "host"
        raise InputError(
            f"Cannot listen on {host}:{port}: {reason}.",
            remedy=Remedy(setting, advice="Choose another with {}."),
        ) from None
