"""Which prediction each outcome belongs to.

An outcome belongs to the latest prediction of its id at or before its `as_of`. If there is none,
and no time was given, it belongs to the first. Of a prediction's outcomes, the last stands,
unless it only repeats the one before, which then stands with its own time of arrival.

A prediction may reach the database after an outcome that came later, since it waits in a spool.
So pairs are settled whenever either is stored, and writers take turns.
"""

import sqlalchemy as sa

from votary.records.bulk import batched
from votary.support.times import DAY

# A replaced outcome is kept this long, in case a late prediction claims the one that replaced it.
_KEPT_WHEN_CHANGED = 7 * DAY
_KEPT_WHEN_REPEATED = DAY  # Repeats may be very many, and the newest says as much as any.
_SERIALS_AT_ONCE = 5000

_PAIR = """
UPDATE votary_outcomes AS outcome SET (record, predicted, reach) = (
    SELECT
        made.serial,
        made.time,
        CASE WHEN made.time > outcome.as_of THEN made.time ELSE outcome.as_of END
    FROM votary_predictions AS made
    WHERE made.model = outcome.model AND made.id = outcome.id AND made.time <= (
        SELECT CASE
            WHEN outcome.as_of = outcome.time AND earliest.time > outcome.as_of THEN earliest.time
            ELSE outcome.as_of
        END
        FROM votary_predictions AS earliest
        WHERE earliest.model = outcome.model AND earliest.id = outcome.id
        ORDER BY earliest.time LIMIT 1
    )
    ORDER BY made.time DESC, made.key DESC LIMIT 1
)
WHERE {chosen}
"""
# All that an outcome says. Both parts are JSON, so no two different outcomes join to one text.
_CONTENT = "({0}.target || coalesce({0}.corrections, ''))"
# A repeat counts as replaced on arrival. It is stored, since a late prediction may claim it.
_IS_REPEAT = f"""{_CONTENT.format("outcome")} = (
    SELECT {_CONTENT.format("earlier")} FROM votary_outcomes AS earlier
    WHERE earlier.record = outcome.record AND earlier.serial < outcome.serial
    ORDER BY earlier.serial DESC LIMIT 1
)"""
_NEXT_CHANGE = f"""(
    SELECT later.time FROM votary_outcomes AS later
    WHERE later.record = outcome.record AND later.serial > outcome.serial
        AND {_CONTENT.format("later")} != {_CONTENT.format("outcome")}
    ORDER BY later.serial LIMIT 1
)"""
_REPLACED = f"CASE WHEN {_IS_REPEAT} THEN outcome.time ELSE {_NEXT_CHANGE} END"
_MARK_REPLACED = f"""
UPDATE votary_outcomes AS outcome SET replaced = {_REPLACED}
WHERE record IN ({{records}}) AND (replaced IS NOT NULL OR {_REPLACED} IS NOT NULL)
"""
_FORGET_REPLACED = f"""
DELETE FROM votary_outcomes WHERE record IN ({{records}}) AND replaced < {{now}} - CASE
    WHEN replaced = time THEN {_KEPT_WHEN_REPEATED} ELSE {_KEPT_WHEN_CHANGED}
END
"""
# The LIMIT and the CROSS JOIN make SQLite start from the new predictions, which are few.
_CLAIMABLE = """
WITH arrived AS (
    SELECT model, id, min(time) AS time
    FROM (
        SELECT model, id, time FROM votary_predictions
        WHERE serial > :after ORDER BY serial LIMIT :count
    ) AS added
    GROUP BY model, id
)
SELECT outcome.serial, outcome.record FROM arrived CROSS JOIN votary_outcomes AS outcome
WHERE outcome.model = arrived.model AND outcome.id = arrived.id AND outcome.reach >= arrived.time
UNION ALL
SELECT outcome.serial, outcome.record FROM arrived CROSS JOIN votary_outcomes AS outcome
WHERE outcome.model = arrived.model AND outcome.id = arrived.id AND outcome.reach IS NULL
"""
# The CROSS JOIN makes SQLite start from the new outcomes.
_SUPERSEDED = """
SELECT DISTINCT untimed.serial, untimed.record
FROM votary_outcomes AS added CROSS JOIN votary_outcomes AS untimed
WHERE added.serial > :after AND untimed.model = added.model AND untimed.id = added.id
    AND untimed.serial <= :after AND untimed.as_of = untimed.time
    AND untimed.predicted > added.predicted
"""


def pair_new_outcomes(connection: sa.Connection, after: int) -> None:
    """Pair the outcomes whose serials are above `after`."""
    _pair(connection, f"serial > {after}")


def withdraw_untimed(connection: sa.Connection, after: int) -> None:
    """Delete the outcomes with no time that went to later predictions than their ids' new ones.

    The new ones are those whose serials are above `after`.
    """
    superseded = connection.execute(sa.text(_SUPERSEDED), {"after": after}).all()
    for batch in batched(superseded, _SERIALS_AT_ONCE):
        serials = ", ".join(str(outcome.serial) for outcome in batch)
        connection.exec_driver_sql(f"DELETE FROM votary_outcomes WHERE serial IN ({serials})")
        left = ", ".join(str(outcome.record) for outcome in batch)
        connection.exec_driver_sql(_MARK_REPLACED.format(records=left))


def forget_replaced(connection: sa.Connection, after: int, now: int) -> None:
    """Delete what was replaced long ago, so that sending outcomes again and again adds no rows."""
    records = _records_of(f"serial > {after}")
    connection.exec_driver_sql(_FORGET_REPLACED.format(records=records, now=now))


def pair_new_predictions(connection: sa.Connection, after: int, count: int) -> None:
    """Pair anew the outcomes that may belong to the `count` predictions after a serial."""
    claimable = connection.execute(sa.text(_CLAIMABLE), {"after": after, "count": count}).all()
    for batch in batched(claimable, _SERIALS_AT_ONCE):
        serials = ", ".join(str(outcome.serial) for outcome in batch)
        _pair(connection, f"serial IN ({serials})")
        # An outcome that has moved no longer replaces those that it left behind.
        left = ", ".join(str(outcome.record) for outcome in batch if outcome.record is not None)
        if left:
            connection.exec_driver_sql(_MARK_REPLACED.format(records=left))


def _pair(connection: sa.Connection, chosen: str) -> None:
    """Pair the outcomes that meet a condition."""
    connection.exec_driver_sql(_PAIR.format(chosen=chosen))
    connection.exec_driver_sql(_MARK_REPLACED.format(records=_records_of(chosen)))


def _records_of(chosen: str) -> str:
    return f"SELECT record FROM votary_outcomes WHERE {chosen}"
