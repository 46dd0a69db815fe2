"""Reports for a server, each drawn by a child process.

Matplotlib holds the GIL and never gives memory back, so a server does not even import it.
"""

import asyncio
import os
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from weakref import WeakKeyDictionary

from votary.errors import BusyError, StoreError
from votary.store import Store, StoredModel

MAX_PENDING_REPORTS = 8  # Different reports. Any number of requests may wait for the same one.
TIMEOUT_SECONDS = 300
STORE_ERROR_STATUS = 3  # A child's exit status when the stored version is gone or damaged.

_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class ReportRenderer:
    """Draws one report at a time, and keeps each for as long as its version stays loaded."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._reports: WeakKeyDictionary[StoredModel, Future[bytes]] = WeakKeyDictionary()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="votary-report")
        # A child quits when this pipe closes, so no child outlives even a server that crashed.
        self._pipe_read, self._pipe_write = os.pipe()

    async def report(self, model: StoredModel) -> bytes:
        """Return a model's report, drawing it first unless it is kept or is being drawn."""
        report = self._reports.get(model)
        if report is None or (report.done() and report.exception()):
            report = self._start_drawing(model)
        # Other requests may be waiting for the same report, so this one must not cancel it.
        return await asyncio.shield(asyncio.wrap_future(report))

    def close(self) -> None:
        """Stop the child that is drawing, and drop the reports that wait their turn."""
        os.close(self._pipe_write)
        self._thread.shutdown(cancel_futures=True)
        os.close(self._pipe_read)

    def _start_drawing(self, model: StoredModel) -> Future[bytes]:
        pending = [report for report in self._reports.values() if not report.done()]
        if len(pending) >= MAX_PENDING_REPORTS:
            raise BusyError(f"{MAX_PENDING_REPORTS} reports are being drawn. Try again shortly.")
        report = self._thread.submit(self._draw, model.name, model.version)
        self._reports[model] = report
        return report

    def _draw(self, name: str, version: int) -> bytes:
        """Run a child process that draws one report, and return what it prints."""
        root = self._store.root
        variables = _ONE_THREAD | {"VOTARY_TRUST_CODE": str(self._store.trusts_code)}
        try:
            child = subprocess.run(
                [sys.executable, "-P", "-m", "votary.report", root, name, str(version)],
                stdin=self._pipe_read,
                capture_output=True,
                env=os.environ | variables,
                timeout=TIMEOUT_SECONDS,
                process_group=0,  # Ctrl-C is for the server, which lets requests finish.
            )
        except subprocess.TimeoutExpired:
            raise BusyError(
                f"The report was not drawn within {TIMEOUT_SECONDS} s. Try again when the server "
                "is less busy, or run `votary report`."
            ) from None
        if child.returncode == STORE_ERROR_STATUS:
            raise StoreError(child.stdout.decode())
        if child.returncode:
            complaint = child.stderr.decode(errors="replace")
            raise RuntimeError(f"Drawing a report ended with {child.returncode}: {complaint}")
        return child.stdout
