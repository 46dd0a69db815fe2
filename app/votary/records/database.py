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

WAIT_SECONDS = 5  # For a connection, or for another writer's lock.

_PASSING_FAULTS = ("is locked", "is full", "I/O error")  # In SQLite's words.
_MIGRATION_LOCK = int.from_bytes(b"votary")
_POSTGRES_OPTIONS = {
    "application_name": "votary",
    "client_encoding": "utf8",
    "connect_timeout": str(WAIT_SECONDS),
    # Or a host that vanishes would hold a connection for hours.
    "keepalives_idle": "10",
    "tcp_user_timeout": "20000",
}


class Database:
    """Connects, and makes or updates the tables, when it is first used. Threads may share one."""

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
        self._engine.dispose()

    def check(self) -> DatabaseError | None:
        """Raise on a mistake. Return a fault that may pass: the database is down, busy or full."""
        try:
            with self.writing() as connection:
                connection.execute(layout.formats.delete().where(sa.false()))  # Needs the right to.
        except DatabaseError as error:
            if self.file and not any(sign in str(error) for sign in _PASSING_FAULTS):
                raise
            return error
        return None

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """A transaction, which is on disk once the block ends."""
        with self._connect() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """A view of one moment, which holds up no writer."""
        with self._connect() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self.file else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            yield connection

    def purge_log(self) -> None:
        """SQLite overwrites what is erased, but its write-ahead log may still hold a copy."""
        if self.file:
            with self._connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                if not self._is_prepared:
                    self._prepare(connection)
                yield connection
        except SQLAlchemyError as error:
            self._is_prepared = False  # What comes back may be a new, empty database.
            # The driver's first line gives the reason. The rest may quote a user's row.
            reason = str(getattr(error, "orig", error)).partition("\n")[0].rstrip(".")
            fault = InputError if isinstance(error, DataError) else DatabaseError
            raise fault(f"The database {quoted(self.name, 200)} failed: {reason}.") from None

    def _prepare(self, connection: sa.Connection) -> None:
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
    # No pool: a connection kept open would go on writing to a file that has been deleted.
    arguments = {"timeout": WAIT_SECONDS, "isolation_level": None}
    engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args=arguments)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")

    return engine


def _open_postgres(url: sa.URL) -> sa.Engine:
    engine = sa.create_engine(url.set(query={**_POSTGRES_OPTIONS, **url.query}), pool_pre_ping=True)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute(f"SET lock_timeout = '{WAIT_SECONDS}s'")
        connection.commit()

    return engine
