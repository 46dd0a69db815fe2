"""Connections and transactions, on SQLite and on PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import DataError, SQLAlchemyError

from votary.errors import DatabaseError, InputError, NotFoundError, Remedy, quoted
from votary.records import layout
from votary.records.address import parse_address, without_password

WAIT_SECONDS = 5  # The longest wait for a connection, or for another writer's lock.

_TEMPORARY_FAULTS = ("is locked", "is full", "I/O error")  # These are SQLite's words.
_MIGRATION_LOCK = int.from_bytes(b"votary")  # PostgreSQL names an advisory lock by a number.
_POSTGRES_OPTIONS = {
    "application_name": "votary",
    "client_encoding": "utf8",
    "connect_timeout": str(WAIT_SECONDS),
    # Without these two, a host that vanishes would hold a connection for hours.
    "keepalives_idle": "10",
    "tcp_user_timeout": "20000",
}


class Database:
    """A database of records, which threads may share.

    The first use connects, and makes or updates the tables.
    """

    def __init__(self, address: str, *, create: bool = False) -> None:
        url = parse_address(address)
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
        """Try a write that changes nothing, and raise the error if the set-up is wrong.

        A fault that may pass is returned instead: the database is down, busy or full.
        """
        try:
            with self.writing() as connection:
                # This deletes no row, but needs the right to write.
                connection.execute(layout.formats.delete().where(sa.false()))
        except DatabaseError as error:
            is_temporary = any(words in str(error) for words in _TEMPORARY_FAULTS)
            if self.file and not is_temporary:
                raise
            return error
        return None

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """Yield a connection in a transaction, which is on disk once the block ends."""
        with self._connect() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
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

    def purge_log(self) -> None:
        """Empty SQLite's write-ahead log, which may still hold a copy of erased rows."""
        if self.file:
            with self._connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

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
        if not layout.is_current(connection):
            if self.file:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:  # Replicas may all start at once.
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            layout.migrate(connection)
        connection.commit()
        self._is_prepared = True


def _open_sqlite(url: sa.URL) -> sa.Engine:
    """Make an engine that flushes each commit, and overwrites what is erased."""
    # There is no pool, since a connection kept open would go on writing to a deleted file.
    arguments = {"timeout": WAIT_SECONDS, "isolation_level": None}
    engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args=arguments)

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
