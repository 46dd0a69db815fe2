"""Making the tables, and bringing those of an older format up to date."""

from collections.abc import Callable

import sqlalchemy as sa

from votary.errors import StoreError
from votary.records import layout
from votary.records.pairing import pair_new_outcomes
from votary.support.text import without_zero_fraction


def _from_format_1(connection: sa.Connection) -> None:
    """Copy the records into new tables, and give each outcome to one prediction.

    Both tables gain a required column, so a server of format 1 that is still running is refused.
    """
    execute = connection.exec_driver_sql
    execute("ALTER TABLE votary_predictions RENAME TO votary_old_predictions")
    execute("ALTER TABLE votary_outcomes RENAME TO votary_old_outcomes")
    execute("DROP INDEX IF EXISTS votary_predictions_by_id")
    execute("DROP INDEX IF EXISTS votary_predictions_by_time")
    layout.metadata.create_all(connection)
    # An index is built far sooner from rows that are all there.
    indexes = [*layout.predictions.indexes, *layout.outcomes.indexes]
    for index in indexes:
        index.drop(connection)

    kept = "model, id, time, version, combiner, cells, prediction, probabilities"
    execute(
        f"INSERT INTO votary_predictions ({kept}, key) "
        f"SELECT {kept}, serial FROM votary_old_predictions ORDER BY serial"
    )
    execute(
        "INSERT INTO votary_outcomes (model, id, time, as_of, target) "
        "SELECT model, id, time, time, target FROM votary_old_outcomes ORDER BY time, model, id"
    )
    execute("DROP TABLE votary_old_predictions")
    execute("DROP TABLE votary_old_outcomes")
    for table in (layout.predictions, layout.outcomes):
        _respell_ids(connection, table)
    for index in indexes:
        index.create(connection)
    if connection.dialect.name == "postgresql":
        execute("ANALYZE votary_predictions, votary_outcomes")
    pair_new_outcomes(connection, after=0)


def _respell_ids(connection: sa.Connection, table: sa.Table) -> None:
    """Turn ids such as 17.0 into 17, under which they are now looked up."""
    candidates = sa.select(table.c.serial, table.c.id).where(table.c.id.like("%.%0"))
    changes = [
        {"changed": serial, "id": without_zero_fraction(id)}
        for serial, id in connection.execute(candidates)
    ]
    if changes:
        connection.execute(table.update().where(table.c.serial == sa.bindparam("changed")), changes)


# To change a table, add the step that does the same to a database of the format before.
MIGRATIONS: list[Callable[[sa.Connection], None]] = [_from_format_1]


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
        layout.metadata.create_all(connection)
    connection.execute(layout.formats.delete())
    connection.execute(layout.formats.insert().values(format=_current_format()))


def _current_format() -> int:
    return len(MIGRATIONS) + 1


def _stored_format(connection: sa.Connection) -> int:
    """Return a database's format, or 0 if it has no tables yet. A later format is refused."""
    if not sa.inspect(connection).has_table(layout.formats.name):
        return 0
    stored_format: int = connection.scalar(sa.select(layout.formats.c.format)) or 0
    if stored_format > _current_format():
        raise StoreError(
            f"The database holds records of format {stored_format}, and this Votary knows formats "
            f"up to {_current_format()}. Upgrade Votary."
        )
    return stored_format
