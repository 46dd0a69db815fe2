"""Where a database is. An address may hold a password, so no message quotes one as it came."""

import os
import re
from importlib.util import find_spec

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from votary.errors import InputError

_POSTGRES = re.compile(r"postgres(ql)?(\+psycopg)?://")
_SEVERAL_HOSTS = re.compile(
    r"(?P<start>[^/]+//(.*@)?)(?P<hosts>[^/?@]*,[^/?@]*)(?P<end>([/?][^@]*)?)"
)
_HOST = re.compile(r"(\[(?P<address>[^]]+)\]|(?P<name>[^:]+))(:(?P<port>[0-9]+))?")
_NOT_A_PATH = re.compile(r":/|password\s*=|:.*@", re.IGNORECASE)
_FORMS = "The database must be the path of a SQLite file, or postgresql://USER:PASSWORD@HOST/NAME."


def parse_address(address: str) -> URL:
    """Read a PostgreSQL URL, or the path of a SQLite file."""
    if _POSTGRES.match(address):
        return _parse_postgres(address)
    path = address.removeprefix("sqlite:///")
    if path in ("", ":memory:") or _NOT_A_PATH.search(path):
        raise InputError(_FORMS)
    # Unlike pathlib, this keeps a name such as `~nobody` that is no user's home.
    expanded = os.path.expanduser(path)  # noqa: PTH111
    return URL.create("sqlite", database=os.path.realpath(expanded))


def without_password(address: str) -> str:
    """Return an address in a form that is safe to show."""
    url = parse_address(address)
    if url.drivername == "sqlite":
        return str(url.database)
    plain_url = url.set(drivername="postgresql", query={})  # The query may hold a password too.
    if not url.host and isinstance(url.query.get("host"), str):
        plain_url = plain_url.update_query_dict({"host": url.query["host"]})
    return plain_url.render_as_string(hide_password=True)


def _parse_postgres(address: str) -> URL:
    # Part of a password with an @ in it would be taken for the host, and be shown as the host.
    if address.count("@") > 1 or re.search(r"password=.*@", address):
        raise InputError(f"{_FORMS} Write an @ in a name or a password as %40.")
    try:
        url = _parse_url(address)
    except (ArgumentError, ValueError):
        raise InputError(_FORMS) from None
    if find_spec("psycopg") is None:
        raise InputError("PostgreSQL needs a driver. Install Votary with its extra 'postgres'.")
    return url.set(drivername="postgresql+psycopg")


def _parse_url(address: str) -> URL:
    """Read a URL. SQLAlchemy takes several hosts only in the query, so they are moved there."""
    several = _SEVERAL_HOSTS.fullmatch(address)
    if several is None:
        return make_url(address)
    hosts = []
    ports = []
    for text in several["hosts"].split(","):
        host = _HOST.fullmatch(text)
        if host is None:
            raise ValueError(text)
        hosts.append(host["address"] or host["name"])
        ports.append(host["port"] or "")
    url = make_url(several["start"] + several["end"])
    # The first host that answers may be a standby, which takes no records.
    query = {"target_session_attrs": "read-write", **url.query}
    return url.set(query=query | {"host": ",".join(hosts), "port": ",".join(ports)})
