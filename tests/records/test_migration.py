"""A database of format 1 migrates whole, on SQLite and on PostgreSQL."""

import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from tests.ledger import open_ledger

# The tables and the statements of Votary 1.0.0.
TABLES = """
CREATE TABLE votary_format (format INTEGER NOT NULL);
INSERT INTO votary_format VALUES (1);
CREATE TABLE votary_predictions (
    serial {serial} PRIMARY KEY, model TEXT NOT NULL, id TEXT NOT NULL, time BIGINT NOT NULL,
    version INTEGER NOT NULL, combiner TEXT NOT NULL, cells TEXT NOT NULL,
    prediction TEXT NOT NULL, probabilities TEXT NOT NULL
);
CREATE INDEX votary_predictions_by_id ON votary_predictions (model, id, time, version);
CREATE INDEX votary_predictions_by_time ON votary_predictions (model, time);
CREATE TABLE votary_outcomes (
    model TEXT NOT NULL, id TEXT NOT NULL, time BIGINT NOT NULL, target TEXT NOT NULL,
    PRIMARY KEY (model, id)
)
"""
PREDICT = """
INSERT INTO votary_predictions
    (model, id, time, version, combiner, cells, prediction, probabilities)
VALUES ('churn', '{}', {}, 1, 'stacking', '{{"town":"Łódź"}}', '"no"', '[0.75,0.25]')
"""
LABEL = """
INSERT INTO votary_outcomes (model, id, time, target) VALUES ('churn', '{}', {}, '"yes"')
ON CONFLICT (model, id) DO UPDATE SET time = excluded.time, target = excluded.target
"""


@pytest.fixture
def old_server(database):
    """A connection to a database of format 1, such as a running server of that format has."""
    if database.startswith("postgresql"):
        connection = psycopg.connect(database, autocommit=True)
        serial = "BIGSERIAL"
    else:
        connection = sqlite3.connect(database, isolation_level=None)
        Path(database).chmod(0o644)
        serial = "INTEGER"
    with closing(connection):
        for statement in TABLES.format(serial=serial).split(";"):
            connection.execute(statement)
        yield connection


def test_old_outcomes_return_to_the_predictions_that_they_followed(database, old_server):
    for id, time in (("monthly", 10), ("monthly", 30), ("early", 30), ("17.0", 10), ("1.10", 10)):
        old_server.execute(PREDICT.format(id, time))
    for id in ("monthly", "early", "17", "later"):
        old_server.execute(LABEL.format(id, 20))
    with open_ledger(database) as ledger:
        records = ledger.records()
        assert [(record.id, record.time, record.target) for record in records] == [
            ("monthly", 10, "yes"),
            ("17", 10, "yes"),
            ("1.10", 10, None),
            ("monthly", 30, None),
            ("early", 30, "yes"),
        ]
        assert (records[0].row, records[0].probabilities) == ({"town": "Łódź"}, [0.75, 0.25])
        ledger.label(["monthly"], ["no"], 40)
        assert [record.target for record in ledger.records() if record.id == "monthly"] == [
            "yes",
            "no",
        ]
    if not database.startswith("postgresql"):
        assert stat.S_IMODE(Path(database).stat().st_mode) == 0o600


def test_an_old_server_is_refused_and_keeps_its_records(database, old_server):
    old_server.execute(PREDICT.format("before", 10))
    with open_ledger(database) as ledger:
        assert len(ledger.records()) == 1
        for statement in (PREDICT, LABEL):
            with pytest.raises((sqlite3.Error, psycopg.Error)) as refusal:
                old_server.execute(statement.format("after", 20))
            # On an error of this kind, the old server would drop its batch and not try again.
            assert not isinstance(refusal.value, sqlite3.DataError | psycopg.DataError)
        assert len(ledger.records()) == 1
