"""The tables, and the steps that bring an older database up to them.

Times are microseconds since 1970 in UTC. Users' values are JSON text, which keeps their types and
can hold any character.
"""

from collections.abc import Callable

import sqlalchemy as sa

from votary.errors import StoreError

_metadata = sa.MetaData()
# SQLite numbers the rows itself only if their key is declared as INTEGER.
_SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")

formats = sa.Table("votary_format", _metadata, sa.Column("format", sa.Integer, nullable=False))

predictions = sa.Table(
    "votary_predictions",
    _metadata,
    sa.Column("serial", _SERIAL, primary_key=True),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("id", sa.Text, nullable=False),
    sa.Column("time", sa.BigInteger, nullable=False),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("combiner", sa.Text, nullable=False),
    sa.Column("cells", sa.Text, nullable=False),
    sa.Column("prediction", sa.Text, nullable=False),
    sa.Column("probabilities", sa.Text, nullable=False),
    # Counts are made from these two indexes alone, without reading a row's cells.
    sa.Index("votary_predictions_by_id", "model", "id", "time", "version"),
    sa.Index("votary_predictions_by_time", "model", "time"),
)

# Outcomes have a table of their own, since one may be stored before its prediction.
outcomes = sa.Table(
    "votary_outcomes",
    _metadata,
    sa.Column("model", sa.Text, primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("time", sa.BigInteger, nullable=False),
    sa.Column("target", sa.Text, nullable=False),
    sqlite_with_rowid=False,
)

# To change a table above, add the step that does the same to a database of the format before.
MIGRATIONS: list[Callable[[sa.Connection], None]] = []


def is_current(connection: sa.Connection) -> bool:
    """Tell whether a database has the tables of the format that this release writes."""
    return _stored_format(connection) == _current_format()


def migrate(connection: sa.Connection) -> None:
    """Make the tables, or update them. The caller's transaction must keep other writers out."""
    stored_format = _stored_format(connection)
    if stored_format:
        for step in MIGRATIONS[stored_format - 1 :]:
            step(connection)
    else:
        _metadata.create_all(connection)
    connection.execute(formats.delete())
    connection.execute(formats.insert().values(format=_current_format()))


def _current_format() -> int:
    return len(MIGRATIONS) + 1


def _stored_format(connection: sa.Connection) -> int:
    """Return a database's format, or 0 if it has no tables yet. A later format is refused."""
    if not sa.inspect(connection).has_table(formats.name):
        return 0
    stored_format: int = connection.scalar(sa.select(formats.c.format)) or 0
    if stored_format > _current_format():
        raise StoreError(
            f"The database holds records of format {stored_format}, and this Votary knows formats "
            f"up to {_current_format()}. Upgrade Votary."
        )
    return stored_format
