"""Connections and transactions, on SQLite and on PostgreSQL."""

import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import DataError, SQLAlchemyError

from votary.errors import DatabaseError, InputError, NotFoundError, Remedy, StoreError, quoted
from votary.records import layout, migrations
from votary.records.address import parse_address, without_password
from votary.support.files import PRIVATE_MODE

WAIT_SECONDS = 5  # The longest wait for a connection, or for another writer's lock.

_TEMPORARY_FAULTS = ("is locked", "is full", "I/O error")  # These are SQLite's words.
_MIGRATION_CACHE_KB = 100_000
_MIGRATION_LOCK = int.from_bytes(b"votary")  # PostgreSQL names an advisory lock by a number.
# Writers take turns, as on SQLite. One that is frozen in mid-transaction loses its turn.
_TAKE_TURN = (
    "SET LOCAL idle_in_transaction_session_timeout = '60s'; "
    f"LOCK TABLE {layout.formats.name} IN EXCLUSIVE MODE"
)
_FORMAT_1_MODE = 0o644  # Format 1 left its file readable by all, under the usual umask.
_POSTGRES_OPTIONS = {
    "application_name": "votary",
    "client_encoding": "utf8",
    "connect_timeout": str(WAIT_SECONDS),
    # Without these two, a host that vanishes would hold a connection for hours.
    "keepalives_idle": "10",
    "tcp_user_timeout": "20000",
}

# Closing a file drops the process's locks on it, so no thread connects while another creates it.
_creating_file = threading.Lock()


class Database:
    """A database of records, which threads may share.

    The first use connects, and makes or updates the tables.
    """

    def __init__(self, address: str, *, create: bool = False) -> None:
        url = parse_address(address)
        self.url = url
        self.name = without_password(address)
        self.file = Path(self.name) if url.drivername == "sqlite" else None
        if self.file and not create and not self.file.exists():
            raise NotFoundError(
                f"There is no database {quoted(self.name, 200)}.",
                remedy=Remedy("database", advice="`votary serve {}` makes one."),
            )
        self._engine = _open_sqlite(url) if self.file else _open_postgres(url)
        self._is_prepared = False

    def close(self) -> None:
        """Close any connections that are kept open."""
        self._engine.dispose()

    def check(self) -> DatabaseError | None:
        """Ping the database, and raise the error if the set-up is wrong.

        A fault that may pass is returned instead: the database is down, busy or full.
        """
        try:
            self.ping()
        except DatabaseError as error:
            is_temporary = any(words in str(error) for words in _TEMPORARY_FAULTS)
            if self.file and not is_temporary:
                raise
            return error
        return None

    def ping(self) -> None:
        """Raise an error if the database would take no record."""
        with self.writing() as connection:
            # This deletes no row, but needs the right to write.
            connection.execute(layout.formats.delete().where(sa.false()))

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """Yield a connection in the only transaction that writes. It is on disk once it ends."""
        with self._connect() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.file else _TAKE_TURN)
            yield connection
            connection.commit()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """Yield a connection that sees the database as of one moment, and holds up no writer."""
        with self._connect() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    def purge(self) -> bool:
        """Clear deleted rows out of the files. Return False if a reader of SQLite prevents it."""
        with self._connect() as connection:
            if self.file:
                checkpoint = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
                is_blocked = checkpoint.scalar()
                return not is_blocked
            tables = (layout.predictions, layout.untold_answers, layout.outcomes)
            outside_transaction = connection.execution_options(isolation_level="AUTOCOMMIT")
            outside_transaction.exec_driver_sql(f"VACUUM {', '.join(map(str, tables))}")
            return True

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        """Yield a connection to tables that are ready, and turn its errors into Votary's."""
        try:
            with self._engine.connect() as connection:
                if not self._is_prepared:
                    self._prepare(connection)
                yield connection
        except SQLAlchemyError as error:
            self._is_prepared = False  # The next connection may find a new, empty database.
            # The driver's first line gives the reason. The rest may quote a user's row.
            driver_error = getattr(error, "orig", error)
            first_line, _, _ = str(driver_error).partition("\n")
            reason = first_line.rstrip(".")
            error_type = InputError if isinstance(error, DataError) else DatabaseError
            raise error_type(f"The database {quoted(self.name, 200)} failed: {reason}.") from None

    def _prepare(self, connection: sa.Connection) -> None:
        """Make or update the tables if need be, while keeping other writers out."""
        if not self.file:
            self._check_encoding(connection)
        if not migrations.is_current(connection):
            if self.file:
                _make_private(self.file)
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                connection.exec_driver_sql(f"PRAGMA cache_size = -{_MIGRATION_CACHE_KB}")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:  # Replicas may all start at once.
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            migrations.migrate(connection)
        connection.commit()
        self._is_prepared = True

    def _check_encoding(self, connection: sa.Connection) -> None:
        encoding = connection.exec_driver_sql("SHOW server_encoding").scalar_one()
        if encoding != "UTF8":
            raise StoreError(
                f"The database {quoted(self.name, 200)} has the encoding {encoding}, which cannot "
                "hold every row. Create one with ENCODING 'UTF8'."
            )


def _make_private(file: Path) -> None:
    """Close a database to other users, unless its owner has chosen its mode."""
    with suppress(OSError):  # Only the owner may change a mode.
        if stat.S_IMODE(file.stat().st_mode) == _FORMAT_1_MODE:
            file.chmod(PRIVATE_MODE)


def _open_sqlite(url: sa.URL) -> sa.Engine:
    """Make an engine that flushes each commit, and overwrites what is erased."""
    # There is no pool, since a connection kept open would go on writing to a deleted file.
    arguments = {"timeout": WAIT_SECONDS, "isolation_level": None}
    engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args=arguments)

    @sa.event.listens_for(engine, "do_connect")
    def create_privately(*_: object) -> None:
        # SQLite gives its log the mode of this file, and words the error if it cannot be made.
        with _creating_file, suppress(OSError):
            Path(str(url.database)).touch(PRIVATE_MODE, exist_ok=False)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")

    return engine


def _open_postgres(url: sa.URL) -> sa.Engine:
    """Make an engine whose waits are bounded. Options in the URL override Votary's."""
    options = {**_POSTGRES_OPTIONS, **url.query}
    engine = sa.create_engine(url.set(query=options), pool_pre_ping=True)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute(f"SET lock_timeout = '{WAIT_SECONDS}s'")
        connection.commit()

    return engine
