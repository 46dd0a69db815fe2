"""Writing a model's records out as a table to train on."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson
import polars as pl

from votary.batch.paths import BatchPaths
from votary.batch.writing import ChunkSpool, writers
from votary.errors import NotFoundError
from votary.monitoring.replay import corrected_row
from votary.records import Database, History, Record, Window
from votary.schema import Schema
from votary.schema.spelling import Vocabulary, as_text, fold_text
from votary.store import StoredModel
from votary.tables.formats.frames import from_records
from votary.tables.limits import Limits


def export_records(
    database: Database,
    model: StoredModel,
    output: Path | None,
    window: Window,
    *,
    labelled: bool,
) -> int:
    """Write the rows with an outcome and each id's latest, oldest first. Return their number."""
    paths = BatchPaths.for_file(database.file or Path(model.name), output)
    schema = model.ensemble.schema
    count = 0
    with TemporaryDirectory(prefix="votary-records-") as folder:
        spool = ChunkSpool(Path(folder) / "parts")  # A later row may bring a new column.
        with database.reading() as connection:
            history = History(connection, model.name, **window)
            chunks = history.labelled() if labelled else history.labelled_or_latest()
            for records in chunks:
                spool.write(_as_frame(records, schema))
                count += len(records)
        if not count:
            kind = "records with an outcome" if labelled else "records"
            when = " in that time" if window else ""
            raise NotFoundError(f"Model {model.name!r} has no {kind}{when}.")
        with writers(paths, private=True) as (writer, _):
            for frame in spool.frames(last=schema.target.name):
                writer.write(frame)
    return count


def _as_frame(records: list[Record], schema: Schema) -> pl.DataFrame:
    """Make a table of records, in which the model's columns have the model's spelling.

    Only an outcome fills the target, even if a request sent a cell of that name.
    """
    target = schema.target.name
    names = [column.name for column in schema.columns] + [target]
    vocabulary = Vocabulary(names)
    # A model may itself read, or predict, a column named id.
    id_name = "id" if vocabulary.find("id") is None else "record_id"

    @cache
    def column_name(key: str) -> str:
        place = vocabulary.find(key)
        if place is not None:
            return names[place]
        if fold_text(key) == id_name:
            return f"sent_{key}"
        return key

    rows = []
    for record in records:
        row: dict[str, Any] = {id_name: record.id}
        for key, cell in schema.reader.nesting.flatten(corrected_row(record, schema)).items():
            if isinstance(cell, list | dict):
                cell = orjson.dumps(cell).decode()
            name = column_name(key)
            repeats_id = name == f"sent_{key}" and as_text(cell) == record.id
            if not repeats_id:
                row[name] = cell
        row[target] = record.target
        rows.append(row)
    frame = from_records(rows, Limits(max_bytes=None), None).frame
    # A column that is blank throughout this chunk must not make text of other chunks' numbers.
    blank_names = [column.name for column in frame if column.null_count() == len(frame)]
    return frame.with_columns(pl.lit(None).alias(name) for name in blank_names)
