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
from contextlib import closing, suppress
from functools import partial
from typing import cast

import uvicorn
from starlette.types import ASGIApp

from votary.api.connection import Connection
from votary.api.keys import ApiKeys
from votary.api.workers import Supervisor, follow_parent
from votary.errors import DatabaseError, InputError, Remedy
from votary.service.logs import configure_logging
from votary.service.settings import Settings

GRACE_SECONDS = 25  # For requests in flight. Kubernetes and SageMaker kill at 30.
_M_ARENA_MAX = -8


class _Config(uvicorn.Config):
    def configure_logging(self) -> None:
        """uvicorn's one hook that comes first in every process, the parent included."""
        super().configure_logging()
        configure_logging(Settings.parse({}).log_format)
        # uvicorn raises the signal again once it has drained; a clean stop should exit with 0.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        follow_parent()


def run(settings: Settings) -> None:
    ApiKeys(settings.api_keys)  # Mistakes are reported here once, not by every worker.
    _check_address(settings.host, settings.port)
    outage = settings.database and _check_database(settings.database)
    os.environ.update(settings.to_environment())
    config = _Config(
        f"{__name__}:create_worker",
        factory=True,
        host=settings.host,
        port=settings.port,
        workers=settings.workers,
        http=cast(type[Connection], partial(Connection, read_timeout=settings.read_timeout)),
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=cast(int, settings.keep_alive),
        timeout_graceful_shutdown=GRACE_SECONDS,
        timeout_worker_healthcheck=60,
    )
    if outage:  # Only now, as the config has set up the log.
        logging.getLogger("votary").warning("%s Recording starts when it is back.", outage)
    if settings.workers == 1:
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run()
        return
    with tempfile.TemporaryDirectory(prefix="votary-metrics-") as shared:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = shared
        Supervisor(config, [config.bind_socket()]).run()
        _stop_resource_tracker()


def create_worker() -> ASGIApp:
    """The application, in a process that is Votary's to tune."""
    gc.disable()  # Start-up makes many objects and little garbage.
    _limit_allocators()
    from votary.api.app import create_app

    # Kernels give up the GIL often, and the event loop waits this long each time to get it back.
    sys.setswitchinterval(0.0005)
    return create_app(on_start=_enable_gc)


def _limit_allocators() -> None:
    """Left alone, they reserve gigabytes that they never use, which count against `ulimit -v`."""
    os.environ.setdefault("_RJEM_MALLOC_CONF", "retain:false")  # Polars' jemalloc.
    with suppress(AttributeError):  # Only glibc has this, and gives each thread an arena.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _enable_gc() -> None:
    """Keep what start-up made out of later collections, each of which would stall requests."""
    gc.freeze()
    gc.set_threshold(10_000)  # Requests in flight are many objects, and hardly ever garbage.
    gc.enable()


def _stop_resource_tracker() -> None:
    """multiprocessing starts a helper beside the workers, and would leave it as an orphan."""
    from multiprocessing import resource_tracker

    resource_tracker._resource_tracker._stop()  # type: ignore[attr-defined]


def _check_database(address: str) -> DatabaseError | None:
    from votary.records import Database

    with closing(Database(address, create=True)) as database:
        return database.check()


def _check_address(host: str, port: int) -> None:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        has_code = error.errno is not None and error.errno > 0  # A failed lookup's is negative.
        reason = os.strerror(error.errno or 0) if has_code else error.strerror
        setting = "port" if error.errno in (errno.EADDRINUSE, errno.EACCES) else "host"
        raise InputError(
            f"Cannot listen on {host}:{port}: {reason}.",
            remedy=Remedy(setting, advice="Choose another with {}."),
        ) from None
