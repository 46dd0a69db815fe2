"""Where a database's spool is. Servers and commands must agree on it, with no connection."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import orjson
from sqlalchemy import URL

from votary.errors import InputError
from votary.support.files import PRIVATE_FOLDER_MODE

_NAME_LENGTH = 16
_LASTING_TEMPORARY = "/var/tmp"  # Unlike /tmp, it outlasts a reboot.
# The parameters that say which tables a connection reaches, and libpq's variable for each.
# The names of the folders follow from them, so they are part of the stored format.
_IDENTITY = {
    "service": "PGSERVICE",
    "host": "PGHOST",
    "hostaddr": "PGHOSTADDR",
    "port": "PGPORT",
    "dbname": "PGDATABASE",
    "user": "PGUSER",
    "options": "PGOPTIONS",
}


def spool_folder(url: URL) -> Path:
    """Return the folder of a database's spool, which no other database shares."""
    if url.drivername == "sqlite":
        return Path(f"{url.database}-spool")
    given = url.translate_connect_args(database="dbname", username="user") | dict(url.query)
    identity = [
        str(given.get(parameter) or os.environ.get(variable, ""))
        for parameter, variable in _IDENTITY.items()
    ]
    return _root() / hashlib.sha256(orjson.dumps(identity)).hexdigest()[:_NAME_LENGTH]


def other_spools(url: URL) -> list[Path]:
    """List the folders beside a database's. One may be its own, from an earlier address."""
    if url.drivername == "sqlite":
        return []
    own = spool_folder(url)
    try:
        return sorted(set(own.parent.glob("[0-9a-f]" * _NAME_LENGTH)) - {own})
    except OSError:  # A user who may only read the database has no way into the spools.
        return []


def _root() -> Path:
    """Return the folder that holds the spools of PostgreSQL databases."""
    # Unlike pathlib, `expanduser` does not fail for a user who has no home.
    chosen = os.path.expanduser(os.environ.get("VOTARY_SPOOL", ""))  # noqa: PTH111
    if chosen:
        return Path(chosen).absolute()
    default_state = os.path.expanduser("~/.local/state")  # noqa: PTH111
    root = Path(os.environ.get("XDG_STATE_HOME") or default_state, "votary", "spool")
    if root.is_absolute() and _can_be_made(root):
        return root
    return _temporary_root()


def _can_be_made(folder: Path) -> bool:
    nearest = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    return os.access(nearest, os.W_OK | os.X_OK)


def _temporary_root() -> Path:
    """Return a folder for a user who cannot write to a home, as a service's user often cannot."""
    parent = _LASTING_TEMPORARY
    if not os.access(parent, os.W_OK):  # A container may have only /tmp.
        parent = os.environ.get("TMPDIR") or "/tmp"
    root = Path(parent, f"votary-spool-{os.geteuid()}")
    with suppress(OSError):  # A server reports the reason when it checks its spool.
        root.mkdir(PRIVATE_FOLDER_MODE, exist_ok=True)
    if root.exists() and root.lstat().st_uid != os.geteuid():
        raise InputError(f"{root} belongs to another user. Set VOTARY_SPOOL to a private folder.")
    return root
