"""What commands do about the records that a server has left in the spool."""

import logging
import time
from pathlib import Path

from votary.errors import VotaryError
from votary.records.database import Database
from votary.records.spool.folder import Spool
from votary.records.spool.strays import warn_of_strays

logger = logging.getLogger("votary")

WAIT_SECONDS = 5.0  # A sound server holds a file for a fraction of a second.
_POLL_SECONDS = 0.05


def open_records(address: str) -> Database:
    """Open a database for a command, with any records that a stopped server has left for it."""
    database = Database(address)
    spool = Spool(database)
    try:
        _empty(spool)
    except (VotaryError, OSError) as error:  # A user who may only read can still read the rest.
        logger.warning("Any records that wait in %s are left out. %s", spool.folder, error)
    warn_of_strays(database)
    return database


def clear_spool(database: Database) -> list[Path]:
    """See that all that is now in the spool leaves it, and return the paths of what does not."""
    spool = Spool(database)
    deadline = time.monotonic() + WAIT_SECONDS
    try:
        remaining = spool.files()
        while remaining and time.monotonic() < deadline:
            _empty(spool)
            time.sleep(_POLL_SECONDS)
            remaining = [path for path in remaining if path.exists()]
    except OSError:
        return [spool.folder]
    return remaining


def _empty(spool: Spool) -> None:
    for _ in spool.empty(on_written=lambda _batch, _kept: None):
        pass
