"""The tables. `migrations.py` brings an older database up to them.

Times are microseconds since 1970 in UTC. Users' values are JSON text, which keeps their types and
can hold any character.
"""

import sqlalchemy as sa

metadata = sa.MetaData()
# SQLite numbers the rows itself only if their key is declared as INTEGER.
_SERIAL = sa.BigInteger().with_variant(sa.Integer, "sqlite")

formats = sa.Table("votary_format", metadata, sa.Column("format", sa.Integer, nullable=False))

# The answers that callers were told.
predictions = sa.Table(
    "votary_predictions",
    metadata,
    sa.Column("serial", _SERIAL, primary_key=True),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("id", sa.Text, nullable=False),
    sa.Column("time", sa.BigInteger, nullable=False),
    # The server chooses the key, so a prediction that is written twice is stored once.
    sa.Column("key", sa.BigInteger, nullable=False),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("origin", sa.BigInteger),  # The document that describes the version.
    sa.Column("combiner", sa.Text, nullable=False),
    sa.Column("prediction", sa.Text, nullable=False),
    sa.Column("probabilities", sa.Text, nullable=False),
    sa.Column("review", sa.Boolean),
    sa.Column("threshold", sa.Float),
    sa.Column("weights", sa.Text),
    sa.Column("key_name", sa.Text),  # Of the caller's API key.
    sa.Column("role", sa.Text),  # The version's part in a rollout, if it had one.
    sa.Column("details", sa.Text),  # An object with the rest of the answer, such as its reasons.
    sa.Column("header", sa.BigInteger),  # If `cells` is an array, the document with its names.
    sa.Column("cells", sa.Text, nullable=False),
    # Counts are made from these two indexes alone, without reading a row's cells.
    sa.Index("votary_predictions_by_id", "model", "id", "time", "key", unique=True),
    sa.Index("votary_predictions_by_time", "model", "time"),
)

# Other versions' answers to a prediction, which no caller was told. The first four columns are the
# prediction's, so an answer may be stored before its prediction or after it.
untold_answers = sa.Table(
    "votary_untold_answers",
    metadata,
    sa.Column("model", sa.Text, primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("time", sa.BigInteger, primary_key=True),
    sa.Column("key", sa.BigInteger, primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("origin", sa.BigInteger, nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("combiner", sa.Text),
    sa.Column("prediction", sa.Text),
    sa.Column("probabilities", sa.Text),
    sa.Column("review", sa.Boolean),
    sa.Column("refusal", sa.Text),  # Why the version could not read the row, if it gave no answer.
    sa.Index("votary_untold_answers_by_time", "model", "time"),
)

outcomes = sa.Table(
    "votary_outcomes",
    metadata,
    sa.Column("serial", _SERIAL, primary_key=True),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("id", sa.Text, nullable=False),
    sa.Column("time", sa.BigInteger, nullable=False),  # Of its arrival.
    sa.Column("as_of", sa.BigInteger, nullable=False),  # The time that was given, or else `time`.
    sa.Column("target", sa.Text, nullable=False),
    sa.Column("corrections", sa.Text),  # An object of cells that were settled later: the exposure.
    # `pairing.py` keeps the rest. They are null while the outcome matches no prediction.
    sa.Column("record", sa.BigInteger),  # The prediction's serial.
    sa.Column("predicted", sa.BigInteger),  # The prediction's time.
    sa.Column("reach", sa.BigInteger),  # No prediction that is made later can claim the outcome.
    sa.Column("replaced", sa.BigInteger),  # When another outcome took its place, if one has.
    sa.Index("votary_outcomes_by_id", "model", "id", "reach"),
    sa.Index("votary_outcomes_by_record", "record", "serial"),
    sa.Index("votary_outcomes_by_time", "model", "predicted", "time", "replaced"),
)

# JSON that many records share, under a hash of its text.
documents = sa.Table(
    "votary_documents",
    metadata,
    sa.Column("digest", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("content", sa.Text, nullable=False),
)

# Erasures, which also apply to the records that are still waiting in a spool.
erasures = sa.Table(
    "votary_erasures",
    metadata,
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("id_digest", sa.BigInteger),  # Null stands for every id.
    sa.Column("until", sa.BigInteger, nullable=False),
    sa.Index("votary_erasures_by_time", "until"),
)
