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
    # Counts are made from these two alone, without reading a row's cells.
    sa.Index("votary_predictions_by_id", "model", "id", "time", "version"),
    sa.Index("votary_predictions_by_time", "model", "time"),
)

# Apart from the predictions, since an outcome may be stored first.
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
    return _format_of(connection) == len(MIGRATIONS) + 1


def migrate(connection: sa.Connection) -> None:
    """Make the tables, or update them. The caller's transaction must keep other writers out."""
    if found := _format_of(connection):
        for step in MIGRATIONS[found - 1 :]:
            step(connection)
    else:
        _metadata.create_all(connection)
    connection.execute(formats.delete())
    connection.execute(formats.insert().values(format=len(MIGRATIONS) + 1))


def _format_of(connection: sa.Connection) -> int:
    if not sa.inspect(connection).has_table(formats.name):
        return 0
    found: int = connection.scalar(sa.select(formats.c.format)) or 0
    if found > len(MIGRATIONS) + 1:
        raise StoreError(
            f"The database holds records of format {found}, and this Votary knows formats up to "
            f"{len(MIGRATIONS) + 1}. Upgrade Votary."
        )
    return found
